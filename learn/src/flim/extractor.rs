//! Learned layers, ready to run on a device.

use arbora_kernels::{Filters, Kernels, SlidingWindow, Stencil};
use candle_core::{Module, Tensor};

use super::Pixels;
use super::{Layer, LayerRecipe, Pooling};
use crate::{Result, to_tensor};

/// It uses one thread: to use more, share the images out.
pub struct Extractor {
    pub(super) kernels: Kernels,
    pub(super) layers: Vec<LoadedLayer>,
    pub(super) reads_lab: bool,
}

pub(super) struct LoadedLayer {
    pub recipe: LayerRecipe,
    centre: Tensor,
    pub filters: Tensor,
    bias: Tensor,
}

impl Extractor {
    pub fn new(kernels: &Kernels, layers: &[Layer]) -> Result<Self> {
        let load = |Layer { recipe, centre, filters, bias, .. }: &Layer| {
            Ok(LoadedLayer {
                recipe: *recipe,
                centre: to_tensor(kernels, centre)?,
                filters: to_tensor(kernels, filters)?,
                bias: to_tensor(kernels, bias)?,
            })
        };
        Ok(Self {
            kernels: kernels.with_threads(1),
            layers: layers.iter().map(load).collect::<Result<_>>()?,
            reads_lab: layers.first().is_none_or(|layer| layer.reads_lab),
        })
    }

    /// How many bands come out of the last layer, for images with `input` bands.
    pub fn bands(&self, input: usize) -> Result<usize> {
        Ok(self.layers.last().map_or(Ok(input), |layer| layer.filters.dim(0))?)
    }

    /// Images, `[images, height, width, bands]` in [0, 1], as [`Module::forward`] takes them.
    pub fn prepare(&self, images: impl Into<Pixels>) -> Result<Tensor> {
        images.into().upload(&self.kernels, self.reads_lab)
    }

    /// A row for each of the images, in which the filter varies fastest.
    pub fn features(&self, images: impl Into<Pixels>) -> Result<Tensor> {
        Ok(self.forward(&self.prepare(images)?)?.flatten_from(1)?)
    }
}

/// From prepared images to `[images, rows, columns, filters]`.
impl Module for Extractor {
    fn forward(&self, images: &Tensor) -> candle_core::Result<Tensor> {
        self.layers.iter().try_fold(images.clone(), |maps, layer| layer.forward(&self.kernels, maps))
    }
}

impl LoadedLayer {
    pub fn forward(&self, kernels: &Kernels, maps: Tensor) -> candle_core::Result<Tensor> {
        let recipe = self.recipe;
        self.apply(
            kernels,
            maps,
            [recipe.window(), recipe.pool_window()],
            [recipe.padding, recipe.pool_padding],
        )
    }

    pub fn apply(
        &self,
        kernels: &Kernels,
        mut maps: Tensor,
        [window, pool]: [SlidingWindow; 2],
        [padding, pool_padding]: [usize; 2],
    ) -> candle_core::Result<Tensor> {
        let mut centre = self.centre.clone();
        if padding > 0 {
            maps = maps.broadcast_sub(&centre)?.pad_with_zeros(1, padding, padding)?;
            (maps, centre) = (maps.pad_with_zeros(2, padding, padding)?.contiguous()?, centre.zeros_like()?);
        }
        let filters = Filters {
            center: &centre,
            weights: &self.filters,
            bias: &self.bias,
            dilation: window.dilation,
            rectifies: self.recipe.relu,
        };
        // A pool of strided responses is a wider pool of all of them.
        let over_responses = |pool: SlidingWindow| SlidingWindow {
            size: pool.size,
            stride: pool.stride * window.stride,
            dilation: pool.dilation * window.stride,
        };
        if self.recipe.pooling == Pooling::Max && pool_padding == 0 {
            return kernels.convolve_and_pool(&maps, filters, over_responses(pool));
        }
        let each = over_responses(SlidingWindow { size: 1, stride: 1, dilation: 1 });
        let responses = kernels.convolve_and_pool(&maps, filters, each)?;
        let (images, height, width, bands) = responses.dims4()?;
        let [rows, columns] = [height, width].map(|side| pool.get_output_length(side + 2 * pool_padding));
        let stencil = Stencil::new([height, width], pool, pool_padding);
        let pooled = kernels.zeros((images, rows, columns, bands))?;
        match self.recipe.pooling {
            Pooling::Max => kernels.max_pool(&stencil, &responses, &pooled, &pooled.zeros_like()?)?,
            Pooling::Average => kernels.average_pool(&stencil, &responses, &pooled)?,
        }
        Ok(pooled)
    }
}
