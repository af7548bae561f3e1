//! What each command does with good input.

use arbora_formats::{encode_npy, read_matrix};
use ndarray::{Array2, Array3};
use serde_json::{Value, json};

use crate::harness::Scratch;
use crate::samples::{png, square_of_marks, stripes, waves};

fn mean(result: &Value, metric: &str) -> f64 {
    result[metric]["mean"].as_f64().unwrap()
}

#[test]
fn the_demo_prints_commands_that_work() {
    let scratch = Scratch::new();
    let (stdout, stderr) = scratch.text("demo 'my demo'");
    assert!(stderr.contains("synthetic"));
    let commands: Vec<_> = stdout.lines().filter_map(|line| line.strip_prefix("$ arbora ")).collect();
    let predict = commands.iter().find(|command| command.starts_with("predict")).unwrap();
    assert!(scratch.json(predict)["macro_f1"].as_f64().unwrap() > 0.9);
    scratch.write("mine/leaves.csv", "precious");
    scratch.assert_fails("demo mine", 2, &["other files"]);
}

#[test]
fn cv_reports_every_data_set_head_repeat_and_fold() {
    let scratch = Scratch::new();
    scratch.write("clear.csv", waves(60, 0.5, 1));
    scratch.write("murky.csv", waves(60, 9.0, 1));
    let options = "--folds 3 --repeats 2 --epochs 8 --head svm,knn";
    let results =
        scratch.json(&format!("cv clear.csv murky.csv {options}"))["results"].as_array().unwrap().clone();
    let names: Vec<_> = results.iter().map(|result| json!([result["dataset"], result["head"]])).collect();
    assert_eq!(json!(names), json!([["clear", "svm"], ["clear", "knn"], ["murky", "svm"], ["murky", "knn"]]));
    assert!(mean(&results[0], "macro_f1") > 0.95 && mean(&results[2], "accuracy") < 0.8);

    let folds = results[2]["folds"].as_array().unwrap();
    let places: Vec<_> = folds.iter().map(|fold| json!([fold["repeat"], fold["fold"]])).collect();
    assert_eq!(json!(places), json!([[1, 1], [1, 2], [1, 3], [2, 1], [2, 2], [2, 3]]));
    let total: f64 = folds.iter().map(|fold| fold["accuracy"].as_f64().unwrap()).sum();
    assert!((total / 6.0 - mean(&results[2], "accuracy")).abs() < 1e-12);

    assert_eq!(scratch.json(&format!("cv murky.csv {options}"))["results"][0], results[2]);
    assert_ne!(scratch.json(&format!("cv murky.csv {options} --seed 1"))["results"][0], results[2]);
}

#[test]
fn labels_that_say_nothing_score_at_chance() {
    let scratch = Scratch::new();
    scratch.write("noise.csv", waves(240, 1e4, 1));
    for result in scratch.json("cv noise.csv --folds 4 --epochs 15")["results"].as_array().unwrap() {
        assert!((mean(result, "accuracy") - 1.0 / 3.0).abs() < 0.1, "{result}");
    }
}

#[test]
fn a_test_row_has_no_say_in_what_is_learned() {
    let scratch = Scratch::new();
    scratch.write("set/set_TRAIN.csv", waves(60, 4.0, 1));
    let hits = |test: String| {
        scratch.write("set/set_TEST.csv", &test);
        let results = scratch.json("cv set --given-split --epochs 8")["results"].as_array().unwrap().clone();
        results
            .iter()
            .map(|result| (mean(result, "accuracy") * test.lines().count() as f64).round())
            .collect::<Vec<_>>()
    };
    // Wild rows would wreck any scaling that saw them.
    let (ordinary, wild) = (waves(90, 4.0, 2), waves(30, 1e4, 3));
    let apart: Vec<_> = hits(ordinary.clone()).iter().zip(hits(wild.clone())).map(|(a, b)| a + b).collect();
    assert_eq!(hits(ordinary + &wild), apart);
}

#[test]
fn a_saved_convnet_classifies_rows_with_labels_or_without() {
    let scratch = Scratch::new();
    let test = waves(9, 0.5, 2);
    scratch.write("train.csv", waves(60, 0.5, 1));
    scratch.write("test.csv", &test);
    scratch.write("bare.csv", test.lines().map(|line| format!("{}\n", &line[5..])).collect::<String>());
    for head in ["softmax", "svm", "knn"] {
        scratch.json(&format!("train train.csv --epochs 15 --head {head} --out model"));
        let (labelled, bare) =
            (scratch.json("predict model test.csv"), scratch.json("predict model bare.csv --out p.csv"));
        assert_eq!((&labelled["accuracy"], &bare["accuracy"]), (&json!(1.0), &Value::Null), "{head}");
        assert_eq!(labelled["predictions"], bare["predictions"]);
        assert!(scratch.read("p.csv").starts_with(b"id,label,score_even,score_fast,score_slow\n1,slow,"));
        assert_eq!(scratch.json("inspect model")["head"], head);
    }
    scratch.json("train train.csv --epochs 1 --head softmax --out soft");
    let predicted = scratch.json("predict soft test.csv --out p.csv");
    for (row, line) in scratch.string("p.csv").lines().skip(1).enumerate() {
        let saved: Vec<f64> = line.split(',').skip(2).map(|score| score.parse().unwrap()).collect();
        assert_eq!(predicted["predictions"][row]["scores"], json!(saved), "the same few digits");
    }
    scratch.write("other.csv", test.replace("fast", "brisk"));
    let (stdout, stderr) = scratch.text("predict model other.csv");
    assert!(stdout.contains("0.6667") && stderr.contains("brisk"), "{stdout}{stderr}");
}

