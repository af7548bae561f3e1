//! What k-means asks of a shard of points, and what it answers.

use arbora_kernels::{Kernels, Nearest, Points};
use candle_core::Tensor;
use ndarray::{Array1, Array2};
use rand::RngExt;
use serde::{Deserialize, Serialize};

use crate::{Error, Result, Seed, to_matrix};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Request {
    #[serde(with = "crate::bulk")]
    pub(super) centroids: Array2<f32>,
    pub(super) question: Question,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) enum Question {
    /// The sum and count of each centroid's points.
    Sums,
    /// Points drawn without replacement, with odds that follow their squared distance from the centroids.
    Draw { count: usize, seed: Seed },
    /// The points farthest from the centroids.
    Farthest { count: usize },
    /// The summed squared distance of the points from their nearest centroids, as the only sum.
    Inertia,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Answer {
    /// Row by row.
    #[serde(with = "crate::bulk")]
    pub(super) sums: Array1<f64>,
    pub(super) counts: Vec<u64>,
    /// The highest priority first. A point that lies on a centroid is never picked.
    pub(super) picks: Vec<Pick>,
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Pick {
    priority: f64,
    pub cluster: usize,
    pub point: Array1<f32>,
}

impl Request {
    /// `first_row` is the shard's place among all points, so that a draw does not depend on the sharding.
    pub fn answer(&self, kernels: &Kernels, points: &Points, first_row: usize) -> Result<Answer> {
        match self.question {
            Question::Sums => {
                let total = kernels.sum_clusters(points, &Vec::from_iter(self.centroids.iter().copied()))?;
                Ok(Answer { sums: total.sums.into(), counts: total.counts, picks: Vec::new() })
            }
            Question::Inertia => {
                let nearest =
                    kernels.find_nearest(points, &Vec::from_iter(self.centroids.iter().copied()))?;
                let inertia = nearest.squared_distance.into_iter().map(f64::from).sum();
                Ok(Answer { sums: vec![inertia].into(), ..Answer::default() })
            }
            // The rows with the highest `u^(1 / weight)` are a weighted sample, and such lists merge.
            Question::Draw { count, seed } => self.pick(kernels, points, count, |row, weight| {
                (1.0 - seed.numbered(first_row + row).rng().random::<f64>()).ln() / weight
            }),
            Question::Farthest { count } => self.pick(kernels, points, count, |_, distance| distance),
        }
    }

    fn pick(
        &self,
        kernels: &Kernels,
        points: &Points,
        count: usize,
        priority: impl Fn(usize, f64) -> f64,
    ) -> Result<Answer> {
        let rows = points.values().dim(0)?;
        let Nearest { cluster, squared_distance } = match self.centroids.nrows() {
            0 => Nearest { cluster: vec![0; rows], squared_distance: vec![1.0; rows] },
            _ => kernels.find_nearest(points, &Vec::from_iter(self.centroids.iter().copied()))?,
        };
        let apart = squared_distance.into_iter().enumerate().filter(|&(_, distance)| distance > 0.0);
        let mut ranked: Vec<_> = apart.map(|(row, distance)| (priority(row, distance.into()), row)).collect();
        if ranked.len() > count {
            ranked.select_nth_unstable_by(count, |a, b| b.0.total_cmp(&a.0).then(a.1.cmp(&b.1)));
            ranked.truncate(count);
        }
        ranked.sort_by_key(|&(_, row)| row);
        let chosen = Tensor::from_iter(ranked.iter().map(|&(_, row)| row as u32), kernels.device())?;
        let chosen = if ranked.is_empty() {
            Array2::zeros((0, 0))
        } else {
            to_matrix(&points.values().index_select(&chosen, 0)?)?
        };
        let pick = |((priority, row), point): ((f64, usize), ndarray::ArrayView1<f32>)| Pick {
            priority,
            cluster: cluster[row] as usize,
            point: point.to_owned(),
        };
        Ok(Answer { picks: ranked.into_iter().zip(chosen.rows()).map(pick).collect(), ..Answer::default() })
    }

    /// Checks the shards' answers and merges them, in shard order.
    pub(super) fn merge(&self, answers: Vec<Answer>) -> Result<Answer> {
        let (clusters, len) = self.centroids.dim();
        let (sum_count, summed, picked) = match self.question {
            Question::Sums => (clusters * len, clusters, 0),
            Question::Inertia => (1, 0, 0),
            Question::Draw { count, .. } | Question::Farthest { count } => (0, 0, count),
        };
        let mut merged =
            Answer { sums: Array1::zeros(sum_count), counts: vec![0; summed], picks: Vec::new() };
        for Answer { sums, counts, picks } in answers {
            let picks_fit =
                picks.iter().all(|pick| pick.point.len() == len && pick.cluster < clusters.max(1));
            if sums.len() != merged.sums.len() || counts.len() != summed || !picks_fit {
                return Err(Error::Malformed("k-means answer".to_owned()));
            }
            merged.sums += &sums;
            merged
                .counts
                .iter_mut()
                .zip(counts)
                .for_each(|(total, count)| *total = total.saturating_add(count));
            merged.picks.extend(picks);
        }
        merged.picks.sort_by(|a, b| b.priority.total_cmp(&a.priority));
        merged.picks.truncate(picked);
        Ok(merged)
    }
}
