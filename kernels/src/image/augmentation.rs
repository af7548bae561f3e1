//! Turning, flipping, shifting and recoloring images.

use candle_core::{Result, Tensor, bail};

use crate::cuda::Grid;
use crate::memory::borrow;
use crate::{Backend, Kernels};

/// How one output image is made.
pub struct ImageTransform {
    /// The index of the source image.
    pub image: usize,
    /// A pixel is read from the sum of its row's offset and its column's, in samples from the start of the source.
    pub row_offsets: Vec<u32>,
    pub column_offsets: Vec<u32>,
    pub jitter: Option<ColorJitter>,
}

/// Factors, of which 1 changes nothing.
pub struct ColorJitter {
    pub contrast: f32,
    pub saturation: f32,
    /// One for each band.
    pub gains: Vec<f32>,
}

impl ImageTransform {
    fn fits(&self, (count, height, width, bands): (usize, usize, usize, usize)) -> bool {
        let get_largest = |offsets: &[u32]| offsets.iter().max().map_or(0, |&offset| offset as usize);
        self.image < count
            && (self.row_offsets.len(), self.column_offsets.len()) == (height, width)
            && get_largest(&self.row_offsets) + get_largest(&self.column_offsets) + bands
                <= height * width * bands
            && self.jitter.as_ref().is_none_or(|jitter| jitter.gains.len() == bands)
    }

    #[inline(always)]
    fn apply(&self, source: &[f32], bands: usize, output: &mut [f32]) {
        for (line, &row) in output.chunks_exact_mut(self.column_offsets.len() * bands).zip(&self.row_offsets)
        {
            for (pixel, &column) in line.chunks_exact_mut(bands).zip(&self.column_offsets) {
                pixel.copy_from_slice(&source[(row + column) as usize..][..bands]);
            }
        }
        let Some(ColorJitter { contrast, saturation, gains }) = &self.jitter else { return };
        let mean = ndarray::aview1(output).mean().unwrap_or(0.0);
        for pixel in output.chunks_exact_mut(bands) {
            let gray = pixel.iter().sum::<f32>() * (bands as f32).recip();
            for (value, gain) in pixel.iter_mut().zip(&gains[..bands]) {
                let saturated = gray + saturation * (*value - gray);
                *value = (gain * (mean + contrast * (saturated - mean))).clamp(0.0, 1.0);
            }
        }
    }
}

impl Kernels {
    /// Returns an image for each of `transforms`, of which all or none have a jitter. Samples are in [0, 1].
    pub fn transform_images(&self, images: &Tensor, transforms: &[ImageTransform]) -> Result<Tensor> {
        let dims @ (_, height, width, bands) = images.dims4()?;
        let jitters: Vec<_> = transforms.iter().filter_map(|transform| transform.jitter.as_ref()).collect();
        let is_consistent = jitters.is_empty() || jitters.len() == transforms.len();
        if images.elem_count() == 0
            || !is_consistent
            || !transforms.iter().all(|transform| transform.fits(dims))
        {
            bail!("transform_images: the transforms do not fit images of {dims:?}");
        }
        let (shape, image_len) = ((transforms.len(), height, width, bands), height * width * bands);
        match self.backend {
            Backend::Reference | Backend::Cpu(_) => {
                let images = borrow(images)?;
                let mut output = vec![0.0; transforms.len() * image_len];
                for (transform, output) in transforms.iter().zip(output.chunks_exact_mut(image_len)) {
                    let source = &images.values()?[transform.image * image_len..][..image_len];
                    match bands {
                        // A constant lets the compiler unroll the loops over the bands.
                        3 => transform.apply(source, 3, output),
                        _ => transform.apply(source, bands, output),
                    }
                }
                self.upload(output, shape)
            }
            Backend::Cuda(ref cuda) => {
                let (mut offsets, mut factors) = (Vec::new(), Vec::new());
                for transform in transforms {
                    offsets.push(transform.image as u32);
                    offsets.extend(transform.row_offsets.iter().chain(&transform.column_offsets));
                }
                for jitter in jitters {
                    factors.extend([jitter.contrast, jitter.saturation].iter().chain(&jitter.gains));
                }
                let offsets = self.upload::<u32>(&offsets, offsets.len())?;
                let factors =
                    (!factors.is_empty()).then(|| self.upload::<f32>(&factors, factors.len())).transpose()?;
                let output = self.allocate(shape)?;
                let grid = Grid::new([transforms.len(), 1, 1], 1024);
                cuda.launch(
                    "transform_images",
                    grid,
                    &[images, &offsets, &factors.as_ref(), &output, &height, &width, &bands],
                )?;
                Ok(output)
            }
        }
    }
}
