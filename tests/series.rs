//! Models of series, on tables and on the outlines of images: what they score, export and explain.

use arbora_formats::read_matrix;
use arbora_learn::Seed;
use ndarray::Array3;
use rand::RngExt;
use rand::seq::SliceRandom;
use serde_json::{Value, json};

use crate::harness::Scratch;
use crate::samples::{png, waves};

const SMALL: &str = "--set dense=[24] --epochs 25";

/// Dark shapes of any size and turn, whose number of lobes is their class.
fn leaves(scratch: &Scratch, of_a_class: usize) {
    let mut rng = Seed(1).rng();
    for (class, lobes) in [("three", 3.0), ("<five>", 5.0)] {
        for number in 0..of_a_class {
            let (size, turn) = (rng.random_range(15.0..22.0), rng.random_range(0.0..6.0));
            let pixel = |(y, x, _): (usize, usize, usize)| {
                let [x, y] = [x, y].map(|at| at as f32 - 32.0);
                f32::from(x.hypot(y) > size * (1.0 + 0.25 * (lobes * x.atan2(y) + turn).cos()))
            };
            scratch.write(
                &format!("leaves/{class}/{number}.png"),
                png(Array3::from_shape_fn((64, 64, 1), pixel)),
            );
        }
    }
}

fn accuracies(report: &Value) -> Vec<f64> {
    let results = report["results"].as_array().unwrap();
    results.iter().map(|result| result["accuracy"]["mean"].as_f64().unwrap()).collect()
}

fn numbers(list: &Value) -> Vec<f64> {
    serde_json::from_value(list.clone()).unwrap()
}

#[test]
fn a_folder_of_leaves_goes_through_every_command() {
    let scratch = Scratch::new();
    leaves(&scratch, 12);
    scratch.assert_fails("cv leaves", 2, &["--markers", "--model"]);
    let report =
        scratch.json(&format!("cv leaves --model flim1d,convnet --head ridge,svm --folds 3 {SMALL}"));
    assert_eq!(accuracies(&report), [1.0, 1.0]);

    scratch.write("tiny.csv", waves(6, 0.5, 1));
    assert_eq!(
        scratch.json("cv tiny.csv --model flim1d")["results"][0]["folds"].as_array().unwrap().len(),
        6
    );

    scratch.json("contour leaves --out leaves.tsv --points 50 --sampling angle");
    let table = scratch.json("inspect leaves.tsv");
    assert_eq!([&table["length"], &table["classes"]], [&json!(50), &json!({"<five>": 12, "three": 12})]);

    scratch.json("train leaves --model flim1d --points 64 --out m");
    assert_eq!(scratch.json("predict m leaves/three/0.png")["predictions"][0]["label"], "three");
    assert_eq!(scratch.json("explain m leaves --out e.html")["rows"].as_array().unwrap().len(), 4);
    let page = scratch.string("e.html");
    assert!(page.matches("<img").count() == 4 && page.contains("&lt;five&gt;") && !page.contains("<five>"));
}

#[test]
fn an_image_without_an_outline_is_named_and_costs_no_other_data_set_its_result() {
    let scratch = Scratch::new();
    leaves(&scratch, 3);
    scratch.write("leaves/three/blank.png", png(Array3::ones((64, 64, 1))));
    scratch.write("w.csv", waves(12, 0.5, 1));
    let traced = scratch.json("contour leaves --out leaves.csv --sheet s.html");
    assert!(scratch.string("leaves.csv").starts_with("id,label,d1,"));
    assert_eq!([&traced["rows"], &traced["unusable"][0]["id"]], [&json!(6), &json!("three/blank.png")]);
    assert_eq!(scratch.string("s.html").matches("<polygon").count(), 6);

    let output = scratch.output("cv leaves w.csv --model flim1d --folds 2 --json");
    let report: Value = serde_json::from_slice(&output.stdout).unwrap();
    assert_eq!((output.status.code(), &report["results"][0]["dataset"]), (Some(1), &json!("w")));
    assert!(report["failures"][0]["error"].as_str().unwrap().contains("blank.png"));
}

#[test]
fn every_model_learns_true_labels_and_scores_at_chance_with_shuffled_ones() {
    let (scratch, table) = (Scratch::new(), waves(240, 0.5, 1));
    let (mut labels, values): (Vec<_>, Vec<_>) = table.lines().flat_map(|line| line.split_once(',')).unzip();
    labels.shuffle(&mut Seed(2).rng());
    scratch.write("true.csv", &table);
    scratch.write(
        "shuffled.csv",
        labels.iter().zip(values).map(|(label, row)| format!("{label},{row}\n")).collect::<String>(),
    );
    scratch.write("moved.toml", "[convnet.augmentation]\nshift = 0.05\nflip = true");
    let run = |data: &str| {
        let options = "--model convnet,convnet-archive,moved.toml,flim1d --set dilations=2,3 --inner-folds 2";
        accuracies(&scratch.json(&format!("cv {data} --folds 2 {options} {SMALL}")))
    };
    // Chance is a third, with a deviation of 0.03.
    let (learned, guessed) = (run("true.csv"), run("shuffled.csv"));
    assert!(learned.len() == 10 && learned.iter().all(|&accuracy| accuracy > 0.9), "{learned:?}");
    assert!(guessed.iter().all(|accuracy| (0.22..0.45).contains(accuracy)), "{guessed:?}");
}

#[test]
fn explanations_point_at_what_makes_the_class() {
    // Noise, with a bump or a dip at positions 40 to 47.
    let (scratch, mut rng) = (Scratch::new(), Seed(1).rng());
    let row = |row: usize| {
        let (label, height) = [("bump", 2.0), ("dip", -2.0)][row % 2];
        let value = |at| format!(",{}", height * f32::from(at / 8 == 5) + rng.random_range(-0.5..0.5));
        format!("{label}{}\n", (0..96).map(value).collect::<String>())
    };
    scratch.write("b.csv", (0..80).map(row).collect::<String>());
    for model in [&format!("convnet {SMALL}"), "flim1d"] {
        scratch.json(&format!("train b.csv --out m --model {model}"));
        let explained = scratch.json("explain m b.csv --out e.html");
        for row in explained["rows"].as_array().unwrap() {
            let relevance = numbers(&row["relevance"]);
            let peak = (0..96).max_by(|&a, &b| relevance[a].total_cmp(&relevance[b])).unwrap();
            assert!(row["label"] == row["truth"] && (32..56).contains(&peak), "{model}: {row}");
        }
        for (ideal, sign) in explained["ideals"].as_array().unwrap().iter().zip([1.0, -1.0]) {
            let (scores, middle) = (numbers(&ideal["scores"]), numbers(&ideal["series"][0])[44]);
            assert!(scores[1] > scores[0] && sign * middle > 1.0, "{model}: {ideal}");
        }
    }
}

#[test]
fn features_come_out_in_the_order_of_the_rows() {
    let (scratch, table) = (Scratch::new(), waves(1030, 0.5, 1));
    scratch.write("few.csv", waves(30, 0.5, 2));
    scratch.write("many.csv", &table);
    scratch.write("last.csv", table.lines().last().unwrap());
    for model in [&format!("convnet {SMALL}"), "flim1d --set dilations=2"] {
        scratch.json(&format!("train few.csv --out m --model {model}"));
        let [many, last] = ["many", "last"].map(|name| {
            scratch.json(&format!("predict m {name}.csv --features f.npy"));
            read_matrix(&scratch.path("f.npy")).unwrap()
        });
        assert!(many.nrows() == 1030 && many.row(1029) == last.row(0) && many.row(0) != last.row(0));
    }
}
