//! `train`, `predict` and `explain`.

use arbora_formats::{Picture, decode_image};
use serde_json::json;

use super::{number, workshop};
use crate::harness::Scratch;
use crate::real_data::data;
use crate::samples::png;

#[test]
fn every_model_learns_stripes_and_the_same_on_any_number_of_slots() {
    let scratch = workshop();
    for (base, head) in [
        ("flim", "svm"),
        ("flim", "mlp"),
        ("flim", "conv"),
        ("flim-ft", "mlp"),
        ("cl", "mlp"),
        ("vgg", "mlp"),
    ] {
        let train = format!("train train --markers markers --model {base}.toml --head {head}");
        scratch.json(&format!("{train} --slots 1 --out model"));
        scratch.json(&format!("{train} --slots 3 --out other"));
        assert!(scratch.read("model") == scratch.read("other"), "{base} {head}");
        let accuracy = number(&scratch.json("predict model test")["accuracy"]);
        assert!(accuracy > 0.7, "{base} {head}: {accuracy}");
    }
}

#[test]
fn an_image_of_another_size_is_scaled_with_a_note() {
    let scratch = workshop();
    let Picture { pixels } = decode_image("", &scratch.read("test/upright/test_upright0.png")).unwrap();
    scratch.write("train/upright/large.png", png(Picture { pixels }.resized(40, 32).pixels));
    let (_, stderr) = scratch.text("train train --markers markers --model flim.toml --out model");
    assert!(stderr.contains("1 of 49 images are scaled to 16 × 16 pixels"), "{stderr}");
    let scores =
        |image: &str| scratch.json(&format!("predict model {image}"))["predictions"][0]["scores"].clone();
    let (large, original) = (scores("train/upright/large.png"), scores("test/upright/test_upright0.png"));
    assert!(
        (0..3).all(|class| (number(&large[class]) - number(&original[class])).abs() < 0.3),
        "{large} {original}"
    );
}

#[test]
fn explain_shows_filters_activations_mistakes_and_three_maps() {
    let scratch = workshop();
    scratch.write("test/level/<b>odd.png", scratch.read("train/upright/train_upright3.png"));
    for (head, layers) in [("svm", 2), ("conv", 3)] {
        scratch.json(&format!("train train --markers markers --model flim.toml --head {head} --out model"));
        let report = scratch.json("explain model test --show test_slanted2 --out page.html");
        assert_eq!(report["rows"][0]["id"], "slanted/test_slanted2.png");
        let worst = &report["mistakes"][0];
        assert_eq!(
            json!([worst["id"], worst["truth"], worst["label"]]),
            json!(["level/<b>odd.png", "level", "upright"])
        );

        let page = String::from_utf8(scratch.read("page.html")).unwrap();
        assert!(page.contains("&lt;b&gt;odd.png") && !page.contains("<b>"));
        assert_eq!(page.matches("<svg class=\"chart\"").count(), 3);
        let mistakes = report["mistakes"].as_array().unwrap().len();
        assert_eq!(page.matches("<img").count(), layers + (1 + layers) + mistakes);
    }
    assert_eq!(
        scratch.json("explain model test/level/test_level0.png --out page.html")["rows"][0]["label"],
        "level"
    );
    scratch.assert_fails("explain model test --show absent --out page.html", 2, &["absent"]);
}

#[test]
#[ignore = "needs ARBORA_TEST_DATA"]
fn the_conv_head_beats_the_papers_model_on_other_sites() {
    let (scratch, [train, markers, test]) =
        (Scratch::new(), ["tonga/tiles/train", "tonga/markers", "tonga/tiles/test"].map(data));
    scratch.json(&format!("train {train} --markers {markers} --head conv --out model"));
    let macro_f1 = number(&scratch.json(&format!("predict model {test}"))["macro_f1"]);
    assert!(macro_f1 >= 0.95, "{macro_f1}");
}
