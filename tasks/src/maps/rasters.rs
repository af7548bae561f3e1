//! Rasters on a worker.

use std::io;
use std::path::Path;
use std::sync::Arc;

use arbora_geo::{Layout, Raster, Sidecars, is_raster_name};
use arbora_proto::FailureKind;
use arbora_store::Digest;
use bytes::Bytes;
use quick_cache::sync::Cache;
use serde::{Deserialize, Serialize};

use crate::codec::digest;
use crate::source::{Reader, Source};
use crate::{Blob, Error, Result, Site, Task};

/// Files are read in pages, so that a row of tiles or a band of strips takes few requests.
const PAGE_BYTES: u64 = 1 << 18;
const KEPT_PAGES: usize = 128;

#[derive(Clone, Serialize, Deserialize)]
pub struct RasterFile {
    pub source: Source,
    /// Without them, they are looked for beside the source's URL.
    pub sidecars: Option<Blob<Sidecars>>,
}

/// A raster whose header has been read.
#[derive(Clone, Serialize, Deserialize)]
pub struct Surveyed {
    pub source: Source,
    sidecars: Blob<Sidecars>,
    pub layout: Layout,
}

impl Surveyed {
    pub fn name(&self) -> &str {
        &self.source.name
    }

    pub(super) fn open(&self, site: &Site) -> Result<Arc<Raster>> {
        open(site, &self.source, self.sidecars)
    }
}

fn open(site: &Site, source: &Source, sidecars: Blob<Sidecars>) -> Result<Arc<Raster>> {
    let file = digest(&(source, sidecars))?;
    site.cached(file, || {
        let pages = || Ok((Cache::new(KEPT_PAGES), KEPT_PAGES * PAGE_BYTES as usize));
        let paged =
            Paged { reader: source.open(site)?, file, pages: site.cached(Digest::of(b"pages"), pages)? };
        let raster = Raster::open(&source.name, Arc::new(paged), &sidecars.read(site)?)?;
        let bytes = raster.bytes();
        Ok((raster, bytes))
    })
}

struct Paged {
    reader: Reader,
    file: Digest,
    /// All of a job's rasters share them.
    pages: Arc<Cache<(Digest, u64), Bytes>>,
}

impl arbora_geo::Source for Paged {
    fn size(&self) -> u64 {
        self.reader.bytes()
    }

    fn read(&self, offset: u64, len: usize) -> io::Result<Vec<u8>> {
        let (end, mut content) = (offset + len as u64, Vec::with_capacity(len));
        if len as u64 >= PAGE_BYTES {
            return self.reader.read(offset..end).map(Vec::from).map_err(io::Error::other);
        }
        for start in (offset / PAGE_BYTES * PAGE_BYTES..end).step_by(PAGE_BYTES as usize) {
            let fetch = || self.reader.read(start..self.size().min(start + PAGE_BYTES));
            let page = self.pages.get_or_insert_with(&(self.file, start), fetch).map_err(io::Error::other)?;
            let part = offset.saturating_sub(start) as usize..PAGE_BYTES.min(end - start) as usize;
            content.extend_from_slice(page.get(part).ok_or(io::ErrorKind::UnexpectedEof)?);
        }
        Ok(content)
    }
}

/// The file at a URL, or the GeoTIFFs under it. It is not stored, so that a file can be mended.
#[derive(Serialize, Deserialize)]
pub struct FindRasters(pub String);

impl Task for FindRasters {
    type Output = Vec<RasterFile>;

    fn run(self, site: &Site) -> Result<Vec<RasterFile>> {
        let mut files = site.context.list(&self.0)?;
        if !matches!(&files[..], [only] if only.url.len() <= self.0.len() || only.url.contains('?')) {
            files.retain(|file| is_raster_name(Path::new(&file.url)));
        }
        if files.is_empty() {
            return Err(Error::input("it holds no GeoTIFF files").at(arbora_store::without_secrets(&self.0)));
        }
        Ok(files.into_iter().map(|file| RasterFile { source: file.into(), sidecars: None }).collect())
    }
}

#[derive(Serialize, Deserialize)]
pub struct DescribeRaster(pub RasterFile);

impl Task for DescribeRaster {
    type Output = Surveyed;

    fn run(self, site: &Site) -> Result<Surveyed> {
        let RasterFile { source, sidecars } = self.0;
        let fetch = |url: &str| match site.context.list(url) {
            Ok(files) => match files.into_iter().find(|file| file.url == url).map(Source::from) {
                Some(file) => Ok(Some(file.open(site)?.read(0..file.bytes())?.to_vec())),
                None => Ok(None),
            },
            // Servers say in several ways that they have no such file.
            Err(failure) if failure.kind == FailureKind::Input => Ok(None),
            Err(failure) => Err(Error(failure)),
        };
        let sidecars = match sidecars {
            Some(known) => known,
            None => Blob::write(site, &Sidecars::find(&source.name, fetch)?)?,
        };
        let layout = open(site, &source, sidecars)?.layout().clone();
        Ok(Surveyed { source, sidecars, layout })
    }
}
