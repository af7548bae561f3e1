//! Strips and tiles that the TIFF library decodes slowly or not at all.

use std::io::{Cursor, Read};

use flate2::bufread::ZlibDecoder;
use image_webp::WebPDecoder;
use zune_jpeg::JpegDecoder;
use zune_jpeg::zune_core::{bytestream::ZCursor, colorspace::ColorSpace, options::DecoderOptions};

use crate::Result;
use crate::error::malformed;

const START: [u8; 2] = [0xff, 0xd8];
const END: [u8; 2] = [0xff, 0xd9];

/// At least `rows` rows of RGB, each as wide as the `chunk`. The TIFF may keep the tables apart.
pub(super) fn decode_jpeg(
    tables: Option<&[u8]>,
    stream: &[u8],
    chunk: [usize; 2],
    rows: usize,
) -> Result<Vec<u8>> {
    let whole = match (tables.and_then(|tables| tables.strip_suffix(&END)), stream.strip_prefix(&START)) {
        (Some(tables), Some(rest)) => [tables, rest].concat(),
        _ => stream.to_vec(),
    };
    let options = DecoderOptions::default()
        .set_strict_mode(true)
        .set_max_width(chunk[0])
        .set_max_height(chunk[1])
        .jpeg_set_out_colorspace(ColorSpace::RGB);
    let mut decoder = JpegDecoder::new_with_options(ZCursor::new(&whole), options);
    let pixels =
        decoder.decode().map_err(|cause| malformed("raster")(cause.to_string().trim().to_owned()))?;
    match decoder.output_dimensions() {
        Some((width, _)) if width == chunk[0] && pixels.len() >= 3 * width * rows => Ok(pixels),
        _ => Err(malformed("raster")("a JPEG strip or tile has the wrong size")),
    }
}

/// At least `rows` rows of RGBA. GDAL leaves the alpha out of an opaque tile, which the TIFF library refuses.
pub(super) fn decode_webp(stream: &[u8], chunk: [usize; 2], rows: usize) -> Result<Vec<u8>> {
    let mut decoder = WebPDecoder::new(Cursor::new(stream)).map_err(malformed("raster"))?;
    let [width, height] = <[u32; 2]>::from(decoder.dimensions()).map(|side| side as usize);
    if width != chunk[0] || !(rows..=chunk[1]).contains(&height) {
        return Err(malformed("raster")("a WebP strip or tile has the wrong size"));
    }
    let mut pixels = vec![0; width * height * if decoder.has_alpha() { 4 } else { 3 }];
    decoder.read_image(&mut pixels).map_err(malformed("raster"))?;
    let opaque = |&[red, green, blue]: &[u8; 3]| [red, green, blue, u8::MAX];
    Ok(if decoder.has_alpha() { pixels } else { pixels.as_chunks().0.iter().flat_map(opaque).collect() })
}

/// A byte for each of the first `width` bits of each row. GDAL writes its masks so.
pub(super) fn decode_mask(stream: &[u8], chunk_width: usize, [width, rows]: [usize; 2]) -> Result<Vec<u8>> {
    let (row_len, mut mask) = (chunk_width.div_ceil(8), vec![u8::MAX; width * rows]);
    let mut bits = vec![0; row_len * rows];
    ZlibDecoder::new(stream).read_exact(&mut bits).map_err(malformed("raster"))?;
    for (mask, bits) in mask.chunks_exact_mut(width).zip(bits.chunks_exact(row_len)) {
        for (mask, &bits) in mask.chunks_mut(8).zip(bits).filter(|&(_, &bits)| bits != u8::MAX) {
            mask.iter_mut().enumerate().for_each(|(at, mask)| *mask = (bits << at) >> 7);
        }
    }
    Ok(mask)
}
