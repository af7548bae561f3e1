//! Prediction: a task for every shard of rows.

use arbora_learn::Model;
use arbora_tasks::predict::{Predicted, Rows, Score};
use arbora_tasks::{Blob, Result, Values};
use serde::{Deserialize, Serialize};

use crate::outlines::Outlines;
use crate::{Cluster, Plan, shard_rows};

#[derive(Serialize, Deserialize)]
pub struct Predict {
    pub model: Blob<Model>,
    pub parts: Vec<Part>,
    pub keeps_features: bool,
}

#[derive(Serialize, Deserialize)]
pub enum Part {
    Shard(Rows),
    Outlines(Outlines),
}

/// Enough series for a task to outweigh loading the model.
pub fn series_in_a_shard(values: usize) -> usize {
    shard_rows(None, values).min(1024)
}

impl Plan for Predict {
    type Report = Vec<Predicted>;

    async fn run(self, cluster: &Cluster) -> Result<Self::Report> {
        let mut shards = Vec::new();
        for part in self.parts {
            match part {
                Part::Shard(rows) => shards.push(rows),
                Part::Outlines(images) => {
                    let (series, rows) =
                        (images.series(cluster).await?, series_in_a_shard(images.tracing.points));
                    shards.extend(
                        Values::upload_rows(cluster.blobs(), series, rows)
                            .await?
                            .into_iter()
                            .map(Rows::Series),
                    );
                }
            }
        }
        let tasks = shards.into_iter().map(|rows| Score {
            model: self.model,
            rows,
            keeps_features: self.keeps_features,
        });
        cluster.run_stage("predicting", tasks.collect()).await
    }
}
