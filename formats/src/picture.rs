//! Decoding and encoding pictures.

use std::io::Cursor;

use image::codecs::png::PngEncoder;
use image::metadata::Orientation;
use image::{
    DynamicImage, ExtendedColorType, ImageBuffer, ImageDecoder, ImageEncoder, ImageFormat, ImageReader, Luma,
    imageops,
};
use ndarray::Array3;
use zune_jpeg::JpegDecoder;
use zune_jpeg::zune_core::{bytestream::ZCursor, colorspace::ColorSpace, options::DecoderOptions};

use crate::bands::Multiband;
use crate::error::Locate;
use crate::{Problem, Result, limits};

#[derive(Debug, Clone, PartialEq)]
pub struct Picture {
    /// Height, width and bands, in [0, 1]. Three bands are RGB.
    pub pixels: Array3<f32>,
}

pub enum Samples {
    /// Height, width and bands.
    Bytes(Array3<u8>),
    Scaled(Picture),
}

impl From<Samples> for Picture {
    fn from(samples: Samples) -> Self {
        match samples {
            Samples::Bytes(bytes) => Self { pixels: bytes.mapv(|byte| f32::from(byte) / f32::from(u8::MAX)) },
            Samples::Scaled(image) => image,
        }
    }
}

impl Picture {
    /// Stretched or shrunk along each axis. Shrinking averages over all the pixels that it merges.
    #[must_use]
    pub fn resized(self, height: usize, width: usize) -> Self {
        let (own_height, own_width, bands) = self.pixels.dim();
        if (own_height, own_width) == (height, width) {
            return self;
        }
        if own_height % height.max(1) == 0 && own_width % width.max(1) == 0 {
            // Plain means, as in a map, so that a window that is cut from a raster scores as it does there.
            let (down, across) = (own_height / height.max(1), own_width / width.max(1));
            let mean = |(y, x, band)| {
                let merged = (0..down * across)
                    .map(|at| self.pixels[(y * down + at / across, x * across + at % across, band)]);
                merged.sum::<f32>() / (down * across) as f32
            };
            return Self { pixels: Array3::from_shape_fn((height, width, bands), mean) };
        }
        let band = |band| {
            let pixel = |x, y| Luma([self.pixels[(y as usize, x as usize, band)]]);
            let plane = ImageBuffer::from_fn(own_width as u32, own_height as u32, pixel);
            imageops::resize(&plane, width as u32, height as u32, imageops::Triangle).into_raw()
        };
        let planes: Vec<_> = (0..bands).map(band).collect();
        Self {
            pixels: Array3::from_shape_fn((height, width, bands), |(y, x, band)| planes[band][y * width + x]),
        }
    }
}

/// Decodes PNG, JPEG, TIFF, BMP, WebP or PNM, upright and without alpha. `name` is for errors.
pub fn decode_image(name: &str, bytes: &[u8]) -> Result<Picture> {
    decode_samples(name, bytes).map(Picture::from)
}

/// Like [`decode_image`], but leaves the 8-bit samples of a gray or RGB image as they are.
pub fn decode_samples(name: &str, bytes: &[u8]) -> Result<Samples> {
    match Multiband::open(bytes) {
        Some(multiband) => multiband.decode().map(Samples::Scaled),
        None => decode_upright(bytes).and_then(extract_samples),
    }
    .in_file(name)
}

/// The height, width and bands that [`decode_image`] would give, from the header alone.
pub fn picture_shape(name: &str, bytes: &[u8]) -> Result<[usize; 3]> {
    if let Some(multiband) = Multiband::open(bytes) {
        return Ok(multiband.shape());
    }
    let header = |format| {
        if format == ImageFormat::Jpeg {
            let jpeg = Jpeg::open(bytes)?;
            return Ok((jpeg.size, !jpeg.is_grey, jpeg.orientation));
        }
        let (decoder, orientation) = open(bytes, format)?;
        Ok((decoder.dimensions(), decoder.color_type().has_color(), orientation))
    };
    let ((width, height), has_colour, orientation) = format_of(bytes).and_then(header).in_file(name)?;
    // These are EXIF's codes for a picture on its side.
    let [height, width] = if orientation.to_exif() >= 5 { [width, height] } else { [height, width] };
    Ok([height as usize, width as usize, if has_colour { 3 } else { 1 }])
}

pub(crate) fn decode_upright(bytes: &[u8]) -> Result<DynamicImage, Problem> {
    let (mut image, orientation) = match format_of(bytes)? {
        ImageFormat::Jpeg => Jpeg::open(bytes)?.decode()?,
        format => {
            let (decoder, orientation) = open(bytes, format)?;
            (DynamicImage::from_decoder(decoder).map_err(unreadable)?, orientation)
        }
    };
    image.apply_orientation(orientation);
    Ok(image)
}

fn format_of(bytes: &[u8]) -> Result<ImageFormat, Problem> {
    let format = image::guess_format(bytes).ok().filter(ImageFormat::reading_enabled);
    format.ok_or_else(|| unreadable("expected PNG, JPEG, TIFF, BMP, WebP or PNM"))
}

