//! Which positions of a two-dimensional map a sliding window reads.

use std::sync::OnceLock;

use candle_core::{DType, Result, Tensor};

use crate::cuda::Struct;
use crate::{Kernels, SlidingWindow};

/// For each position of the output and each tap of the window, the position of the input under that tap.
/// Positions and taps both run along rows.
#[derive(Clone, Debug)]
pub struct Stencil {
    pub(super) inputs: usize,
    pub(super) taps: usize,
    /// The taps come in runs of this many that read consecutive positions, or else only padding.
    pub(super) run: usize,
    /// `inputs` stands for padding.
    sources: Vec<u32>,
    /// Uploaded at the first step that needs them.
    device_sources: OnceLock<Tensor>,
}

impl Stencil {
    /// A window at every position that it has on a map of these sides, with `padding` around.
    pub fn new(sides: [usize; 2], window: SlidingWindow, padding: usize) -> Self {
        let positions = sides.map(|side| (0..window.get_output_length(side + 2 * padding)).collect());
        Self::at(&positions, sides, window, padding)
    }

    /// Like [`Self::new`], at some of its positions along each axis.
    pub fn at(
        positions: &[Vec<usize>; 2],
        [height, width]: [usize; 2],
        window: SlidingWindow,
        padding: usize,
    ) -> Self {
        let (inputs, taps) = (height * width, window.size * window.size);
        let under = |position: usize, tap: usize, side: usize| {
            (position * window.stride + tap * window.dilation).checked_sub(padding).filter(|&at| at < side)
        };
        let mut sources = Vec::with_capacity(positions[0].len() * positions[1].len() * taps);
        for &row in &positions[0] {
            for &column in &positions[1] {
                sources.extend((0..taps).map(|tap| {
                    let pixel =
                        under(row, tap / window.size, height).zip(under(column, tap % window.size, width));
                    pixel.map_or(inputs, |(y, x)| y * width + x) as u32
                }));
            }
        }
        let run = if padding == 0 && window.dilation == 1 { window.size } else { 1 };
        Self { inputs, taps, run, sources, device_sources: OnceLock::new() }
    }

    /// The same links, followed from the output back to the input, as gradients follow them.
    #[must_use]
    pub fn reversed(&self) -> Self {
        let (outputs, taps) = (self.outputs(), self.taps);
        let mut sources = vec![outputs as u32; self.inputs * taps];
        for output in 0..outputs {
            for tap in 0..taps {
                if let Some(input) = self.source(output, tap) {
                    sources[input * taps + tap] = output as u32;
                }
            }
        }
        Self { inputs: outputs, taps, run: 1, sources, device_sources: OnceLock::new() }
    }

    pub fn outputs(&self) -> usize {
        self.sources.len() / self.taps
    }

    pub fn taps(&self) -> usize {
        self.taps
    }

    #[inline(always)]
    pub(super) fn source(&self, output: usize, tap: usize) -> Option<usize> {
        Some(self.sources[output * self.taps + tap] as usize).filter(|&source| source < self.inputs)
    }

    /// The `Stencil` of `cuda/conv2d.cu`.
    pub(super) fn to_argument(&self, kernels: &Kernels) -> Result<Struct> {
        let sources = match self.device_sources.get() {
            Some(sources) => sources,
            None => {
                let sources = kernels.upload(&self.sources, self.sources.len())?;
                self.device_sources.get_or_init(|| sources)
            }
        };
        Struct::new(&[sources, &self.inputs, &self.outputs(), &self.taps])
    }

    /// Every window of a map, as `[lanes, outputs, taps, values at a position]`.
    pub(super) fn windows(&self, map: &Tensor, padding: f32) -> Result<Tensor> {
        let map = map.reshape((map.dim(0)?, self.inputs, ()))?;
        let (lanes, _, len) = map.dims3()?;
        let padding = (Tensor::zeros((lanes, 1, len), DType::F32, map.device())? + f64::from(padding))?;
        let sources = &Tensor::from_slice(&self.sources, self.sources.len(), map.device())?;
        let padded = Tensor::cat(&[&map, &padding], 1)?;
        padded.index_select(sources, 1)?.reshape((lanes, self.outputs(), self.taps, len))
    }
}
