//! Where a raster's bytes come from.

use std::io::{self, Cursor};
use std::path::Path;
use std::sync::Arc;

use arbora_formats::{decode_image, extension, read_file};
use geotiff_writer::{GeoTiffBuilder, PhotometricInterpretation};
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;
use tiff_reader::source::{FileSource, TiffSource};
use tiff_reader::{OpenOptions, TiffError, TiffFile};

use crate::error::malformed;
use crate::{Error, Result};

/// The largest strip or tile, decoded, and the largest picture file that is not a TIFF.
pub(super) const MAX_CHUNK_BYTES: usize = 1 << 29;

/// Bytes that can be read by range.
pub trait Source: Send + Sync {
    fn size(&self) -> u64;

    /// Exactly `len` bytes, all of which lie within the size.
    fn read(&self, offset: u64, len: usize) -> io::Result<Vec<u8>>;
}

impl Source for FileSource {
    fn size(&self) -> u64 {
        self.len()
    }

    fn read(&self, offset: u64, len: usize) -> io::Result<Vec<u8>> {
        self.read_exact_at(offset, len).map_err(io::Error::other)
    }
}

struct Bounded(Arc<dyn Source>);

impl TiffSource for Bounded {
    fn len(&self) -> u64 {
        self.0.size()
    }

    fn read_exact_at(&self, offset: u64, len: usize) -> Result<Vec<u8>, TiffError> {
        if offset.saturating_add(len as u64) > self.len() {
            return Err(TiffError::Other("the file ends too soon".to_owned()));
        }
        self.0.read(offset, len).map_err(|error| TiffError::Io(error, String::new()))
    }
}

/// Keeps a source's own errors apart from damage, since only they may pass.
pub(super) fn tiff_error(error: TiffError) -> Error {
    match error {
        TiffError::Io(error, _) => error.into(),
        damage => malformed("raster")(damage),
    }
}

pub(super) fn open_file(path: &Path) -> Result<Arc<dyn Source>> {
    Ok(Arc::new(FileSource::open(path).map_err(tiff_error)?))
}

fn starts_as_tiff(start: &[u8]) -> bool {
    matches!(start, [b'I', b'I', 42 | 43, 0, ..] | [b'M', b'M', 0, 42 | 43, ..])
}

pub(super) fn options() -> OpenOptions {
    OpenOptions { block_cache_bytes: 0, decode_output_bytes: MAX_CHUNK_BYTES, ..OpenOptions::default() }
}

/// A picture in another format cannot be read by range, so it becomes a TIFF in memory.
pub(super) fn open_tiff(name: &str, source: Arc<dyn Source>) -> Result<TiffFile> {
    let size = usize::try_from(source.size()).unwrap_or(usize::MAX);
    if size > MAX_CHUNK_BYTES || starts_as_tiff(&source.read(0, size.min(4))?) {
        return TiffFile::from_source_with_options(Arc::new(Bounded(source)), options()).map_err(tiff_error);
    }
    let pixels =
        decode_image(name, &source.read(0, size)?)?.pixels.mapv(|value| (value * 255.0).round() as u8);
    let ((height, width, bands), mut tiff) = (pixels.dim(), Cursor::new(Vec::new()));
    let colour =
        if bands == 3 { PhotometricInterpretation::Rgb } else { PhotometricInterpretation::MinIsBlack };
    let builder = GeoTiffBuilder::new(width as u32, height as u32).bands(bands as u32).photometric(colour);
    builder.tile_size(256, 256).write_3d_to(&mut tiff, pixels.view()).map_err(malformed("raster"))?;
    TiffFile::from_bytes_with_options(tiff.into_inner(), options()).map_err(tiff_error)
}

/// The small files that may lie beside a raster.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Sidecars {
    pub(super) world: Option<ByteBuf>,
    pub(super) projection: Option<ByteBuf>,
    /// GDAL's `.aux.xml`.
    pub(super) auxiliary: Option<ByteBuf>,
    pub(super) mask: Option<ByteBuf>,
}

impl Sidecars {
    pub fn beside(path: &Path) -> Result<Self> {
        let read = |name: &str| {
            let sidecar = path.with_file_name(name);
            sidecar.is_file().then(|| read_file(&sidecar)).transpose()
        };
        Ok(Self::find(&path.file_name().unwrap_or_default().to_string_lossy(), read)?)
    }

    /// `read` gives the file of a name, if there is one. Names are `raster`'s with another ending.
    pub fn find<E>(
        raster: &str,
        mut read: impl FnMut(&str) -> Result<Option<Vec<u8>>, E>,
    ) -> Result<Self, E> {
        let (stem, ending) = raster.rsplit_once('.').unwrap_or((raster, ""));
        let mut first = |stem: &str, endings: &[String]| {
            let found = endings.iter().find_map(|ending| read(&format!("{stem}.{ending}")).transpose());
            found.transpose().map(|bytes| bytes.map(ByteBuf::from))
        };
        Ok(Self {
            world: first(stem, &world_endings(ending))?,
            projection: first(stem, &["prj".to_owned()])?,
            auxiliary: first(raster, &["aux.xml".to_owned()])?,
            mask: first(raster, &["msk".to_owned()])?,
        })
    }
}

/// `tif` has `tfw`, `tifw` or `wld`, in the case of its own ending.
fn world_endings(ending: &str) -> [String; 3] {
    let outer: String = ending.chars().take(1).chain(ending.chars().last()).collect();
    let is_upper = ending.starts_with(char::is_uppercase);
    [format!("{outer}w"), format!("{ending}w"), "wld".to_owned()]
        .map(|ending| if is_upper { ending.to_uppercase() } else { ending })
}

pub(super) fn is_picture_with_world_file(path: &Path) -> bool {
    let endings = world_endings(&path.extension().unwrap_or_default().to_string_lossy());
    matches!(extension(path).as_str(), "jpg" | "jpeg" | "png")
        && endings.iter().any(|ending| path.with_extension(ending).is_file())
}
