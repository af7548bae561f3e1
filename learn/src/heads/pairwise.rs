//! SVMs on principal components, one for each pair of classes, with classes weighted evenly.

use std::cell::OnceCell;

use ndarray::{Array1, Array2, ArrayRef1, ArrayRef2, Axis};
use serde::{Deserialize, Serialize};

use super::dual::{self, Example};
use super::load_classes;
use super::pca::principal_axes;
use crate::recipe::MAX_VALUES;
use crate::{Arrays, Error, Result};

/// The Gram matrix of a pair of classes with this many rows takes up to 64 MiB.
const MOST_KEPT_ROWS: usize = 4096;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum SvmKernel {
    Linear,
    /// Gaussian, as wide as the training rows lie from their mean.
    Rbf,
}

pub struct PairwiseSvm {
    /// The classes that had training rows.
    classes: Vec<usize>,
    /// `[features, components]`.
    axes: Array2<f32>,
    /// The training rows' components, for the Gaussian kernel.
    landmarks: Option<Array2<f32>>,
    /// `[pairs, components or landmarks]`. A positive decision is a vote for the pair's first class.
    weights: Array2<f32>,
    biases: Array1<f32>,
}

fn pairs(classes: &[usize]) -> impl Iterator<Item = (usize, usize)> {
    classes
        .iter()
        .enumerate()
        .flat_map(|(at, &first)| classes[at + 1..].iter().map(move |&second| (first, second)))
}

/// The kernel between `point` and each row of `points`.
fn gaussian(points: &ArrayRef2<f32>, point: &ArrayRef1<f32>) -> Array1<f32> {
    let distance =
        |other: ndarray::ArrayView1<f32>| other.iter().zip(point).map(|(a, b)| (a - b).powi(2)).sum::<f32>();
    points.rows().into_iter().map(|other| (-distance(other)).exp()).collect()
}

impl PairwiseSvm {
    pub fn fit(
        standardised: &ArrayRef2<f32>,
        labels: &[u32],
        components: usize,
        cost: f64,
        kernel: SvmKernel,
    ) -> Result<Self> {
        let mut axes = principal_axes(standardised, components)?;
        if kernel == SvmKernel::Rbf {
            axes /= (standardised.dot(&axes).pow2().sum() / labels.len() as f32).sqrt().max(f32::EPSILON);
        }
        let points = standardised.dot(&axes);
        let mut members = vec![Vec::new(); crate::folds::class_sizes(labels).len()];
        labels.iter().enumerate().for_each(|(row, &label)| members[label as usize].push(row));
        let classes: Vec<_> = (0..members.len()).filter(|&class| !members[class].is_empty()).collect();

        let landmarks = (kernel == SvmKernel::Rbf).then(|| points.clone());
        let width = landmarks.as_ref().map_or(axes.ncols(), |landmarks| landmarks.nrows());
        let values = pairs(&classes).count().saturating_mul(width);
        if values > MAX_VALUES {
            return Err(Error::TooLarge { values, limit: MAX_VALUES });
        }
        let (mut weights, mut biases) = (Array2::zeros((0, width)), Vec::new());
        for (first, second) in pairs(&classes) {
            let rows = [members[first].as_slice(), &members[second]].concat();
            let points = points.select(Axis(0), &rows);
            let example = |(&row, point): (&usize, ndarray::ArrayView1<f32>)| {
                let class = labels[row] as usize;
                let balance = labels.len() as f64 / (classes.len() * members[class].len()) as f64;
                Example {
                    is_positive: class == first,
                    square: if landmarks.is_some() { 1.0 } else { point.dot(&point).into() },
                    limit: cost * balance,
                }
            };
            let examples: Vec<_> = rows.iter().zip(points.rows()).map(example).collect();
            // The solver comes back to the same few rows, those near the boundary.
            let kept = vec![OnceCell::new(); if rows.len() <= MOST_KEPT_ROWS { rows.len() } else { 0 }];
            let solution = dual::solve(&examples, 0.0, |row| {
                let compute = || match kernel {
                    SvmKernel::Linear => points.dot(&points.row(row)),
                    SvmKernel::Rbf => gaussian(&points, &points.row(row)),
                };
                kept.get(row).map_or_else(compute, |kept| kept.get_or_init(compute).clone())
            });
            let mut own = Array1::zeros(width);
            match kernel {
                SvmKernel::Linear => own = solution.coefficients.dot(&points),
                SvmKernel::Rbf => {
                    rows.iter().zip(solution.coefficients).for_each(|(&row, share)| own[row] = share)
                }
            }
            weights.push_row(own.view())?;
            biases.push(solution.bias);
        }
        Ok(Self { classes, axes, landmarks, weights, biases: biases.into() })
    }

