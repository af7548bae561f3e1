//! What `cv` does beyond plain folds: designs, choices, comparisons and its files.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use crate::harness::Scratch;
use crate::samples::waves;

const QUICK: &str = "--epochs 3 --set dense=[16]";

impl Scratch {
    pub fn string(&self, name: &str) -> String {
        String::from_utf8(self.read(name)).unwrap()
    }

    /// The fold that tested each id, in a predictions file of one repeat.
    pub fn tested(&self, name: &str) -> BTreeMap<String, String> {
        let pair = |line: &str| {
            let cells: Vec<_> = line.split(',').collect();
            (cells[0].to_owned(), cells[2].to_owned())
        };
        self.string(name).lines().skip(1).map(pair).collect()
    }
}

fn field(list: &Value, name: &str) -> Value {
    list.as_array().unwrap().iter().map(|item| item[name].clone()).collect()
}

#[test]
fn bad_data_sets_do_not_cost_the_others_their_results() {
    let scratch = Scratch::new();
    scratch.write("good.csv", waves(30, 0.5, 1));
    scratch.write("torn.csv", "a,1,2\nb,3\n");
    // This one fails on a worker: one of its folds trains on a single class.
    scratch.write("lone.csv", "a,1,2\na,2,3\na,3,4\nb,4,5\n");
    let output =
        scratch.output(&format!("cv torn.csv good.csv lone.csv --folds 2 --head knn {QUICK} --json"));
    let result: Value = serde_json::from_slice(&output.stdout).unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert_eq!(field(&result["results"], "dataset"), json!(["good"]));
    assert_eq!(field(&result["failures"], "dataset"), json!(["torn.csv", "lone"]));
    assert!(String::from_utf8(output.stderr).unwrap().contains("torn.csv:2"));
    scratch.assert_fails("cv torn.csv missing.csv", 2, &["torn.csv:2", "missing.csv"]);
}

#[test]
fn a_setting_is_chosen_without_the_test_rows() {
    let scratch = Scratch::new();
    scratch.write("train.csv", waves(60, 0.5, 1));
    // With these labels wrong, a choice made on test rows would favour the network that learns nothing.
    scratch.write(
        "test.csv",
        waves(30, 0.5, 2)
            .replace("slow", "x")
            .replace("even", "slow")
            .replace("fast", "even")
            .replace('x', "fast"),
    );
    let run = |rates: &str| {
        let options = format!("--head softmax --epochs 20 --set dense=[16] --set rate={rates}");
        scratch.json(&format!("cv train.csv --test test.csv {options}"))["results"][0].clone()
    };
    let (chosen, fixed, idle) = (run("1e-9,0.02"), run("0.02"), run("1e-9"));
    assert_eq!(chosen["folds"][0]["chosen"], "rate=0.02");
    assert_eq!(chosen["classes"], fixed["classes"]);
    assert!(idle["accuracy"]["mean"].as_f64() > chosen["accuracy"]["mean"].as_f64());
}

#[test]
fn any_setting_can_be_set_and_mistakes_are_named() {
    let scratch = Scratch::new();
    scratch.write("w.csv", waves(12, 0.5, 1));
    scratch.json(&format!("train w.csv --out m {QUICK} --set branches.2.kernel=5 --set knn.neighbours=1"));
    let recipe = scratch.json("inspect m")["recipe"].as_str().unwrap().to_owned();
    assert!(
        ["dense = [16]", "kernel = 5", "neighbours = 1"].iter().all(|line| recipe.contains(line)),
        "{recipe}"
    );
    scratch.json(&format!("train w.csv --out m {QUICK} --set branches=[{{filters=3,kernel=7,stride=2}}]"));
    assert!(scratch.json("inspect m")["recipe"].as_str().unwrap().contains("kernel = 7"));
    scratch.assert_fails("cv w.csv --set precision=int4", 2, &["`int8` or `f32`"]);
    scratch.assert_fails("ARBORA_INSTRUCTIONS=avx-2 cv w.csv --folds 2", 2, &["avx-2", "portable"]);
    scratch.assert_fails("train w.csv --out m --set dropout=0.1,0.2", 2, &["single value"]);
    scratch.assert_fails("cv w.csv --set dropuot=0.1", 2, &["dropuot", "dropout"]);
    scratch.assert_fails("cv w.csv --set kernel=3", 2, &["several", "branches.3.kernel"]);
    scratch.assert_fails("cv w.csv --set dropout=high", 2, &["dropout=high", "f32"]);
    scratch.assert_fails("cv w.csv --set dropout=0.5,7", 2, &["dropout", "from 0"]);
}

