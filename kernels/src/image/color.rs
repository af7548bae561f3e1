//! sRGB to CIE L*a*b* under the D65 white.

use candle_core::{D, DType, Result, Tensor, bail};

use crate::cuda::{Cuda, Grid};
use crate::memory::{assign, borrow, fused};
use crate::simd::math;
use crate::{Backend, Kernels};

/// Linear red, green and blue to X, Y and Z, each relative to the white's.
const TO_XYZ: [[f32; 3]; 3] =
    [[0.433_953, 0.376_219, 0.189_828], [0.212_671, 0.715_160, 0.072_169], [0.017_758, 0.109_477, 0.872_765]];
/// Compressed X, Y and Z to L* / 100, (a* + 128) / 255 and (b* + 128) / 255.
const TO_LAB: [[f32; 3]; 3] =
    [[0.0, 1.16, 0.0], [500.0 / 255.0, -500.0 / 255.0, 0.0], [0.0, 200.0 / 255.0, -200.0 / 255.0]];
const LAB_OFFSET: [f32; 3] = [-0.16, 128.0 / 255.0, 128.0 / 255.0];

/// `slope · x + intercept` up to `knee`, and `(scale · x + offset)^power` above it.
struct Curve {
    knee: f32,
    slope: f32,
    intercept: f32,
    scale: f32,
    offset: f32,
    power: f32,
}

const LINEARIZE: Curve = Curve {
    knee: 0.04045,
    slope: 1.0 / 12.92,
    intercept: 0.0,
    scale: 1.0 / 1.055,
    offset: 0.055 / 1.055,
    power: 2.4,
};
const COMPRESS: Curve = Curve {
    knee: 216.0 / 24389.0,
    slope: 841.0 / 108.0,
    intercept: 4.0 / 29.0,
    scale: 1.0,
    offset: 0.0,
    power: 1.0 / 3.0,
};

impl Curve {
    fn to_array(&self) -> [f32; 6] {
        [self.knee, self.slope, self.intercept, self.scale, self.offset, self.power]
    }

    fn apply_reference(&self, x: &Tensor) -> Result<Tensor> {
        let curved = x.affine(self.scale.into(), self.offset.into())?.powf(self.power.into())?;
        x.gt(self.knee)?.where_cond(&curved, &x.affine(self.slope.into(), self.intercept.into())?)
    }

    #[inline(always)]
    fn apply(&self, values: &mut [f32]) {
        for x in values {
            let curved = math::exp(self.power * math::ln(self.scale * *x + self.offset));
            *x = if *x > self.knee { curved } else { self.slope * *x + self.intercept };
        }
    }
}

#[inline(always)]
fn mix(pixels: &mut [f32], matrix: &[[f32; 3]; 3], offset: [f32; 3]) {
    for pixel in pixels.as_chunks_mut::<3>().0 {
        let [x, y, z] = *pixel;
        for band in 0..3 {
            pixel[band] = matrix[band][0] * x + matrix[band][1] * y + matrix[band][2] * z + offset[band];
        }
    }
}

/// Writes `pixels` from `bytes`, or else converts them in place.
fn launch_conversion(cuda: &Cuda, bytes: Option<&Tensor>, pixels: &Tensor, is_lab: bool) -> Result<()> {
    let conversion = [
        &LINEARIZE.to_array()[..],
        &COMPRESS.to_array(),
        TO_XYZ.as_flattened(),
        TO_LAB.as_flattened(),
        &LAB_OFFSET,
    ]
    .concat();
    let sample_count = pixels.elem_count();
    let grid = Grid::per_value(sample_count.div_ceil(3), 1);
    cuda.launch("convert_pixels", grid, &[&bytes, pixels, &(sample_count as u64), &is_lab, &&conversion[..]])
}

impl Kernels {
    /// Scales 8-bit samples to [0, 1]. With `is_lab`, it then applies [`Self::convert_to_lab`].
    pub fn convert_bytes(&self, bytes: &Tensor, is_lab: bool) -> Result<Tensor> {
        if bytes.dtype() != DType::U8 || (is_lab && bytes.dim(D::Minus1)? != 3) {
            bail!("convert_bytes: {bytes:?} are not 8-bit pixels of the expected bands");
        }
        match self.backend {
            Backend::Reference | Backend::Cpu(_) => {
                let samples: Vec<_> =
                    borrow(bytes)?.values::<u8>()?.iter().map(|&byte| f32::from(byte) / 255.0).collect();
                let pixels = self.upload(samples, bytes.shape())?;
                if is_lab {
                    self.convert_to_lab(&pixels)?;
                }
                Ok(pixels)
            }
            Backend::Cuda(ref cuda) => {
                let pixels = self.allocate(bytes.shape())?;
                launch_conversion(cuda, Some(bytes), &pixels, is_lab).map(|()| pixels)
            }
        }
    }

    /// Turns sRGB in [0, 1] into L*a*b*, in place, with each band scaled to [0, 1] by its fixed range.
    pub fn convert_to_lab(&self, pixels: &Tensor) -> Result<()> {
        if pixels.dim(D::Minus1)? != 3 {
            bail!("convert_to_lab: {:?} does not end in three bands", pixels.shape());
        }
        match self.backend {
            Backend::Reference => {
                let transposed = |matrix| Tensor::new(matrix, self.device())?.t();
                let xyz =
                    LINEARIZE.apply_reference(&pixels.reshape(((), 3))?)?.matmul(&transposed(&TO_XYZ)?)?;
                let lab = COMPRESS.apply_reference(&xyz)?.matmul(&transposed(&TO_LAB)?)?;
                assign(pixels, &lab.broadcast_add(&Tensor::new(&LAB_OFFSET, self.device())?)?)
            }
            Backend::Cpu(set) => {
                fused!(set, 1, [] -> [pixels], |_| {
                    // A chunk stays in the first-level cache through all four passes.
                    for chunk in pixels.chunks_mut(3 * 1024) {
                        LINEARIZE.apply(chunk);
                        mix(chunk, &TO_XYZ, [0.0; 3]);
                        COMPRESS.apply(chunk);
                        mix(chunk, &TO_LAB, LAB_OFFSET);
                    }
                })
            }
            Backend::Cuda(ref cuda) => launch_conversion(cuda, None, pixels, true),
        }
    }
}
