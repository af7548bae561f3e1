//! One resolution of a TIFF, decoded a strip or a tile at a time.

use std::sync::Arc;

use tiff_reader::constants::{TAG_JPEG_TABLES, TAG_NEW_SUBFILE_TYPE};
use tiff_reader::{Ifd, RasterLayout, TiffFile};

use super::source::{self, MAX_CHUNK_BYTES, tiff_error};
use super::{Sidecars, Window, streams};
use crate::error::malformed;
use crate::{Problem, Result};

/// The bits of `NewSubfileType`.
const REDUCED: u32 = 1;
const MASK: u32 = 4;
const JPEG: u16 = 7;
const DEFLATE: u16 = 8;
const WEBP: u16 = 50001;
pub(super) const RGB: u16 = 2;
const YCBCR: u16 = 6;
/// A palette and CMYK, which are read as RGB.
const INDIRECT_COLOUR: [u16; 2] = [3, 5];

pub(super) struct Level {
    file: Arc<TiffFile>,
    pub ifd: Ifd,
    /// The samples, once decoded.
    pub pixel: RasterLayout,
    /// Widths and heights.
    pub size: [usize; 2],
    pub chunk: [usize; 2],
    /// Each chunk's offset and length in the file.
    stored: Vec<(u64, u64)>,
    mask: Option<Box<Self>>,
}

/// The pixels of a strip or a tile that lie within the raster.
pub(super) struct Chunk {
    pub window: Window,
    bytes: Vec<u8>,
    stride: usize,
    row_len: usize,
    mask: Option<Vec<u8>>,
}

impl Chunk {
    /// Each row's samples, and its part of the file's mask if there is one.
    pub fn rows(&self) -> impl Iterator<Item = (&[u8], Option<&[u8]>)> {
        (0..self.window.height).map(|row| {
            let mask = self.mask.as_ref().map(|mask| &mask[row * self.window.width..][..self.window.width]);
            (&self.bytes[row * self.stride..][..self.row_len], mask)
        })
    }
}

impl Level {
    /// The first image, and then those of its overviews that are masked as it is.
    pub fn all(file: TiffFile, sidecars: &Sidecars) -> Result<Vec<Self>> {
        let kind = |ifd: &Ifd| ifd.tag(TAG_NEW_SUBFILE_TYPE).and_then(|tag| tag.value.as_u32()).unwrap_or(0);
        let file = Arc::new(file);
        let mut masks: Vec<_> = file
            .ifds()
            .iter()
            .filter(|ifd| kind(ifd) & MASK != 0)
            .map(|ifd| (file.clone(), ifd.clone()))
            .collect();
        if let Some(bytes) = &sidecars.mask {
            let beside =
                TiffFile::from_bytes_with_options(bytes.to_vec(), source::options()).map_err(tiff_error)?;
            let beside = Arc::new(beside);
            masks.extend(beside.ifds().iter().map(|ifd| (beside.clone(), ifd.clone())));
        }
        let level = |ifd: &Ifd| {
            let fits = |mask: &Ifd| (mask.width(), mask.height()) == (ifd.width(), ifd.height());
            let mask =
                masks.iter().find(|(_, mask)| fits(mask)).map(|(file, mask)| Self::new(file, mask, None));
            Self::new(&file, ifd, mask.transpose()?.map(Box::new))
        };
        let full = level(file.ifd(0).map_err(tiff_error)?)?;
        let pixel = |level: &Self| {
            (level.pixel.samples_per_pixel, level.pixel.bytes_per_sample, level.mask.is_some())
        };
        let reduced = file.ifds()[1..].iter().filter(|ifd| kind(ifd) == REDUCED);
        let mut levels: Vec<_> =
            reduced.flat_map(level).filter(|level| pixel(level) == pixel(&full)).collect();
        levels.insert(0, full);
        Ok(levels)
    }

    fn new(file: &Arc<TiffFile>, ifd: &Ifd, mask: Option<Box<Self>>) -> Result<Self> {
        let pixel = if is_indirect(ifd) { ifd.decoded_raster_layout() } else { ifd.raster_layout() };
        let pixel = pixel.map_err(tiff_error)?;
        let size = [pixel.width, pixel.height];
        let (chunk, offsets, lengths) = match ifd.tile_width().zip(ifd.tile_height()) {
            Some((width, height)) => ([width, height], ifd.tile_offsets(), ifd.tile_byte_counts()),
            None => (
                [ifd.width(), ifd.rows_per_strip().min(ifd.height())],
                ifd.strip_offsets(),
                ifd.strip_byte_counts(),
            ),
        };
        let stored = offsets.unwrap_or_default().into_iter().zip(lengths.unwrap_or_default()).collect();
        let chunk = chunk.map(|side| side as usize);
        let level = Self { file: file.clone(), ifd: ifd.clone(), pixel, size, chunk, stored, mask };
        if size.contains(&0) || chunk.contains(&0) || level.stored.len() < level.chunk_count() {
            return Err(malformed("raster")("some of its strips or tiles are not listed"));
        }
        match chunk.iter().fold(pixel.pixel_stride_bytes(), |bytes, &side| bytes.saturating_mul(side)) {
            ..=MAX_CHUNK_BYTES => Ok(level),
            bytes => Err(Problem::ChunkTooLarge(bytes, MAX_CHUNK_BYTES).into()),
        }
    }

