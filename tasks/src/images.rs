//! Images travel as the files that they came in, and workers decode them.

use std::collections::HashMap;

use arbora_formats::{Picture, Samples, decode_samples};
use arbora_learn::flim::{Extractor, ImageDataset, Layer, Pixels};
use arbora_learn::{Error as LearnError, Tensor};
use ndarray::{Array3, Array4, Axis};
use serde::{Deserialize, Serialize};

use crate::codec::digest;
use crate::{Blob, Error, Result, Site};

#[derive(Serialize, Deserialize)]
pub struct ImageFile {
    /// For errors.
    pub name: String,
    #[serde(with = "serde_bytes")]
    pub bytes: Vec<u8>,
}

impl ImageFile {
    /// `[height, width, bands]`. A grey image stands in for a colour one, and may be saved as one.
    pub(crate) fn decode(&self, bands: usize) -> Result<Array3<f32>> {
        self.convert_bands(decode_samples(&self.name, &self.bytes)?, bands)
    }

    fn convert_bands(&self, samples: Samples, bands: usize) -> Result<Array3<f32>> {
        let pixels = Picture::from(samples).pixels;
        let (height, width, own_bands) = pixels.dim();
        if own_bands == bands {
            return Ok(pixels);
        }
        let is_grey = || pixels.rows().into_iter().all(|pixel| pixel[0] == pixel[1] && pixel[0] == pixel[2]);
        if (own_bands, bands) == (3, 1) && is_grey() {
            return Ok(pixels.select(Axis(2), &[0]).as_standard_layout().into_owned());
        }
        let repeated = pixels.broadcast((height, width, bands)).filter(|_| bands == 3);
        repeated.map(|grey| grey.as_standard_layout().into_owned()).ok_or_else(|| {
            Error::input(format!("it has {own_bands} bands where {bands} are expected")).at(&self.name)
        })
    }
}

/// Decodes `files` and brings each to `shape`. Samples stay bytes if all are bytes and of that shape already.
fn decode_files<'a>(files: impl Iterator<Item = &'a ImageFile>, shape: [usize; 4]) -> Result<Pixels> {
    let [_, height, width, bands] = shape;
    let mut bytes = Vec::new();
    let mut floats = None::<Vec<f32>>;
    for file in files {
        match (decode_samples(&file.name, &file.bytes)?, &mut floats) {
            (Samples::Bytes(image), None) if image.dim() == (height, width, bands) => {
                reserve_images(&mut bytes, shape)?;
                bytes.extend_from_slice(&image.into_flat().into_raw_vec_and_offset().0);
            }
            (samples, floats) => {
                let floats =
                    floats.get_or_insert_with(|| bytes.iter().copied().map(Pixels::scale_byte).collect());
                reserve_images(floats, shape)?;
                let image = Picture { pixels: file.convert_bands(samples, bands)? }.resized(height, width);
                floats.extend_from_slice(&image.pixels.into_flat().into_raw_vec_and_offset().0);
            }
        }
    }
    Ok(match floats {
        Some(floats) => Pixels::Floats(Array4::from_shape_vec(shape, floats)?),
        None => Pixels::Bytes(Array4::from_shape_vec(shape, bytes)?),
    })
}

/// Grows the capacity of `samples` to that of `shape`, or fails if there is no memory for it.
fn reserve_images<T>(samples: &mut Vec<T>, shape: [usize; 4]) -> Result<()> {
    let sample_count = shape.into_iter().fold(1, usize::saturating_mul);
    samples.try_reserve_exact(sample_count.saturating_sub(samples.len())).map_err(Error::failed)
}

/// A few images, which are stored and worked on together.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Pack {
    pub files: Blob<Vec<ImageFile>>,
    /// Images, and the height, width and bands that they are brought to.
    pub shape: [usize; 4],
}

impl Pack {
    pub fn rows(&self) -> usize {
        self.shape[0]
    }

    pub(crate) fn decode(&self, site: &Site) -> Result<Pixels> {
        decode_files(self.files.read(site)?.iter(), self.shape)
    }
}

/// Any rows of some packs, in any order.
#[derive(Clone, Serialize, Deserialize)]
pub struct Images {
    /// Height, width and bands.
    pub size: [usize; 3],
    packs: Vec<Blob<Vec<ImageFile>>>,
    /// Each row's pack, and its place there.
    locations: Vec<(usize, usize)>,
}

