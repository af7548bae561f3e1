//! From arrays on this machine to blobs that any worker can read.

use arbora_formats::Labels;
use arbora_tasks::series::LabelledSeries;
use arbora_tasks::{Blob, Result, Values};
use ndarray::{Array, Array3, Dimension};

use crate::session::Session;

impl Session {
    pub async fn upload_rows<D: Dimension>(
        &self,
        name: &str,
        array: Array<f32, D>,
        shard_rows: usize,
    ) -> Result<Vec<Values>> {
        self.announce_upload(name, || value_bytes(array.len()));
        Values::upload_rows(&self.blobs, array, shard_rows).await
    }

    pub async fn upload_labelled(
        &self,
        name: &str,
        series: Array3<f32>,
        labels: &Labels,
    ) -> Result<LabelledSeries> {
        self.announce_upload(name, || value_bytes(series.len()));
        Ok(LabelledSeries {
            series: Values::upload(&self.blobs, series).await?,
            labels: Blob::upload(&self.blobs, &labels.of_row).await?,
            classes: labels.classes.len(),
            closed: false,
        })
    }
}

fn value_bytes(values: usize) -> u64 {
    (values * size_of::<f32>()) as u64
}
