//! Explaining a model of series: a task for the rows, and one for every few classes.

use arbora_learn::Model;
use arbora_learn::series::{Ideal, Relevance};
use arbora_tasks::explain::{FindIdeals, FindRelevance};
use arbora_tasks::outlines::Traced;
use arbora_tasks::{Blob, Result, Values};
use ndarray::Array3;
use serde::{Deserialize, Serialize};

use crate::outlines::Outlines;
use crate::{Cluster, Plan};

const CLASSES_IN_A_TASK: usize = 8;

#[derive(Serialize, Deserialize)]
pub struct ExplainSeries {
    pub model: Blob<Model>,
    pub classes: usize,
    pub rows: Shown,
}

#[derive(Serialize, Deserialize)]
pub enum Shown {
    Series(Values),
    Outlines(Outlines),
}

#[derive(Serialize, Deserialize)]
pub struct Explanation {
    pub series: Array3<f32>,
    /// Where the series came from, if that was images.
    pub traced: Vec<Traced>,
    pub rows: Vec<Relevance>,
    /// One for each class.
    pub ideals: Vec<Ideal>,
}

impl Plan for ExplainSeries {
    type Report = Blob<Explanation>;

    async fn run(self, cluster: &Cluster) -> Result<Self::Report> {
        let (model, blobs) = (self.model, cluster.blobs());
        let (series, traced) = match self.rows {
            Shown::Series(series) => (series, Vec::new()),
            Shown::Outlines(images) => {
                let traced = images.traced(cluster, true).await?;
                (Values::upload(blobs, images.stack(&traced)?).await?, traced)
            }
        };
        let rows =
            cluster.run(FindRelevance { model, series: series.clone() }).await?.download(blobs).await?;
        let task = |first: usize| FindIdeals {
            model,
            series: series.clone(),
            classes: first..self.classes.min(first + CLASSES_IN_A_TASK),
        };
        let tasks = (0..self.classes).step_by(CLASSES_IN_A_TASK).map(task).collect();
        let mut ideals = Vec::new();
        for some in cluster.run_stage("activation maximisation", tasks).await? {
            ideals.extend(some.download(blobs).await?);
        }
        Blob::upload(blobs, &Explanation { series: series.download(blobs).await?, traced, rows, ideals })
            .await
    }
}
