//! Files saved by earlier releases still open and give the same results. Never regenerate them.

use std::collections::BTreeMap;

use arbora_formats::{extension, list_files};
use serde_json::json;

use crate::harness::Scratch;

const FORMAT_1: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/stored/format-1");

#[test]
fn models_of_format_1_give_the_same_scores() {
    let mut expected: BTreeMap<String, Vec<f32>> =
        serde_json::from_slice(&std::fs::read(format!("{FORMAT_1}/scores.json")).unwrap()).unwrap();
    let scratch = Scratch::new();
    for file in list_files(FORMAT_1.as_ref()).unwrap().iter().filter(|file| extension(file) == "safetensors")
    {
        let model = file.file_stem().unwrap().to_str().unwrap();
        let input = match model {
            "softmax" | "svm" | "rbf" | "knn" | "flim1d" => "series.csv",
            "flim1d-channels" => "channels.ts",
            "outlines" => "leaf.png",
            _ => "tile.png",
        };
        let report = scratch.json(&format!("predict '{}' '{FORMAT_1}/{input}'", file.display()));
        let scores: Vec<f32> = serde_json::from_value(report["predictions"][0]["scores"].clone()).unwrap();
        let expected = expected.remove(model).unwrap();
        assert_eq!(scores.len(), expected.len());
        assert!(
            scores.iter().zip(&expected).all(|(a, b)| (a - b).abs() < 1e-3),
            "{model}: {scores:?}, not {expected:?}"
        );
    }
    assert!(expected.is_empty(), "the models {:?} are gone", expected.keys());
}

/// They were made from the demo's files.
#[test]
fn a_detector_and_the_studios_files_of_format_1_still_serve() {
    let (scratch, studio) = (Scratch::new(), format!("'{FORMAT_1}/studio'"));
    scratch.json("demo --files-only .");
    let truth = "--truth palms.geojson --out trees.csv";
    let map = scratch.json(&format!("map '{FORMAT_1}/detector.safetensors' plantation.tif {truth}"));
    assert_eq!((&map["trees"], &map["f1"]), (&json!(119), &json!(1.0)));

    assert_eq!(
        scratch.json(&format!("inspect {studio}/markers/palm_03.txt"))["labels"],
        json!({"1": 12, "2": 12})
    );
    let train = format!("train tiles/train --markers {studio}/markers --model {studio}/recipe.toml");
    scratch.json(&format!("{train} --out plain"));
    scratch.json(&format!("{train} --relabel {studio}/relabelled.json --out relabelled"));
    assert_ne!(scratch.read("plain"), scratch.read("relabelled"));

    let drawn = format!(
        "--labels {studio}/labels.geojson --area {studio}/area.geojson --markers {studio}/strokes.geojson"
    );
    let detector = scratch.json(&format!("train plantation.tif {drawn} --epochs 1 --out detector"));
    assert_eq!((&detector["labels"], &detector["classes"]), (&json!(37), &json!(["palm"])));
}
