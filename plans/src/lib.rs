//! Jobs. A plan is a straight-line async function that hands tasks to the cluster and awaits their results.

mod cluster;
pub mod cv;
pub mod detector;
pub mod explain;
pub mod flim;
pub mod kmeans;
pub mod map;
pub mod outlines;
pub mod predict;
pub mod train;

use arbora_coordinator::{Job, Planner};
use arbora_proto::Failure;
use arbora_store::Digest;
use arbora_tasks::{Result, any_of, codec};
use bytes::Bytes;
use futures::future::BoxFuture;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

pub use cluster::Cluster;

pub trait Plan: Into<AnyPlan> {
    type Report: Serialize + DeserializeOwned;

    /// Equal for local jobs that may share stored steps although their specs differ. Such a job is kept if it fails.
    fn lineage(&self) -> Result<Option<Digest>> {
        Ok(None)
    }

    fn run(self, cluster: &Cluster) -> impl Future<Output = Result<Self::Report>> + Send;
}

any_of! {
    /// Every kind of job.
    AnyPlan, with_plan:
    cv::CrossValidate,
    detector::TrainDetector,
    explain::ExplainSeries,
    flim::ExplainImages,
    flim::MapRows,
    flim::Review,
    flim::TrainFlim,
    kmeans::ClusterRows,
    map::Map,
    outlines::TraceOutlines,
    predict::Predict,
    train::TrainSeries,
}

/// Runs every kind of job.
pub struct Plans;

impl Planner for Plans {
    fn plan(&self, spec: Bytes, job: Job) -> BoxFuture<'static, Result<Bytes, Failure>> {
        Box::pin(async move {
            let cluster = Cluster::new(job);
            Ok(with_plan!(codec::decode(&spec)?, |plan| codec::encode(&plan.run(&cluster).await?))?)
        })
    }
}

/// How many rows of `columns` values make a shard, unless the user `asked` for a number. Shards are cut by
/// the data's size alone, so that results do not depend on the workers.
pub fn shard_rows(asked: Option<usize>, columns: usize) -> usize {
    const SHARD_VALUES: usize = 1 << 22;
    asked.unwrap_or(SHARD_VALUES / columns.max(1)).max(1)
}
