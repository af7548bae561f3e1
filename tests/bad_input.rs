//! Each error names the place and the cause, and leaves no output behind.

use crate::harness::Scratch;
use crate::samples::{stripes, waves};

#[test]
fn bad_tables() {
    let (scratch, good) = (Scratch::new(), waves(12, 0.5, 1));
    let last = good.lines().last().unwrap();
    scratch.write("empty.csv", "");
    scratch.write("ragged.csv", format!("{good}slow,1,2\n{good}"));
    scratch.write("words.csv", format!("{good}{},oops\n{good}", last.rsplit_once(',').unwrap().0));
    scratch.write("lone.csv", good.replace("even", "slow").replace("fast", "slow"));
    for (file, words) in [
        ("missing.csv", ["missing.csv", "os error 2"]),
        ("empty.csv", ["empty.csv", "no data"]),
        ("ragged.csv", ["ragged.csv:13", "3 cells"]),
        ("words.csv", ["words.csv:13", "oops"]),
        ("lone.csv", ["lone", "fewer than two classes"]),
    ] {
        scratch.assert_fails(&format!("cv {file}"), 2, &words);
        scratch.assert_fails(&format!("train {file} --out model"), 2, &words);
    }
    assert!(!scratch.path("model").exists());
}

#[test]
fn bad_options() {
    let scratch = Scratch::new();
    scratch.write("waves.csv", waves(12, 0.5, 1));
    scratch.write("typo.toml", "[convnet]\ndropuot = 0.1");
    scratch.write("huge.toml", "[convnet]\ndense = [16384, 16384, 16384]");
    for (line, words) in [
        ("cv waves.csv --folds 13", ["waves", "12 rows cannot make 13 folds"]),
        ("cv waves.csv --given-split", ["waves", "no given split"]),
        ("cv waves.csv --head forest", ["forest", "softmax"]),
        ("cv waves.csv --model resnet", ["resnet", "convnet"]),
        ("cv waves.csv --model typo.toml", ["typo.toml", "line 2"]),
        ("cv waves.csv --model huge.toml", ["values", "limit"]),
        ("cv waves.csv --repeats 999999999", ["folds", "limit"]),
        ("cv waves.csv --slots 0", ["slots", "0"]),
        ("train waves.csv --out no/such/folder", ["no/such/folder", "cannot be written"]),
        ("train waves.csv --out ./waves.csv", ["waves.csv", "also an input"]),
    ] {
        scratch.assert_fails(line, 2, &words);
    }
}

#[test]
fn a_url_is_not_taken_for_a_missing_file() {
    let scratch = Scratch::new();
    scratch.write("waves.csv", waves(12, 0.5, 1));
    let url = format!("file://{}", scratch.path("waves.csv").display());
    for command in ["cv URL", "kmeans URL --clusters 2", "inspect URL", "predict URL waves.csv"] {
        scratch.assert_fails(&command.replace("URL", &url), 2, &[&url, "is a URL", "give its path"]);
    }
}

#[test]
fn a_diverging_loss_fails_the_job_and_spares_the_old_model() {
    let scratch = Scratch::new();
    scratch.write("waves.csv", waves(90, 0.5, 1));
    scratch.write("wild.toml", "[convnet.training]\nrate = 1e9");
    scratch.write("model", "the old model");
    scratch.assert_fails(
        "cv waves.csv --model wild.toml",
        1,
        &["waves, wild.toml: repeat 1, fold", "diverged in epoch", "rate"],
    );
    scratch.assert_fails("train waves.csv --model wild.toml --out model", 1, &["diverged in epoch"]);
    assert_eq!(scratch.read("model"), b"the old model");
}

#[test]
fn bad_markers_and_images() {
    let scratch = Scratch::new();
    stripes(&scratch, 24, 3);
    let train = "train train --markers markers --out model";
    scratch.assert_fails("train train --out model", 2, &["--markers", "--model"]);
    scratch.assert_fails(&format!("{train} --head knn"), 2, &["flim", "knn"]);

    scratch.write("train/upright/odd.png", &scratch.read("train/level/train_level0.png")[..200]);
    scratch.assert_fails(train, 2, &["odd.png"]);
    scratch.write("markers/train_level0.txt", "2 24 24\n3 3 1 1\n24 3 1 1\n");
    scratch.assert_fails(train, 2, &["train_level0.txt:3", "outside"]);
    assert!(!scratch.path("model").exists());
}

#[test]
fn a_model_and_data_that_do_not_fit() {
    let scratch = Scratch::new();
    scratch.write("waves.csv", waves(12, 0.5, 1));
    scratch.write("short.csv", "slow,1.5,2.5,3.5\nfast,3.5,2.5,1.5\n");
    scratch.json("train waves.csv --epochs 1 --out model");
    scratch.write("cut", &scratch.read("model")[..9000]);
    scratch.assert_fails("predict model short.csv --out p.csv", 2, &["short.csv", "length 3", "length 40"]);
    scratch.assert_fails("predict cut waves.csv --out p.csv", 2, &["cut", "truncated"]);
    scratch.assert_fails("predict waves.csv waves.csv --out p.csv", 2, &["not an Arbora model"]);
    assert!(!scratch.path("p.csv").exists());
}
