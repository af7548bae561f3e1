//! Ranged reads of a large file, wherever it is.

use std::ops::Range;
use std::sync::{Arc, Weak};

use arbora_proto::Failure;
use arbora_store::{Digest, OpenFile};
use bytes::Bytes;

use crate::context::{JobSite, cancelled};

/// The size of each piece of an uploaded file but the last.
pub const PIECE_BYTES: u64 = 4 << 20;
/// A task reads a few places in a file, and its successor reads on from there.
pub(crate) const KEPT_PIECES_PER_SLOT: u64 = 16;

/// It serves any task and thread of its job, and may be cached.
pub struct Reader {
    /// Weak, because the job's cache may own this.
    job: Weak<JobSite>,
    content: Content,
    bytes: u64,
}

enum Content {
    InPlace(Box<OpenFile>),
    Pieces(Arc<Vec<Digest>>),
}

impl Reader {
    pub(crate) fn in_place(job: &Arc<JobSite>, file: OpenFile, bytes: u64) -> Self {
        Self { job: Arc::downgrade(job), content: Content::InPlace(Box::new(file)), bytes }
    }

    pub(crate) fn in_pieces(job: &Arc<JobSite>, pieces: Arc<Vec<Digest>>, bytes: u64) -> Self {
        Self { job: Arc::downgrade(job), content: Content::Pieces(pieces), bytes }
    }

    /// The file's size.
    pub fn bytes(&self) -> u64 {
        self.bytes
    }

    /// All of `range`, blocking. Pass a failure on unchanged: its kind says whether another try may work.
    pub fn read(&self, range: Range<u64>) -> Result<Bytes, Failure> {
        if range.end > self.bytes {
            return Err(Failure::input(format!(
                "the file ends at byte {}, before {}",
                self.bytes, range.end
            )));
        }
        let job = self.job.upgrade().ok_or_else(cancelled)?;
        match &self.content {
            _ if range.is_empty() => Ok(Bytes::new()),
            Content::InPlace(file) => job.block_on(file.read(range)),
            Content::Pieces(pieces) => read_pieces(&job, pieces, range),
        }
    }
}

fn read_pieces(job: &JobSite, pieces: &[Digest], range: Range<u64>) -> Result<Bytes, Failure> {
    let too_short = || Failure::failed("an uploaded file is shorter than its stated size");
    let mut content = Vec::new();
    for place in range.start / PIECE_BYTES..range.end.div_ceil(PIECE_BYTES) {
        let (&digest, start) = (pieces.get(place as usize).ok_or_else(too_short)?, place * PIECE_BYTES);
        let fetch = || Ok((job.block_on(job.blobs.get(digest))?, PIECE_BYTES as usize));
        let part = range.start.saturating_sub(start) as usize..PIECE_BYTES.min(range.end - start) as usize;
        content.extend_from_slice(job.pieces.get_or_load(digest, fetch)?.get(part).ok_or_else(too_short)?);
    }
    Ok(content.into())
}
