//! The launches of `cuda/kmeans.cu`. Their shapes depend on the problem alone, and so does the order of every sum.

use candle_core::{DType, Result, Tensor};

use super::clusters::compute_half_norms;
use super::crowding::are_crowded;
use super::{ClusterSums, Nearest, launch_row_sums};
use crate::Kernels;
use crate::cuda::{Argument, Cuda, Grid, NULL, Struct, TILE_SIZE, TILE_THREADS};

const MAX_TILE_ROWS: usize = 64;
/// Smaller tiles would not start on 16-byte boundaries.
const MIN_TILE_ROWS: usize = 4;
/// Four blocks for each multiprocessor of an H100.
const MAX_BLOCKS: usize = 528;
/// With many long centroids, fewer blocks keep their partial sums within this many values.
const MAX_PARTIAL_SUMS: usize = 1 << 27;
/// The shared memory of a block that the plan counts on. Every card of capability 8.0 or later has as much.
const SHARED_VALUES: usize = 24 << 10;

/// How the kernel divides the points.
struct Plan {
    name: &'static str,
    block_count: usize,
    tile_rows: usize,
    shared_stride: usize,
    shared_values: usize,
}

impl Plan {
    /// `sum_count` is the number of sums that each block keeps.
    fn new(points: &Tensor, sum_count: usize) -> Result<Self> {
        let (row_count, len) = points.dims2()?;
        // A stride of 4 modulo 8 puts the rows that a warp reads into different banks.
        let shared_stride = if len % 8 == 0 { len + 4 } else { len };
        let mut tile_rows = MAX_TILE_ROWS;
        while tile_rows * shared_stride > SHARED_VALUES && tile_rows > MIN_TILE_ROWS {
            tile_rows /= 2;
        }
        let tile_values = tile_rows * shared_stride;
        let is_aligned = points.layout().start_offset().is_multiple_of(4);
        let (name, tile_rows, shared_values) = if tile_values > SHARED_VALUES || !is_aligned {
            ("assign_unstaged_points", MAX_TILE_ROWS, 0)
        } else if tile_values + sum_count > SHARED_VALUES {
            ("assign_points_with_global_sums", tile_rows, tile_values)
        } else {
            ("assign_points", tile_rows, tile_values + sum_count)
        };
        let block_count =
            row_count.div_ceil(tile_rows).min(MAX_PARTIAL_SUMS / sum_count.max(1)).clamp(1, MAX_BLOCKS);
        Ok(Self { name, block_count, tile_rows, shared_stride, shared_values })
    }
}

impl Kernels {
    pub(super) fn launch_nearest(&self, cuda: &Cuda, points: &Tensor, centroids: &[f32]) -> Result<Nearest> {
        let row_count = points.dim(0)?;
        let (clusters, distances) = (cuda.allocate(DType::U32, row_count)?, self.allocate(row_count)?);
        self.launch_assignment(
            cuda,
            &Plan::new(points, 0)?,
            points,
            centroids,
            [&NULL, &clusters, &distances],
        )?;
        Ok(Nearest { cluster: cuda.read(&clusters)?, squared_distance: cuda.read(&distances)? })
    }

    pub(super) fn launch_cluster_sums(
        &self,
        cuda: &Cuda,
        points: &Tensor,
        centroids: &[f32],
    ) -> Result<ClusterSums> {
        let len = points.dim(1)?;
        let sum_count = centroids.len() / len * (len + 1);
        let plan = Plan::new(points, sum_count)?;
        let partial_sums = self.allocate((plan.block_count, sum_count))?;
        let totals = cuda.allocate(DType::F64, sum_count)?;
        self.launch_assignment(cuda, &plan, points, centroids, [&partial_sums, &NULL, &NULL])?;
        launch_row_sums(cuda, &partial_sums, &totals)?;

        let mut result = ClusterSums { sums: Vec::with_capacity(centroids.len()), counts: Vec::new() };
        for row in cuda.read::<f64>(&totals)?.chunks_exact(len + 1) {
            result.sums.extend(&row[..len]);
            result.counts.push(row[len] as u64);
        }
        Ok(result)
    }

    fn launch_assignment(
        &self,
        cuda: &Cuda,
        plan: &Plan,
        points: &Tensor,
        centroids: &[f32],
        [partial_sums, clusters, distances]: [&dyn Argument; 3],
    ) -> Result<()> {
        let (row_count, len) = points.dims2()?;
        let cluster_count = centroids.len() / len;
        let (padded_count, padded_len) = (cluster_count.next_multiple_of(TILE_SIZE), len.next_multiple_of(8));

        // One upload holds the three arrays of the kernel's `Centroids`.
        let mut values = vec![0.0; padded_count * padded_len];
        for (cluster, centroid) in centroids.chunks_exact(len).enumerate() {
            let first = cluster / TILE_SIZE * padded_len * TILE_SIZE + cluster % TILE_SIZE;
            values[first..]
                .iter_mut()
                .step_by(TILE_SIZE)
                .zip(centroid)
                .for_each(|(target, &value)| *target = value);
        }
        let half_norms_start = values.len();
        values.extend(compute_half_norms(centroids, len));
        values.resize(half_norms_start + padded_count, f32::INFINITY);
        values.extend(centroids);
        let transposed = self.upload(&values, values.len())?;
        let half_norms = transposed.narrow(0, half_norms_start, padded_count)?;
        let rows = transposed.narrow(0, half_norms_start + padded_count, centroids.len())?;

        let centroids = Struct::new(&[
            &rows,
            &transposed,
            &half_norms,
            &cluster_count,
            &len,
            &are_crowded(centroids, len),
        ])?;
        cuda.launch(
            plan.name,
            Grid::new([plan.block_count, 1, 1], TILE_THREADS).with_shared_values(plan.shared_values),
            &[
                points,
                &centroids,
                partial_sums,
                clusters,
                distances,
                &row_count,
                &plan.tile_rows,
                &plan.shared_stride,
            ],
        )
    }
}
