//! For more rows than features: the normal equations, whose size does not grow with the rows.

use arbora_kernels::{Kernels, download};
use candle_core::Tensor;
use faer::linalg::solvers::Solve;
use faer::{Mat, Side};
use ndarray::{Array1, Array2, Axis};

use super::{Ridge, descend, indicators, mistakes};
use crate::{Error, Result, to_matrix, to_tensor};

/// Sums over the rows seen so far, which should be roughly centred.
pub struct Scatter<'a> {
    kernels: &'a Kernels,
    /// `[features, features]`, on the diagonal and to its right.
    products: Tensor,
    /// `[classes, features]`.
    sums: Array2<f32>,
    counts: Array1<f64>,
}

impl<'a> Scatter<'a> {
    pub fn new(kernels: &'a Kernels, features: usize, classes: usize) -> Result<Self> {
        let (sums, counts) = (Array2::zeros((classes, features)), Array1::zeros(classes));
        Ok(Self { kernels, products: kernels.zeros((features, features))?, sums, counts })
    }

    pub fn add(&mut self, features: &Tensor, labels: &[u32]) -> Result<()> {
        let (kernels, indicators) = (self.kernels, indicators(labels, self.counts.len()));
        kernels.add_gram(&features.t()?.contiguous()?, &self.products)?;
        self.sums += &to_matrix(&kernels.mix_rows(&to_tensor(kernels, &indicators.t())?, features)?)?;
        self.counts += &indicators.sum_axis(Axis(0)).mapv(f64::from);
        Ok(())
    }

    /// Chooses the penalty on some last rows, and then learns from those as well.
    pub fn fit(mut self, features: &Tensor, labels: &[u32], penalties: &[f32]) -> Result<Ridge> {
        let penalty = descend(penalties, |penalty| {
            let Some(ridge) = self.solve(penalty)? else { return Ok(None) };
            Ok(Some((mistakes(&ridge.scores(self.kernels, features)?, labels), penalty)))
        })?;
        self.add(features, labels)?;
        for &penalty in penalties.iter().skip_while(|&&other| other != penalty) {
            if let Some(ridge) = self.solve(penalty)? {
                return Ok(ridge);
            }
        }
        Err(Error::Overflow)
    }

    fn solve(&self, penalty: f32) -> Result<Option<Ridge>> {
        let ((classes, width), rows) = (self.sums.dim(), self.counts.sum() as f32);
        let mean = self.sums.sum_axis(Axis(0)) / rows;
        let mut system = Mat::<f32>::zeros(width, width);
        for column in 0..width {
            let products = download::<f32>(&self.products.get(column)?)?;
            for ((entry, product), other) in
                system.col_as_slice_mut(column).iter_mut().zip(products).zip(&mean)
            {
                *entry = product - rows * mean[column] * other;
            }
        }
        let unit = (system.diagonal().column_vector().sum() / rows).max(f32::EPSILON);
        (0..width).for_each(|column| system[(column, column)] += penalty * unit);
        let Ok(factor) = system.llt(Side::Lower) else { return Ok(None) };

        let counts = self.counts.mapv(|count| count as f32);
        let centred = |feature, class| self.sums[(class, feature)] - counts[class] * mean[feature];
        let solution = factor.solve(Mat::from_fn(width, classes, centred));
        let weights = Array2::from_shape_fn((classes, width), |(class, feature)| solution[(feature, class)]);
        Ok(Some(Ridge { biases: counts / rows - weights.dot(&mean), weights }))
    }
}