    /// Each class's votes, with ties settled by a fraction of a vote that grows with its summed margins.
    pub fn scores(&self, standardised: &ArrayRef2<f32>, classes: usize) -> Array2<f32> {
        // A hundred classes make 4,950 pairs, so only a few rows' decisions exist at a time.
        const ROWS_AT_ONCE: usize = 32;
        let (mut scores, points) =
            (Array2::zeros((standardised.nrows(), classes)), standardised.dot(&self.axes));
        let pairs: Vec<_> = pairs(&self.classes).collect();
        let blocks = scores.axis_chunks_iter_mut(Axis(0), ROWS_AT_ONCE);
        for (mut scores, points) in blocks.zip(points.axis_chunks_iter(Axis(0), ROWS_AT_ONCE)) {
            let decisions = self.kernel_rows(&points).dot(&self.weights.t()) + &self.biases;
            for (mut votes, decisions) in scores.rows_mut().into_iter().zip(decisions.rows()) {
                let mut margins = Array1::<f32>::zeros(classes);
                for (&(first, second), &decision) in pairs.iter().zip(decisions) {
                    votes[if decision > 0.0 { first } else { second }] += 1.0;
                    margins[first] += decision;
                    margins[second] -= decision;
                }
                votes += &margins.mapv(|margin| margin / (3.0 * (margin.abs() + 1.0)));
            }
        }
        scores
    }

    /// What the weights multiply, for each of the points.
    fn kernel_rows(&self, points: &ArrayRef2<f32>) -> Array2<f32> {
        let Some(landmarks) = &self.landmarks else { return points.to_owned() };
        let mut rows = Array2::zeros((points.nrows(), landmarks.nrows()));
        for (mut row, point) in rows.rows_mut().into_iter().zip(points.rows()) {
            row.assign(&gaussian(landmarks, &point));
        }
        rows
    }

    pub fn store(self, arrays: &mut Arrays) {
        arrays.put("svm.classes", self.classes.iter().map(|&class| class as f32).collect::<Array1<_>>());
        arrays.put("svm.axes", self.axes);
        self.landmarks.into_iter().for_each(|landmarks| arrays.put("svm.landmarks", landmarks));
        arrays.put("svm.weight", self.weights);
        arrays.put("svm.bias", self.biases);
    }

    pub fn load(arrays: &Arrays, features: usize, classes: usize, kernel: SvmKernel) -> Result<Self> {
        let classes = load_classes(arrays, "svm.classes", None, classes)?;
        let axes: Array2<f32> = arrays.get("svm.axes", &[Some(features), None])?.to_owned();
        let pairs = Some(classes.len() * (classes.len() - 1) / 2);
        let landmarks =
            || arrays.get("svm.landmarks", &[None, Some(axes.ncols())]).map(|points| points.to_owned());
        let landmarks: Option<Array2<f32>> = (kernel == SvmKernel::Rbf).then(landmarks).transpose()?;
        let width = landmarks.as_ref().map_or(axes.ncols(), |landmarks| landmarks.nrows());
        let weights = arrays.get("svm.weight", &[pairs, Some(width)])?.to_owned();
        Ok(Self { classes, axes, landmarks, weights, biases: arrays.get("svm.bias", &[pairs])?.to_owned() })
    }
}
