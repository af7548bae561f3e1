//! How good predictions are.

use std::collections::BTreeMap;

use ndarray::ArrayRef2;
use serde::{Deserialize, Serialize};

/// The class with the highest score in each row, the first on a tie.
pub fn best_classes(scores: &ArrayRef2<f32>) -> Vec<u32> {
    let best = |row: ndarray::ArrayView1<f32>| {
        (0..)
            .zip(row)
            .reduce(|best, next| if next.1 > best.1 { next } else { best })
            .map_or(0, |(class, _)| class)
    };
    scores.rows().into_iter().map(best).collect()
}

/// How many rows have each pair of a true and a predicted class.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Confusion<Class: Ord = u32>(pub BTreeMap<(Class, Class), usize>);

/// A share of no rows counts as 0.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ClassScore {
    pub precision: f64,
    pub recall: f64,
    pub f1: f64,
    /// How many rows truly are of the class.
    pub rows: usize,
}

impl<Class: Ord + Copy> Confusion<Class> {
    pub fn of(truth: impl IntoIterator<Item = Class>, predicted: impl IntoIterator<Item = Class>) -> Self {
        let mut counts = BTreeMap::new();
        truth.into_iter().zip(predicted).for_each(|pair| *counts.entry(pair).or_default() += 1);
        Self(counts)
    }

    pub fn add(&mut self, other: &Self) {
        other.0.iter().for_each(|(&pair, count)| *self.0.entry(pair).or_default() += count);
    }

    pub fn accuracy(&self) -> f64 {
        let hits = self.0.iter().filter(|((truth, predicted), _)| truth == predicted).map(|(_, count)| count);
        share(hits.sum(), self.0.values().sum())
    }

    /// Of the classes that are true or predicted for some row.
    pub fn per_class(&self) -> BTreeMap<Class, ClassScore> {
        let mut totals = BTreeMap::<_, (usize, usize)>::new();
        for (&(truth, predicted), count) in &self.0 {
            totals.entry(truth).or_default().0 += count;
            totals.entry(predicted).or_default().1 += count;
        }
        let score = |(class, (rows, predicted))| {
            let hits = self.0.get(&(class, class)).copied().unwrap_or(0);
            let f1 = share(2 * hits, rows + predicted);
            (class, ClassScore { precision: share(hits, predicted), recall: share(hits, rows), f1, rows })
        };
        totals.into_iter().map(score).collect()
    }

    /// The plain mean of [`Self::per_class`].
    pub fn macro_average(&self) -> ClassScore {
        let classes = self.per_class();
        let mean = |part: fn(&ClassScore) -> f64| Spread::of(classes.values().map(part)).mean;
        ClassScore {
            precision: mean(|class| class.precision),
            recall: mean(|class| class.recall),
            f1: mean(|class| class.f1),
            rows: self.0.values().sum(),
        }
    }
}

fn share(part: usize, whole: usize) -> f64 {
    part as f64 / whole.max(1) as f64
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Quality {
    pub accuracy: f64,
    /// The mean F1 of the classes that are true or predicted for some row.
    pub macro_f1: f64,
}

impl Quality {
    pub fn of<Class: Ord>(truth: &[Class], predicted: &[Class]) -> Self {
        let confusion = Confusion::of(truth, predicted);
        Self { accuracy: confusion.accuracy(), macro_f1: confusion.macro_average().f1 }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Spread {
    pub mean: f64,
    /// The sample standard deviation, or 0 for a single value.
    pub std: f64,
}

impl Spread {
    pub fn of(values: impl Iterator<Item = f64> + Clone) -> Self {
        let count = values.clone().count().max(1) as f64;
        let mean = values.clone().sum::<f64>() / count;
        let squares: f64 = values.map(|value| (value - mean).powi(2)).sum();
        Self { mean, std: (squares / (count - 1.0).max(1.0)).sqrt() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quality_counts_classes_that_are_only_predicted() {
        // F1 is 4/5 for `a`, 2/4 for `b` and 0 for `c`.
        let quality = Quality::of(&['a', 'a', 'a', 'b', 'b'], &['a', 'a', 'b', 'b', 'c']);
        assert_eq!(quality, Quality { accuracy: 0.6, macro_f1: 1.3 / 3.0 });
    }

    #[test]
    fn precision_looks_at_the_predicted_rows_and_recall_at_the_true_ones() {
        let mut confusion = Confusion::of([0, 0, 1], [0, 1, 1]);
        confusion.add(&Confusion::of([0, 0], [0, 0]));
        assert_eq!(
            confusion.per_class()[&1],
            ClassScore { precision: 0.5, recall: 1.0, f1: 2.0 / 3.0, rows: 1 }
        );
        let ClassScore { precision, recall, .. } = confusion.macro_average();
        assert_eq!((precision, recall), (0.75, 0.875));
    }

    #[test]
    fn spread_is_the_sample_deviation() {
        assert_eq!(Spread::of([1.0, 3.0, 5.0].into_iter()), Spread { mean: 3.0, std: 2.0 });
        assert_eq!(Spread::of([0.5].into_iter()), Spread { mean: 0.5, std: 0.0 });
    }

    #[test]
    fn ties_go_to_the_first_class() {
        assert_eq!(best_classes(&ndarray::array![[0.0, 2.0, 2.0], [-1.0, -3.0, -2.0]]), [1, 0]);
    }
}
