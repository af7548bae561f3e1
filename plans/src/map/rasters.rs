//! The rasters that a job names.

use arbora_store::without_secrets;
use arbora_tasks::maps::{FindRasters, RasterFile};
use arbora_tasks::{Error, Result};
use serde::{Deserialize, Serialize};

use crate::Cluster;

#[derive(Clone, Serialize, Deserialize)]
pub enum Rasters {
    File(RasterFile),
    /// A file, a folder or a prefix that perhaps only the workers can see.
    Url(String),
    /// The name of one that the client could not read, and why.
    Unreadable(String, String),
}

impl Rasters {
    pub(crate) async fn files(self, cluster: &Cluster) -> Result<Vec<RasterFile>> {
        match self {
            Self::File(file) => Ok(vec![file]),
            Self::Url(url) => cluster.run(FindRasters(url)).await,
            Self::Unreadable(_, cause) => Err(Error::input(cause)),
        }
    }

    pub(super) fn name(&self) -> String {
        match self {
            Self::File(file) => file.source.name.clone(),
            Self::Url(name) | Self::Unreadable(name, _) => without_secrets(name),
        }
    }
}
