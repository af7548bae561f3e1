//! Pooling over a map. It takes any tensors whose values lie lane by lane and then position by position.

use candle_core::{DType, Result, Tensor, bail};

use super::Stencil;
use crate::cuda::{Grid, NULL};
use crate::memory::{assign, check_shapes, fused};
use crate::simd::{InstructionSet, add_scaled, vectorized};
use crate::{Backend, Kernels};

/// How many values of the result make one parallel task.
const CHUNK_LEN: usize = 1 << 16;

impl Stencil {
    /// Checks a pool's shapes, and returns its lanes and the number of values at one position.
    fn check_pool_dims(&self, input: &Tensor, output: &Tensor) -> Result<(usize, usize)> {
        let lanes = input.dim(0)?;
        let len = input.elem_count() / (lanes * self.inputs).max(1);
        let counts = [self.inputs, self.outputs()].map(|positions| lanes * positions * len);
        if output.elem_count() == 0 || counts != [input.elem_count(), output.elem_count()] {
            bail!("a pool's stencil does not lead from {:?} to {:?}", input.shape(), output.shape());
        }
        Ok((lanes, len))
    }
}

impl Kernels {
    /// The largest value in each window, and in `argmax` its tap, the first on a tie. Padding is ignored.
    pub fn max_pool(
        &self,
        stencil: &Stencil,
        input: &Tensor,
        output: &Tensor,
        argmax: &Tensor,
    ) -> Result<()> {
        let (lanes, len) = stencil.check_pool_dims(input, output)?;
        check_shapes("max_pool", &[(argmax, output.dims())])?;
        match self.backend {
            Backend::Reference => {
                let windows = stencil.windows(input, f32::MIN)?;
                assign(argmax, &self.argmax(&windows, 2)?.to_dtype(DType::F32)?)?;
                assign(output, &windows.max(2)?)
            }
            Backend::Cpu(set) => {
                fused!(set, lanes, [input] -> [output, argmax], |_| self.compute_window_maxima(set, stencil, len, input, output, argmax))
            }
            Backend::Cuda(ref cuda) => {
                let grid = Grid::per_value(stencil.outputs() * len, lanes);
                cuda.launch("max_pool", grid, &[&stencil.to_argument(self)?, input, output, argmax, &len])
            }
        }
    }

    /// Routes each gradient of [`Self::max_pool`] to its arg-max, along the [reversed](Stencil::reversed) stencil.
    pub fn max_pool_backward(
        &self,
        reversed: &Stencil,
        argmax: &Tensor,
        gradient: &Tensor,
        result: &Tensor,
    ) -> Result<()> {
        let (lanes, len) = reversed.check_pool_dims(gradient, result)?;
        check_shapes("max_pool_backward", &[(argmax, gradient.dims())])?;
        match self.backend {
            Backend::Reference => {
                let taps = self.get_index_tensor(reversed.taps)?.to_dtype(DType::F32)?.unsqueeze(1)?;
                let is_largest = reversed.windows(argmax, -1.0)?.broadcast_eq(&taps)?.to_dtype(DType::F32)?;
                assign(result, &(reversed.windows(gradient, 0.0)? * is_largest)?.sum(2)?)
            }
            Backend::Cpu(set) => {
                fused!(set, lanes, [argmax, gradient] -> [result], |_| {
                    self.sum_windows(set, reversed, len, gradient, Some(argmax), result)
                })
            }
            Backend::Cuda(ref cuda) => {
                let grid = Grid::per_value(reversed.outputs() * len, lanes);
                cuda.launch(
                    "sum_windows",
                    grid,
                    &[&reversed.to_argument(self)?, gradient, argmax, result, &len],
                )
            }
        }
    }

    /// The mean of each window, in which padding counts as zero. On the reversed stencil it is its own gradient.
    pub fn average_pool(&self, stencil: &Stencil, input: &Tensor, output: &Tensor) -> Result<()> {
        let (lanes, len) = stencil.check_pool_dims(input, output)?;
        match self.backend {
            Backend::Reference => assign(output, &stencil.windows(input, 0.0)?.mean(2)?),
            Backend::Cpu(set) => {
                fused!(set, lanes, [input] -> [output], |_| self.sum_windows(set, stencil, len, input, None, output))
            }
            Backend::Cuda(ref cuda) => {
                let grid = Grid::per_value(stencil.outputs() * len, lanes);
                cuda.launch("sum_windows", grid, &[&stencil.to_argument(self)?, input, &NULL, output, &len])
            }
        }
    }

    fn compute_window_maxima(
        &self,
        set: InstructionSet,
        stencil: &Stencil,
        len: usize,
        input: &[f32],
        output: &mut [f32],
        argmax: &mut [f32],
    ) {
        let positions = CHUNK_LEN.div_ceil(len);
        let chunks = output.chunks_mut(positions * len).zip(argmax.chunks_mut(positions * len));
        self.parallel_map(chunks.enumerate(), |(chunk, (output, argmax))| {
            vectorized!(set, |_| {
                let cells = output.chunks_exact_mut(len).zip(argmax.chunks_exact_mut(len));
                for (position, (output, argmax)) in (chunk * positions..).zip(cells) {
                    output.fill(f32::MIN);
                    for tap in 0..stencil.taps {
                        let Some(source) = stencil.source(position, tap) else { continue };
                        for ((largest, largest_tap), &value) in
                            output.iter_mut().zip(&mut *argmax).zip(&input[source * len..])
                        {
                            (*largest, *largest_tap) =
                                if value > *largest { (value, tap as f32) } else { (*largest, *largest_tap) };
                        }
                    }
                }
            });
        });
    }

    /// Sums the values whose `argmax` is the tap that reads them. Without `argmax`, averages the window.
    fn sum_windows(
        &self,
        set: InstructionSet,
        stencil: &Stencil,
        len: usize,
        input: &[f32],
        argmax: Option<&[f32]>,
        output: &mut [f32],
    ) {
        let positions = CHUNK_LEN.div_ceil(len);
        self.parallel_map(output.chunks_mut(positions * len).enumerate(), |(chunk, output)| {
            vectorized!(set, |_| {
                for (position, sums) in (chunk * positions..).zip(output.chunks_exact_mut(len)) {
                    sums.fill(0.0);
                    for tap in 0..stencil.taps {
                        let Some(source) = stencil.source(position, tap) else { continue };
                        let Some(argmax) = argmax else {
                            add_scaled(sums, (stencil.taps as f32).recip(), &input[source * len..]);
                            continue;
                        };
                        let covered = input[source * len..].iter().zip(&argmax[source * len..]);
                        for (sum, (&value, &largest_tap)) in sums.iter_mut().zip(covered) {
                            *sum += if largest_tap == tap as f32 { value } else { 0.0 };
                        }
                    }
                }
            });
        });
    }
}
