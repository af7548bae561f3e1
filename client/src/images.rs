//! From pictures, markers and weights on this machine to what a plan needs of them.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};

use arbora_formats::{Labels, picture_shape, read_file};
use arbora_learn::Head;
use arbora_learn::flim::{Origin, Recipe};
use arbora_plans::flim::{LabelledImages, Method};
use arbora_tasks::images::{ImageFile, Images, Pack};
use arbora_tasks::markers::MarkedImage;
use arbora_tasks::{Blob, EncodedBlob, Error, Result, in_order};

use crate::hub::weights_file;
use crate::output::note;
use crate::session::Session;

/// A pack is one task's work: enough to outweigh its dispatch, and little enough to share out evenly.
const PACK_PIXELS: usize = 1 << 17;
const PACK_IMAGES: usize = 256;

impl Session {
    /// Workers bring every image to this height, width and bands.
    pub async fn upload_images(&self, name: &str, paths: &[PathBuf], size: [usize; 3]) -> Result<Vec<Pack>> {
        self.announce_upload(name, || file_bytes(paths));
        let ([height, width, bands], scaled) = (size, AtomicUsize::new(0));
        let upload = async |paths: &[PathBuf]| {
            let owned = paths.to_vec();
            let reading = tokio::task::spawn_blocking(move || read_pack(&owned, [height, width]));
            let (files, of_other_sizes) = reading.await.map_err(Error::failed)??;
            scaled.fetch_add(of_other_sizes, Ordering::Relaxed);
            Ok(Pack { files: files.upload(&self.blobs).await?, shape: [paths.len(), height, width, bands] })
        };
        let in_a_pack = (PACK_PIXELS / height.saturating_mul(width).max(1)).clamp(1, PACK_IMAGES);
        let pack_bytes =
            [in_a_pack, height, width, bands, size_of::<f32>()].into_iter().fold(1, usize::saturating_mul);
        let factor = self.get_gpu_batch_factor(paths.len().div_ceil(in_a_pack), pack_bytes, 64, 8);
        let packs = in_order(paths.chunks(factor * in_a_pack).map(upload)).await?;
        if let scaled @ 1.. = scaled.into_inner() {
            note(format!(
                "{name}: {scaled} of {} images are scaled to {width} × {height} pixels",
                paths.len()
            ));
        }
        Ok(packs)
    }

    pub async fn upload_labelled_images(
        &self,
        name: &str,
        paths: &[PathBuf],
        size: [usize; 3],
        labels: &Labels,
    ) -> Result<LabelledImages> {
        let images = Images::of(&self.upload_images(name, paths, size).await?);
        Ok(LabelledImages { images, labels: labels.of_row.clone(), classes: labels.classes.len() })
    }

    pub async fn upload_markers(&self, marked: &[arbora_formats::MarkedImage]) -> Result<Vec<MarkedImage>> {
        self.announce_upload("the marked images", || file_bytes(marked.iter().map(|marked| &marked.image)));
        let upload = async |marked: &arbora_formats::MarkedImage| {
            let (mut by_label, mut labels) = (BTreeMap::<_, Vec<_>>::new(), Vec::new());
            for mark in &marked.marks {
                by_label.entry(mark.label).or_default().push([mark.y as usize, mark.x as usize]);
            }
            for (label, pixels) in by_label {
                labels.push((label, Blob::upload(&self.blobs, &pixels).await?, pixels.len()));
            }
            Ok(MarkedImage { image: Blob::upload(&self.blobs, &image_file(&marked.image)?).await?, labels })
        };
        in_order(marked.iter().map(upload)).await
    }

    /// Finds the recipe's weights, if it has any, and gives it the markers, if it wants them.
    pub async fn image_method(
        &self,
        recipe: Recipe,
        heads: Vec<Head>,
        markers: &[MarkedImage],
        shard_rows: Option<usize>,
    ) -> Result<Method> {
        let markers = match (recipe.base.origin(), markers) {
            (Origin::Markers, []) => return Err(needs_markers(&recipe)),
            (Origin::Markers, _) => markers.to_vec(),
            _ => Vec::new(),
        };
        let weights = match &recipe.weights {
            Some(weights) => Some(self.locate(&weights_file(weights).await?).await?),
            None => None,
        };
        Ok(Method { recipe, heads, markers, weights, shard_rows })
    }
}

/// The files, and how many of them are not of this size.
fn read_pack(paths: &[PathBuf], size: [usize; 2]) -> Result<(EncodedBlob<Vec<ImageFile>>, usize)> {
    let (files, mut others) = (paths.iter().map(|path| image_file(path)).collect::<Result<Vec<_>>>()?, 0);
    for file in &files {
        others += usize::from(picture_shape(&file.name, &file.bytes)?[..2] != size);
    }
    Ok((EncodedBlob::new(&files)?, others))
}

pub fn needs_markers(recipe: &Recipe) -> Error {
    Error::input(format!("`{}` learns its filters from markers", recipe.base.name()))
        .with_hint("pass --markers PATH, or choose a --model that needs none, such as cl or vgg-ft")
}

pub fn image_file(path: &Path) -> Result<ImageFile> {
    Ok(ImageFile { name: path.display().to_string(), bytes: read_file(path)? })
}

pub fn file_bytes<'a>(paths: impl IntoIterator<Item = &'a PathBuf>) -> u64 {
    paths.into_iter().filter_map(|path| path.metadata().ok()).map(|file| file.len()).sum()
}
