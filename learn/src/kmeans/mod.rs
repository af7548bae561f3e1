//! k-means as a state machine: a request goes out to every shard, and their answers come back.
//!
//! It seeds by k-means||, then runs Lloyd's rounds. Points should be centred, for precision.

mod seeding;
mod shard;
#[cfg(test)]
mod tests;

use arbora_kernels::Kernels;
pub use arbora_kernels::Points;
use candle_core::Tensor;
use ndarray::{Array2, Axis};

use shard::Question;
pub use shard::{Answer, Request};

use crate::{Error, Result, Seed};

/// How many times k-means|| draws candidates after the first, and how many it draws for each cluster.
const SEEDING_DRAWS: usize = 3;
const OVERSAMPLING: usize = 2;
/// An inertia that is derived from the points' summed squares has a rounding error of about this fraction of those.
const INERTIA_ERROR: f64 = 1e-6;
/// If that is more than this fraction of the inertia, one more pass measures it.
const INERTIA_TOLERANCE: f64 = 1e-3;

#[derive(Clone, Copy, Debug)]
pub struct Stop {
    pub rounds: usize,
    /// Rounds also end once the centroids' summed squared movement is no more than this.
    pub movement: f64,
}

impl Stop {
    /// For points whose columns have this mean variance.
    pub fn when_settled(variance: f64) -> Self {
        Self { rounds: 300, movement: 1e-4 * variance }
    }
}

pub struct KMeans {
    clusters: usize,
    stop: Stop,
    phase: Phase,
    /// While seeding, these are the candidates.
    centroids: Array2<f32>,
    sizes: Vec<u64>,
    rounds: usize,
    squares: Option<f64>,
    measured_inertia: Option<f64>,
}

enum Phase {
    Drawing {
        draws: usize,
        seed: Seed,
    },
    Weighing {
        seed: Seed,
    },
    Assigning,
    /// Some clusters got no points, and each will take one of those that fit worst.
    Refilling {
        sums: Array2<f64>,
    },
    /// The centroids are final, and one more pass measures the inertia.
    Measuring,
    Done,
}

impl KMeans {
    /// If the points hold fewer than `clusters` distinct ones, it ends with one centroid for each.
    pub fn seeded(clusters: usize, columns: usize, seed: Seed, stop: Stop) -> Self {
        let phase = Phase::Drawing { draws: 0, seed };
        Self { clusters, phase, ..Self::starting_from(Array2::zeros((0, columns)), stop) }
    }

    pub fn starting_from(centroids: Array2<f32>, stop: Stop) -> Self {
        Self {
            clusters: centroids.nrows(),
            stop,
            phase: Phase::Assigning,
            centroids,
            sizes: Vec::new(),
            rounds: 0,
            squares: None,
            measured_inertia: None,
        }
    }

    /// Runs to the end on points that are all at hand, and returns the centroids.
    pub fn fit(mut self, kernels: &Kernels, points: Tensor) -> Result<Array2<f32>> {
        let points = Points::new(kernels, points)?;
        while let Some(request) = self.request() {
            self.advance(vec![request.answer(kernels, &points, 0)?])?;
        }
        Ok(self.centroids)
    }

    pub fn centroids(&self) -> &Array2<f32> {
        &self.centroids
    }

    /// How many points each centroid is the mean of.
    pub fn sizes(&self) -> &[u64] {
        &self.sizes
    }

    /// Given the points' summed squares, it judges movement by the variance within clusters, which no outlier inflates.
    #[must_use]
    pub fn knowing_squares(self, squares: f64) -> Self {
        Self { squares: Some(squares), ..self }
    }

    /// The points' summed squared distance from their centroids, if their squares are known.
    pub fn inertia(&self) -> Option<f64> {
        let lengths = self.centroids.rows().into_iter().map(|centroid| centroid.mapv(f64::from).pow2().sum());
        let explained: f64 = lengths.zip(&self.sizes).map(|(length, &size)| length * size as f64).sum();
        self.measured_inertia.or(self.squares.map(|squares| (squares - explained).max(0.0)))
    }

    pub fn rounds(&self) -> usize {
        self.rounds
    }

