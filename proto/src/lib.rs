//! What the processes of a cluster share: the wire format, identities, channels and the caller's handle.

mod access;
mod blobs;
mod certificates;
mod connection;
mod failure;
mod job_id;
pub mod limits;
mod line;
pub mod transport;
pub mod wire;

pub use access::{Access, Role};
pub use blobs::{Blobs, join_chunks, split_into_chunks};
pub use connection::Connection;
pub use failure::{Failure, Outcome};
pub use job_id::JobId;
pub use wire::{
    Change, FailureKind, JobRecord, JobState, JobStatus, Progress, Status, Submission, WorkerStatus,
};
