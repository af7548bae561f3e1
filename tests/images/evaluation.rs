//! `cv` on images.

use arbora_formats::decode_image;
use serde_json::{Value, json};

use super::{number, workshop};
use crate::harness::{Cluster, REMOTE};
use crate::samples::png;

fn each(results: &Value, fields: impl Fn(&Value) -> Value) -> Value {
    results.as_array().unwrap().iter().map(fields).collect()
}

#[test]
fn folds_test_every_image_but_the_marked_ones_and_their_copies() {
    let scratch = workshop();
    let marked = decode_image("", &scratch.read("train/level/train_level0.png")).unwrap().pixels;
    scratch.write("train/level/saved_anew.png", png(marked + 1.0 / 255.0));
    let cv = "cv train --markers markers --model flim.toml --head svm,conv --folds 3";
    let report = scratch.json(&format!("{cv} --predictions saved --report report.html"));
    for result in report["results"].as_array().unwrap() {
        assert!(number(&result["macro_f1"]["mean"]) > 0.85, "{result}");
        assert_eq!(each(&result["classes"], |class| class["rows"].clone()), json!([15, 15, 15]));
    }
    let tested = String::from_utf8(scratch.read("saved/flim.toml+svm/train.csv")).unwrap();
    assert!(
        tested.contains("train_level1.png") && !tested.contains("train_level0") && !tested.contains("anew")
    );
    let page = String::from_utf8(scratch.read("report.html")).unwrap();
    assert!(["Confusion matrix", "t-SNE", "Learning curves"].iter().all(|chart| page.contains(chart)));

    let _cluster = Cluster::start(&scratch, 2);
    assert_eq!(scratch.json(&format!("{cv} {REMOTE}"))["results"], report["results"]);
}

#[test]
fn a_group_is_tested_whole_unless_it_holds_a_marked_image() {
    let scratch = workshop();
    let line = |(class, image): (&str, usize)| format!("train_{class}{image},site{}\n", image / 4);
    let images = ["level", "upright", "slanted"]
        .into_iter()
        .flat_map(|class| (0..16).map(move |image| (class, image)));
    scratch.write("sites.csv", images.map(line).collect::<String>());
    let report = scratch.json("cv train --markers markers --model flim.toml --groups sites.csv");
    let sides = each(&report["results"][0]["folds"], |fold| json!([fold["train_rows"], fold["test_rows"]]));
    assert_eq!(sides, json!([[36, 12], [36, 12], [36, 12]]));
}

#[test]
fn the_papers_protocol_sweeps_training_and_marked_images() {
    let scratch = workshop();
    let cv = "cv train --markers markers --model flim.toml,cl.toml --epochs 2 --train-rows 9,18 --validation-rows 6 --repeats 2";
    let results = &scratch.json(&format!("{cv} --marked-images 1,3"))["results"];
    let points =
        each(results, |result| json!([result["head"], result["train_rows"], result["marked_images"]]));
    let (svm, mlp) = ("svm", "mlp");
    assert_eq!(
        points,
        json!([[svm, 9, 1], [svm, 9, 3], [svm, 18, 1], [svm, 18, 3], [mlp, 9, null], [mlp, 18, null]])
    );
    let sides = each(&results[0]["folds"], |fold| json!([fold["train_rows"], fold["test_rows"]]));
    assert_eq!(sides, json!([[9, 24], [9, 24]]));
    assert_eq!(scratch.json(cv)["results"][0]["folds"], results[1]["folds"]);
    scratch.assert_fails(&format!("{cv} --marked-images 4"), 2, &["4 marked images", "3"]);
}

#[test]
fn a_model_is_named_with_its_heads_and_needs_what_it_learns_from() {
    let scratch = workshop();
    let report = scratch.json("cv train --test test --markers markers --model FLIM+SVM,flim+conv --epochs 1");
    assert_eq!(each(&report["results"], |result| result["method"].clone()), json!(["FLIM+svm", "FLIM+conv"]));
    assert_eq!(scratch.json("cv train --test test --markers markers")["results"][0]["method"], "flim+svm");
    scratch.assert_fails("cv train --model flim", 2, &["`flim` learns its filters from markers"]);
    scratch.write("waves.csv", crate::samples::waves(30, 0.5, 1));
    scratch.assert_fails("cv waves.csv --markers markers", 2, &["waves", "series"]);
    scratch.assert_fails("cv waves.csv --model cl", 2, &["`cl` learns from images"]);
}

#[test]
fn labels_that_say_nothing_score_at_chance() {
    let scratch = workshop();
    for (class, image) in
        ["level", "upright", "slanted"].into_iter().flat_map(|class| (0..16).map(move |at| (class, at)))
    {
        let name = format!("train_{class}{image}.png");
        scratch.write(&format!("mixed/{}/{name}", image % 4), scratch.read(&format!("train/{class}/{name}")));
    }
    let report =
        scratch.json("cv mixed --markers markers --model flim.toml --head svm,mlp --folds 3 --repeats 2");
    assert!(
        report["results"].as_array().unwrap().iter().all(|result| number(&result["accuracy"]["mean"]) < 0.45),
        "{report}"
    );
}
