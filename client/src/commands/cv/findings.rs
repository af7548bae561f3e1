//! A finished job's results, with the names that the plan never knew.

use std::collections::BTreeSet;
use std::path::Path;

use arbora_learn::metrics::{ClassScore, Spread};
use arbora_plans::cv::{Candidate, Evaluation, Fault, FoldScore, HeadScores, Size};
use arbora_tasks::{Blob, Error};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::designing::Protocol;
use crate::output::complain;

#[derive(Serialize, Deserialize)]
pub struct Set {
    pub name: String,
    pub classes: Vec<String>,
    /// Each row's id and class, if some output names rows.
    pub rows: Blob<Vec<(String, u32)>>,
    pub protocol: Protocol,
}

#[derive(Serialize, Deserialize)]
pub struct Model {
    pub name: String,
    pub candidate: Candidate,
    /// For each variant, the values that set it apart.
    pub choices: Vec<String>,
}

#[derive(Serialize, Deserialize)]
pub struct Failure {
    pub dataset: String,
    /// Without one, the data set could not be used at all.
    pub model: Option<String>,
    pub fault: Fault,
}

/// One model on one data set.
pub struct Study<'a> {
    pub set: &'a Set,
    pub model: &'a Model,
    pub size: Size,
    /// The size in words, where the job sweeps over several.
    pub size_name: Option<String>,
    pub evaluation: Evaluation,
}

/// One head of a study: a line of the results.
#[derive(Clone, Copy)]
pub struct Entry<'a> {
    pub study: &'a Study<'a>,
    pub scores: &'a HeadScores,
}

impl Failure {
    pub fn of_dataset(path: &Path, error: Error) -> Self {
        Self { dataset: path.display().to_string(), model: None, fault: error.into() }
    }

    /// When nothing is left to report: says all but the last, which becomes the command's error.
    pub fn all_at_once(mut failures: Vec<Self>) -> Error {
        let last = failures.pop();
        failures.into_iter().for_each(|failure| complain(&failure.fault.into()));
        last.map_or_else(|| Error::failed("there are no results"), |last| last.fault.into())
    }

    pub fn json(&self) -> Value {
        json!({"dataset": self.dataset, "model": self.model, "error": self.fault.message, "hint": self.fault.hint})
    }
}

impl Study<'_> {
    /// The model, and the size where that varies.
    pub fn name(&self) -> String {
        self.sized(&self.model.name)
    }

    fn sized(&self, name: &str) -> String {
        self.size_name.as_ref().map_or_else(|| name.to_owned(), |size| format!("{name}, {size}"))
    }

    pub fn entries(&self) -> impl Iterator<Item = Entry<'_>> {
        self.evaluation.heads.iter().map(|scores| Entry { study: self, scores })
    }
}

/// Studies come in the order of their data sets.
pub fn by_set<'a, 'b>(studies: &'a [Study<'b>]) -> impl Iterator<Item = &'a [Study<'b>]> {
    studies.chunk_by(|a, b| a.set.name == b.set.name)
}

pub fn entries<'a>(studies: &'a [Study]) -> impl Iterator<Item = Entry<'a>> {
    studies.iter().flat_map(Study::entries)
}

/// Where a recipe gave way to the data.
pub fn notes(studies: &[Study]) -> BTreeSet<String> {
    let notes =
        studies.iter().flat_map(|study| study.evaluation.notes.iter().map(|note| (&study.set.name, note)));
    notes.map(|(set, note)| format!("{set}: {note}")).collect()
}

/// The names and the values of the scores that every fold has.
pub const METRICS: [(&str, Metric); 4] = [
    ("accuracy", |fold| fold.accuracy),
    ("precision", |fold| fold.macro_average.precision),
    ("recall", |fold| fold.macro_average.recall),
    ("macro-F1", |fold| fold.macro_average.f1),
];
pub type Metric = fn(&FoldScore) -> f64;

impl<'a> Entry<'a> {
    /// The model and the head, whatever the size.
    pub fn classifier(self) -> String {
        format!("{}+{}", self.study.model.name, self.scores.head)
    }

    pub fn method(self) -> String {
        self.study.sized(&self.classifier())
    }

    pub fn spread(self, metric: Metric) -> Spread {
        Spread::of(self.scores.folds.iter().map(metric))
    }

    pub fn accuracy(self) -> Spread {
        self.spread(|fold| fold.accuracy)
    }

    /// Over the test rows of all folds together.
    pub fn per_class(self) -> Vec<(&'a str, ClassScore)> {
        let scores = self.scores.confusion.per_class();
        let named = |(class, name): (u32, &'a String)| {
            (name.as_str(), scores.get(&class).copied().unwrap_or_default())
        };
        (0..).zip(&self.study.set.classes).map(named).collect()
    }

    fn choice(self, fold: &FoldScore) -> Option<&'a str> {
        self.study.model.choices.get(fold.variant).map(String::as_str).filter(|choice| !choice.is_empty())
    }

    /// Which of `--set`'s values the folds chose, and how often.
    pub fn choices(self) -> Option<String> {
        let (choices, folds) = (&self.study.model.choices, &self.scores.folds);
        let tally = |(variant, choice)| {
            let count = folds.iter().filter(|fold| fold.variant == variant).count();
            (count > 0).then(|| format!("{choice} ({count} of {})", folds.len()))
        };
        (choices.len() > 1)
            .then(|| choices.iter().enumerate().filter_map(tally).collect::<Vec<_>>().join("; "))
    }

    pub fn json(self) -> Value {
        let fold = |fold: &FoldScore| {
            json!({
                "repeat": fold.repeat, "fold": fold.fold,
                "accuracy": fold.accuracy, "macro_f1": fold.macro_average.f1,
                "train_rows": fold.sides.train_rows, "test_rows": fold.sides.test_rows,
                "chosen": self.choice(fold),
            })
        };
        let class = |(name, ClassScore { precision, recall, f1, rows })| json!({"class": name, "precision": precision, "recall": recall, "f1": f1, "rows": rows});
        let [accuracy, precision, recall, f1] = METRICS.map(|(_, metric)| self.spread(metric));
        let Study { set, model, size, .. } = self.study;
        json!({
            "dataset": set.name, "model": model.name, "head": self.scores.head, "method": self.method(),
            "train_rows": size.train_rows, "marked_images": size.marked_images,
            "accuracy": accuracy, "macro_precision": precision, "macro_recall": recall, "macro_f1": f1,
            "classes": self.per_class().into_iter().map(class).collect::<Value>(),
            "folds": self.scores.folds.iter().map(fold).collect::<Value>(),
        })
    }
}

pub fn plus_minus(Spread { mean, std }: Spread, decimals: usize) -> String {
    if std > 0.0 { format!("{mean:.decimals$} ± {std:.decimals$}") } else { format!("{mean:.decimals$}") }
}