/// `image` runs this same decoder leniently, which paints the missing part of a cut-off file grey.
struct Jpeg<'a> {
    decoder: JpegDecoder<ZCursor<&'a [u8]>>,
    size: (u32, u32),
    is_grey: bool,
    orientation: Orientation,
}

impl<'a> Jpeg<'a> {
    fn open(bytes: &'a [u8]) -> Result<Self, Problem> {
        let options = DecoderOptions::default()
            .set_strict_mode(true)
            .set_max_width(usize::MAX)
            .set_max_height(usize::MAX);
        let mut decoder = JpegDecoder::new_with_options(ZCursor::new(bytes), options);
        decoder.decode_headers().map_err(unreadable)?;
        let (width, height) = decoder.output_dimensions().ok_or_else(|| unreadable("it has no size"))?;
        limits::PIXELS.check(&[width, height])?;

        let is_grey = decoder.input_colorspace() == Some(ColorSpace::Luma);
        decoder.set_options(options.jpeg_set_out_colorspace(if is_grey {
            ColorSpace::Luma
        } else {
            ColorSpace::RGB
        }));
        let orientation = decoder.exif().and_then(|exif| Orientation::from_exif_chunk(exif));
        let (size, orientation) =
            ((width as u32, height as u32), orientation.unwrap_or(Orientation::NoTransforms));
        Ok(Self { decoder, size, is_grey, orientation })
    }

    fn decode(mut self) -> Result<(DynamicImage, Orientation), Problem> {
        let (samples, (width, height)) = (self.decoder.decode().map_err(unreadable)?, self.size);
        let image = if self.is_grey {
            ImageBuffer::from_raw(width, height, samples).map(DynamicImage::ImageLuma8)
        } else {
            ImageBuffer::from_raw(width, height, samples).map(DynamicImage::ImageRgb8)
        };
        Ok((image.ok_or_else(|| unreadable("pixels are missing"))?, self.orientation))
    }
}

fn open(bytes: &[u8], format: ImageFormat) -> Result<(impl ImageDecoder, Orientation), Problem> {
    let mut decoder =
        ImageReader::with_format(Cursor::new(bytes), format).into_decoder().map_err(unreadable)?;
    let (width, height) = decoder.dimensions();
    limits::PIXELS.check(&[width as usize, height as usize])?;
    let orientation = decoder.orientation().map_err(unreadable)?;
    Ok((decoder, orientation))
}

fn extract_samples(image: DynamicImage) -> Result<Samples, Problem> {
    let color = image.color();
    let shape = (image.height() as usize, image.width() as usize, if color.has_color() { 3 } else { 1 });
    if shape.0 * shape.1 == 0 {
        return Err(Problem::Empty);
    }
    let from_bytes = |bytes| Array3::from_shape_vec(shape, bytes).map(Samples::Bytes);
    let from_words = |words: &[u16]| {
        Array3::from_shape_vec(shape, scaled(words, u16::MAX))
            .map(|pixels| Samples::Scaled(Picture { pixels }))
    };
    match (color.bytes_per_pixel() / color.channel_count(), color.has_color()) {
        (1, false) => from_bytes(image.into_luma8().into_raw()),
        (1, true) => from_bytes(image.into_rgb8().into_raw()),
        (2, false) => from_words(&image.into_luma16()),
        (2, true) => from_words(&image.into_rgb16()),
        _ => return Err(unreadable("expected 8 or 16 bits a sample")),
    }
    .map_err(unreadable)
}

pub(crate) fn scaled<T: Copy + Into<f32>>(samples: &[T], white: T) -> Vec<f32> {
    samples.iter().map(|&sample| sample.into() / white.into()).collect()
}

pub(crate) fn unreadable(cause: impl ToString) -> Problem {
    Problem::malformed("picture", cause.to_string().trim())
}

/// The picture, and each pixel's opacity if it has any.
pub fn decode_with_alpha(name: &str, bytes: &[u8]) -> Result<(Picture, Option<ndarray::Array2<f32>>)> {
    let image = decode_upright(bytes).in_file(name)?;
    let alpha = image.color().has_alpha().then(|| image.to_luma_alpha16()).map(|pairs| {
        let opacity = |(y, x)| f32::from(pairs[(x as u32, y as u32)][1]) / f32::from(u16::MAX);
        ndarray::Array2::from_shape_fn((pairs.height() as usize, pairs.width() as usize), opacity)
    });
    Ok((extract_samples(image).in_file(name)?.into(), alpha))
}

/// Encodes 8 bits a sample, clamping to [0, 1].
pub fn encode_png(picture: &Picture) -> Result<Vec<u8>> {
    let (height, width, bands) = picture.pixels.dim();
    limits::PIXELS.check(&[height, width])?;
    let color = match bands {
        1 => ExtendedColorType::L8,
        3 => ExtendedColorType::Rgb8,
        _ => return Err(Problem::unencodable("PNG", format!("it has {bands} bands, not 1 or 3")).into()),
    };
    let samples: Vec<u8> = picture.pixels.iter().map(|value| (value * 255.0).round() as u8).collect();
    let mut png = Vec::new();
    PngEncoder::new(&mut png)
        .write_image(&samples, width as u32, height as u32, color)
        .map_err(|cause| Problem::unencodable("PNG", cause))?;
    Ok(png)
}
