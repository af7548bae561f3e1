use arbora_kernels::{BATCH_MULTIPLE, Window};
use serde::{Deserialize, Serialize};

use super::augmentation::Augmentation;
use crate::Result;
use crate::heads::SvmKernel;
use crate::network::{Optimizer, Training};
use crate::recipe::within;
use crate::series::Shape;

/// The defaults are the paper's settings.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Recipe {
    /// The deviation of the noise that each branch gets in training.
    pub noise: f32,
    pub branches: Vec<Branch>,
    /// The widths of the dense layers. The last one's outputs are the learned features.
    pub dense: Vec<usize>,
    pub dropout: f32,
    pub augmentation: Augmentation,
    pub precision: Precision,
    pub training: Training,
    pub svm: Svm,
    pub knn: Knn,
}

/// Of the operands of large dense layers' products, in training. Weights and predictions are always `f32`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase", try_from = "String")]
pub enum Precision {
    /// On processors that are faster so, and `f32` on others.
    Int8,
    F32,
}

impl TryFrom<String> for Precision {
    type Error = &'static str;

    fn try_from(name: String) -> Result<Self, Self::Error> {
        match name.to_lowercase().as_str() {
            // Stored models of format 1 may say `bf16`. It tells only how they were trained.
            "int8" | "bf16" => Ok(Self::Int8),
            "f32" => Ok(Self::F32),
            _ => Err("the precision is `int8` or `f32`"),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Branch {
    pub filters: usize,
    pub kernel: usize,
    pub stride: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Svm {
    /// How many principal components of the features the SVM sees.
    pub components: usize,
    pub cost: f64,
    pub kernel: SvmKernel,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Knn {
    pub neighbours: usize,
}

impl Default for Recipe {
    fn default() -> Self {
        let branch = |(filters, kernel, stride)| Branch { filters, kernel, stride };
        Self {
            noise: 0.01,
            branches: [(16, 8, 4), (24, 12, 6), (32, 16, 8)].map(branch).into(),
            dense: vec![512, 128],
            dropout: 0.5,
            augmentation: Augmentation::default(),
            precision: Precision::Int8,
            training: Training::default(),
            svm: Svm::default(),
            knn: Knn::default(),
        }
    }
}

impl Default for Svm {
    fn default() -> Self {
        Self { components: 25, cost: 1.0, kernel: SvmKernel::Linear }
    }
}

impl Default for Knn {
    fn default() -> Self {
        Self { neighbours: 3 }
    }
}

impl Branch {
    pub(super) fn window(self, Shape { channels, length, .. }: Shape) -> Window {
        Window { length, channels, kernel: self.kernel, stride: self.stride }
    }
}

impl Recipe {
    /// What the paper's author changed for the time series archive.
    pub fn archive() -> Self {
        Self {
            training: Training {
                optimizer: Optimizer::Adam,
                rate: 1e-3,
                rate_decay: 0.0,
                ..Training::default()
            },
            svm: Svm { kernel: SvmKernel::Rbf, ..Svm::default() },
            knn: Knn { neighbours: 1 },
            ..Self::default()
        }
    }

    pub(crate) fn check(&self) -> Result<()> {
        within("noise", self.noise, 0.0..=10.0)?;
        within("the number of branches", self.branches.len(), 1..=64)?;
        for branch in &self.branches {
            within("filters", branch.filters, 1..=4096)?;
            within("kernel", branch.kernel, 1..=4096)?;
            within("stride", branch.stride, 1..=4096)?;
        }
        within("the number of dense layers", self.dense.len(), 1..=64)?;
        self.dense.iter().try_for_each(|&width| within("dense", width, 1..=16_384))?;
        within("dropout", self.dropout, 0.0..=0.99)?;
        within("shift", self.augmentation.shift, 0.0..=0.5)?;
        within("components", self.svm.components, 1..=16_384)?;
        within("cost", self.svm.cost, 1e-9..=1e6)?;
        within("neighbours", self.knn.neighbours, 1..=1000)?;
        self.training.check()
    }

    /// Roughly what training one network on this many rows takes of a GPU's memory.
    pub fn bytes_in_a_lane(&self, rows: usize, shape: Shape) -> u64 {
        // The values, the optimizer's moments and the best epoch's values.
        let weight_copies = if self.training.optimizer == Optimizer::Nesterov { 3.0 } else { 4.0 };
        // The outputs of a layer's stages, and its gradient.
        let activation_copies = 5.0 * self.training.batch.next_multiple_of(BATCH_MULTIPLE) as f64;
        let count_responses =
            |branch: &Branch| branch.filters as f64 * shape.length as f64 / branch.stride as f64;
        let response_count: f64 = self.branches.iter().map(count_responses).sum();
        let mut width = shape.values() as f64 + response_count / 2.0;
        let mut values =
            2.0 * rows as f64 * shape.values() as f64 + activation_copies * (width + response_count);
        for &next in &self.dense {
            values += (weight_copies * width + activation_copies) * next as f64;
            width = next as f64;
        }
        (size_of::<f32>() as f64 * (values + rows as f64 * width)) as u64
    }

    /// Shorter series are padded to this length, which gives every branch a pair of positions to pool.
    pub(super) fn least_length(&self) -> usize {
        self.branches.iter().map(|branch| branch.stride + 1).max().unwrap_or(1)
    }
}
