//! What the store keeps for each job, and how that is freed.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};
use object_store::path::Path;
use object_store::{ObjectMeta, ObjectStore, ObjectStoreExt};

use crate::store::{if_found, read};
use crate::{Digest, Result, Shelf, Store};

/// How long an upload is kept for a job that has not been submitted.
pub const UPLOAD_GRACE: Duration = Duration::from_secs(24 * 60 * 60);
const PARALLEL_READS: usize = 32;

impl Store {
    /// Keeps a batch of steps, after those of `blobs` that the job made.
    pub async fn put_steps(&self, job: u64, number: usize, batch: Bytes, blobs: &[Digest]) -> Result<()> {
        let path =
            Path::from(format!("jobs/{job:016x}/steps/{number:010}-{}", Digest::compute(&batch).await));
        let Some(journal) = &self.journal else {
            return Ok(self.objects.put(&path, batch.into()).await.map(drop)?);
        };
        let write = async {
            for &digest in blobs {
                let path = Shelf::Job(job).path(digest);
                if let Some(content) = read(&self.objects, &path).await? {
                    journal.put(&path, content.into()).await?;
                    self.objects.delete(&path).await?;
                }
            }
            Result::<_>::Ok(journal.put(&path, batch.into()).await?)
        };
        // The job has all that it needs in memory, so a full cache folder must not fail it.
        write.await.ok();
        Ok(())
    }

    /// The batches in order of their numbers. A damaged one is left out, and so its steps are done again.
    pub async fn steps(&self, job: u64) -> Result<Vec<Bytes>> {
        let objects = self.journal.as_ref().unwrap_or(&self.objects);
        let mut batches = Vec::new();
        for (path, batch) in read_all(objects, format!("jobs/{job:016x}/steps")).await? {
            if path.as_ref().ends_with(&Digest::compute(&batch).await.to_string()) {
                batches.push(batch);
            }
        }
        Ok(batches)
    }

    /// Keeps these uploads for as long as the job.
    pub async fn put_inputs(&self, job: u64, joined_digests: Bytes) -> Result<()> {
        Ok(self.objects.put(&inputs_path(job), joined_digests.into()).await.map(drop)?)
    }

    /// Deletes all that the job made.
    pub async fn free_job(&self, job: u64) -> Result<()> {
        for objects in self.journal.iter().chain([&self.objects]) {
            let made = list(objects, format!("jobs/{job:016x}")).await?;
            delete(objects, made.into_iter().map(|object| object.location).collect()).await?;
        }
        Ok(())
    }

    /// Deletes the job's inputs and any abandoned uploads, but none that another job lists or that is `spared`.
    pub async fn free_uploads(&self, job: u64, mut spared: HashSet<Digest>) -> Result<()> {
        let mut own = HashSet::new();
        for (path, inputs) in read_all(&self.objects, "inputs".into()).await? {
            if path == inputs_path(job) { &mut own } else { &mut spared }.extend(Digest::split(&inputs));
        }
        let is_garbage = |upload: &ObjectMeta| {
            let is_old = SystemTime::from(upload.last_modified).elapsed().is_ok_and(|age| age > UPLOAD_GRACE);
            let digest = upload.location.filename().and_then(Digest::from_hex);
            digest.is_some_and(|digest| !spared.contains(&digest) && (is_old || own.contains(&digest)))
        };
        let uploads = list(&self.objects, "blobs".into()).await?;
        let garbage = uploads.into_iter().filter(is_garbage).map(|upload| upload.location).collect();
        delete(&self.objects, garbage).await?;
        delete(&self.objects, vec![inputs_path(job)]).await
    }

    pub async fn put_record(&self, job: u64, record: Bytes) -> Result<()> {
        Ok(self.objects.put(&record_path(job), record.into()).await.map(drop)?)
    }

    pub async fn delete_record(&self, job: u64) -> Result<()> {
        delete(&self.objects, vec![record_path(job)]).await
    }

