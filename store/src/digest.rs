use std::fmt;

use bytes::Bytes;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

/// Up to this size, hashing costs less than the hop to another thread.
const INLINE_HASH_BYTES: usize = 128 << 10;

/// The BLAKE3 hash that names a blob.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Digest([u8; blake3::OUT_LEN]);

impl Digest {
    /// Hashes on the calling thread.
    pub fn of(content: &[u8]) -> Self {
        Self(blake3::hash(content).into())
    }

    /// Hashes without holding up the async runtime.
    pub async fn compute(content: &Bytes) -> Self {
        if content.len() > INLINE_HASH_BYTES {
            let shared = content.clone();
            // Only a runtime that is shutting down refuses the work.
            if let Ok(digest) = tokio::task::spawn_blocking(move || Self::of(&shared)).await {
                return digest;
            }
        }
        Self::of(content)
    }

    /// The inverse of [`Digest::as_bytes`]; `None` for any other length.
    pub fn from_bytes(hash: &[u8]) -> Option<Self> {
        hash.try_into().ok().map(Self)
    }

    pub(crate) fn from_hex(text: &str) -> Option<Self> {
        blake3::Hash::from_hex(text).ok().map(|hash| Self(hash.into()))
    }

    /// The digests' bytes, one after another.
    pub fn join(digests: &[Self]) -> Bytes {
        digests.iter().flat_map(|digest| digest.0).collect()
    }

    /// The inverse of [`Digest::join`].
    pub fn split(joined: &[u8]) -> impl Iterator<Item = Self> {
        joined.as_chunks().0.iter().copied().map(Self)
    }

    /// The first 64 bits, as a key where a collision would only cost time.
    pub fn prefix(&self) -> u64 {
        self.0.first_chunk().map_or(0, |&bytes| u64::from_le_bytes(bytes))
    }

    pub fn as_bytes(&self) -> &[u8] {
        &self.0
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(&blake3::Hash::from(self.0).to_hex())
    }
}

impl fmt::Debug for Digest {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "Digest({self:.12})")
    }
}

impl Serialize for Digest {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if serializer.is_human_readable() {
            serializer.collect_str(self)
        } else {
            serializer.serialize_bytes(&self.0)
        }
    }
}

impl<'de> Deserialize<'de> for Digest {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        // The length tells the two forms apart: inside a tagged enum, serde calls every format human-readable.
        let form = Bytes::deserialize(deserializer)?;
        match Self::from_bytes(&form) {
            Some(digest) => Ok(digest),
            None => blake3::Hash::from_hex(form).map(|hash| Self(hash.into())).map_err(de::Error::custom),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_formats_hold_hex() {
        let digest = Digest::of(b"");
        let json = serde_json::to_string(&digest).unwrap();
        assert_eq!(json, "\"af1349b9f5f9a1a6a0404dea36dcc9499bcb25c9adc112b7cc9a93cae41f3262\"");
        assert_eq!(serde_json::from_str::<Digest>(&json).unwrap(), digest);
        assert!(serde_json::from_str::<Digest>("\"af13\"").is_err());
    }
}
