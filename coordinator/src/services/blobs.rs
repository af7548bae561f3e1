use std::sync::Arc;

use arbora_proto::wire::blobs_server::Blobs;
use arbora_proto::wire::{self, BlobName, Chunk, Presence};
use arbora_proto::{Failure, JobId, Role, join_chunks, split_into_chunks};
use arbora_store::{Digest, Shelf};
use futures::StreamExt;
use tonic::{Request, Response, Streaming};

use super::{Replies, Reply};
use crate::coordinator::Shared;

pub struct Service(pub Arc<Shared>);

fn is_from_client<T>(request: &Request<T>) -> bool {
    request.extensions().get() == Some(&Role::Client)
}

#[tonic::async_trait]
impl Blobs for Service {
    type GetStream = Replies<Chunk>;

    async fn contains(&self, name: Request<BlobName>) -> Reply<Presence> {
        let (job, digest) = (name.get_ref().job, wire::digest(&name.get_ref().digest)?);
        let mut shelf = Shelf::Job(job);
        if is_from_client(&name) {
            self.0.uploads.hold(JobId(job), digest).await;
            shelf = Shelf::Uploads;
        }
        let present = self.0.store.contains(shelf, digest).await.map_err(Failure::from)?;
        Ok(Response::new(Presence { present }))
    }

    async fn put(&self, chunks: Request<Streaming<Chunk>>) -> Reply<BlobName> {
        let is_upload = is_from_client(&chunks);
        let (job, blob) = join_chunks(chunks.into_inner()).await?;
        // Nothing would ever free the blob of a job that is gone.
        if !is_upload && !self.0.registry.find(job).is_ok_and(|entry| entry.is_running()) {
            return Err(Failure::failed(format!("job {job} is not running")).into());
        }
        let shelf = if is_upload { Shelf::Uploads } else { Shelf::Job(job.0) };
        let digest = self.0.store.put(shelf, blob).await.map_err(Failure::from)?;
        Ok(Response::new(BlobName { digest: Digest::join(&[digest]), job: job.0 }))
    }

    async fn get(&self, name: Request<BlobName>) -> Reply<Self::GetStream> {
        let BlobName { digest, job } = name.into_inner();
        let blob = self.0.store.get(job, wire::digest(&digest)?).await.map_err(Failure::from)?;
        Ok(Response::new(split_into_chunks(JobId(job), blob).map(Ok).boxed()))
    }
}
