//! The linear SVM: in one task, or over shards of features that stay on their workers.

use std::sync::Arc;

use arbora_learn::Moments;
use arbora_learn::flim::{FittedHead, feature_statistics};
use arbora_learn::heads::{LinearSvm, ShardedSvm};
use arbora_tasks::features::{FeatureMoments, Features, FitLinearSvm, HingeStep};
use arbora_tasks::{Blob, Result};

use super::{LabelledImages, Method};
use crate::cluster::compute;
use crate::{Cluster, shard_rows};

impl Method {
    pub(super) async fn fit_svm(
        &self,
        cluster: &Cluster,
        features: Features,
        &LabelledImages { ref labels, classes, .. }: &LabelledImages,
    ) -> Result<Blob<FittedHead>> {
        let ([height, width, _], cost) = (features.images.size, self.recipe.svm.cost);
        let most_columns =
            self.recipe.cells(height, width)? * self.recipe.layers.last().map_or(1, |layer| layer.filters);
        if LinearSvm::suits_one_task(labels.len(), most_columns) {
            return cluster.run(FitLinearSvm { features, labels: labels.clone(), classes, cost }).await;
        }

        // Every step sends each shard all the weights, so these shards are larger than those of k-means.
        let rows = self.shard_rows.unwrap_or(4 * shard_rows(None, most_columns)).max(1);
        let Features { images, layers, shared } = features;
        let shards: Vec<_> = images.chunks(rows).map(|images| Features { images, layers, shared }).collect();
        let loaded = cluster.run_all(shards.iter().cloned().map(FeatureMoments).collect()).await?;
        let columns = loaded.first().map_or(0, |&(_, columns)| columns);
        let moments = loaded.into_iter().fold(Moments::default(), |all, (moments, _)| all.merged(moments));

        let mut svm =
            ShardedSvm::new(&LinearSvm { classes, cost, scaling: feature_statistics(&moments) }, columns);
        while let Some(linear) = svm.request()?.map(Arc::new) {
            let step = |(features, labels): (&Features, &[u32])| HingeStep {
                features: features.clone(),
                labels: labels.to_vec(),
                classes,
                linear: linear.clone(),
            };
            let steps = shards.iter().zip(labels.chunks(rows)).map(step).collect();
            let answers = cluster.run_all(steps).await?;
            svm = compute(move || svm.advance(&answers).map(|()| svm)).await?;
        }
        Blob::upload(cluster.blobs(), &FittedHead::Svm(svm.finish()?)).await
    }
}
