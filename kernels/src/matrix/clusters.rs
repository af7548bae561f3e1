//! The nearest centroid of each point, and what k-means wants to know of it.
//!
//! Points are compared with centroids by `|c|² / 2 - x · c`, which is quick, or by subtraction where that would be
//! imprecise. Of equally near centroids, the first wins.

use candle_core::{DType, Result, Tensor, bail};
use pulp::Simd;

use super::crowding::are_crowded;
use super::screen::Rounded;
use super::search::{GROUP, Search, squared_distance};
use crate::memory::{Aligned, LINE, borrow};
use crate::simd::{vectorized, vectors_mut};
use crate::{Backend, Kernels};

/// Sums are gathered in `f32` for this many points, and then added up in `f64`.
const BLOCK_ROWS: usize = 4 * GROUP;

/// Rows to be searched round after round. Where that is faster, a rounded copy of half their size lies beside them.
pub struct Points {
    values: Tensor,
    rounded: Option<Rounded>,
}

impl Points {
    pub fn new(kernels: &Kernels, values: Tensor) -> Result<Self> {
        let rounded = match kernels.integers {
            Some(integers) => Rounded::new(integers, borrow(&values)?.values()?, values.dim(1)?),
            None => None,
        };
        Ok(Self { values, rounded })
    }

    pub fn values(&self) -> &Tensor {
        &self.values
    }

    pub fn bytes(&self) -> usize {
        self.values.elem_count() * size_of::<f32>() + self.rounded.as_ref().map_or(0, Rounded::bytes)
    }
}

#[derive(Debug, Default)]
pub struct Nearest {
    pub cluster: Vec<u32>,
    /// Found by subtraction, so it is exactly 0 for a point on its centroid.
    pub squared_distance: Vec<f32>,
}

#[derive(Debug)]
pub struct ClusterSums {
    /// The sum of each cluster's points, row by row.
    pub sums: Vec<f64>,
    pub counts: Vec<u64>,
}

impl Kernels {
    /// `centroids` is row-major, with rows as long as the points.
    pub fn find_nearest(
        &self,
        Points { values: points, rounded }: &Points,
        centroids: &[f32],
    ) -> Result<Nearest> {
        let (_, len) = check_dims(points, centroids)?;
        match self.backend {
            Backend::Reference => {
                let cluster = self.find_nearest_reference(points, centroids)?;
                let centroids = self.upload(centroids, (centroids.len() / len, len))?;
                let squared_distance = (points - centroids.index_select(&cluster, 0)?)?.sqr()?.sum(1)?;
                Ok(Nearest { cluster: cluster.to_vec1()?, squared_distance: squared_distance.to_vec1()? })
            }
            Backend::Cpu(set) => {
                let points = borrow(points)?;
                let points = points.values::<f32>()?;
                let (mut nearest, mut search) =
                    (Nearest::default(), Search::new(set, rounded.as_ref(), centroids, len));
                for group in points.chunks(GROUP * len) {
                    let clusters = search.next(group);
                    nearest.cluster.extend(clusters.iter().map(|&cluster| cluster as u32));
                    vectorized!(set, |simd| {
                        for (point, cluster) in group.chunks_exact(len).zip(clusters) {
                            nearest.squared_distance.push(squared_distance(
                                simd,
                                point,
                                &centroids[cluster * len..][..len],
                            ));
                        }
                    });
                }
                Ok(nearest)
            }
            Backend::Cuda(ref cuda) => self.launch_nearest(cuda, points, centroids),
        }
    }

