//! Launching the kernels of `kernels/cuda/` on candle's tensors.
//!
//! All threads share one stream for each GPU, so work runs in the order in which it was submitted and a tensor may
//! pass between threads. An operation checks its shapes before it launches: kernels trust their arguments.
//!
//! Only the driver calls depend on the `cuda` feature, so every build type-checks the launches.

mod arguments;
#[cfg(feature = "cuda")]
mod driver;
#[cfg(not(feature = "cuda"))]
#[path = "unavailable.rs"]
mod driver;
#[cfg(feature = "cuda")]
mod staging;

pub use arguments::{Argument, Arguments, NULL, Struct};
pub use driver::{Cuda, CudaGraph, is_out_of_memory};

/// The side of a warp's tile in `mma.cuh`.
pub const TILE_SIZE: usize = 32;
pub const WARP_SIZE: usize = 32;
/// The block size of the kernels that multiply tiles.
pub const TILE_WARPS: usize = 4;
pub const TILE_THREADS: usize = TILE_WARPS * WARP_SIZE;
/// The block size of all other kernels, unless they say otherwise.
pub const BLOCK_THREADS: usize = 256;

#[derive(Clone, Copy)]
#[cfg_attr(not(feature = "cuda"), expect(dead_code))]
pub struct Grid {
    blocks: [usize; 3],
    threads: usize,
    shared_bytes: usize,
}

impl Grid {
    pub fn new(blocks: [usize; 3], threads: usize) -> Self {
        Self { blocks, threads, shared_bytes: 0 }
    }

    /// A thread for each of `value_count` values in each of `lane_count` lanes.
    pub fn per_value(value_count: usize, lane_count: usize) -> Self {
        Self::new([value_count.div_ceil(BLOCK_THREADS), lane_count, 1], BLOCK_THREADS)
    }

    pub fn with_depth(self, depth: usize) -> Self {
        Self { blocks: [self.blocks[0], self.blocks[1], depth], ..self }
    }

    /// Gives each block dynamic shared memory for `value_count` values of `f32`.
    pub fn with_shared_values(self, value_count: usize) -> Self {
        Self { shared_bytes: value_count * size_of::<f32>(), ..self }
    }
}
