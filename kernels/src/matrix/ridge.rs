//! Ridge regression in its dual form, with the residual that each row would have if it were left out.

use candle_core::{DType, Result, Tensor, bail};
use faer::linalg::solvers::Solve;
use faer::linalg::triangular_inverse::invert_lower_triangular;
use faer::{Mat, MatRef, Par, Side};

use crate::cuda::{BLOCK_THREADS, Cuda, Grid, TILE_SIZE};
use crate::memory::borrow;
use crate::{Backend, Kernels};

/// Both are `[rows, targets]`, row-major.
pub struct DualSolution {
    /// The weights are `coefficientsᵀ · features`.
    pub coefficients: Vec<f32>,
    pub leave_one_out_residuals: Vec<f32>,
}

impl Kernels {
    /// `gram` has the upper triangle of the Gram matrix of centered features, and `targets` is `[rows, targets]`.
    /// `penalty` is in units of the mean of the diagonal. Returns `None` if it is too small for the arithmetic.
    ///
    /// A constant feature is added. Without it, centering would reveal the row that is left out.
    pub fn solve_dual_ridge(
        &self,
        gram: &Tensor,
        targets: &[f32],
        penalty: f32,
    ) -> Result<Option<DualSolution>> {
        let (row_count, column_count) = gram.dims2()?;
        if row_count != column_count || targets.is_empty() || !targets.len().is_multiple_of(row_count) {
            bail!(
                "solve_dual_ridge: {} targets do not fit a Gram matrix of {:?}",
                targets.len(),
                gram.shape()
            );
        }
        match self.backend {
            Backend::Reference | Backend::Cpu(_) => {
                Ok(solve_by_cholesky(borrow(gram)?.values()?, row_count, targets, penalty))
            }
            Backend::Cuda(ref cuda) => self.launch_elimination(cuda, gram, targets, penalty),
        }
    }

    fn launch_elimination(
        &self,
        cuda: &Cuda,
        gram: &Tensor,
        targets: &[f32],
        penalty: f32,
    ) -> Result<Option<DualSolution>> {
        let row_count = gram.dim(0)?;
        let (value_count, target_count) = (targets.len(), targets.len() / row_count);
        let padded_rows = row_count.next_multiple_of(TILE_SIZE);
        let columns = padded_rows + target_count.next_multiple_of(TILE_SIZE);
        let (targets, mean_diagonal) = (self.upload(targets, value_count)?, self.allocate(1)?);
        let matrix = cuda.allocate(DType::F64, (padded_rows, columns))?;
        cuda.launch("compute_mean_diagonal", Grid::per_value(1, 1), &[gram, &mean_diagonal, &row_count])?;
        cuda.launch(
            "build_ridge_system",
            Grid::per_value(columns, padded_rows),
            &[gram, &mean_diagonal, &penalty, &targets, &matrix, &row_count, &target_count, &columns],
        )?;

        let pivot_rows = cuda.allocate(DType::F64, (TILE_SIZE, columns))?;
        let pivot_columns = cuda.allocate(DType::F64, (padded_rows, TILE_SIZE))?;
        let [one_tile_row, all_tiles] =
            [1, padded_rows / TILE_SIZE].map(|rows| Grid::new([columns / TILE_SIZE, rows, 1], BLOCK_THREADS));
        for first in (0..padded_rows).step_by(TILE_SIZE) {
            cuda.launch(
                "prepare_pivots",
                one_tile_row,
                &[&matrix, &pivot_rows, &pivot_columns, &first, &padded_rows, &columns],
            )?;
            cuda.launch(
                "eliminate_pivots",
                all_tiles,
                &[&matrix, &pivot_rows, &pivot_columns, &first, &columns],
            )?;
        }

        let solution = self.allocate(2 * value_count)?;
        cuda.launch(
            "extract_ridge_solution",
            Grid::per_value(value_count, 1),
            &[&matrix, &mean_diagonal, &solution, &row_count, &padded_rows, &target_count, &columns],
        )?;
        let mut coefficients = cuda.read::<f32>(&solution)?;
        let is_finite = coefficients.iter().all(|value| value.is_finite());
        let leave_one_out_residuals = coefficients.split_off(value_count);
        Ok(is_finite.then_some(DualSolution { coefficients, leave_one_out_residuals }))
    }
}

fn solve_by_cholesky(gram: &[f32], row_count: usize, targets: &[f32], penalty: f32) -> Option<DualSolution> {
    let target_count = targets.len() / row_count;
    let mean_diagonal =
        (gram.iter().step_by(row_count + 1).sum::<f32>() / row_count as f32).max(f32::EPSILON);
    let mut system = Mat::from_fn(row_count, row_count, |row, column| {
        gram[column * row_count + row] / mean_diagonal + 1.0
    });
    (0..row_count).for_each(|row| system[(row, row)] += penalty);
    let factor = system.llt(Side::Lower).ok()?;
    let solution = factor.solve(MatRef::from_row_major_slice(targets, row_count, target_count));

    // A row's leave-one-out residual is its coefficient over its entry on the diagonal of the system's inverse.
    let mut inverse_factor = system;
    inverse_factor.fill(0.0);
    invert_lower_triangular(inverse_factor.as_mut(), factor.L(), Par::Seq);
    let (mut coefficients, mut leave_one_out_residuals) = (Vec::new(), Vec::new());
    for (row, column) in solution.row_iter().zip(inverse_factor.col_iter()) {
        let inverse_diagonal = column.squared_norm_l2();
        coefficients.extend(row.iter().map(|value| value / mean_diagonal));
        leave_one_out_residuals.extend(row.iter().map(|value| value / inverse_diagonal));
    }
    Some(DualSolution { coefficients, leave_one_out_residuals })
}
