use candle_core::{Device, Result, Tensor};

use super::Points;
use crate::oracle::{Check, Oracle};

pub const CHECKS: &[Check] = &[
    ("nearest centroids and cluster sums", check_clusters),
    ("products", check_products),
    ("column statistics far from zero", check_column_statistics),
    ("half of a Gram matrix", check_gram_matrix),
    ("ridge regression", check_ridge),
];

fn check_clusters(oracle: &Oracle) -> Result<()> {
    // Points, their length, centroids, and the points' offset from zero, which crowds the centroids.
    let startup_cases = [(150, 19, 35, 0.0), (70, 35, 9, 1e4), (20, 1000, 9, 0.0), (5, 6200, 2, 0.0)];
    let other_cases = [
        (1, 1, 1, 0.0),
        (50, 3, 33, 0.0),
        (1601, 19, 5, 0.0),
        (203, 147, 30, 0.0),
        (40, 8, 40, 0.0),
        (900, 33, 70, 0.0),
        (130, 6, 3, 0.0),
        (99, 12, 3, 0.0),
        (300, 147, 200, 0.0),
        (23, 2941, 4, 0.0),
        (35_000, 2, 3, 0.0),
        (500, 35, 9, 1e5),
    ];
    oracle.compare_cases(
        1e-5,
        &startup_cases,
        &other_cases,
        |kernels, inputs, (rows, len, clusters, offset)| {
            let values = inputs.sample_values(offset - 4.0..offset + 4.0, rows * len);
            // A centroid is repeated at the end, where it must get no point.
            let centroids = [&values[..clusters * len], &values[clusters / 2 * len..][..len]].concat();
            let points = Points::new(kernels, kernels.upload(values, (rows, len))?)?;
            let nearest = kernels.find_nearest(&points, &centroids)?;
            let total = kernels.sum_clusters(&points, &centroids)?;
            Ok(vec![
                Tensor::new(nearest.cluster, &Device::Cpu)?,
                Tensor::new(nearest.squared_distance, &Device::Cpu)?,
                Tensor::new(total.sums, &Device::Cpu)?,
                Tensor::from_iter(total.counts.into_iter().map(|count| count as i64), &Device::Cpu)?,
            ])
        },
    )
}

fn check_products(oracle: &Oracle) -> Result<()> {
    let other_cases = [(1, 1, 1), (5, 7, 25), (101, 2, 1029), (2, 98, 64)];
    oracle.compare_cases(
        1e-5,
        &[(35, 3, 300)],
        &other_cases,
        |kernels, inputs, (left_rows, right_rows, len)| {
            let (left, right) = (inputs.sample((left_rows, len))?, inputs.sample((right_rows, len))?);
            let sparse_weights = inputs.sample_with((left_rows, right_rows), |_, value| value.max(0.0))?;
            Ok(vec![
                kernels.compute_inner_products(&left, &right)?,
                kernels.compute_inner_products(&left, &left)?,
                kernels.mix_rows(&sparse_weights, &right)?,
            ])
        },
    )
}

fn check_column_statistics(oracle: &Oracle) -> Result<()> {
    oracle.compare_cases(
        1e-9,
        &[(300, 3)],
        &[(1, 1), (17, 61), (2000, 33)],
        |kernels, inputs, (rows, columns)| {
            let matrix = inputs.sample_range(1e6..1e6 + 5.0, (rows, columns))?;
            let (means, squares) = kernels.compute_column_moments(&matrix)?;
            kernels.rescale_columns(&matrix, &inputs.sample(columns)?, &inputs.sample(columns)?)?;
            Ok(vec![Tensor::new(means, &Device::Cpu)?, Tensor::new(squares, &Device::Cpu)?, matrix])
        },
    )
}

fn check_gram_matrix(oracle: &Oracle) -> Result<()> {
    oracle.compare_cases(1e-5, &[(37, 200)], &[(1, 1), (421, 9)], |kernels, inputs, (rows, len)| {
        let sums = inputs.sample((rows, rows))?;
        kernels.with_threads(2).add_gram(&inputs.sample((rows, len))?, &sums)?;
        Ok(vec![sums])
    })
}

fn check_ridge(oracle: &Oracle) -> Result<()> {
    // Rows, features, targets and the penalty. No system with the negative one is positive definite.
    let other_cases = [(1, 3, 1, 0.1), (32, 90, 32, 0.003), (101, 20, 35, 1.0), (40, 9, 2, -2.0)];
    oracle.compare_cases(
        1e-4,
        &[(37, 80, 3, 0.1)],
        &other_cases,
        |kernels, inputs, (rows, len, target_count, penalty)| {
            let gram = kernels.zeros((rows, rows))?;
            kernels.add_gram(&inputs.sample((rows, len))?, &gram)?;
            let solution = kernels.solve_dual_ridge(
                &gram,
                &inputs.sample_values(-1.0..1.0, rows * target_count),
                penalty,
            )?;
            let Some(solution) = solution else { return Ok(Vec::new()) };
            Ok(vec![
                Tensor::new(solution.coefficients, &Device::Cpu)?,
                Tensor::new(solution.leave_one_out_residuals, &Device::Cpu)?,
            ])
        },
    )
}
