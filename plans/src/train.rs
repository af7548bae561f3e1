//! Training a model of series on all rows, which is one task.

use arbora_tasks::series::{FitSeries, Method};
use arbora_tasks::{Result, Trained};
use serde::{Deserialize, Serialize};

use crate::outlines::TrainingSeries;
use crate::{Cluster, Plan};

#[derive(Serialize, Deserialize)]
pub struct TrainSeries {
    pub data: TrainingSeries,
    pub method: Method,
}

impl Plan for TrainSeries {
    type Report = Trained;

    async fn run(self, cluster: &Cluster) -> Result<Trained> {
        let data = self.data.prepare(cluster).await?;
        cluster.begin_stage("training", 0);
        cluster.run(FitSeries { data, method: self.method }).await
    }
}