    fn across(&self) -> usize {
        self.size[0].div_ceil(self.chunk[0])
    }

    pub fn chunk_count(&self) -> usize {
        self.across().saturating_mul(self.size[1].div_ceil(self.chunk[1]))
    }

    pub fn is_colour(&self) -> bool {
        is_indirect(&self.ifd) || matches!(self.ifd.photometric_interpretation(), Some(RGB | YCBCR))
    }

    /// A sparse file leaves empty chunks out.
    pub fn is_stored(&self, index: usize) -> bool {
        self.stored.iter().skip(index).step_by(self.chunk_count()).any(|&(offset, len)| offset > 0 && len > 0)
    }

    /// The stored chunks that `window` touches.
    pub fn chunks_under(&self, window: Window) -> impl Iterator<Item = usize> {
        let inside = window.within(self.size);
        let span = |start: isize, len: usize, side: usize| match len {
            0 => 0..0,
            _ => start as usize / side..(start as usize + len).div_ceil(side),
        };
        let columns = span(inside.x, inside.width, self.chunk[0]);
        (span(inside.y, inside.height, self.chunk[1]))
            .flat_map(move |row| columns.clone().map(move |column| row * self.across() + column))
            .filter(|&index| self.is_stored(index))
    }

    pub fn window_of(&self, index: usize) -> Window {
        let [width, height] = self.chunk;
        let (x, y) = (index % self.across() * width, index / self.across() * height);
        Window { x: x as isize, y: y as isize, width, height }.within(self.size)
    }

    pub fn decode(&self, index: usize) -> Result<Chunk> {
        self.decode_under(self.mask_of(index)?, index)
    }

    /// Nothing for a chunk that is wholly masked.
    pub fn decode_imaged(&self, index: usize) -> Result<Option<Chunk>> {
        match self.mask_of(index)? {
            Some(mask) if mask.iter().all(|&shade| shade == 0) => Ok(None),
            mask => self.decode_under(mask, index).map(Some),
        }
    }

    fn mask_of(&self, index: usize) -> Result<Option<Vec<u8>>> {
        let (Some(mask), Window { x, y, width, height }) = (&self.mask, self.window_of(index)) else {
            return Ok(None);
        };
        let form =
            (mask.ifd.compression(), mask.pixel.bits_per_sample, mask.pixel.samples_per_pixel, mask.chunk);
        if form == (DEFLATE, 1, 1, self.chunk) && mask.is_stored(index) {
            return streams::decode_mask(&mask.stream(index)?, self.chunk[0], [width, height]).map(Some);
        }
        mask.file
            .read_window_bytes_from_ifd(&mask.ifd, y as usize, x as usize, height, width)
            .map(Some)
            .map_err(tiff_error)
    }

    fn stream(&self, index: usize) -> Result<Vec<u8>> {
        let (offset, len) = self.stored[index];
        self.file.source().read_exact_at(offset, len as usize).map_err(tiff_error)
    }

    fn decode_under(&self, mask: Option<Vec<u8>>, index: usize) -> Result<Chunk> {
        let window = self.window_of(index);
        let Window { width, height, .. } = window;
        let (x, y, row_len) = (window.x as usize, window.y as usize, width * self.pixel.pixel_stride_bytes());
        let (bytes, stride) = if self.is_plain_jpeg() {
            let tables = self.ifd.tag(TAG_JPEG_TABLES).and_then(|tag| tag.value.as_bytes());
            (streams::decode_jpeg(tables, &self.stream(index)?, self.chunk, height)?, 3 * self.chunk[0])
        } else if (self.ifd.compression(), self.pixel.pixel_stride_bytes()) == (WEBP, 4) {
            (streams::decode_webp(&self.stream(index)?, self.chunk, height)?, 4 * self.chunk[0])
        } else {
            let read = match is_indirect(&self.ifd) {
                true => TiffFile::read_decoded_window_bytes_from_ifd,
                false => TiffFile::read_window_bytes_from_ifd,
            };
            (read(&self.file, &self.ifd, y, x, height, width).map_err(tiff_error)?, row_len)
        };
        Ok(Chunk { window, bytes, stride, row_len, mask })
    }

    /// The usual form of an orthomosaic, for which there is a faster decoder than the TIFF library's.
    fn is_plain_jpeg(&self) -> bool {
        (self.ifd.compression(), self.ifd.photometric_interpretation()) == (JPEG, Some(YCBCR))
            && (self.pixel.pixel_stride_bytes(), self.pixel.planar_configuration) == (3, 1)
    }
}

fn is_indirect(ifd: &Ifd) -> bool {
    let colour = ifd.photometric_interpretation().unwrap_or(RGB);
    INDIRECT_COLOUR.contains(&colour) || (colour == YCBCR && ifd.compression() != JPEG)
}
