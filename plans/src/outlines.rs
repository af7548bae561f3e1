//! Images as series: a task traces the outlines in each pack of files.

use arbora_learn::contour::Tracing;
use arbora_tasks::images::ImageFile;
use arbora_tasks::outlines::{Trace, Traced};
use arbora_tasks::series::LabelledSeries;
use arbora_tasks::{Blob, Error, Result, Values};
use ndarray::Array3;
use serde::{Deserialize, Serialize};

use crate::{Cluster, Plan};

#[derive(Clone, Serialize, Deserialize)]
pub struct Outlines {
    pub packs: Vec<Blob<Vec<ImageFile>>>,
    pub tracing: Tracing,
}

impl Outlines {
    async fn trace(&self, cluster: &Cluster, makes_thumbnails: bool) -> Result<Vec<Blob<Vec<Traced>>>> {
        let tasks = self.packs.iter().map(|&files| Trace { files, tracing: self.tracing, makes_thumbnails });
        cluster.run_stage("outlines", tasks.collect()).await
    }

    pub(crate) async fn traced(&self, cluster: &Cluster, makes_thumbnails: bool) -> Result<Vec<Traced>> {
        let mut traced = Vec::new();
        for pack in self.trace(cluster, makes_thumbnails).await? {
            traced.extend(pack.download(cluster.blobs()).await?);
        }
        Ok(traced)
    }

    pub async fn series(&self, cluster: &Cluster) -> Result<Array3<f32>> {
        self.stack(&self.traced(cluster, false).await?)
    }

    /// `[images, 1, points]`. If any image has no outline, the error names it.
    pub(crate) fn stack(&self, traced: &[Traced]) -> Result<Array3<f32>> {
        const MOST_NAMED: usize = 50;
        let (rows, mut values, mut faults) = (traced.len(), Vec::new(), Vec::new());
        for Traced { name, outline, .. } in traced {
            match outline {
                Ok(outline) => values.extend(&outline.distances),
                Err(cause) => faults.push(format!("\n  {name}: {cause}")),
            }
        }
        if !faults.is_empty() {
            let named = faults[..faults.len().min(MOST_NAMED)].concat();
            return Err(Error::input(format!(
                "no outline was found in {} of {rows} images:{named}",
                faults.len()
            ))
            .with_hint("replace or remove them; `arbora contour IMAGES --sheet FILE.html` shows them all"));
        }
        Ok(Array3::from_shape_vec((rows, 1, self.tracing.points), values)?)
    }
}

/// What a model of series learns from.
#[derive(Clone, Serialize, Deserialize)]
pub enum TrainingSeries {
    Given(LabelledSeries),
    Outlines { images: Outlines, labels: Blob<Vec<u32>>, classes: usize },
}

impl TrainingSeries {
    /// Traces the images, if it has any. Tracing learns nothing, so it may come before any split.
    pub async fn prepare(&self, cluster: &Cluster) -> Result<LabelledSeries> {
        match self {
            Self::Given(series) => Ok(series.clone()),
            &Self::Outlines { ref images, labels, classes } => {
                let trace = async { Values::upload(cluster.blobs(), images.series(cluster).await?).await };
                Ok(LabelledSeries {
                    series: cluster.stored("outlines", trace).await?,
                    labels,
                    classes,
                    closed: true,
                })
            }
        }
    }
}

#[derive(Serialize, Deserialize)]
pub struct TraceOutlines {
    pub images: Outlines,
    pub makes_thumbnails: bool,
}

impl Plan for TraceOutlines {
    type Report = Vec<Blob<Vec<Traced>>>;

    async fn run(self, cluster: &Cluster) -> Result<Self::Report> {
        self.images.trace(cluster, self.makes_thumbnails).await
    }
}
