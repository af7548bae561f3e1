//! Distributed k-means. Shards stay on their workers: only centroids and sums travel.

use std::sync::Arc;
use std::time::Instant;

use arbora_learn::kmeans::{KMeans, Stop};
use arbora_learn::{Moments, Scaling, Seed};
use arbora_tasks::points::{ClusterStep, PointMoments, Points};
use arbora_tasks::{Error, Result, Values};
use ndarray::Array2;
use serde::{Deserialize, Serialize};

use crate::cluster::compute;
use crate::{Cluster, Plan};

/// Loads the shards onto workers, and finds each band's moments over all of them.
pub(crate) async fn moments(
    cluster: &Cluster,
    stage: &str,
    shards: Vec<Points>,
    bands: usize,
) -> Result<Moments> {
    let tasks = shards.into_iter().map(|points| PointMoments { points, bands }).collect();
    Ok(cluster.run_stage(stage, tasks).await?.into_iter().fold(Moments::default(), Moments::merged))
}

/// Steps `kmeans` on the scaled points until it is done. `on_step` sees it after every step.
pub(crate) async fn run_kmeans(
    cluster: &Cluster,
    mut kmeans: KMeans,
    shards: &[Points],
    scaling: &Arc<Scaling>,
    mut on_step: impl FnMut(&KMeans),
) -> Result<KMeans> {
    while let Some(request) = kmeans.request().map(Arc::new) {
        let (mut steps, mut first_row) = (Vec::new(), 0);
        for points in shards {
            steps.push(ClusterStep {
                points: points.clone(),
                first_row,
                scaling: scaling.clone(),
                request: request.clone(),
            });
            first_row += points.rows();
        }
        let answers = cluster.run_all(steps).await?;
        kmeans = compute(move || kmeans.advance(answers).map(|()| kmeans)).await?;
        on_step(&kmeans);
    }
    Ok(kmeans)
}

/// k-means on the rows of a matrix.
#[derive(Serialize, Deserialize)]
pub struct ClusterRows {
    pub shards: Vec<Values>,
    pub columns: usize,
    pub start: Start,
    /// Run this many rounds unless no centroid moves at all. Otherwise stop once they have settled.
    pub rounds: Option<usize>,
}

#[derive(Serialize, Deserialize)]
pub enum Start {
    Seeded { clusters: usize, seed: Seed },
    Given(Array2<f32>),
}

#[derive(Serialize, Deserialize)]
pub struct Clustering {
    pub centroids: Array2<f32>,
    pub sizes: Vec<u64>,
    /// The summed squared distance of the rows from their clusters' centroids.
    pub inertia: f64,
    pub rounds: usize,
    /// The median, so that a first round that had to load its shards does not count.
    pub seconds_per_round: f64,
}

impl Plan for ClusterRows {
    type Report = Clustering;

    async fn run(self, cluster: &Cluster) -> Result<Clustering> {
        let shards: Vec<_> = self.shards.into_iter().map(Points::Rows).collect();
        let moments = moments(cluster, "loading", shards.clone(), self.columns).await?;
        let centring = Arc::new(moments.centring());
        let squares = moments.squares_about(&centring.centre);
        if squares > f64::from(f32::MAX) {
            return Err(arbora_learn::Error::Overflow.into());
        }

        let settled = Stop::when_settled(moments.variance());
        let stop = self.rounds.map_or(settled, |rounds| Stop { rounds, movement: 0.0 });
        let (clusters, kmeans) = match self.start {
            Start::Seeded { clusters, seed } => {
                (clusters, KMeans::seeded(clusters, self.columns, seed, stop))
            }
            Start::Given(given) if given.ncols() == self.columns => {
                (given.nrows(), KMeans::starting_from(given - &centring.centre, stop))
            }
            Start::Given(given) => {
                return Err(Error::input(format!(
                    "the centroids have {} columns and the rows {}",
                    given.ncols(),
                    self.columns
                )));
            }
        };

        cluster.begin_stage("rounds", self.rounds.unwrap_or(0));
        let (mut seconds, mut began) = (Vec::new(), Instant::now());
        let kmeans = run_kmeans(cluster, kmeans.knowing_squares(squares), &shards, &centring, |kmeans| {
            if kmeans.rounds() > seconds.len() {
                seconds.push(began.elapsed().as_secs_f64());
                cluster.advance(1);
            }
            began = Instant::now();
        })
        .await?;
        seconds.sort_by(f64::total_cmp);

        let found = kmeans.centroids().nrows();
        if found < clusters {
            let message = format!("there are only {found} distinct rows, too few for {clusters} clusters");
            return Err(Error::input(message).with_hint("lower --clusters"));
        }
        Ok(Clustering {
            centroids: kmeans.centroids() + &centring.centre,
            sizes: kmeans.sizes().to_vec(),
            inertia: kmeans.inertia().unwrap_or_default(),
            rounds: kmeans.rounds(),
            seconds_per_round: seconds.get(seconds.len() / 2).copied().unwrap_or(0.0),
        })
    }
}
