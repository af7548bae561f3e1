//! TIFF pictures whose bands are not just grey or RGB, such as those with near-infrared.

use ndarray::Array3;
use tiff_reader::{ColorModel, ExtraSample, TiffFile, TiffSample};

use crate::picture::{scaled, unreadable};
use crate::{Picture, Problem, limits};

pub(crate) struct Multiband {
    file: TiffFile,
    height: usize,
    width: usize,
    /// For each sample of a pixel, whether it is a band and not alpha.
    is_band: Vec<bool>,
}

impl Multiband {
    /// `None` for any other picture, and for one that is damaged, which its usual decoder then reports.
    pub fn open(bytes: &[u8]) -> Option<Self> {
        image::guess_format(bytes).ok().filter(|&format| format == image::ImageFormat::Tiff)?;
        let file = TiffFile::from_bytes(bytes.to_vec()).ok()?;
        let first = file.ifds().first()?;
        let (colours, extras) = match first.color_model().ok()? {
            ColorModel::Grayscale { white_is_zero: false, extra_samples } => (1, extra_samples),
            ColorModel::Rgb { extra_samples } => (3, extra_samples),
            _ => return None,
        };
        let extras = extras
            .iter()
            .map(|extra| !matches!(extra, ExtraSample::AssociatedAlpha | ExtraSample::UnassociatedAlpha));
        let is_band: Vec<_> = std::iter::repeat_n(true, colours).chain(extras).collect();
        let (height, width) = (first.height() as usize, first.width() as usize);
        is_band[colours..].contains(&true).then_some(Self { file, height, width, is_band })
    }

    /// Height, width and bands.
    pub fn shape(&self) -> [usize; 3] {
        [self.height, self.width, self.is_band.iter().filter(|&&is_band| is_band).count()]
    }

    pub fn decode(&self) -> Result<Picture, Problem> {
        limits::PIXELS.check(&[self.height, self.width])?;
        let first = self.file.ifd(0).map_err(unreadable)?;
        let samples = match first.bits_per_sample().map_err(unreadable)?.first() {
            Some(8) => self.scaled(u8::MAX)?,
            Some(16) => self.scaled(u16::MAX)?,
            _ => return Err(unreadable("expected 8 or 16 bits a sample")),
        };
        if first.sample_format().map_err(unreadable)?.iter().any(|&format| format != 1) {
            return Err(unreadable("expected unsigned whole numbers"));
        }
        Ok(Picture { pixels: Array3::from_shape_vec(self.shape(), samples).map_err(unreadable)? })
    }

    fn scaled<T: TiffSample + Copy + Into<f32>>(&self, white: T) -> Result<Vec<f32>, Problem> {
        let samples = self.file.read_image::<T>(0).map_err(unreadable)?;
        let samples = samples.as_slice().ok_or_else(|| unreadable("its samples are out of order"))?;
        let mut values = scaled(samples, white);
        if self.is_band.contains(&false) {
            let mut is_band = self.is_band.iter().cycle();
            values.retain(|_| is_band.next() == Some(&true));
        }
        Ok(values)
    }
}