    pub async fn records(&self) -> Result<Vec<Bytes>> {
        Ok(read_all(&self.objects, "records".into()).await?.into_iter().map(|(_, record)| record).collect())
    }
}

fn inputs_path(job: u64) -> Path {
    format!("inputs/{job:016x}").into()
}

fn record_path(job: u64) -> Path {
    format!("records/{job:016x}").into()
}

async fn list(objects: &Arc<dyn ObjectStore>, folder: String) -> Result<Vec<ObjectMeta>> {
    Ok(objects.list(Some(&folder.into())).try_collect().await?)
}

async fn delete(objects: &Arc<dyn ObjectStore>, paths: Vec<Path>) -> Result<()> {
    let mut deletions = objects.delete_stream(stream::iter(paths).map(Ok).boxed());
    while let Some(deletion) = deletions.next().await {
        if_found(deletion)?;
    }
    Ok(())
}

/// In order of their names.
async fn read_all(objects: &Arc<dyn ObjectStore>, folder: String) -> Result<Vec<(Path, Bytes)>> {
    let mut paths: Vec<_> = list(objects, folder).await?.into_iter().map(|object| object.location).collect();
    paths.sort_unstable();
    let fetch =
        |path| async move { Result::<_>::Ok(read(objects, &path).await?.map(|content| (path, content))) };
    let found: Vec<_> = stream::iter(paths).map(fetch).buffered(PARALLEL_READS).try_collect().await?;
    Ok(found.into_iter().flatten().collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_journal_takes_steps_and_only_the_blobs_that_they_name() {
        let folder = tempfile::tempdir().unwrap();
        let store = Store::with_journal(folder.path());
        let named = store.put(Shelf::Job(1), "named".into()).await.unwrap();
        let other = store.put(Shelf::Job(1), "other".into()).await.unwrap();
        store.put_steps(1, 10, "second".into(), &[named]).await.unwrap();
        store.put_steps(1, 9, "first".into(), &[]).await.unwrap();
        store.put_steps(1, 11, "third".into(), &[]).await.unwrap();
        let third = format!("jobs/{:016x}/steps/0000000011-{}", 1, Digest::of(b"third"));
        std::fs::write(folder.path().join(third), "thi").unwrap();

        let later = Store::with_journal(folder.path());
        assert_eq!(later.steps(1).await.unwrap(), ["first", "second"]);
        assert_eq!(later.get(1, named).await.unwrap(), "named");
        assert!(later.get(1, other).await.is_err());
    }

    #[tokio::test]
    async fn a_freed_job_leaves_no_folder_in_the_journal() {
        let folder = tempfile::tempdir().unwrap();
        let store = Store::with_journal(folder.path());
        for job in [1, 2] {
            let blob = store.put(Shelf::Job(job), "blob".into()).await.unwrap();
            store.put_steps(job, 0, "step".into(), &[blob]).await.unwrap();
        }
        store.free_job(1).await.unwrap();
        let has_folder = |job: u64| folder.path().join(format!("jobs/{job:016x}")).exists();
        assert_eq!([has_folder(1), has_folder(2)], [false, true]);
    }

    #[tokio::test]
    async fn an_upload_is_freed_with_its_last_job_unless_it_is_spared() {
        let store = Store::in_memory();
        let mut uploads = Vec::new();
        for content in ["own", "shared", "spared", "not yet submitted"] {
            uploads.push(store.put(Shelf::Uploads, content.into()).await.unwrap());
        }
        store.put_inputs(1, Digest::join(&uploads[..3])).await.unwrap();
        store.put_inputs(2, Digest::join(&uploads[1..2])).await.unwrap();
        for (job, kept) in [(1, [false, true, true, true]), (2, [false, false, true, true])] {
            store.free_uploads(job, [uploads[2]].into()).await.unwrap();
            for (&upload, is_kept) in uploads.iter().zip(kept) {
                assert_eq!(store.contains(Shelf::Uploads, upload).await.unwrap(), is_kept);
            }
        }
    }
}
