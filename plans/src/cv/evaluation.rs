//! What a study keeps of its folds.

use std::collections::BTreeSet;

use arbora_learn::design::Split;
use arbora_learn::metrics::{ClassScore, Confusion};
use arbora_learn::{Epoch, Head};
use arbora_tasks::Blob;
use arbora_tasks::fold::{Outcome, Scored, Sides, Spot, Verdict};
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
pub struct Evaluation {
    pub heads: Vec<HeadScores>,
    pub notes: BTreeSet<String>,
}

#[derive(Serialize, Deserialize)]
pub struct HeadScores {
    pub head: Head,
    /// Summed over all folds.
    pub confusion: Confusion,
    pub folds: Vec<FoldScore>,
    /// Of the first few folds.
    pub curves: Vec<Vec<Epoch>>,
    /// Of the first fold.
    pub map: Vec<Spot>,
}

#[derive(Serialize, Deserialize)]
pub struct FoldScore {
    /// Repeats and folds count from 1.
    pub repeat: usize,
    pub fold: usize,
    pub sides: Sides,
    /// The variant of the model that the fold chose.
    pub variant: usize,
    pub accuracy: f64,
    pub macro_average: ClassScore,
    pub scored: Option<Blob<Scored>>,
}

/// A variant that met a fold's test rows, with the heads that chose it.
pub(super) struct Finalist {
    pub variant: usize,
    pub heads: Vec<Head>,
    pub outcome: Outcome,
}

impl Evaluation {
    pub(super) fn new(heads: &[Head]) -> Self {
        let empty = |&head| HeadScores {
            head,
            confusion: Confusion::default(),
            folds: Vec::new(),
            curves: Vec::new(),
            map: Vec::new(),
        };
        Self { heads: heads.iter().map(empty).collect(), notes: BTreeSet::new() }
    }

    pub(super) fn add(&mut self, Split { repeat, fold, .. }: Split, finalists: Vec<Finalist>) {
        let (repeat, fold) = (repeat + 1, fold + 1);
        for Finalist { variant, heads, outcome: Outcome { sides, verdicts, notes } } in finalists {
            for (head, Verdict { confusion, scored, curve, map }) in heads.into_iter().zip(verdicts) {
                let Some(scores) = self.heads.iter_mut().find(|scores| scores.head == head) else { continue };
                let (accuracy, macro_average) = (confusion.accuracy(), confusion.macro_average());
                scores.folds.push(FoldScore {
                    repeat,
                    fold,
                    sides,
                    variant,
                    accuracy,
                    macro_average,
                    scored,
                });
                scores.confusion.add(&confusion);
                scores.curves.extend((!curve.is_empty()).then_some(curve));
                scores.map.extend(map);
            }
            self.notes.extend(notes);
        }
    }
}
