//! What models of images need beyond the rows: markers, and pretrained weights.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::path::PathBuf;

use arbora_formats::{Dataset, Labels, MarkedImage, Rows, read_markers};
use arbora_learn::Recipe;
use arbora_learn::flim::{self, Origin};
use arbora_plans::cv::ImageSet;
use arbora_tasks::{Error, Result};
use clap::{Args, value_parser};

use super::findings::Model;
use crate::hub::weights_file;
use crate::images::needs_markers;
use crate::inputs::input_of;
use crate::session::Session;

#[derive(Args)]
#[command(next_help_heading = "Markers")]
pub struct Marking {
    /// A marker file or label image, or a folder of them. The images that they mark are never tested
    #[arg(long, value_name = "PATH")]
    pub markers: Option<PathBuf>,
    /// Learn filters from so many of the marked images, with a result for each number
    #[arg(long, value_name = "N", value_delimiter = ',', requires = "markers", value_parser = value_parser!(u32).range(1..))]
    marked_images: Vec<u32>,
    /// How many patches make a shard [default: about 16 MB of them]
    #[arg(long, value_name = "N")]
    shard_rows: Option<NonZeroUsize>,
}

impl Marking {
    pub fn marked_images(&self) -> Vec<Option<usize>> {
        super::sweep(&self.marked_images)
    }

    pub fn read(&self, dataset: &Dataset) -> Result<Vec<MarkedImage>> {
        let marked = match (&self.markers, &dataset.rows) {
            (None, _) => Vec::new(),
            (Some(markers), Rows::Images(paths)) => read_markers(markers, paths)?,
            (Some(_), Rows::Series(_)) => {
                return Err(Error::input("it holds series, and --markers are for images").at(&dataset.name));
            }
        };
        match self.marked_images.iter().find(|&&count| count as usize > marked.len()) {
            Some(count) => {
                Err(Error::input(format!("{count} marked images are wanted, but there are {}", marked.len()))
                    .with_hint("lower --marked-images"))
            }
            None => Ok(marked),
        }
    }

    /// Nothing, unless the data set holds images and one of the models learns from their pixels.
    pub async fn upload(
        &self,
        session: &Session,
        models: &[Model],
        dataset: &Dataset,
        labels: &Labels,
        marked: &[MarkedImage],
    ) -> Result<Option<ImageSet>> {
        let recipes: Vec<_> =
            models.iter().flat_map(|model| &model.candidate.variants).filter_map(of_images).collect();
        let (Rows::Images(paths), false) = (&dataset.rows, recipes.is_empty()) else { return Ok(None) };
        let markers = match recipes.iter().find(|recipe| recipe.base.origin() == Origin::Markers) {
            Some(recipe) if marked.is_empty() => return Err(needs_markers(recipe)),
            Some(_) => session.upload_markers(marked).await?,
            None => Vec::new(),
        };
        let mut weights = BTreeMap::new();
        for name in recipes.iter().filter_map(|recipe| recipe.weights.as_ref()) {
            if !weights.contains_key(name) {
                weights.insert(name.clone(), session.locate(&weights_file(name).await?).await?);
            }
        }
        let size = input_of(&dataset.rows)?.image_size().unwrap_or_default();
        let examples = session.upload_labelled_images(&dataset.name, paths, size, labels).await?;
        Ok(Some(ImageSet { examples, markers, weights, shard_rows: self.shard_rows.map(NonZeroUsize::get) }))
    }
}

fn of_images(recipe: &Recipe) -> Option<&flim::Recipe> {
    if let Recipe::Flim(recipe) = recipe { Some(recipe) } else { None }
}