impl Images {
    pub fn of(packs: &[Pack]) -> Self {
        let locations =
            packs.iter().enumerate().flat_map(|(number, pack)| (0..pack.rows()).map(move |at| (number, at)));
        let [_, size @ ..] = packs.first().map_or([0; 4], |pack| pack.shape);
        Self { size, packs: packs.iter().map(|pack| pack.files).collect(), locations: locations.collect() }
    }

    pub fn rows(&self) -> usize {
        self.locations.len()
    }

    /// These rows, without the packs that they do not need. Rows past the end are left out.
    #[must_use]
    pub fn select(&self, rows: impl IntoIterator<Item = usize>) -> Self {
        let (mut numbers, mut packs, mut locations) = (HashMap::new(), Vec::new(), Vec::new());
        for &(pack, at) in rows.into_iter().filter_map(|row| self.locations.get(row)) {
            let number = *numbers.entry(pack).or_insert_with(|| {
                packs.extend(self.packs.get(pack));
                packs.len().saturating_sub(1)
            });
            locations.push((number, at));
        }
        Self { size: self.size, packs, locations }
    }

    pub fn chunks(&self, rows: usize) -> impl Iterator<Item = Self> {
        (0..self.rows())
            .step_by(rows)
            .map(move |first| self.select(first..self.rows().min(first.saturating_add(rows))))
    }

    /// With `kept_for`, each image's features under those layers stay on the worker for the job's other tasks.
    pub(crate) fn open<'a>(&'a self, site: &'a Site, kept_for: Option<Blob<Vec<Layer>>>) -> Shelf<'a> {
        Shelf { images: self, site, kept_for }
    }
}

/// Images on a worker. All that it holds is in the worker's cache, so memory is bounded however many there are.
pub(crate) struct Shelf<'a> {
    images: &'a Images,
    site: &'a Site<'a>,
    kept_for: Option<Blob<Vec<Layer>>>,
}

impl Shelf<'_> {
    fn locate_row(&self, row: usize) -> Result<(Blob<Vec<ImageFile>>, usize)> {
        let Images { packs, locations, .. } = self.images;
        locations.get(row).and_then(|&(pack, at)| Some((*packs.get(pack)?, at))).ok_or_else(missing)
    }

    fn decode(&self, rows: &[usize]) -> Result<Pixels> {
        let mut locations = Vec::new();
        for &row in rows {
            let (pack, index) = self.locate_row(row)?;
            locations.push((pack.keep(self.site)?, index));
        }
        let files = locations.iter().map(|(pack, index)| pack.get(*index).ok_or_else(missing));
        let [height, width, bands] = self.images.size;
        decode_files(files.collect::<Result<Vec<_>>>()?.into_iter(), [rows.len(), height, width, bands])
    }

    /// At the first row that is not kept, the rest are computed with it: one at a time would be slower.
    fn kept_features(&self, extractor: &Extractor, rows: &[usize]) -> Result<Vec<Tensor>> {
        let (mut computed, mut each) = (None, Vec::new());
        for (index, &row) in rows.iter().enumerate() {
            let key = digest(&(self.kept_for, self.locate_row(row)?, self.images.size))?;
            let kept = self.site.cached_tensor(key, || {
                let (first, rest) = match computed.take() {
                    Some(computed) => computed,
                    None => (index, extractor.features(self.decode(&rows[index..])?)?),
                };
                Ok(computed.insert((first, rest)).1.narrow(0, index - first, 1)?.force_contiguous()?)
            });
            each.push(Tensor::clone(&*kept?));
        }
        Ok(each)
    }
}

fn missing() -> Error {
    Error::failed("a row lies past its pack")
}

impl ImageDataset for Shelf<'_> {
    fn shape(&self) -> [usize; 4] {
        let [height, width, bands] = self.images.size;
        [self.images.rows(), height, width, bands]
    }

    fn read(&self, rows: &[usize]) -> Result<Array4<f32>, LearnError> {
        Ok(self.decode(rows)?.into_floats())
    }

    fn features(&self, extractor: &Extractor, rows: &[usize]) -> Result<Tensor, LearnError> {
        if self.kept_for.is_none() {
            return extractor.features(self.decode(rows)?);
        }
        // A lone row would come back as the kept tensor itself, which callers may overwrite.
        Ok(match &self.kept_features(extractor, rows)?[..] {
            [only] => only.copy()?,
            several => Tensor::cat(several, 0)?,
        })
    }
}
