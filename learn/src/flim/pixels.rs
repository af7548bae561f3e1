//! Decoded images on the host, and their way to the device.

use arbora_kernels::Kernels;
use candle_core::Tensor;
use ndarray::{Array3, Array4, Axis};

use crate::Result;

/// `[images, height, width, bands]`.
pub enum Pixels {
    /// 8-bit samples, which the device scales. They take a quarter of the transfer.
    Bytes(Array4<u8>),
    /// Samples in [0, 1].
    Floats(Array4<f32>),
}

impl From<Array4<f32>> for Pixels {
    fn from(images: Array4<f32>) -> Self {
        Self::Floats(images)
    }
}

impl From<Array3<f32>> for Pixels {
    fn from(image: Array3<f32>) -> Self {
        Self::Floats(image.insert_axis(Axis(0)))
    }
}

impl Pixels {
    /// The value in [0, 1] of an 8-bit sample.
    pub fn scale_byte(byte: u8) -> f32 {
        f32::from(byte) / 255.0
    }

    pub fn into_floats(self) -> Array4<f32> {
        match self {
            Self::Bytes(images) => images.mapv(Self::scale_byte),
            Self::Floats(images) => images,
        }
    }

    /// The samples in [0, 1] on the device. With `reads_lab`, three bands are converted from RGB to L*a*b*.
    pub(super) fn upload(self, kernels: &Kernels, reads_lab: bool) -> Result<Tensor> {
        match self {
            Self::Bytes(images) => {
                let shape = images.dim();
                let bytes = kernels.upload(images.into_flat().into_raw_vec_and_offset().0, shape)?;
                Ok(kernels.convert_bytes(&bytes, reads_lab && shape.3 == 3)?)
            }
            Self::Floats(images) => {
                let shape = images.dim();
                convert_colors(
                    kernels,
                    kernels.upload(images.into_flat().into_raw_vec_and_offset().0, shape)?,
                    reads_lab,
                )
            }
        }
    }
}

/// With `reads_lab`, converts `images` of three bands from RGB to L*a*b*, in place.
pub(super) fn convert_colors(kernels: &Kernels, images: Tensor, reads_lab: bool) -> Result<Tensor> {
    if reads_lab && images.dim(3)? == 3 {
        kernels.convert_to_lab(&images)?;
    }
    Ok(images)
}