#[test]
fn many_images_train_the_svm_over_shards() {
    let scratch = Scratch::new();
    stripes(&scratch, 16, 700);
    scratch.write("small.toml", "[[flim.layers]]\nfilters = 9\nkernel = 3");
    assert_eq!(
        scratch.json("train train --markers markers --model small.toml --shard-rows 512 --out model")["rows"],
        2100
    );
    assert_eq!(scratch.json("predict model test")["accuracy"], 1.0);
}

#[test]
fn a_label_with_few_distinct_patches_gets_fewer_filters() {
    let scratch = Scratch::new();
    stripes(&scratch, 24, 4);
    scratch.write("markers/flat.png", png(Array3::from_elem((24, 24, 1), 0.9)));
    scratch.write("markers/flat.txt", square_of_marks(24, 10, 7));
    let (_, stderr) = scratch.text("train train --markers markers --out model");
    assert!(stderr.contains("marker label 7 gets 1 of its 15 filters"), "{stderr}");
    let predictions = &scratch.json("predict model train/level/train_level1.png")["predictions"];
    assert_eq!(
        (&predictions[0]["id"], &predictions[0]["label"]),
        (&json!("train_level1.png"), &json!("level"))
    );
}

#[test]
fn kmeans_finds_clusters_far_from_the_origin() {
    let scratch = Scratch::new();
    // Three clusters, 10 apart, of the points 0 to 3 along the second axis.
    let point = |(row, axis): (usize, usize)| 1e6 + if axis == 0 { 10 * (row % 3) } else { row % 4 } as f32;
    scratch.write("x.npy", encode_npy(Array2::from_shape_fn((600, 2), point).view()).unwrap());
    let result = scratch.json("kmeans x.npy --clusters 3 --shard-rows 128 --out c.npy");
    let mut centroids: Vec<[f32; 2]> = serde_json::from_value(result["centroids"].clone()).unwrap();
    assert_eq!(read_matrix(&scratch.path("c.npy")).unwrap(), ndarray::arr2(&centroids));
    centroids.sort_by(|a, b| a[0].total_cmp(&b[0]));
    assert_eq!(centroids, [0.0, 10.0, 20.0].map(|x| [1e6 + x, 1e6 + 1.5]));
    assert!((result["inertia"].as_f64().unwrap() - 600.0 * 1.25).abs() < 1e-3);
    assert_eq!(scratch.json("kmeans x.npy --clusters 3 --init c.npy --rounds 5")["rounds"], 1);
    scratch.assert_fails("kmeans x.npy --clusters 13", 2, &["x.npy", "only 12 distinct rows"]);
    scratch.assert_fails("kmeans x.npy --clusters 2 --out c.csv", 2, &["c.csv", "NumPy array"]);
}

#[test]
fn kmeans_is_not_misled_by_an_outlier_or_by_distant_groups() {
    let scratch = Scratch::new();
    let near = |row: usize| (row % 2 * 10) as f32 + (row % 7) as f32 / 7.0;
    let with_outlier = |(row, _)| if row == 400 { 1e12 } else { near(row) };
    let in_two_groups = |(row, _)| near(row) + if row < 200 { 0.0 } else { 1e6 };
    for (points, expected) in [
        (Array2::from_shape_fn((401, 40), with_outlier), &[1, 200, 200][..]),
        (Array2::from_shape_fn((400, 40), in_two_groups), &[100; 4]),
    ] {
        scratch.write("x.npy", encode_npy(points.view()).unwrap());
        scratch.write(
            "c.npy",
            encode_npy(
                points.select(ndarray::Axis(0), &[0, 1, points.nrows() - 1, 398][..expected.len()]).view(),
            )
            .unwrap(),
        );
        let mut sizes: Vec<u64> =
            serde_json::from_value(scratch.json("kmeans x.npy --init c.npy")["sizes"].clone()).unwrap();
        sizes.sort_unstable();
        assert_eq!(sizes, expected);
    }
}

#[test]
fn inspect_says_what_was_read() {
    let scratch = Scratch::new();
    scratch.write("waves.csv", waves(7, 0.5, 1));
    let series = scratch.json("inspect waves.csv");
    let facts = json!([series["rows"], series["channels"], series["length"], series["classes"]]);
    assert_eq!(facts, json!([7, 1, 40, {"even": 2, "fast": 2, "slow": 3}]));
    stripes(&scratch, 12, 2);
    assert_eq!(scratch.json("inspect train")["classes"], json!({"level": 2, "slanted": 2, "upright": 2}));
    assert_eq!(scratch.json("inspect markers/train_level0.txt")["labels"], json!({"1": 64}));
}
