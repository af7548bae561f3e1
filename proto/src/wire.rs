//! The types generated from `arbora.proto`, and their conversions. Only the cluster's own crates need these.

use arbora_store::Digest;
use futures::Stream;
use tokio::sync::mpsc;

use crate::limits::BATCH_BYTES;

tonic::include_proto!("arbora");

const PROTOCOL: u32 = 2;

/// What peers must agree on. The release counts because specs and results are only meaningful within one.
pub fn version() -> String {
    format!("{} (protocol {PROTOCOL})", env!("CARGO_PKG_VERSION"))
}

/// Refuses a peer whose [`version`] is not the coordinator's.
pub fn check_version(theirs: &str) -> Result<(), crate::Failure> {
    let ours = version();
    if theirs == ours {
        return Ok(());
    }
    Err(crate::Failure::input(format!("this is Arbora {theirs:.64}, but the coordinator runs {ours}"))
        .with_hint("install the coordinator's version here"))
}

impl JobState {
    pub const ALL: [Self; 5] = [Self::Running, Self::Finished, Self::Failed, Self::Cancelled, Self::Removing];

    pub fn name(self) -> &'static str {
        match self {
            Self::Running => "running",
            Self::Finished => "finished",
            Self::Failed => "failed",
            Self::Cancelled => "cancelled",
            Self::Removing => "removing",
        }
    }
}

/// The time as records hold it.
pub fn now() -> u64 {
    std::time::UNIX_EPOCH.elapsed().map_or(0, |time| time.as_millis() as u64)
}

/// Groups the items that are ready, never waiting for more, so that load shares the cost of a message
/// and a lone item pays no delay.
pub fn batches<T: prost::Message>(items: mpsc::Receiver<T>) -> impl Stream<Item = Vec<T>> {
    futures::stream::unfold(items, |mut items| async {
        let first = items.recv().await?;
        let mut bytes = first.encoded_len();
        let mut batch = vec![first];
        while bytes < BATCH_BYTES
            && let Ok(next) = items.try_recv()
        {
            bytes += next.encoded_len();
            batch.push(next);
        }
        Some((batch, items))
    })
}

/// The digest in a field of a message.
pub fn digest(field: &[u8]) -> Result<Digest, crate::Failure> {
    Digest::from_bytes(field).ok_or_else(|| crate::Failure::failed("a blob's name is not a digest"))
}
