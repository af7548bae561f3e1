//! Compares a backend with the reference definitions on irregular shapes. Tests do so for each backend and instruction
//! set, and a worker does so for its GPU.

use std::cell::RefCell;

use candle_core::{Result, Shape, Tensor, bail};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use crate::{Backend, Kernels, download, graph, image, matrix, network, series};

pub type Check = (&'static str, fn(&Oracle) -> Result<()>);

#[derive(Debug, thiserror::Error)]
#[error("{operations}: {cause}")]
pub struct Mismatch {
    operations: &'static str,
    cause: candle_core::Error,
}

/// Which cases of each check to run.
#[derive(Clone, Copy, PartialEq)]
pub enum Coverage {
    /// Enough to launch every kernel.
    Startup,
    /// Every case, for tests.
    Exhaustive,
}

pub struct Oracle<'a> {
    kernels: &'a Kernels,
    coverage: Coverage,
}

impl<'a> Oracle<'a> {
    pub fn new(kernels: &'a Kernels, coverage: Coverage) -> Self {
        Self { kernels, coverage }
    }

    pub fn run_checks(&self) -> std::result::Result<(), Mismatch> {
        let checks = [
            network::CHECKS,
            network::CONV2D_CHECKS,
            matrix::CHECKS,
            image::CHECKS,
            series::CHECKS,
            graph::CHECKS,
        ];
        for (operations, check) in checks.concat() {
            check(self).map_err(|cause| Mismatch { operations, cause })?;
        }
        Ok(())
    }

    /// Compares `run` on each of `startup_cases`, and in tests on each of `other_cases` too.
    pub fn compare_cases<Case: Copy + std::fmt::Debug>(
        &self,
        tolerance: f64,
        startup_cases: &[Case],
        other_cases: &[Case],
        run: impl Fn(&Kernels, &Inputs, Case) -> Result<Vec<Tensor>>,
    ) -> Result<()> {
        let other_cases = if self.coverage == Coverage::Startup { &[] } else { other_cases };
        for &case in startup_cases.iter().chain(other_cases) {
            if let Err(cause) = self.compare(tolerance, |kernels, inputs| run(kernels, inputs, case)) {
                bail!("{cause}, for {case:?}");
            }
        }
        Ok(())
    }

    /// Runs `run` on both backends, and compares the tensors that it returns. `tolerance` is relative to each one's
    /// largest magnitude, or to 1.
    pub fn compare(
        &self,
        tolerance: f64,
        run: impl Fn(&Kernels, &Inputs) -> Result<Vec<Tensor>>,
    ) -> Result<()> {
        let actual_results = run(self.kernels, &Inputs::new(self.kernels))?;
        let expected_results = run(&Kernels::reference(), &Inputs::new(&Kernels::reference()))?;
        if actual_results.len() != expected_results.len() {
            bail!("there are {} results, not {}", actual_results.len(), expected_results.len());
        }
        for (result, (actual, expected)) in actual_results.iter().zip(&expected_results).enumerate() {
            if actual.dims() != expected.dims() {
                bail!("result {result} is {:?}, not {:?}", actual.dims(), expected.dims());
            }
            let actual: Vec<f64> = match self.kernels.backend {
                Backend::Cuda(_) if actual.device().is_cuda() => {
                    download::<f32>(actual)?.into_iter().map(f64::from).collect()
                }
                _ => download(actual)?,
            };
            let expected: Vec<f64> = download(expected)?;
            let max_error = tolerance * expected.iter().fold(1.0, |largest, value| value.abs().max(largest));
            for (index, (actual, expected)) in actual.iter().zip(expected).enumerate() {
                if actual.is_nan() || (actual - expected).abs() > max_error {
                    bail!("value {index} of result {result} is {actual}, not {expected}");
                }
            }
        }
        Ok(())
    }
}

/// Seeded inputs, which are made on the host and are the same for every backend.
pub struct Inputs {
    rng: RefCell<Xoshiro256PlusPlus>,
    kernels: Kernels,
}

impl Inputs {
    pub fn new(kernels: &Kernels) -> Self {
        Self { rng: RefCell::new(Xoshiro256PlusPlus::seed_from_u64(7)), kernels: kernels.clone() }
    }

    pub fn sample_values(&self, range: std::ops::Range<f32>, count: usize) -> Vec<f32> {
        let mut rng = self.rng.borrow_mut();
        (0..count).map(|_| rng.random_range(range.clone())).collect()
    }

    pub fn sample_range(&self, range: std::ops::Range<f32>, shape: impl Into<Shape>) -> Result<Tensor> {
        let shape = shape.into();
        self.kernels.upload(self.sample_values(range, shape.elem_count()), shape)
    }

    /// Values in (-1, 1). Outputs start as these too, which exposes any that an operation leaves unwritten.
    pub fn sample(&self, shape: impl Into<Shape>) -> Result<Tensor> {
        self.sample_range(-1.0..1.0, shape)
    }

    /// Like [`Self::sample`], with each value replaced by `transform(index, value)`.
    pub fn sample_with(
        &self,
        shape: impl Into<Shape>,
        transform: impl Fn(usize, f32) -> f32,
    ) -> Result<Tensor> {
        let shape = shape.into();
        let values = self.sample_values(-1.0..1.0, shape.elem_count()).into_iter().enumerate();
        self.kernels.upload(Vec::from_iter(values.map(|(index, value)| transform(index, value))), shape)
    }

    pub fn sample_many<const N: usize>(&self, shape: impl Into<Shape> + Copy) -> Result<[Tensor; N]> {
        let tensors = (0..N).map(|_| self.sample(shape)).collect::<Result<Vec<_>>>()?;
        Ok(std::array::from_fn(|index| tensors[index].clone()))
    }

    /// `u32` values below `limit`.
    pub fn sample_indices(&self, limit: u32, shape: impl Into<Shape>) -> Result<Tensor> {
        let (shape, mut rng) = (shape.into(), self.rng.borrow_mut());
        self.kernels
            .upload(Vec::from_iter((0..shape.elem_count()).map(|_| rng.random_range(0..limit))), shape)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::simd::InstructionSet;

    #[test]
    fn every_instruction_set_matches_the_reference() {
        for set in InstructionSet::available() {
            let outcome = Oracle::new(&Kernels::new(Backend::Cpu(set)), Coverage::Exhaustive).run_checks();
            assert_eq!(outcome.map_err(|cause| cause.to_string()), Ok(()), "{}", set.name());
        }
    }

    #[test]
    fn a_wrong_number_or_shape_or_a_missing_result_is_noticed() {
        type Fault = fn(Tensor) -> Result<Vec<Tensor>>;
        let faults: [Fault; 4] = [
            |it| Ok(vec![(it + 1e-3)?]),
            |it| Ok(vec![(it * f64::NAN)?]),
            |it| Ok(vec![it.t()?]),
            |_| Ok(Vec::new()),
        ];
        for fault in faults {
            let run = |kernels: &Kernels, inputs: &Inputs| {
                let values = inputs.sample((2, 3))?;
                if kernels.is_gpu() { Ok(vec![values]) } else { fault(values) }
            };
            assert!(Oracle::new(&Kernels::cpu(), Coverage::Startup).compare(1e-5, run).is_err());
        }
    }
}
