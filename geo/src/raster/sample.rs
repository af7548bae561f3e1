//! The types that a raster's samples may have.

use serde::{Deserialize, Serialize};

use crate::Result;
use crate::error::malformed;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Samples {
    Uint8,
    Int8,
    Uint16,
    Int16,
    Uint32,
    Int32,
    Float32,
    Float64,
}

impl Samples {
    /// From TIFF's `SampleFormat`.
    pub(super) fn new(format: u16, bytes: usize) -> Result<Self> {
        Ok(match (format, bytes) {
            (1, 1) => Self::Uint8,
            (2, 1) => Self::Int8,
            (1, 2) => Self::Uint16,
            (2, 2) => Self::Int16,
            (1, 4) => Self::Uint32,
            (2, 4) => Self::Int32,
            (3, 4) => Self::Float32,
            (3, 8) => Self::Float64,
            _ => {
                return Err(malformed("raster")(format!(
                    "it has samples of format {format} in {bytes} bytes"
                )));
            }
        })
    }

    /// The value of white, where a picture uses the whole range of its type.
    pub fn full_range(self) -> f64 {
        match self {
            Self::Uint8 => u8::MAX.into(),
            Self::Int8 => i8::MAX.into(),
            Self::Uint16 => u16::MAX.into(),
            Self::Int16 => i16::MAX.into(),
            Self::Uint32 => u32::MAX.into(),
            Self::Int32 => i32::MAX.into(),
            Self::Float32 | Self::Float64 => 1.0,
        }
    }

    /// Replaces `values` with the samples in `bytes`, which are in this machine's byte order.
    pub(super) fn decode(self, bytes: &[u8], values: &mut Vec<f64>) {
        macro_rules! extend_as {
            ($type:ty) => {
                values
                    .extend(bytes.as_chunks().0.iter().map(|&bytes| f64::from(<$type>::from_ne_bytes(bytes))))
            };
        }
        values.clear();
        match self {
            Self::Uint8 => extend_as!(u8),
            Self::Int8 => extend_as!(i8),
            Self::Uint16 => extend_as!(u16),
            Self::Int16 => extend_as!(i16),
            Self::Uint32 => extend_as!(u32),
            Self::Int32 => extend_as!(i32),
            Self::Float32 => extend_as!(f32),
            Self::Float64 => extend_as!(f64),
        }
    }
}
