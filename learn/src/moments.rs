//! Means and deviations that merge across shards, and the standardisation that they give.

use arbora_kernels::Kernels;
use candle_core::Tensor;
use ndarray::{Array1, Array2, ArrayRef2};
use serde::{Deserialize, Serialize};

use crate::{Arrays, Error, Result};

/// Statistics of each band of some data.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Moments(Vec<Band>);

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
struct Band {
    count: f64,
    mean: f64,
    /// The summed squared deviation from the mean.
    squares: f64,
}

impl Band {
    fn merge(&mut self, other: Self) {
        let (count, gap) = (self.count + other.count, other.mean - self.mean);
        let share = other.count / count.max(1.0);
        self.squares += other.squares + gap * gap * self.count * share;
        self.mean += gap * share;
        self.count = count;
    }
}

impl Moments {
    /// Of a matrix whose columns run through `bands` bands over and over.
    pub fn of(kernels: &Kernels, matrix: &Tensor, bands: usize) -> Result<Self> {
        let (count, (means, squares)) = (matrix.dim(0)? as f64, kernels.compute_column_moments(matrix)?);
        let mut moments = vec![Band::default(); bands];
        for (band, (mean, squares)) in (0..bands).cycle().zip(means.into_iter().zip(squares)) {
            moments[band].merge(Band { count, mean, squares });
        }
        Ok(Self(moments))
    }

    /// Of each column of a host matrix, leaving out the values that are missing.
    pub(crate) fn of_known(matrix: &ArrayRef2<f32>) -> Self {
        let mut moments = vec![Band::default(); matrix.ncols()];
        for row in matrix.rows() {
            for (band, &value) in moments.iter_mut().zip(row).filter(|(_, value)| !value.is_nan()) {
                band.merge(Band { count: 1.0, mean: value.into(), squares: 0.0 });
            }
        }
        Self(moments)
    }

    pub fn merged(mut self, other: Self) -> Self {
        self.0.resize(self.0.len().max(other.0.len()), Band::default());
        for (band, other) in self.0.iter_mut().zip(other.0) {
            band.merge(other);
        }
        self
    }

    /// The mean of the bands' variances.
    pub fn variance(&self) -> f64 {
        self.0.iter().map(|band| band.squares / band.count).sum::<f64>() / self.0.len() as f64
    }

    /// The summed squared distance of all rows from a point.
    pub fn squares_about(&self, point: &Array1<f32>) -> f64 {
        let squares =
            |(band, &at): (&Band, &f32)| band.squares + band.count * (band.mean - f64::from(at)).powi(2);
        self.0.iter().zip(point).map(squares).sum()
    }

    /// Subtracts the means that are far from zero. One within a deviation may be an outlier's doing, and
    /// subtracting it would round the other rows away.
    pub fn centring(&self) -> Scaling {
        let centre =
            |band: &Band| if band.mean.powi(2) > band.squares / band.count { band.mean as f32 } else { 0.0 };
        Scaling { centre: self.0.iter().map(centre).collect(), scale: Array1::ones(self.0.len()) }
    }

    /// Subtracts the means and divides by the deviations plus `epsilon`. A constant band keeps its scale.
    pub fn standardising(&self, epsilon: f64) -> Scaling {
        let scale = |band: &Band| {
            let scale = ((band.squares / band.count).sqrt() + epsilon).recip() as f32;
            if scale.is_finite() { scale } else { 1.0 }
        };
        Scaling {
            centre: self.0.iter().map(|band| band.mean as f32).collect(),
            scale: self.0.iter().map(scale).collect(),
        }
    }
}

/// `(value - centre) · scale`, for each band.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Scaling {
    pub centre: Array1<f32>,
    pub scale: Array1<f32>,
}

impl Scaling {
    /// The largest standardized magnitude. A column that barely varied in training must not scale a later row to infinity.
    pub(crate) const LIMIT: f32 = 1e6;

    /// The same scaling for a row of `columns` values that run through the bands over and over.
    pub(crate) fn repeated(&self, columns: usize) -> Self {
        let repeat = |values: &Array1<f32>| values.iter().copied().cycle().take(columns).collect();
        Self { centre: repeat(&self.centre), scale: repeat(&self.scale) }
    }

    pub fn apply_in_place(&self, kernels: &Kernels, matrix: &Tensor) -> Result<()> {
        let Self { centre, scale } = self.repeated(matrix.dim(1)?);
        let [centre, scale] = [centre, scale].map(|values| crate::to_tensor(kernels, &values));
        Ok(kernels.rescale_columns(matrix, &centre?, &scale?)?)
    }

    /// Standardises a host matrix with a band in each column. Missing values become the mean.
    pub(crate) fn apply(&self, matrix: &ArrayRef2<f32>) -> Array2<f32> {
        let scaled = (matrix.to_owned() - &self.centre) * &self.scale;
        scaled.mapv_into(|value| if value.is_nan() { 0.0 } else { value.clamp(-Self::LIMIT, Self::LIMIT) })
    }

    pub(crate) fn store(self, name: &str, arrays: &mut Arrays) {
        arrays.put(&format!("{name}.centre"), self.centre);
        arrays.put(&format!("{name}.scale"), self.scale);
    }

    pub(crate) fn load(name: &str, bands: usize, arrays: &Arrays) -> Result<Self> {
        let get = |part| Ok::<_, Error>(arrays.get(&format!("{name}.{part}"), &[Some(bands)])?.to_owned());
        Ok(Self { centre: get("centre")?, scale: get("scale")? })
    }
}

#[cfg(test)]
mod tests {
    use ndarray::array;

    use super::*;

    #[test]
    fn shards_merge_into_the_statistics_of_the_whole() -> Result<()> {
        let kernels = Kernels::cpu();
        let of = |matrix: Array2<f32>| Moments::of(&kernels, &crate::to_tensor(&kernels, &matrix)?, 2);
        let merged = of(array![[2.0, 7.0, 4.0, 7.0]])?.merged(of(array![
            [4.0, 7.0, 4.0, 7.0],
            [5.0, 7.0, 5.0, 7.0],
            [7.0, 7.0, 9.0, 7.0]
        ])?);
        let scaling = merged.standardising(0.0);
        assert_eq!((scaling.centre, scaling.scale), (array![5.0, 7.0], array![0.5, 1.0]));
        Ok(())
    }

    #[test]
    fn missing_values_are_left_out_and_then_become_the_mean() {
        let matrix = array![[1.0, f32::NAN], [f32::NAN, f32::NAN], [5.0, f32::NAN]];
        let standardised = Moments::of_known(&matrix).standardising(0.0).apply(&matrix);
        assert_eq!(standardised, array![[-1.0, 0.0], [0.0, 0.0], [1.0, 0.0]]);
    }
}
