//! Bulk data, by content hash.

use std::sync::{Arc, Mutex, PoisonError};

use arbora_store::{Digest, Shelf, Store};
use bytes::Bytes;
use futures::{Stream, stream};
use tonic::Streaming;
use tonic::transport::Channel;

use crate::limits::{BLOB_BYTES, check_size};
use crate::line::Line;
use crate::wire::blobs_client::BlobsClient;
use crate::wire::{self, BlobName, Chunk};
use crate::{Failure, JobId};

const CHUNK_BYTES: usize = 1 << 20;

/// A cluster's store, wherever it is, as one job sees it.
#[derive(Clone)]
pub struct Blobs {
    route: Route,
    job: JobId,
    /// What has been put, if these are a client's uploads.
    uploaded: Option<Arc<Mutex<Vec<Digest>>>>,
}

#[derive(Clone)]
pub(crate) enum Route {
    Direct(Store),
    ThroughCoordinator(Line),
}

impl Blobs {
    pub fn direct(store: Store, job: JobId) -> Self {
        Self::of_job(Route::Direct(store), job)
    }

    pub(crate) fn of_job(route: Route, job: JobId) -> Self {
        Self { route, job, uploaded: None }
    }

    pub(crate) fn for_uploads(route: Route, job: JobId) -> Self {
        Self { route, job, uploaded: Some(Arc::default()) }
    }

    /// Stores `content`, sending it only if the store lacks it.
    pub async fn put(&self, content: Bytes) -> Result<Digest, Failure> {
        check_size("a blob", content.len(), BLOB_BYTES)?;
        let digest = match &self.route {
            Route::Direct(store) if self.uploaded.is_some() => store.put(Shelf::Uploads, content).await?,
            Route::Direct(store) => store.put(Shelf::Job(self.job.0), content).await?,
            Route::ThroughCoordinator(line) => {
                let digest = Digest::compute(&content).await;
                line.call(|channel| self.send(channel, digest, content.clone())).await?
            }
        };
        if let Some(uploaded) = &self.uploaded {
            uploaded.lock().unwrap_or_else(PoisonError::into_inner).push(digest);
        }
        Ok(digest)
    }

    pub async fn get(&self, digest: Digest) -> Result<Bytes, Failure> {
        match &self.route {
            Route::Direct(store) => Ok(store.get(self.job.0, digest).await?),
            Route::ThroughCoordinator(line) => line.call(|channel| self.fetch(channel, digest)).await,
        }
    }

    pub(crate) fn uploaded(&self) -> Vec<Digest> {
        let uploaded = self.uploaded.as_ref();
        uploaded.map(|list| list.lock().unwrap_or_else(PoisonError::into_inner).clone()).unwrap_or_default()
    }

    async fn send(&self, channel: Channel, digest: Digest, content: Bytes) -> Result<Digest, Failure> {
        let mut client = BlobsClient::new(channel);
        if !client.contains(self.name(digest)).await?.into_inner().present {
            let stored = client.put(split_into_chunks(self.job, content)).await?.into_inner();
            check_intact(digest, wire::digest(&stored.digest)?)?;
        }
        Ok(digest)
    }

    async fn fetch(&self, channel: Channel, digest: Digest) -> Result<Bytes, Failure> {
        let chunks = BlobsClient::new(channel).get(self.name(digest)).await?.into_inner();
        let (_, content) = join_chunks(chunks).await?;
        check_intact(digest, Digest::compute(&content).await).map(|()| content)
    }

    fn name(&self, digest: Digest) -> BlobName {
        BlobName { digest: Digest::join(&[digest]), job: self.job.0 }
    }
}

fn check_intact(sent: Digest, received: Digest) -> Result<(), Failure> {
    if sent == received { Ok(()) } else { Err(Failure::transient(format!("blob {sent} changed in transit"))) }
}

/// A blob as it goes on the wire. An empty blob is one empty chunk.
pub fn split_into_chunks(job: JobId, blob: Bytes) -> impl Stream<Item = Chunk> + Send + 'static {
    stream::iter((0..blob.len().max(1)).step_by(CHUNK_BYTES).map(move |start| Chunk {
        job: job.0,
        blob_bytes: blob.len() as u64,
        content: blob.slice(start..blob.len().min(start + CHUNK_BYTES)),
    }))
}

/// The inverse of [`split_into_chunks`]. A blob over the limit is refused before anything is allocated.
pub async fn join_chunks(mut chunks: Streaming<Chunk>) -> Result<(JobId, Bytes), Failure> {
    let wrong_length = || Failure::transient("a blob did not arrive at its announced length");
    let first = chunks.message().await?.ok_or_else(wrong_length)?;
    let blob_bytes = usize::try_from(first.blob_bytes).unwrap_or(usize::MAX);
    check_size("a blob", blob_bytes, BLOB_BYTES)?;

    let mut blob = Vec::new();
    blob.try_reserve_exact(blob_bytes)
        .map_err(|_| Failure::transient(format!("no memory for a blob of {blob_bytes} bytes")))?;
    let (job, mut next) = (JobId(first.job), Some(first));
    while let Some(chunk) = next {
        if chunk.content.len() > blob_bytes - blob.len() {
            return Err(wrong_length());
        }
        blob.extend_from_slice(&chunk.content);
        next = chunks.message().await?;
    }
    if blob.len() == blob_bytes { Ok((job, blob.into())) } else { Err(wrong_length()) }
}
