use crate::Digest;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot keep a store in {place}: {cause}")]
    Unusable { place: String, cause: String },
    #[error("blob {0} is not in the store")]
    Missing(Digest),
    #[error("blob {0} is corrupted: its content does not match its hash")]
    Corrupted(Digest),
    #[error("the store failed: {0}")]
    Backend(#[from] object_store::Error),
    #[error("{0}: it is outside what the worker may read")]
    NotAllowed(String),
    #[error("{0}: it has changed since the job began")]
    Changed(String),
    #[error("{name}: {cause}")]
    Unreadable { name: String, cause: String },
    /// Unlike an unreadable file, it may answer another try.
    #[error("{name}: {cause}")]
    Unreachable { name: String, cause: String },
}

impl Error {
    pub(crate) fn unreadable(name: &str, cause: impl ToString) -> Self {
        Self::Unreadable { name: crate::without_secrets(name), cause: cause.to_string() }
    }
}
