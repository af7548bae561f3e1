//! Methods side by side: ours, and those whose results were saved.

use std::collections::{BTreeMap, BTreeSet};

use arbora_formats::tsml::Resample;
use arbora_learn::comparison::{TTest, ranks};
use arbora_learn::metrics::{Quality, Spread};
use arbora_plans::cv::FoldScore;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::findings::{Entry, Set, Study, by_set, entries};
use super::is_same_name;
use super::predictions::split_name;

/// What matters of one results file.
#[derive(Serialize, Deserialize)]
pub struct Saved {
    dataset: String,
    method: String,
    number: usize,
    split: Option<String>,
    rows: usize,
    accuracy: f64,
}

impl From<Resample> for Saved {
    fn from(Resample { dataset, method, number, split, truth, predicted }: Resample) -> Self {
        Self {
            dataset,
            method,
            number,
            split,
            rows: truth.len(),
            accuracy: Quality::of(&truth, &predicted).accuracy,
        }
    }
}

impl Saved {
    fn is_of(&self, set: &Set) -> bool {
        [set.name.as_str(), set.name.trim_end_matches("_TRAIN")]
            .iter()
            .any(|name| is_same_name(name, &self.dataset))
    }

    /// Other tools' resample 0 is the archive's split. Their later ones are unlike any of ours.
    fn tested_as(&self, fold: &FoldScore, set: &Set) -> bool {
        match &self.split {
            Some(split) => *split == split_name(fold),
            None => set.protocol.is_given_split && self.number == 0 && self.rows == fold.sides.test_rows,
        }
    }
}

#[derive(Default)]
pub struct Standings {
    pub methods: Vec<String>,
    pub has_saved: bool,
    /// For each data set, the accuracy of the methods that have one there.
    pub rows: Vec<(String, BTreeMap<String, Spread>)>,
    /// The best method of each data set against each of the others.
    pub tests: Vec<Test>,
    pub notes: Vec<String>,
}

pub struct Test {
    pub dataset: String,
    pub methods: [String; 2],
    pub outcome: TTest,
}

/// A method's means over the data sets on which every method has a result.
pub struct Rank<'a> {
    pub method: &'a str,
    pub rank: f64,
    pub accuracy: f64,
    pub datasets: usize,
}

struct Contender {
    method: String,
    /// For each of the data set's folds.
    accuracies: Vec<f64>,
    train_rows: usize,
}

impl Contender {
    fn spread(&self) -> Spread {
        Spread::of(self.accuracies.iter().copied())
    }

    /// For each distinct split. Fits that differ only in their seed are no new evidence, so they are averaged.
    fn on_splits(&self, splits: usize) -> impl Iterator<Item = f64> {
        (0..splits)
            .map(move |split| Spread::of(self.accuracies.iter().copied().skip(split).step_by(splits)).mean)
    }
}

impl Standings {
    pub fn new(studies: &[Study], saved: &[Saved]) -> Self {
        let mut standings = Self::default();
        let ours: BTreeSet<_> = entries(studies).map(Entry::method).collect();
        for studies in by_set(studies) {
            let contender = |entry: Entry| Contender {
                method: entry.method(),
                accuracies: entry.scores.folds.iter().map(|fold| fold.accuracy).collect(),
                train_rows: train_rows(entry),
            };
            let mut contenders: Vec<_> = entries(studies).map(contender).collect();
            // In a sweep, the last has the most training rows, as a saved method presumably had.
            let Some(last) = entries(studies).last() else { continue };
            contenders.extend(standings.saved_contenders(last, saved, &ours));
            standings.add(last, &contenders);
        }
        if !saved.is_empty() && !saved.iter().any(|file| studies.iter().any(|study| file.is_of(study.set))) {
            standings.notes.push("--compare: none of the results is for a data set of this job".to_owned());
        }
        standings
    }

