//! The batches that a network of one lane gets of some images.

use arbora_kernels::Kernels;
use candle_core::{Module, Tensor};

use super::pixels::convert_colors;
use super::{Augmentation, Extractor, ImageDataset, Pixels, in_parts};
use crate::network::{Batch, Source, StagedBatch};
use crate::{Result, Seed};

/// A training set stays on a GPU if it takes at most this fraction of the free memory. Several may train at once.
const RESIDENT_FRACTION: f64 = 0.125;

/// What the network reads of each image.
pub(super) enum InputKind<'a> {
    Pixels { lab: bool },
    Features(&'a Extractor),
}

/// Reads and decodes the images of each batch.
pub(super) struct DataLoader<'a> {
    pub dataset: &'a dyn ImageDataset,
    pub input_kind: InputKind<'a>,
    pub augmentation: Augmentation,
}

impl DataLoader<'_> {
    /// The source for a network of `input_count` inputs. On a GPU that has the memory, no step of it reads an image.
    pub fn create_source(&self, kernels: &Kernels, input_count: usize) -> Result<Box<dyn Source + '_>> {
        let [image_count, height, width, bands] = self.dataset.shape();
        let max_values = kernels.get_gpu_memory().map_or(0, |memory| memory.free_bytes) as f64
            * RESIDENT_FRACTION
            / size_of::<f32>() as f64;
        let fits = |values_per_image: usize| image_count as f64 * values_per_image as f64 <= max_values;
        let rows = Vec::from_iter(0..image_count);
        if self.augmentation.changes_nothing() && fits(input_count) {
            return Ok(Box::new(self.read_table(kernels, &rows, None)?.unsqueeze(0)?));
        }
        let upload = |rows: &[usize]| Pixels::from(self.dataset.read(rows)?).upload(kernels, false);
        let is_resident = !self.augmentation.changes_nothing() && fits(height * width * bands);
        let resident_images = is_resident.then(|| in_parts(kernels, &rows, upload)).transpose()?;
        Ok(Box::new(ImageSource { loader: self, resident_images }))
    }

    /// A row for each of the images `rows`. With a `seed`, they are augmented.
    pub fn read_table(&self, kernels: &Kernels, rows: &[usize], seed: Option<Seed>) -> Result<Tensor> {
        let seed = seed.filter(|_| !self.augmentation.changes_nothing());
        in_parts(kernels, rows, |rows| {
            if let (InputKind::Features(extractor), None) = (&self.input_kind, seed) {
                return self.dataset.features(extractor, rows);
            }
            let mut images = Pixels::from(self.dataset.read(rows)?).upload(kernels, false)?;
            if let Some(seed) = seed {
                images = self.augment(kernels, &images, rows.iter().copied().enumerate(), seed)?;
            }
            self.convert_to_table(kernels, images)
        })
    }

    /// `selection` has the index in `images` of each image to augment, and its row in the training set.
    fn augment(
        &self,
        kernels: &Kernels,
        images: &Tensor,
        selection: impl Iterator<Item = (usize, usize)>,
        seed: Seed,
    ) -> Result<Tensor> {
        let [_, shape @ ..] = self.dataset.shape();
        let transforms = selection
            .map(|(index, row)| self.augmentation.sample_transform(index, shape, seed.numbered(row)));
        Ok(kernels.transform_images(images, &Vec::from_iter(transforms))?)
    }

    /// It may overwrite `images`.
    fn convert_to_table(&self, kernels: &Kernels, images: Tensor) -> Result<Tensor> {
        let maps = match self.input_kind {
            InputKind::Pixels { lab } => convert_colors(kernels, images, lab)?,
            InputKind::Features(extractor) => {
                extractor.forward(&convert_colors(kernels, images, extractor.reads_lab)?)?
            }
        };
        Ok(maps.flatten_from(1)?)
    }
}

struct ImageSource<'a> {
    loader: &'a DataLoader<'a>,
    /// Every image's samples, if they stay on the device to be augmented there.
    resident_images: Option<Tensor>,
}

impl Source for ImageSource<'_> {
    fn fill(
        &self,
        kernels: &Kernels,
        batch: &Batch,
        _: &StagedBatch,
        is_training: bool,
        input: &Tensor,
    ) -> Result<()> {
        let (rows, seed) = batch.get_lane(0);
        let table = match &self.resident_images {
            Some(images) if is_training => {
                let augmented =
                    self.loader.augment(kernels, images, rows.iter().map(|&row| (row, row)), seed)?;
                self.loader.convert_to_table(kernels, augmented)?
            }
            Some(images) => {
                let indices =
                    kernels.upload(Vec::from_iter(rows.iter().map(|&row| row as u32)), rows.len())?;
                self.loader.convert_to_table(kernels, images.index_select(&indices, 0)?)?
            }
            None => self.loader.read_table(kernels, &rows, is_training.then_some(seed))?,
        };
        let indices = Vec::from_iter((0..batch.padded_size()).map(|index| (index % rows.len()) as u32));
        Ok(kernels.gather_batch(
            &table.unsqueeze(0)?,
            &kernels.upload(indices, (1, batch.padded_size()))?,
            input,
        )?)
    }

    fn is_capturable(&self) -> bool {
        false
    }
}
