use arbora_kernels::SlidingWindow;
use serde::{Deserialize, Serialize};

use super::Pooling;
use crate::recipe::within;
use crate::{Error, Result};

/// The defaults are the paper's one layer.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct LayerRecipe {
    pub filters: usize,
    pub kernel: usize,
    pub stride: usize,
    pub dilation: usize,
    pub padding: usize,
    pub relu: bool,
    pub pooling: Pooling,
    pub pool: usize,
    pub pool_stride: usize,
    pub pool_padding: usize,
    /// What is added to each band's deviation over the marked patches.
    pub epsilon: f64,
    pub clustering: Clustering,
    /// How many centroids each label or stroke offers as filters.
    pub candidates: Option<usize>,
    /// The most that the strokes of one image offer together.
    pub image_candidates: Option<usize>,
    /// How more candidates than `filters` become that many.
    pub reduction: Reduction,
}

/// Which marked patches are clustered together.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Clustering {
    Label,
    Stroke,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Reduction {
    Kmeans,
    Pca,
}

impl Default for LayerRecipe {
    fn default() -> Self {
        Self {
            filters: 60,
            kernel: 7,
            stride: 1,
            dilation: 1,
            padding: 0,
            relu: true,
            pooling: Pooling::Max,
            pool: 3,
            pool_stride: 4,
            pool_padding: 0,
            epsilon: 1e-3,
            clustering: Clustering::Label,
            candidates: None,
            image_candidates: None,
            reduction: Reduction::Kmeans,
        }
    }
}

impl LayerRecipe {
    /// A convolution and its rectifier, with no pool.
    pub fn unpooled(filters: usize, kernel: usize) -> Self {
        Self { filters, kernel, pool: 1, pool_stride: 1, ..Self::default() }
    }

    pub(super) fn check(self) -> Result<()> {
        within("filters", self.filters, 1..=2048)?;
        within("kernel", self.kernel, 1..=31)?;
        within("stride", self.stride, 1..=64)?;
        within("dilation", self.dilation, 1..=64)?;
        within("padding", self.padding, 0..=self.window().span() - 1)?;
        within("pool", self.pool, 1..=64)?;
        within("pool_stride", self.pool_stride, 1..=64)?;
        within("pool_padding", self.pool_padding, 0..=self.pool / 2)?;
        within("epsilon", self.epsilon, 0.0..=1e3)?;
        within("candidates", self.candidates.unwrap_or(1), 1..=2048)?;
        within("image_candidates", self.image_candidates.unwrap_or(1), 1..=1 << 30)
    }

    pub fn window(self) -> SlidingWindow {
        SlidingWindow { size: self.kernel, stride: self.stride, dilation: self.dilation }
    }

    pub fn pool_window(self) -> SlidingWindow {
        SlidingWindow { size: self.pool, stride: self.pool_stride, dilation: 1 }
    }

    /// The sides of the responses to a map of these sides.
    pub(super) fn convolved(self, sides: [usize; 2]) -> [usize; 2] {
        sides.map(|side| self.window().get_output_length(side + 2 * self.padding))
    }

    /// The sides of the layer's output. A pool's padding makes nothing out of nothing.
    pub fn pooled(self, sides: [usize; 2]) -> [usize; 2] {
        let get_pooled_side = |side| {
            if side == 0 { 0 } else { self.pool_window().get_output_length(side + 2 * self.pool_padding) }
        };
        self.convolved(sides).map(get_pooled_side)
    }

    /// How many centroids each marker label offers. Unless the recipe says, the layer's filters are split
    /// evenly, and the first labels get what is left over.
    pub fn filters_per_label(self, layer: usize, labels: usize) -> Result<Vec<usize>> {
        match self.candidates {
            Some(candidates) => Ok(vec![candidates; labels]),
            None if self.filters < labels => {
                Err(Error::TooFewFilters { layer, filters: self.filters, labels })
            }
            None => Ok((0..labels).map(|label| (self.filters + labels - 1 - label) / labels).collect()),
        }
    }
}
