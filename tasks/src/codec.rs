//! Specs and results as bytes, in MessagePack. Both ends run the same version, so fields go unnamed.

use arbora_store::Digest;
use bytes::Bytes;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{Error, Result};

pub fn encode(value: &impl Serialize) -> Result<Bytes> {
    rmp_serde::to_vec(value)
        .map(Bytes::from)
        .map_err(|error| Error::failed(format!("cannot encode a message: {error}")))
}

pub fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    rmp_serde::from_slice(bytes).map_err(|error| {
        Error::failed(format!("cannot decode a message: {error}"))
            .with_hint("run the same build of Arbora everywhere")
    })
}

/// Every digest in an encoded value, and perhaps some other bytes that look like one.
pub fn digests_in(encoded: &[u8]) -> Vec<Digest> {
    /// How MessagePack announces 32 bytes.
    const MARKER: &[u8] = &[0xc4, 32];
    encoded
        .windows(MARKER.len() + 32)
        .filter_map(|bytes| Digest::from_bytes(bytes.strip_prefix(MARKER)?))
        .collect()
}

/// Names a value by its content.
pub fn digest(value: &impl Serialize) -> Result<Digest> {
    Ok(Digest::of(&encode(value)?))
}

#[test]
fn the_digests_in_a_value_are_found() {
    let digests = [Digest::of(b"scores"), Digest::of(b"labels")];
    assert_eq!(digests_in(&encode(&("fold", Some(digests[0]), [(7, digests[1])])).unwrap()), digests);
}
