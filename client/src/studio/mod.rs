//! `arbora studio`: a local page on which to draw markers or click trees, and watch the model learn.
//!
//! The page, in `client/studio/`, sends edits and follows the [`board::Board`]. Every edit is in the [`Workspace`]'s
//! files before it is acknowledged, and models are trained from those files.

mod board;
mod errand;
mod raster;
mod server;
mod tiles;
mod workspace;

use std::fmt::Display;
use std::path::{Path, PathBuf};

use arbora_formats::write_whole;
use arbora_proto::Failure;
use arbora_tasks::{Error, Result};
use clap::Args;

use self::server::Server;
use self::workspace::Workspace;
use crate::output::Output;
use crate::rasters::GroundOptions;
use crate::session::ExecutionArgs;

#[derive(Args)]
#[command(mut_arg("detach", |detach| detach.hide(true)))]
pub struct Studio {
    /// A folder of images with a folder for each class, or a raster
    #[arg(value_name = "IMAGES|RASTER")]
    path: PathBuf,
    /// The folder that keeps your work [default: NAME-studio]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// For images: a folder of marker files to load and save to [default: DIR/markers]
    #[arg(long, value_name = "FOLDER")]
    markers: Option<PathBuf>,
    /// For a raster: trees to start from. The file is copied, and not changed
    #[arg(long, value_name = "FILE", conflicts_with = "markers")]
    labels: Option<PathBuf>,
    /// For a raster: labelled areas to start from, likewise
    #[arg(long, value_name = "POLYGONS", conflicts_with = "markers")]
    area: Option<PathBuf>,
    /// The port on this machine's loopback address [default: any free one]
    #[arg(long, default_value_t = 0, hide_default_value = true)]
    port: u16,
    #[command(flatten)]
    ground: GroundOptions,
    #[command(flatten)]
    place: ExecutionArgs,
}

impl Studio {
    /// Serves until the process is stopped.
    pub async fn run(self) -> Result<Output> {
        let is_folder = self.path.metadata().map_err(|error| at(error, &self.path))?.is_dir();
        match (is_folder, &self.markers, self.labels.as_ref().or(self.area.as_ref())) {
            (true, _, Some(_)) => Err(Error::input("--labels and --area are for a raster, not a folder")),
            (false, Some(_), _) => Err(Error::input("--markers is for a folder of images, not a raster")),
            (true, ..) => Box::pin(tiles::run(&self, Server::bind(self.port).await?)).await,
            (false, ..) => raster::run(&self, Server::bind(self.port).await?).await,
        }?;
        Err(Error::failed("the studio's server stopped"))
    }

    fn workspace(&self) -> Result<Workspace> {
        Workspace::open(&self.path, self.out.as_deref())
    }
}

fn at(error: impl Display, path: &Path) -> Error {
    Error::input(error).at(path.display())
}

fn save(path: &Path, bytes: &[u8]) -> Result<()> {
    write_whole(path, bytes).map_err(unsaved)
}

/// A full disk is no fault of an edit, so the page keeps that edit and sends it again.
fn unsaved(cause: impl Display) -> Error {
    Error(Failure::transient(cause)).with_hint("free some space on the disk, or make the folder writable")
}

/// Keeps files and pixels off the thread that carries the jobs' messages.
async fn aside<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(work).await.map_err(Error::failed)?
}

fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
