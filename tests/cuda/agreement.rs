//! Every job gives the CPU's result, to rounding.

use arbora_formats::ModelFile;

use super::{assert_close, read_predictions, run_on_both, write_points};
use crate::harness::Scratch;
use crate::real_data::data;
use crate::samples::{TWO_LAYERS, stripes, waves};

/// The largest difference between the values of two stored models, relative to each array's largest value or to 1.
fn compare_models(scratch: &Scratch, names: [&str; 2]) -> f32 {
    let [actual, expected] =
        names.map(|name| ModelFile::<serde_json::Value>::decode(name, &scratch.read(name)).unwrap().arrays);
    assert!(actual.keys().eq(expected.keys()));
    let differences = actual.values().zip(expected.values()).map(|(actual, expected)| {
        let get_largest = |values: &ndarray::ArrayD<f32>, floor| {
            values.fold(floor, |largest: f32, value| largest.max(value.abs()))
        };
        get_largest(&(actual - expected), 0.0) / get_largest(expected, 1.0)
    });
    differences.fold(0.0, f32::max)
}

#[track_caller]
fn assert_trains_alike(scratch: &Scratch, arguments: &str, tolerance: f32) {
    for device in ["cuda", "cpu"] {
        scratch.json(&format!("train {arguments} --out {device}.safetensors --device {device}"));
    }
    let difference = compare_models(scratch, ["cuda.safetensors", "cpu.safetensors"]);
    assert!(difference < tolerance, "{arguments}: {difference}");
}

#[test]
#[ignore = "needs a GPU: run scripts/cuda test"]
fn convnet_recipes_learn_the_weights_of_the_cpu() {
    let scratch = Scratch::new();
    scratch.write("waves.csv", waves(150, 1.0, 1));
    let recipes = [
        "",
        "augmentation = { shift = 0.2, flip = true }\ntraining = { batch = 40, weight_decay = 0.01 }",
        // An epoch of 75 steps takes two graphs.
        "branches = [{ filters = 3, kernel = 5, stride = 7 }]\ntraining = { batch = 2, hold_out = 0.0, rate = 1e-5 }",
        "training = { schedule = { steps = { after = 1, every = 1 } } }",
    ];
    for recipe in recipes {
        scratch.write("recipe.toml", format!("[convnet]\ndense = [13, 9]\nprecision = 'f32'\n{recipe}"));
        assert_trains_alike(&scratch, "waves.csv --model recipe.toml --epochs 2 --head softmax", 1e-3);
    }
}

#[test]
#[ignore = "needs a GPU: run scripts/cuda test"]
fn a_fold_has_the_same_bits_in_any_batch_and_any_run() {
    let scratch = Scratch::new();
    scratch.write("waves.csv", waves(81, 3.0, 1));
    scratch
        .write("recipe.toml", "[convnet]\ndense = [13, 9]\ntraining = { batch = 21, optimiser = 'adamw' }");
    let predict = |repeat_count: usize, order: &str| {
        scratch.json(&format!(
            "CUDA_EMULATOR_ORDER={order} cv waves.csv --model recipe.toml --folds 2 --repeats {repeat_count} --epochs 2 \
             --head softmax --predictions {order} --device cuda"
        ));
        read_predictions(&scratch, order)
    };
    let (alone, together) = (predict(1, "forward"), predict(3, "shuffle"));
    assert_eq!(alone.lines().count(), 82);
    assert!(alone.lines().all(|line| together.lines().any(|other| other == line)), "{alone}\n{together}");
}

