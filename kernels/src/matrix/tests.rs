use candle_core::{Result, Tensor};

use super::Points;
use crate::oracle::Inputs;
use crate::simd::InstructionSet;
use crate::{Kernels, download};

#[test]
fn a_point_on_two_centroids_is_at_zero_distance_from_the_first() -> Result<()> {
    let points = Inputs::new(&Kernels::reference()).sample((40, 19))?;
    let (kernels, centroids) = (Kernels::cpu(), download(&points)?.repeat(2));
    let nearest = kernels.find_nearest(&Points::new(&kernels, points)?, &centroids)?;
    assert_eq!(nearest.cluster, Vec::from_iter(0..40));
    assert_eq!(nearest.squared_distance, [0.0; 40]);
    Ok(())
}

#[test]
fn screening_changes_no_cluster_however_close_the_call() -> Result<()> {
    let inputs = Inputs::new(&Kernels::reference());
    for (len, size) in [(32, 1.0), (147, 1e-20), (147, 1.0), (61, 1e15), (1000, 1.0)] {
        // A quarter of the points lie nearly halfway between two centroids, at every order of nearness.
        let centroids = inputs.sample((37, len))?;
        let halfway = ((centroids.narrow(0, 0, 36)? + centroids.narrow(0, 1, 36)?)? / 2.0)?;
        let mut parts = Vec::new();
        for digits in 1..9 {
            parts.extend([
                (&halfway + (inputs.sample((36, len))? * 0.1f64.powi(digits))?)?,
                inputs.sample((108, len))?,
            ]);
        }
        let (points, centroids) = ((Tensor::cat(&parts, 0)? * size)?, download(&(centroids * size)?)?);
        for kernels in InstructionSet::available().map(|set| Kernels::new(crate::Backend::Cpu(set))) {
            let clusters =
                |kernels: &Kernels| kernels.find_nearest(&Points::new(kernels, points.clone())?, &centroids);
            let exact = Kernels { integers: None, ..kernels.clone() };
            assert_eq!(clusters(&kernels)?.cluster, clusters(&exact)?.cluster, "{len} values of {size}");
        }
    }
    Ok(())
}
