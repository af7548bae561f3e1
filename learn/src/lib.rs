//! The science: networks, k-means, heads and metrics. It knows nothing of files or of the cluster.

mod arrays;
mod bulk;
pub mod comparison;
pub mod contour;
pub mod convnet;
pub mod design;
pub mod detection;
mod error;
pub mod flim;
pub mod flim1d;
pub mod folds;
pub mod heads;
pub mod kmeans;
pub mod metrics;
mod model;
mod moments;
mod network;
mod recipe;
mod seed;
pub mod series;
#[cfg(test)]
mod synthetic;
pub mod tsne;

pub use arbora_kernels::{Coverage, Gpu, GpuError, GpuMemory, Kernels, download};
pub use arrays::{Arrays, to_matrix, to_tensor};
pub use candle_core::{Error as TensorError, Tensor};
pub use error::{Error, Result};
pub use model::{Description, Input, Model};
pub use moments::{Moments, Scaling};
pub use network::{Epoch, Fit, Optimizer, Schedule, Steps, Training};
pub use recipe::{Head, Recipe};
pub use seed::Seed;
