//! Files as the FLIM authors' tools leave them.

use ndarray::Array3;

use super::{number, workshop};
use crate::harness::Scratch;
use crate::real_data::data;
use crate::samples::png;

#[test]
fn a_flat_folder_with_split_lists_and_label_images_gives_the_same_model() {
    let scratch = workshop();
    let stroke = |label: usize| {
        let is_marked = |at| (2..14).contains(&at);
        png(Array3::from_shape_fn((16, 16, 1), |(y, x, _)| {
            f32::from(is_marked(y) && is_marked(x)) * label as f32 / 255.0
        }))
    };
    let (mut train, mut test) = (String::new(), String::new());
    for (number, class, label) in [(1, "level", 1), (2, "slanted", 3), (3, "upright", 2)] {
        for (part, list, count, first) in [("train", &mut train, 16, 0), ("test", &mut test, 10, 100)] {
            for image in 0..count {
                let name = format!("{number:06}_{:06}.png", first + image);
                scratch.write(
                    &format!("orig/{name}"),
                    scratch.read(&format!("{part}/{class}/{part}_{class}{image}.png")),
                );
                *list += &format!("{name}\r\n");
            }
        }
        scratch.write(&format!("masks/{number:06}_000000.png"), stroke(label));
    }
    scratch.write("splits/train1.txt", train);
    scratch.write("splits/test1.txt", test);
    let scores = |[train, markers, test]: [&str; 3]| {
        scratch.json(&format!("train {train} --markers {markers} --model flim.toml --out model"));
        let report = scratch.json(&format!("predict model {test}"));
        report["predictions"].as_array().unwrap().iter().map(|row| row["scores"].clone()).collect::<Vec<_>>()
    };
    assert_eq!(
        scores(["splits/train1.txt", "masks", "splits/test1.txt"]),
        scores(["train", "markers", "test"])
    );
}

#[test]
#[ignore = "needs ARBORA_TEST_DATA"]
fn the_authors_architectures_learn_from_their_markers() {
    let scratch = Scratch::new();
    crate::samples::stripes(&scratch, 24, 8);
    for (architecture, markers, epochs) in [
        ("flim-repo-example/arch.json", "pyflim/markers", ""),
        (
            "flim-repo-example/arch-with-classifier.json",
            "flim-repo-example/images_and_markers",
            "--epochs 15",
        ),
        ("pyflim/arch.json", "mo445-2021/imgs_and_markers", ""),
    ] {
        let [architecture, markers] = [architecture, markers].map(|name| data(&format!("flim-files/{name}")));
        scratch.json(&format!("train train --model {architecture} --markers {markers} {epochs} --out model"));
        let accuracy = number(&scratch.json("predict model train")["accuracy"]);
        assert!(accuracy > 0.7, "{architecture}: {accuracy}");
    }
}