    /// The saved methods that were tested on all the folds of `ours`.
    fn saved_contenders(&mut self, ours: Entry, saved: &[Saved], taken: &BTreeSet<String>) -> Vec<Contender> {
        let (set, mut by_method) = (ours.study.set, BTreeMap::<_, Vec<_>>::new());
        saved
            .iter()
            .filter(|file| file.is_of(set))
            .for_each(|file| by_method.entry(&file.method).or_default().push(file));
        let mut contenders = Vec::new();
        for (method, files) in by_method {
            let accuracy = |(number, fold)| {
                let alike = files.iter().filter(|file| file.tested_as(fold, set));
                alike.min_by_key(|file| file.number != number).map(|file| file.accuracy)
            };
            let Some(accuracies) = ours.scores.folds.iter().enumerate().map(accuracy).collect() else {
                self.notes.push(format!(
                    "{}: {method} is left out, as it was tested on other rows (published results need --given-split)",
                    set.name
                ));
                continue;
            };
            let is_taken = taken.iter().any(|name| is_same_name(name, method));
            contenders.push(Contender {
                method: format!("{method}{}", if is_taken { " (saved)" } else { "" }),
                accuracies,
                train_rows: train_rows(ours),
            });
            self.has_saved = true;
        }
        contenders
    }

    fn add(&mut self, ours: Entry, contenders: &[Contender]) {
        let (set, folds) = (ours.study.set, &ours.scores.folds);
        for Contender { method, .. } in contenders {
            if !self.methods.contains(method) {
                self.methods.push(method.clone());
            }
        }
        self.rows.push((
            set.name.clone(),
            contenders.iter().map(|each| (each.method.clone(), each.spread())).collect(),
        ));

        let test_rows: usize = folds.iter().map(|fold| fold.sides.test_rows).sum();
        let splits = set.protocol.distinct_splits;
        let Some(best) = contenders.iter().min_by(|a, b| b.spread().mean.total_cmp(&a.spread().mean)) else {
            return;
        };
        for other in contenders.iter().filter(|other| other.method != best.method) {
            let differences: Vec<_> =
                best.on_splits(splits).zip(other.on_splits(splits)).map(|(a, b)| a - b).collect();
            let ratio = test_rows as f64 / best.train_rows.min(other.train_rows) as f64;
            let methods = [best, other].map(|contender| contender.method.clone());
            let test = |outcome| Test { dataset: set.name.clone(), methods, outcome };
            self.tests.extend(TTest::corrected(&differences, ratio).map(test));
        }
    }

    /// In the order of the methods, or none if no data set has them all.
    pub fn ranks(&self) -> Vec<Rank<'_>> {
        let means = |(_, scores): &(_, BTreeMap<String, Spread>)| {
            self.methods.iter().map(|method| Some(scores.get(method)?.mean)).collect::<Option<Vec<_>>>()
        };
        let means: Vec<_> = self.rows.iter().filter_map(means).collect();
        let ranks: Vec<_> = means.iter().map(|means| ranks(means)).collect();
        let mean_of = |rows: &[Vec<f64>], at: usize| Spread::of(rows.iter().map(|row| row[at])).mean;
        let methods = self.methods.iter().enumerate().filter(|_| !means.is_empty());
        methods
            .map(|(at, method)| Rank {
                method,
                rank: mean_of(&ranks, at),
                accuracy: mean_of(&means, at),
                datasets: means.len(),
            })
            .collect()
    }

    pub fn json(&self) -> Value {
        let row = |(dataset, scores): &(String, _)| json!({"dataset": dataset, "accuracy": scores});
        let rank = |Rank { method, rank, accuracy, datasets }| json!({"method": method, "mean_rank": rank, "mean_accuracy": accuracy, "datasets": datasets});
        let test = |Test { dataset, methods, outcome: TTest { difference, t, p } }: &Test| json!({"dataset": dataset, "methods": methods, "difference": difference, "t": t, "p": p});
        json!({
            "table": self.rows.iter().map(row).collect::<Value>(),
            "ranks": self.ranks().into_iter().map(rank).collect::<Value>(),
            "tests": self.tests.iter().map(test).collect::<Value>(),
        })
    }
}

fn train_rows(entry: Entry) -> usize {
    entry.scores.folds.iter().map(|fold| fold.sides.train_rows).sum()
}

impl Test {
    pub const HEADER: [&str; 6] = ["data set", "best", "against", "difference", "t", "p"];

    /// The three names, and the three numbers.
    pub fn cells(&self) -> [[String; 3]; 2] {
        let ([best, other], TTest { difference, t, p }) = (self.methods.clone(), self.outcome);
        let p = if p < 1e-4 { "< 0.0001".to_owned() } else { format!("{p:.4}") };
        [[self.dataset.clone(), best, other], [format!("{difference:+.4}"), format!("{t:.2}"), p]]
    }
}