    /// One pass that finds each point's nearest centroid and adds the point to that cluster.
    pub fn sum_clusters(
        &self,
        Points { values: points, rounded }: &Points,
        centroids: &[f32],
    ) -> Result<ClusterSums> {
        let (clusters, len) = check_dims(points, centroids)?;
        match self.backend {
            Backend::Reference => {
                let each_cluster = self.get_index_tensor(clusters)?.unsqueeze(1)?;
                let members = self
                    .find_nearest_reference(points, centroids)?
                    .unsqueeze(0)?
                    .broadcast_eq(&each_cluster)?;
                let sums = members
                    .to_dtype(DType::F32)?
                    .matmul(points)?
                    .to_dtype(DType::F64)?
                    .flatten_all()?
                    .to_vec1()?;
                let counts = members.to_dtype(DType::U32)?.sum(1)?.to_vec1::<u32>()?;
                Ok(ClusterSums { sums, counts: counts.into_iter().map(u64::from).collect() })
            }
            Backend::Cpu(set) => {
                let points = borrow(points)?;
                let points = points.values::<f32>()?;
                let mut total = ClusterSums { sums: vec![0.0; clusters * len], counts: vec![0; clusters] };
                let stride = len.next_multiple_of(LINE);
                let (block_sums, mut search) = (
                    &mut *Aligned::zeros(clusters * stride),
                    Search::new(set, rounded.as_ref(), centroids, len),
                );
                vectorized!(set, |simd| {
                    for block in points.chunks(BLOCK_ROWS * len) {
                        for group in block.chunks(GROUP * len) {
                            for (point, &cluster) in group.chunks_exact(len).zip(search.next(group)) {
                                add_padded(simd, &mut block_sums[cluster * stride..][..stride], point);
                                total.counts[cluster] += 1;
                            }
                        }
                        for (totals, sums) in
                            total.sums.chunks_exact_mut(len).zip(block_sums.chunks_exact(stride))
                        {
                            totals.iter_mut().zip(sums).for_each(|(total, &sum)| *total += f64::from(sum));
                        }
                        block_sums.fill(0.0);
                    }
                });
                Ok(total)
            }
            Backend::Cuda(ref cuda) => self.launch_cluster_sums(cuda, points, centroids),
        }
    }

    fn find_nearest_reference(&self, points: &Tensor, centroids: &[f32]) -> Result<Tensor> {
        let (cluster_count, len) = check_dims(points, centroids)?;
        let matrix = self.upload(centroids, (cluster_count, len))?;
        if are_crowded(centroids, len) {
            let compute_scores = |cluster| points.broadcast_sub(&matrix.get(cluster)?)?.sqr()?.sum(1)?.neg();
            let scores = (0..cluster_count).map(compute_scores).collect::<Result<Vec<_>>>()?;
            return self.argmax(&Tensor::stack(&scores, 1)?, 1);
        }
        let half_norms = self.upload(compute_half_norms(centroids, len), cluster_count)?;
        self.argmax(&points.matmul(&matrix.t()?)?.broadcast_sub(&half_norms)?, 1)
    }
}

/// Half of each centroid's squared norm. It is summed on the host in one order, so equal centroids get equal values:
/// a device's reduction may order a row by its alignment.
pub(super) fn compute_half_norms(centroids: &[f32], len: usize) -> Vec<f32> {
    let compute_half_norm =
        |centroid: &[f32]| centroid.iter().map(|&value| f64::from(value).powi(2)).sum::<f64>() / 2.0;
    centroids.chunks_exact(len).map(|centroid| compute_half_norm(centroid) as f32).collect()
}

/// Returns the number of centroids and their length.
fn check_dims(points: &Tensor, centroids: &[f32]) -> Result<(usize, usize)> {
    let (_, len) = points.dims2()?;
    if centroids.is_empty() || !centroids.len().is_multiple_of(len) {
        bail!(
            "find_nearest: {} values are not centroids for points of {:?}",
            centroids.len(),
            points.shape()
        );
    }
    Ok((centroids.len() / len, len))
}

/// `sums` has room for whole vectors, so that no store is a masked one.
#[inline(always)]
fn add_padded<S: Simd>(simd: S, sums: &mut [f32], point: &[f32]) {
    let ((whole, rest), sums) = (S::as_simd_f32s(point), vectors_mut(simd, sums));
    for (sum, &value) in sums.iter_mut().zip(whole) {
        *sum = simd.add_f32s(*sum, value);
    }
    if let Some(sum) = sums.get_mut(whole.len()) {
        *sum = simd.add_f32s(*sum, simd.partial_load_f32s(rest));
    }
}
