//! The second half of a job's command, which turns the plan's report into output and files.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use arbora_formats::write_whole;
use arbora_proto::Blobs;
use arbora_tasks::{Error, Result, codec};
use serde::de::DeserializeOwned;

use crate::commands::AnyDelivery;
use crate::output::Output;

/// It is stored with the job, since `jobs fetch` may run it days later on another machine. So it holds all that
/// it needs, reads no input file, and writes only where [`Destination::path`] says.
pub trait Delivery: Into<AnyDelivery> {
    type Report: DeserializeOwned;

    async fn deliver(self, report: Self::Report, to: &Destination) -> Result<Output>;
}

pub async fn deliver_encoded(delivery: impl Delivery, report: &[u8], to: &Destination) -> Result<Output> {
    delivery.deliver(codec::decode(report)?, to).await
}

pub struct Destination {
    /// What the report refers to.
    pub blobs: Blobs,
    /// Takes all the files, if they do not go where the command said.
    folder: Option<PathBuf>,
    /// For each name in that folder, the path that it stands for.
    names: Mutex<HashMap<PathBuf, PathBuf>>,
}

impl Destination {
    pub fn new(blobs: Blobs, folder: Option<PathBuf>) -> Self {
        Self { blobs, folder, names: Mutex::default() }
    }

    /// Where to write the file or folder that the command line named as `asked`.
    pub fn path(&self, asked: &Path) -> PathBuf {
        let Some(folder) = &self.folder else { return asked.to_owned() };
        let mut names = self.names.lock().unwrap_or_else(PoisonError::into_inner);
        let mut name = PathBuf::from(asked.file_name().unwrap_or("output".as_ref()));
        while names.entry(name.clone()).or_insert_with(|| asked.to_owned()) != asked {
            name = format!("other-{}", name.display()).into();
        }
        folder.join(name)
    }
}

/// Writes a file whole, in a folder that need not exist yet.
pub fn save(path: &Path, bytes: &[u8]) -> Result<()> {
    make_folder(path.parent().unwrap_or(path))?;
    Ok(write_whole(path, bytes)?)
}

pub fn make_folder(folder: &Path) -> Result<()> {
    std::fs::create_dir_all(folder)
        .map_err(|error| Error::input(format!("cannot be made a folder: {error}")).at(folder.display()))
}