#[test]
fn groups_given_folds_and_copies_stay_together() {
    let scratch = Scratch::new();
    let (plain, header) = (waves(24, 0.5, 1), (0..40).map(|at| format!(",t{at}")).collect::<String>());
    let rows: String = plain.lines().enumerate().map(|(row, line)| format!("{},{line}\n", row / 6)).collect();
    scratch.write("w.csv", format!("site,label{header}\n{rows}"));
    scratch.write(
        "sites.csv",
        (0..24).rev().map(|row| format!("{},s{}\n", row + 1, row / 6)).collect::<String>(),
    );
    scratch.write("twice/w.csv", plain.lines().flat_map(|line| [line, "\n", line, "\n"]).collect::<String>());
    let blanks = format!("blank{}\n", ",0".repeat(40)).repeat(6);
    scratch.write("blanks/w.csv", scratch.string("twice/w.csv") + &blanks);
    for (arguments, together, folds) in [
        ("w.csv --groups site", 6, 4),
        ("w.csv --groups sites.csv --folds 2", 6, 2),
        ("w.csv --folds-file sites.csv", 6, 4),
        ("twice/w.csv --folds 3", 2, 3),
        ("blanks/w.csv --folds 3", 2, 3),
    ] {
        scratch.json(&format!("cv {arguments} --head knn {QUICK} --predictions p"));
        let tested = scratch.tested("p/convnet+knn/w.csv");
        let fold = |row: usize| &tested[&(row + 1).to_string()];
        assert!((0..24).all(|row| fold(row) == fold(row / together * together)), "{arguments}: {tested:?}");
        assert_eq!(tested.values().collect::<BTreeSet<_>>().len(), folds, "{arguments}");
    }
    let saved = |number: usize| {
        scratch.path(&format!("p/convnet+knn/Predictions/w/testResample{number}.csv")).exists()
    };
    assert!(saved(2) && !saved(3), "the last run replaces the longer ones before it");
    scratch.assert_fails("cv w.csv --groups site --folds 5", 2, &["4 groups", "5 folds"]);
}

#[test]
fn a_given_split_does_not_test_copies_of_its_training_rows() {
    let (scratch, train) = (Scratch::new(), waves(30, 0.5, 1));
    scratch.write("train.csv", &train);
    scratch.assert_fails("cv train.csv --test train.csv", 2, &["30 of the 30 test rows are copies"]);

    let tested = |copies: usize, fresh: usize| {
        let copies: String = train.split_inclusive('\n').take(copies).collect();
        scratch.write("test.csv", copies + &waves(fresh, 0.5, 2));
        let report = scratch.json(&format!("cv train.csv --test test.csv --head knn {QUICK}"));
        report["results"][0]["folds"][0]["test_rows"].clone()
    };
    assert_eq!(tested(30, 6), 6);
    assert_eq!(tested(1, 99), 100, "a published split with a stray copy stays comparable");

    scratch.write("twice.csv", train.repeat(2));
    scratch
        .write("halves.csv", (0..60).map(|row| format!("{},f{}\n", row + 1, row / 30)).collect::<String>());
    scratch.assert_fails("cv twice.csv --folds-file halves.csv", 2, &["60 of the 60 test rows are copies"]);
}

#[test]
fn too_few_training_rows_for_every_class_are_noted() {
    let scratch = Scratch::new();
    scratch.write("w.csv", waves(30, 0.5, 1));
    let (_, notes) = scratch.text(&format!("cv w.csv --train-rows 2,3 --head knn {QUICK}"));
    assert!(notes.contains("2 training rows leave 1 of the 3 classes untrained"), "{notes}");
    assert!(!notes.contains("3 training rows"), "{notes}");
}

#[test]
fn saved_results_are_compared_only_on_the_same_rows() {
    let scratch = Scratch::new();
    scratch.write("a.csv", waves(45, 2.0, 1));
    scratch.write("b_&.csv", waves(45, 3.0, 2));
    let cv = |options: &str| scratch.json(&format!("cv a.csv b_&.csv --folds 3 {QUICK} {options}"));
    let together = cv("--head svm,knn --table t.tex")["comparison"].clone();
    cv("--head knn --predictions saved");
    assert_eq!(cv("--head svm --compare saved --table t.csv")["comparison"], together);
    assert_eq!(together["tests"].as_array().unwrap().len(), 2);
    assert_eq!(
        field(&together["ranks"], "mean_rank")
            .as_array()
            .unwrap()
            .iter()
            .flat_map(Value::as_f64)
            .sum::<f64>(),
        3.0
    );
    assert!(scratch.string("t.csv").starts_with("dataset,convnet+svm,convnet+knn\na,0."));
    assert!(scratch.string("t.tex").contains("\nb\\_\\& & "));

    let other_folds = cv("--head svm --compare saved --seed 1");
    assert_eq!(field(&other_folds["comparison"]["ranks"], "method"), json!(["convnet+svm"]));
    assert!(other_folds["notes"].to_string().contains("other rows"));
}

#[test]
fn names_stay_text_in_the_report_and_the_predictions() {
    let scratch = Scratch::new();
    scratch.write("w.csv", waves(60, 0.5, 1).replace("slow", "<b>x").replace("fast", "=SUM(1)"));
    scratch.json(&format!("cv w.csv --folds 2 {QUICK} --seed 41 --report r.html --predictions p"));
    let page = scratch.string("r.html");
    let parts = ["&lt;b&gt;x", "Confusion matrix", "Learning curves", "t-SNE", "--seed 41", "dense = [16]"];
    assert!(parts.iter().all(|part| page.contains(part)) && !page.contains("<b>"));
    assert!(scratch.string("p/convnet+svm/w.csv").contains(",'=SUM(1),"));
    scratch.assert_fails("cv w.csv --table w.csv", 2, &["also an input"]);
}