#[test]
#[ignore = "needs a GPU: run scripts/cuda test"]
fn image_networks_learn_the_weights_of_the_cpu() {
    let scratch = Scratch::new();
    stripes(&scratch, 16, 4);
    let layer = "{ filters = 6, kernel = 3, padding = 1, pool = 2, pool_stride = 2 }";
    let training = "training = { epochs = 2, batch = 12, optimiser = 'nesterov', rate = 0.005 }";
    let heads = format!(
        "[flim.mlp]\nhidden = [8]\naugmentation = {{ turns = true, shift = 1, colour = 0.2 }}\n{training}\n\
         [flim.conv]\nleast_images_seen = 24\n{training}"
    );
    for (base, head) in [("flim", "conv"), ("flim", "mlp"), ("flim-ft", "mlp"), ("vgg", "mlp")] {
        scratch
            .write("recipe.toml", format!("[flim]\nbase = '{base}'\nlayers = [{layer}, {layer}]\n{heads}"));
        assert_trains_alike(
            &scratch,
            &format!("train --markers markers --model recipe.toml --head {head}"),
            5e-3,
        );
        let [actual, expected] = run_on_both(&scratch, "predict cpu.safetensors test");
        assert_close(&actual["predictions"], &expected["predictions"], 1e-4);
    }
    scratch.write("recipe.toml", TWO_LAYERS);
    assert_trains_alike(&scratch, "train --markers markers --model recipe.toml --head svm", 5e-3);
}

#[test]
#[ignore = "needs a GPU: run scripts/cuda test"]
fn kmeans_finds_the_centroids_of_the_cpu() {
    let scratch = Scratch::new();
    write_points(&scratch, [3000, 147], 30);
    for start in ["--init centroids.npy --shard-rows 1001", "--clusters 30"] {
        let [actual, expected] = run_on_both(&scratch, &format!("kmeans points.npy {start}"));
        assert_eq!(actual["sizes"], expected["sizes"]);
        assert_close(&actual["centroids"], &expected["centroids"], 1e-4);
    }
}

#[test]
#[ignore = "needs a GPU and ARBORA_TEST_DATA: run scripts/cuda test"]
fn real_series_get_the_accuracy_of_the_cpu() {
    let scratch = Scratch::new();
    scratch.write("f32.toml", "[convnet]\nprecision = 'f32'");
    for model in ["f32.toml --epochs 2", "flim1d"] {
        let [actual, expected] =
            run_on_both(&scratch, &format!("cv {} --given-split --model {model}", data("ucr/SwedishLeaf")));
        for (actual, expected) in
            actual["results"].as_array().unwrap().iter().zip(expected["results"].as_array().unwrap())
        {
            assert!(expected["accuracy"]["mean"].as_f64().unwrap() > 0.6, "{expected}");
            assert_close(&actual["accuracy"]["mean"], &expected["accuracy"]["mean"], 0.01);
        }
    }
}

#[test]
#[ignore = "needs a GPU and ARBORA_TEST_DATA: run scripts/cuda test"]
fn real_tiles_and_rasters_get_the_scores_of_the_cpu() {
    let scratch = Scratch::new();
    // A sample of the tiles, since an emulator is slow.
    for class in ["other", "palm"] {
        for side in ["train", "test"] {
            let directory =
                format!("{}/tonga/tiles/{side}/{class}", std::env::var("ARBORA_TEST_DATA").unwrap());
            let mut paths =
                Vec::from_iter(std::fs::read_dir(directory).unwrap().map(|entry| entry.unwrap().path()));
            paths.sort();
            for path in paths.iter().step_by(paths.len() / 10) {
                scratch.write(
                    &format!("{side}/{class}/{}", path.file_name().unwrap().display()),
                    std::fs::read(path).unwrap(),
                );
            }
        }
    }
    let predictions = ["cuda", "cpu"].map(|device| {
        scratch.json(&format!(
            "train train --markers {} --resolution 0.08 --out model --device {device}",
            data("tonga/markers")
        ));
        scratch.json(&format!("predict model test --device {device}"))["predictions"].take()
    });
    assert_close(&predictions[0], &predictions[1], 0.05);

    let [actual, expected] = run_on_both(&scratch, "predict model test");
    assert_close(&actual["predictions"], &expected["predictions"], 1e-4);
    let trees = ["cuda", "cpu"].map(|device| {
        let window = "--window 1000,1000,400,400 --threshold -0.5";
        scratch.json(&format!(
            "map model {} {window} --out trees.geojson --device {device}",
            data("tonga/site2.tif")
        ));
        serde_json::from_slice::<serde_json::Value>(&scratch.read("trees.geojson")).unwrap()["features"]
            .take()
    });
    assert!(trees[1].as_array().unwrap().len() > 3, "{}", trees[1]);
    assert_close(&trees[0], &trees[1], 1e-3);
}
