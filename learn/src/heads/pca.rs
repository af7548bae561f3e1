use ndarray::{Array2, ArrayRef2};

use crate::{Error, Result};

/// The `count` directions of greatest variance in centred rows, as columns, the greatest first.
pub fn principal_axes(centred: &ArrayRef2<f32>, count: usize) -> Result<Array2<f32>> {
    let (scatter, width) = (centred.t().dot(centred), centred.ncols());
    let eigen = faer::Mat::from_fn(width, width, |row, column| f64::from(scatter[(row, column)]))
        .self_adjoint_eigen(faer::Side::Lower)
        .map_err(|_| Error::Overflow)?;
    // Eigenvalues come in rising order.
    let count = count.min(width).min(centred.nrows());
    Ok(Array2::from_shape_fn((width, count), |(row, axis)| eigen.U()[(row, width - 1 - axis)] as f32))
}

/// Evens out the variance of all directions. None is taken as less than `floor` times the largest.
pub fn whitening(patches: &ArrayRef2<f32>, floor: f64) -> Result<Array2<f32>> {
    let (scatter, width) = (patches.t().dot(patches), patches.ncols());
    let eigen = faer::Mat::from_fn(width, width, |row, column| f64::from(scatter[(row, column)]))
        .self_adjoint_eigen(faer::Side::Lower)
        .map_err(|_| Error::Overflow)?;
    let largest = eigen.S()[width - 1].max(f64::MIN_POSITIVE);
    let halves = Array2::from_shape_fn((width, width), |(row, axis)| {
        (eigen.U()[(row, axis)] / (eigen.S()[axis] / largest).max(floor).sqrt().sqrt()) as f32
    });
    Ok(halves.dot(&halves.t()))
}
