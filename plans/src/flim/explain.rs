//! What a trained network makes of some images.

use arbora_learn::flim::Depth;
use arbora_learn::metrics::best_classes;
use arbora_learn::{Seed, tsne};
use arbora_tasks::images::Images;
use arbora_tasks::networks::Network;
use arbora_tasks::views::{ViewNetwork, Views};
use arbora_tasks::{Blob, Result};
use ndarray::Array2;
use serde::{Deserialize, Serialize};

use super::Fitted;
use crate::cluster::{all, compute};
use crate::{Cluster, Plan};

const MOST_MISTAKES: usize = 12;

#[derive(Serialize, Deserialize)]
pub struct ExplainImages {
    pub network: Network,
    pub images: Images,
    /// Each image's class, if it has one that the model knows.
    pub truths: Vec<Option<u32>>,
    /// The rows whose activations are wanted.
    pub chosen: Vec<usize>,
    pub depths: Vec<Depth>,
    pub seed: Seed,
}

#[derive(Serialize, Deserialize)]
pub struct Explanation {
    pub scores: Blob<Array2<f32>>,
    pub chosen: Vec<usize>,
    /// The worst first.
    pub mistakes: Vec<usize>,
    /// Of the chosen rows, and then of the mistakes.
    pub views: Blob<Views>,
    pub mapped: Vec<usize>,
    /// Where the mapped rows lie at each depth.
    pub maps: Vec<(Depth, Vec<[f32; 2]>)>,
}

impl Plan for ExplainImages {
    type Report = Explanation;

    async fn run(self, cluster: &Cluster) -> Result<Explanation> {
        let Self { network, images, truths, chosen, depths, seed } = self;
        let mapped = tsne::sample(images.rows(), seed);
        let fitted = Fitted { network, curve: Vec::new(), shared: mapped.len() == images.rows() };
        cluster.begin_stage("predicting", 0);
        let scores = fitted.score(cluster, &images).await?;
        let (scores, mistakes) = compute(move || {
            let mistakes = worst_mistakes(&scores, &truths);
            Ok((scores, mistakes))
        })
        .await?;

        cluster.begin_stage("explaining", depths.len() + 1);
        let (some, shown) = (images.select(mapped.iter().copied()), [&chosen[..], &mistakes].concat());
        let maps =
            all(depths.iter().map(|&depth| cluster.step(fitted.map(cluster, &some, depth, seed))).collect());
        let views = cluster.step(cluster.run(ViewNetwork {
            network,
            images: images.select(shown),
            activated: chosen.len(),
        }));
        let (maps, views) = futures::try_join!(maps, views)?;
        let scores = Blob::upload(cluster.blobs(), &scores).await?;
        Ok(Explanation {
            scores,
            chosen,
            mistakes,
            views,
            mapped,
            maps: depths.into_iter().zip(maps).collect(),
        })
    }
}

/// Those where the true class trails the predicted one by most.
pub(super) fn worst_mistakes(scores: &Array2<f32>, truths: &[Option<u32>]) -> Vec<usize> {
    let mistake = |(row, (&truth, best)): (usize, (&Option<u32>, u32))| {
        let score = |class: u32| scores.get((row, class as usize));
        Some((row, score(best)? - score(truth.filter(|&truth| truth != best)?)?))
    };
    let mut mistakes: Vec<_> =
        truths.iter().zip(best_classes(scores)).enumerate().filter_map(mistake).collect();
    mistakes.sort_by(|a, b| b.1.total_cmp(&a.1));
    mistakes.into_iter().take(MOST_MISTAKES).map(|(row, _)| row).collect()
}
