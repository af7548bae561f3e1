//! The operations that Arbora's models are made of.
//!
//! Each operation is a method of [`Kernels`] with one `match` on the backend. Its reference definition, in candle
//! calls, is the oracle of the other two: SIMD code for the CPU, and a CUDA kernel.

mod cuda;
mod gpu;
mod graph;
mod image;
mod matrix;
mod memory;
mod network;
mod oracle;
mod series;
mod simd;
mod threads;
mod transfer;

use std::sync::Arc;

use candle_core::{DType, Device, DeviceLocation, Result, Tensor};
use cuda::Cuda;
pub use cuda::is_out_of_memory;
pub use gpu::{Gpu, GpuError, GpuMemory};
pub use graph::Graph;
pub use image::{ColorJitter, Filters, ImageTransform, SlidingWindow, Template};
pub use matrix::{ClusterSums, DualSolution, Nearest, Points};
pub use network::{
    BATCH_MULTIPLE, BatchNorm, Branch, Branches, Normalization, OptimizerSettings, OptimizerState, Parameter,
    Prelu, RandomStream, SeriesShift, SeriesTable, Statistics, Stencil, Step, Window,
};
pub use oracle::Coverage;
pub use series::{Bank, FILTER_MULTIPLE, STATISTIC_COUNT, compute_wave_weights};
pub use simd::with_denormals_flushed;
use simd::{InstructionSet, Integers};
pub use transfer::download;

/// The memory that the reference backend reports when it stands in for a GPU.
const REFERENCE_MEMORY: GpuMemory = GpuMemory { free_bytes: 4 << 30, total_bytes: 4 << 30 };

#[derive(Clone, Debug)]
enum Backend {
    /// The reference definitions, on the CPU.
    Reference,
    Cpu(InstructionSet),
    Cuda(Arc<Cuda>),
}

/// The operations, on one device.
#[derive(Clone, Debug)]
pub struct Kernels {
    backend: Backend,
    integers: Option<Integers>,
    allows_int8: bool,
    threads: usize,
}

impl Kernels {
    fn new(backend: Backend) -> Self {
        let integers = match backend {
            Backend::Cpu(set) => Integers::for_set(set),
            Backend::Reference | Backend::Cuda(_) => None,
        };
        Self { backend, integers, allows_int8: false, threads: 1 }
    }

    /// The CPU backend, on the widest instruction set that this processor has.
    pub fn cpu() -> Self {
        Self::new(Backend::Cpu(InstructionSet::available().next().unwrap_or(InstructionSet::Portable)))
    }

    /// The CPU backend on the instruction set `name`, if this processor has it.
    pub fn with_instruction_set(name: &str) -> Option<Self> {
        let set = InstructionSet::available().find(|set| set.name().eq_ignore_ascii_case(name))?;
        Some(Self::new(Backend::Cpu(set)))
    }

    pub fn reference() -> Self {
        Self::new(Backend::Reference)
    }

    /// Lets large dense layers round their operands to 8 bits, on processors where that is faster.
    #[must_use]
    pub fn with_int8(&self) -> Self {
        Self { allows_int8: true, ..self.clone() }
    }

    /// The backend for problems that are too small to repay a transfer to a GPU.
    #[must_use]
    pub fn on_host(&self) -> Self {
        match self.backend {
            Backend::Cuda(_) => Self::cpu().with_threads(self.threads),
            Backend::Reference | Backend::Cpu(_) => self.clone(),
        }
    }

    /// The memory of a GPU, or `None` for the CPU backend. The reference backend counts as a
    /// GPU, so that tests without one cover what a GPU does differently.
    pub fn get_gpu_memory(&self) -> Option<GpuMemory> {
        match &self.backend {
            Backend::Reference => Some(REFERENCE_MEMORY),
            Backend::Cpu(_) => None,
            Backend::Cuda(cuda) => Some(cuda.memory()),
        }
    }

    /// Whether work should come in large batches that stay on the device, rather than in chunks that fit a cache.
    pub fn is_gpu(&self) -> bool {
        self.get_gpu_memory().is_some()
    }

    pub fn device(&self) -> &Device {
        match &self.backend {
            Backend::Cuda(cuda) => cuda.device(),
            Backend::Reference | Backend::Cpu(_) => &Device::Cpu,
        }
    }

    /// The name that users see, such as `cpu (avx2)` or `cuda:0`.
    pub fn name(&self) -> String {
        match (&self.backend, self.device().location()) {
            (_, DeviceLocation::Cuda { gpu_id }) => format!("cuda:{gpu_id}"),
            (Backend::Cpu(set), _) => format!("cpu ({})", set.name()),
            _ => "cpu (plain)".to_owned(),
        }
    }

    /// Returns `0..count` as a `u32` tensor.
    fn get_index_tensor(&self, count: usize) -> Result<Tensor> {
        Tensor::arange(0, count as u32, self.device())
    }

    /// The index of the largest value along `axis`, the first on a tie, which candle's `argmax` does not promise.
    fn argmax(&self, values: &Tensor, axis: usize) -> Result<Tensor> {
        let count = values.dim(axis)?;
        let index_dims: Vec<_> =
            (0..values.rank()).map(|other| if other == axis { count } else { 1 }).collect();
        let is_less = values.broadcast_lt(&values.max_keepdim(axis)?)?.to_dtype(DType::U32)?;
        let indices = self.get_index_tensor(count)?.reshape(index_dims)?;
        is_less.affine(count as f64, 0.0)?.broadcast_add(&indices)?.min(axis)
    }
}
