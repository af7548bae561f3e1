//! Files too large to hold, of which each task reads a part.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use arbora_proto::{Blobs, Failure};
use arbora_store::{Digest, Reference, without_secrets};
use arbora_worker::PIECE_BYTES;
pub use arbora_worker::Reader;
use serde::{Deserialize, Serialize};

use crate::{Blob, Error, Result, Site, Task, in_order};

/// One version of a file. It is small enough for every task's spec, and reading fails if the file has changed.
#[derive(Clone, Serialize, Deserialize)]
pub struct Source {
    /// For people: the path as it was given, or the URL without its secrets.
    pub name: String,
    content: Content,
}

#[derive(Clone, Serialize, Deserialize)]
enum Content {
    InPlace(Reference),
    Uploaded { pieces: Blob<Vec<Digest>>, bytes: u64 },
}

impl Source {
    /// For workers on this machine.
    pub fn in_place(path: &Path) -> Result<Self> {
        let file = Reference::to_file(path).map_err(Failure::from)?;
        Ok(Self { name: path.display().to_string(), content: Content::InPlace(file) })
    }

    /// For workers anywhere. Only a few pieces are in memory at once, and those that the store has are not sent.
    pub async fn upload(blobs: &Blobs, path: &Path) -> Result<Self> {
        let name = path.display().to_string();
        let unreadable = |error| Error::input(error).at(&name);
        let before = Reference::to_file(path).map_err(Failure::from)?;
        let file = File::open(path).map_err(unreadable)?;
        let pieces = (0..before.bytes.div_ceil(PIECE_BYTES)).map(|_| {
            let mut piece = Vec::with_capacity(PIECE_BYTES as usize);
            let read = Read::take(&file, PIECE_BYTES).read_to_end(&mut piece).map_err(unreadable);
            async move { Ok(blobs.put(read.map(|_| piece.into())?).await?) }
        });
        let pieces = Blob::upload(blobs, &in_order(pieces).await?).await?;
        if Reference::to_file(path).map_err(Failure::from)? != before {
            return Err(Error::input("it changed while it was being uploaded").at(name));
        }
        Ok(Self { name, content: Content::Uploaded { pieces, bytes: before.bytes } })
    }

    pub fn bytes(&self) -> u64 {
        match self.content {
            Content::InPlace(Reference { bytes, .. }) | Content::Uploaded { bytes, .. } => bytes,
        }
    }

    pub fn open(&self, site: &Site) -> Result<Reader> {
        match &self.content {
            Content::InPlace(file) => Ok(site.context.open(file)?),
            Content::Uploaded { pieces, bytes } => Ok(site.context.open_pieces(pieces.keep(site)?, *bytes)),
        }
    }
}

impl From<Reference> for Source {
    fn from(file: Reference) -> Self {
        Self { name: without_secrets(&file.url), content: Content::InPlace(file) }
    }
}

/// What a client can say of an argument. A plan turns it into sources with `Cluster::sources`.
#[derive(Clone, Serialize, Deserialize)]
pub enum Location {
    Known(Source),
    /// A file, a folder or a prefix that perhaps only the workers can see.
    Url(String),
}

/// Finds the file at a URL, or all files under it.
#[derive(Serialize, Deserialize)]
pub struct ListSources(pub String);

impl Task for ListSources {
    type Output = Vec<Source>;
    /// A resumed job thus reads the versions that it began with, or fails.
    const STORED: bool = true;

    fn run(self, site: &Site) -> Result<Vec<Source>> {
        Ok(site.context.list(&self.0)?.into_iter().map(Source::from).collect())
    }
}
