//! Where bulk data lies: blobs by content hash, and users' files by reference.

mod digest;
mod error;
mod jobs;
mod network;
mod reference;
mod store;

pub use digest::Digest;
pub use error::{Error, Result};
pub use jobs::UPLOAD_GRACE;
pub use network::web_client;
pub use reference::{OpenFile, Reference, Roots, is_url, without_secrets};
pub use store::{Shelf, Store};
