//! The store, and its blobs.
//!
//! | path | holds |
//! | --- | --- |
//! | `blobs/DIGEST` | an upload, which any number of jobs may list as an input |
//! | `inputs/JOB` | that list |
//! | `jobs/JOB/blobs/DIGEST` | a blob that the job made |
//! | `jobs/JOB/steps/NUMBER-DIGEST` | some of its finished steps |
//! | `records/JOB` | its record, unless etcd has that |

use std::sync::Arc;

use bytes::Bytes;
use object_store::local::LocalFileSystem;
use object_store::memory::InMemory;
use object_store::path::Path;
use object_store::prefix::PrefixStore;
use object_store::{ObjectStore, ObjectStoreExt};
use reqwest::redirect::Policy;

use crate::network::Network;
use crate::{Digest, Error, Result};

/// Where a blob is put, which decides when it is freed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shelf {
    /// With the last job that has it as an input.
    Uploads,
    /// With this job.
    Job(u64),
}

impl Shelf {
    pub(crate) fn path(self, digest: Digest) -> Path {
        match self {
            Self::Uploads => format!("blobs/{digest}").into(),
            Self::Job(job) => format!("jobs/{job:016x}/blobs/{digest}").into(),
        }
    }
}

/// Immutable blobs, each named by its [`Digest`], and what jobs need in order to resume. Clones share all of it.
#[derive(Clone, Debug)]
pub struct Store {
    pub(crate) objects: Arc<dyn ObjectStore>,
    is_in_memory: bool,
    /// Where a store in memory keeps steps, and the blobs that they name.
    pub(crate) journal: Option<Arc<dyn ObjectStore>>,
}

impl Store {
    /// A store that shares the buffers it is given and never copies them.
    pub fn in_memory() -> Self {
        Self { objects: Arc::new(InMemory::new()), is_in_memory: true, journal: None }
    }

    /// In memory but for finished steps, which go to `folder` as far as it takes them, and are not synced.
    pub fn with_journal(folder: &std::path::Path) -> Self {
        let journal =
            LocalFileSystem::new_with_prefix(folder).ok().map(|files| files.with_automatic_cleanup(true));
        Self { journal: journal.map(|journal| Arc::new(journal) as _), ..Self::in_memory() }
    }

    /// A store at `s3://BUCKET/PREFIX`, or else in a folder, which is created if need be and synced on each write.
    pub fn open(place: &str) -> Result<Self> {
        let open = || -> Result<Arc<dyn ObjectStore>, Box<dyn std::error::Error>> {
            if let Some(rest) = place.strip_prefix("s3://") {
                let (bucket, prefix) = rest.split_once('/').unwrap_or((rest, ""));
                return Ok(Arc::new(PrefixStore::new(Network::new(Policy::none())?.bucket(bucket)?, prefix)));
            }
            if crate::is_url(place) {
                return Err("it is neither a folder nor an s3:// URL".into());
            }
            std::fs::create_dir_all(place)?;
            Ok(Arc::new(
                LocalFileSystem::new_with_prefix(place)?.with_fsync(true).with_automatic_cleanup(true),
            ))
        };
        let objects = open().map_err(|cause| Error::Unusable {
            place: crate::without_secrets(place),
            cause: cause.to_string(),
        })?;
        Ok(Self { objects, is_in_memory: false, journal: None })
    }

    /// Fails unless the store can be written, so that a wrong key shows before the first job.
    pub async fn probe(&self) -> Result<()> {
        Ok(self.objects.put(&"probe".into(), Bytes::new().into()).await.map(drop)?)
    }

    pub async fn put(&self, shelf: Shelf, content: Bytes) -> Result<Digest> {
        let digest = Digest::compute(&content).await;
        if !self.contains(shelf, digest).await? {
            self.objects.put(&shelf.path(digest), content.into()).await?;
        }
        Ok(digest)
    }

    /// An upload, or a blob that `job` made.
    pub async fn get(&self, job: u64, digest: Digest) -> Result<Bytes> {
        let mut places = vec![
            (&self.objects, Shelf::Uploads, self.is_in_memory),
            (&self.objects, Shelf::Job(job), self.is_in_memory),
        ];
        places.extend(self.journal.as_ref().map(|journal| (journal, Shelf::Job(job), false)));
        for (objects, shelf, is_trusted) in places {
            let Some(content) = read(objects, &shelf.path(digest)).await? else { continue };
            if is_trusted || Digest::compute(&content).await == digest {
                return Ok(content);
            }
            // Left in place, it would make every later `put` skip the good copy. The corruption is
            // the error to report, whether or not the removal works.
            objects.delete(&shelf.path(digest)).await.ok();
            return Err(Error::Corrupted(digest));
        }
        Err(Error::Missing(digest))
    }

    pub async fn contains(&self, shelf: Shelf, digest: Digest) -> Result<bool> {
        Ok(if_found(self.objects.head(&shelf.path(digest)).await)?.is_some())
    }
}

pub(crate) async fn read(objects: &Arc<dyn ObjectStore>, path: &Path) -> Result<Option<Bytes>> {
    if_found(async { objects.get(path).await?.bytes().await }.await)
}

pub(crate) fn if_found<T>(outcome: object_store::Result<T>) -> Result<Option<T>> {
    match outcome {
        Err(object_store::Error::NotFound { .. }) => Ok(None),
        outcome => Ok(Some(outcome?)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn memory_hands_back_the_same_buffer() {
        let store = Store::in_memory();
        let content = Bytes::from(vec![7; 1 << 20]);
        let digest = store.put(Shelf::Uploads, content.clone()).await.unwrap();
        assert_eq!(digest, Digest::of(&content));
        assert_eq!(store.get(0, digest).await.unwrap().as_ptr(), content.as_ptr());
    }

    #[tokio::test]
    async fn a_corrupted_blob_is_detected_and_can_be_put_again() {
        let folder = tempfile::tempdir().unwrap();
        let open = || Store::open(folder.path().to_str().unwrap()).unwrap();
        let (store, shelf) = (open(), Shelf::Job(1));
        let digest = store.put(shelf, "leaf".into()).await.unwrap();
        std::fs::write(folder.path().join(shelf.path(digest).as_ref()), "loaf").unwrap();

        assert!(matches!(store.get(1, digest).await, Err(Error::Corrupted(_))));
        assert!(matches!(store.get(1, digest).await, Err(Error::Missing(_))));
        store.put(shelf, "leaf".into()).await.unwrap();
        assert_eq!(open().get(1, digest).await.unwrap(), "leaf");
    }
}
