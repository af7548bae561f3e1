//! Opening GPUs, and checking them against the CPU.

use crate::cuda::Cuda;
use crate::oracle::{Coverage, Mismatch, Oracle};
use crate::{Backend, Kernels};

pub struct Gpu {
    pub kernels: Kernels,
    /// Differs between cards, and between drivers.
    pub identity: String,
}

#[derive(Clone, Copy, Debug)]
pub struct GpuMemory {
    /// When the GPU was opened.
    pub free_bytes: u64,
    pub total_bytes: u64,
}

#[derive(Debug, thiserror::Error)]
pub enum GpuError {
    #[error("this build has no CUDA support; one with the `cuda` feature has")]
    NotBuilt,
    #[error("no working NVIDIA driver with a GPU was found ({0})")]
    NoDriver(String),
    #[error("there is no GPU {ordinal}: this machine has {count}, numbered from 0")]
    NoSuchGpu { ordinal: usize, count: usize },
    #[error("GPU {ordinal} cannot be used: {cause}")]
    Unusable { ordinal: usize, cause: candle_core::Error },
    #[error("{device} failed its check against the CPU, in {cause}")]
    Faulty { device: String, cause: Box<Mismatch> },
}

impl Gpu {
    /// The ordinal `requested`, or else all of this machine's, of which there is at least one.
    pub fn list_ordinals(requested: Option<usize>) -> Result<std::ops::Range<usize>, GpuError> {
        let count = Cuda::count_devices()?;
        let first = requested.unwrap_or(0);
        if first >= count {
            return Err(GpuError::NoSuchGpu { ordinal: first, count });
        }
        Ok(first..requested.map_or(count, |ordinal| ordinal + 1))
    }

    /// The caller must [`check`](Self::check) it before use, unless this build has done so for its `identity`.
    pub fn open(ordinal: usize) -> Result<Self, GpuError> {
        let unusable = |cause| GpuError::Unusable { ordinal, cause };
        let cuda = Cuda::open(ordinal).map_err(unusable)?;
        Ok(Self {
            identity: cuda.get_identity().map_err(unusable)?,
            kernels: Kernels::new(Backend::Cuda(cuda)),
        })
    }

    /// Runs every kernel on irregular shapes, and compares the results with the CPU's.
    pub fn check(&self, coverage: Coverage) -> Result<(), GpuError> {
        let oracle = Oracle::new(&self.kernels, coverage);
        oracle
            .run_checks()
            .map_err(|cause| GpuError::Faulty { device: self.kernels.name(), cause: Box::new(cause) })
    }
}