    /// What every shard should answer next, until the centroids are final.
    pub fn request(&self) -> Option<Request> {
        let question = match self.phase {
            Phase::Drawing { draws, seed } => {
                let count = if draws == 0 { 1 } else { OVERSAMPLING * self.clusters };
                Question::Draw { count, seed: seed.numbered(draws) }
            }
            Phase::Weighing { .. } | Phase::Assigning => Question::Sums,
            Phase::Refilling { .. } => Question::Farthest { count: self.empty_clusters().len() },
            Phase::Measuring => Question::Inertia,
            Phase::Done => return None,
        };
        Some(Request { centroids: self.centroids.clone(), question })
    }

    /// Takes the shards' answers to the last request, in shard order.
    pub fn advance(&mut self, answers: Vec<Answer>) -> Result<()> {
        let Some(request) = self.request() else { return Ok(()) };
        let answer = request.merge(answers)?;
        self.phase = match std::mem::replace(&mut self.phase, Phase::Done) {
            Phase::Drawing { draws, seed } => {
                let grew = self.add_candidates(answer)?;
                let wants_more = draws < SEEDING_DRAWS || self.centroids.nrows() < self.clusters;
                if grew && wants_more {
                    Phase::Drawing { draws: draws + 1, seed }
                } else {
                    Phase::Weighing { seed }
                }
            }
            Phase::Weighing { seed } => {
                self.centroids =
                    seeding::choose(&self.centroids, &answer.counts, self.clusters, seed.named("choice"));
                Phase::Assigning
            }
            Phase::Assigning => {
                self.sizes = answer.counts;
                let sums = answer.sums.into_shape_with_order(self.centroids.dim())?;
                if self.sizes.contains(&0) { Phase::Refilling { sums } } else { self.move_centroids(&sums)? }
            }
            Phase::Refilling { mut sums } => {
                self.refill(answer, &mut sums);
                self.move_centroids(&sums)?
            }
            Phase::Measuring => {
                self.measured_inertia = Some(answer.sums.sum());
                Phase::Done
            }
            Phase::Done => Phase::Done,
        };
        Ok(())
    }

    /// Returns whether any of the drawn points was new.
    fn add_candidates(&mut self, drawn: Answer) -> Result<bool> {
        let before = self.centroids.nrows();
        for pick in drawn.picks {
            if !self.centroids.rows().into_iter().any(|known| known.iter().eq(&pick.point)) {
                self.centroids.push_row(pick.point.view())?;
            }
        }
        Ok(self.centroids.nrows() > before)
    }

    fn empty_clusters(&self) -> Vec<usize> {
        (0..self.sizes.len()).filter(|&cluster| self.sizes[cluster] == 0).collect()
    }

    fn refill(&mut self, farthest: Answer, sums: &mut Array2<f64>) {
        for (empty, pick) in self.empty_clusters().into_iter().zip(farthest.picks) {
            if self.sizes[pick.cluster] > 1 {
                let point = pick.point.mapv(f64::from);
                sums.row_mut(pick.cluster).scaled_add(-1.0, &point);
                sums.row_mut(empty).assign(&point);
                self.sizes[pick.cluster] -= 1;
                self.sizes[empty] = 1;
            }
        }
    }

    /// Ends a round. A centroid that is still without points stays where it is.
    fn move_centroids(&mut self, sums: &Array2<f64>) -> Result<Phase> {
        let mut movement = 0.0;
        for ((mut centroid, sum), &size) in
            self.centroids.axis_iter_mut(Axis(0)).zip(sums.rows()).zip(&self.sizes)
        {
            for (value, sum) in centroid.iter_mut().zip(sum).filter(|_| size > 0) {
                let mean = (sum / size as f64) as f32;
                movement += f64::from(mean - std::mem::replace(value, mean)).powi(2);
            }
        }
        if !movement.is_finite() {
            return Err(Error::Overflow);
        }
        self.rounds += 1;
        let values = self.sizes.iter().map(|&size| size as f64).sum::<f64>() * sums.ncols() as f64;
        let error = INERTIA_ERROR * self.squares.unwrap_or(0.0);
        let is_imprecise = self.inertia().is_some_and(|inertia| error > INERTIA_TOLERANCE * inertia);
        let within = self
            .inertia()
            .map_or(self.stop, |inertia| Stop::when_settled((inertia - error).max(0.0) / values));
        let max_movement = self.stop.movement.min(within.movement);
        Ok(if movement > max_movement && self.rounds < self.stop.rounds {
            Phase::Assigning
        } else if is_imprecise {
            Phase::Measuring
        } else {
            Phase::Done
        })
    }
}
