//! The papers' methods on real data.

use crate::harness::Scratch;

/// The path of some real data, quoted for a command line.
pub fn data(name: &str) -> String {
    let path = format!("{}/{name}", std::env::var("ARBORA_TEST_DATA").unwrap());
    shlex::try_quote(&path).unwrap().into_owned()
}

#[test]
#[ignore = "needs ARBORA_TEST_DATA"]
fn the_convnet_tells_swedish_leaves_apart() {
    // PyTorch scores 0.918, 0.929 and 0.879 on this split.
    let report = Scratch::new().json(&format!("cv {} --given-split", data("ucr/SwedishLeaf")));
    for (head, least) in [0.89, 0.9, 0.85].into_iter().enumerate() {
        assert!(report["results"][head]["accuracy"]["mean"].as_f64().unwrap() > least, "{report}");
    }
}

#[test]
#[ignore = "needs ARBORA_TEST_DATA"]
fn flim1d_learns_archive_sets_and_leaf_scans() {
    let run = |options: String, least: &[f64]| {
        let report = Scratch::new().json(&format!("cv {options} --model flim1d"));
        for (set, &least) in least.iter().enumerate() {
            assert!(report["results"][set]["accuracy"]["mean"].as_f64().unwrap() > least, "{report}");
        }
    };
    let sets = ["ucr/SwedishLeaf", "ucr/Fungi", "ucr/DodgerLoopDay", "ucr/PickupGestureWiimoteZ"].map(data);
    run(format!("{} --given-split", sets.join(" ")), &[0.95, 0.9, 0.5, 0.7]);
    run(format!("{} --folds 3", data("swedish-scans")), &[0.97]);
}

#[test]
#[ignore = "needs ARBORA_TEST_DATA"]
fn awkward_archive_sets_are_learned() {
    let sets =
        ["ucr/Fungi", "ucr/DodgerLoopDay", "ucr/PickupGestureWiimoteZ", "ucr/SmoothSubspace"].map(data);
    let report = Scratch::new().json(&format!("cv {} --given-split --head svm", sets.join(" ")));
    for (set, classes) in [18.0, 7.0, 10.0, 3.0].into_iter().enumerate() {
        assert!(report["results"][set]["accuracy"]["mean"].as_f64().unwrap() > 2.0 / classes, "{report}");
    }
}

#[test]
#[ignore = "needs ARBORA_TEST_DATA"]
fn flim_finds_palms_on_other_sites() {
    let scratch = Scratch::new();
    scratch.json(&format!(
        "train {} --markers {} --out model",
        data("tonga/tiles/train"),
        data("tonga/markers")
    ));
    let macro_f1 =
        scratch.json(&format!("predict model {}", data("tonga/tiles/test")))["macro_f1"].as_f64().unwrap();
    assert!(macro_f1 >= 0.8, "{macro_f1}");
}
