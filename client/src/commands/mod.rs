//! A file for each command: its options, its job and its output.

mod cluster;
mod completions;
mod contour;
mod coordinator;
mod cv;
mod etcd;
mod explain;
mod inspect;
mod jobs;
mod kmeans;
mod map;
mod predict;
mod train;

use arbora_tasks::{Result, any_of};
use clap::Subcommand;
use serde::{Deserialize, Serialize};

use crate::delivery::{Destination, deliver_encoded};
use crate::demo;
use crate::output::Output;

#[derive(Subcommand)]
pub enum Command {
    /// Write synthetic sample files and run the main jobs on them
    Demo(demo::Demo),
    /// Cross-validate models on data sets
    Cv(Box<cv::Cv>),
    /// Train a model and save it
    Train(train::Train),
    /// Classify series or images with a saved model
    Predict(predict::Predict),
    /// Find and count the trees on rasters
    Map(map::Map),
    /// Turn images of leaves into series of distances from centre to outline
    Contour(contour::Contour),
    /// Save a page on what a model sees in some rows
    Explain(explain::Explain),
    /// Cluster the rows of a matrix
    Kmeans(kmeans::Kmeans),
    /// Say how a data set, a raster, markers or a model are read
    Inspect(inspect::Inspect),
    /// Draw markers or click trees in a browser, and watch the model learn
    Studio(crate::studio::Studio),
    /// Found a cluster: write the access files of its coordinator, workers and clients
    Access(cluster::IssueAccess),
    /// Run a cluster's coordinator
    Coordinator(coordinator::RunCoordinator),
    /// Join a cluster and compute its tasks
    Worker(cluster::RunWorker),
    /// Show a cluster's leader, workers and queue
    Status(cluster::Status),
    /// List, follow, fetch, cancel, resume and remove jobs
    Jobs(jobs::Jobs),
    /// Print the script with which a shell completes commands and options
    Completions(completions::Completions),
}

impl Command {
    pub async fn run(self) -> Result<Output> {
        match self {
            Self::Demo(command) => Box::pin(command.run()).await,
            Self::Cv(command) => command.run().await,
            Self::Train(command) => command.run().await,
            Self::Predict(command) => command.run().await,
            Self::Map(command) => command.run().await,
            Self::Contour(command) => command.run().await,
            Self::Explain(command) => command.run().await,
            Self::Kmeans(command) => command.run().await,
            Self::Inspect(command) => command.run(),
            Self::Studio(command) => command.run().await,
            Self::Access(command) => command.run(),
            Self::Coordinator(command) => command.run().await,
            Self::Worker(command) => command.run().await,
            Self::Jobs(command) => command.run().await,
            Self::Status(command) => command.run().await,
            Self::Completions(command) => Ok(command.run()),
        }
    }
}

any_of! {
    /// Every kind of [`Delivery`](crate::delivery::Delivery).
    #[allow(clippy::enum_variant_names, reason = "each variant is named after its type")]
    AnyDelivery, with_delivery:
    contour::ContourDelivery,
    cv::CvDelivery,
    explain::ImagesDelivery,
    explain::SeriesDelivery,
    kmeans::KmeansDelivery,
    map::MapDelivery,
    predict::PredictDelivery,
    train::DetectorDelivery,
    train::TrainDelivery,
}

impl AnyDelivery {
    pub async fn deliver(self, report: &[u8], to: &Destination) -> Result<Output> {
        with_delivery!(self, |delivery| deliver_encoded(delivery, report, to).await)
    }
}
