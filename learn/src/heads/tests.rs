use arbora_kernels::Kernels;
use ndarray::{Array1, array, s};

use super::dual::{self, Example};
use super::*;
use crate::metrics::best_classes;
use crate::synthetic::{blobs, largest_gap, uniform};
use crate::{Moments, to_tensor};

#[test]
fn the_dual_solution_meets_the_optimality_conditions() {
    let (points, labels) = blobs(80, 4, 2, 1.5, 1);
    let example = |(&label, point): (&u32, ndarray::ArrayView1<f32>)| Example {
        is_positive: label == 1,
        square: point.dot(&point).into(),
        limit: 0.5,
    };
    let examples: Vec<_> = labels.iter().zip(points.rows()).map(example).collect();
    let solution = dual::solve(&examples, 0.0, |row| points.dot(&points.row(row)));
    let decisions = points.dot(&solution.coefficients.dot(&points)) + solution.bias;
    assert!(solution.coefficients.sum().abs() < 1e-5);
    assert!(solution.coefficients.iter().any(|value| value.abs() == 0.5), "the classes should overlap");
    for ((example, coefficient), decision) in examples.iter().zip(solution.coefficients).zip(decisions) {
        let sign = if example.is_positive { 1.0 } else { -1.0 };
        let (weight, margin) = (sign * coefficient, sign * decision);
        assert!((0.0..=0.5).contains(&weight));
        assert!(weight == 0.5 || margin > 0.999, "{weight} at {margin}");
        assert!(weight == 0.0 || margin < 1.001, "{weight} at {margin}");
    }
}

#[test]
fn the_sharded_svm_finds_what_the_dual_solver_finds() -> Result<()> {
    for classes in [2, 4] {
        let (kernels, (points, labels)) = (Kernels::cpu(), blobs(90, 60, classes, 4.0, 1));
        let points = points * 3.0 + 10.0;
        let features = to_tensor(&kernels, &points)?;
        let problem = LinearSvm {
            classes,
            cost: 0.05,
            scaling: Moments::of(&kernels, &features, 6)?.standardising(0.0),
        };
        let mut sharded = ShardedSvm::new(&problem, 60);
        while let Some(linear) = sharded.request()? {
            let answer = |first, rows| {
                HingeSums::of(&kernels, &linear, &features.narrow(0, first, rows)?, &labels[first..], classes)
            };
            sharded.advance(&[answer(0, 50)?, answer(50, 40)?])?;
        }
        let exact = problem.fit(&kernels, &features.copy()?, &labels)?.decisions(&kernels, &features)?;
        assert_eq!(exact.ncols(), if classes == 2 { 1 } else { classes });
        assert!(largest_gap(&exact, &sharded.finish()?.decisions(&kernels, &features)?) < 0.02);
    }
    Ok(())
}

#[test]
fn principal_axes_come_by_falling_variance() -> Result<()> {
    let points = uniform((2000, 3), 1) * array![1.0, 9.0, 3.0];
    let axes = pca::principal_axes(&points, 2)?.mapv(f32::abs);
    assert!(largest_gap(&axes, &array![[0.0, 0.0], [1.0, 0.0], [0.0, 1.0]]) < 0.05, "{axes}");
    Ok(())
}

#[test]
fn pairwise_votes_pass_over_a_class_without_rows() -> Result<()> {
    let (points, labels) = blobs(90, 10, 3, 0.3, 1);
    let labels: Vec<_> = labels.iter().map(|label| label * 2).collect();
    let mut arrays = Arrays::default();
    PairwiseSvm::fit(&points.slice(s![..60, ..]), &labels[..60], 5, 1.0, SvmKernel::Linear)?
        .store(&mut arrays);
    assert_eq!(
        best_classes(&PairwiseSvm::load(&arrays, 10, 5, SvmKernel::Linear)?.scores(&points, 5)),
        labels
    );
    assert!(matches!(PairwiseSvm::load(&arrays, 10, 4, SvmKernel::Linear), Err(Error::Malformed(_))));
    Ok(())
}

#[test]
fn only_the_gaussian_kernel_tells_a_disc_from_the_ring_around_it() -> Result<()> {
    let points = crate::synthetic::uniform((400, 2), 1);
    let labels: Vec<_> = points.rows().into_iter().map(|point| u32::from(point.dot(&point) > 0.6)).collect();
    for (kernel, bounds) in [(SvmKernel::Linear, 0..150), (SvmKernel::Rbf, 185..201)] {
        let mut arrays = Arrays::default();
        PairwiseSvm::fit(&points.slice(s![..200, ..]), &labels[..200], 2, 1.0, kernel)?.store(&mut arrays);
        let predicted = best_classes(&PairwiseSvm::load(&arrays, 2, 2, kernel)?.scores(&points, 2));
        let hits = (200..400).filter(|&row| predicted[row] == labels[row]).count();
        assert!(bounds.contains(&hits), "{kernel:?}: {hits}");
    }
    Ok(())
}

#[test]
fn neighbours_are_by_chebyshev_distance_and_the_nearest_settles_a_tie() -> Result<()> {
    let mut arrays = Arrays::default();
    // From the origin, the last point is the nearest only by Chebyshev distance.
    Neighbours::store(array![[9.0, 0.0], [2.5, 0.0], [0.0, 2.6], [2.0, 2.0]], &[0, 0, 1, 2], &mut arrays);
    let (neighbours, origin) = (Neighbours::load(&arrays, 2, 3)?, array![[0.0, 0.0]]);
    let winners = [1, 3, 4, 9].map(|count| best_classes(&neighbours.scores(&origin, count, 3))[0]);
    assert_eq!(winners, [2, 2, 0, 0]);
    assert_eq!(neighbours.scores(&origin, 1, 3).row(0), Array1::from(vec![0.0, 0.0, 1.0]));
    Ok(())
}
