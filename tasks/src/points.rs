//! Shards of points to cluster: rows of a matrix, or patches around marked pixels.

use std::sync::Arc;

use arbora_learn::flim::{Extractor, Layer, LayerRecipe};
use arbora_learn::kmeans::{self, Answer, Request};
use arbora_learn::{Moments, Scaling, Tensor, to_tensor};
use arbora_store::Digest;
use serde::{Deserialize, Serialize};

use crate::codec::digest;
use crate::markers::Marks;
use crate::{Blob, Error, Result, Site, Task, Values};

/// Says how to make a shard, so any worker can take it over.
#[derive(Clone, Serialize, Deserialize)]
pub enum Points {
    Rows(Values),
    Patches {
        marks: Vec<Marks>,
        image_bands: usize,
        /// The layers learned so far, and the one that these patches are for.
        layers: Blob<Vec<Layer>>,
        next: LayerRecipe,
    },
}

impl Points {
    pub fn rows(&self) -> usize {
        match self {
            Self::Rows(values) => values.rows(),
            Self::Patches { marks, .. } => marks.iter().map(|marks| marks.range.len()).sum(),
        }
    }

    fn keep(&self, site: &Site) -> Result<Arc<Tensor>> {
        site.cached_tensor(digest(self)?, || match self {
            Self::Rows(values) => values.read_matrix(site),
            Self::Patches { marks, image_bands, layers, next } => {
                let extractor = Extractor::new(site.kernels, &layers.keep(site)?)?;
                let patches = |marks: &Marks| {
                    let (picture, pixels) =
                        (marks.image.read(site)?.decode(*image_bands)?, marks.pixels.read(site)?);
                    let pixels = pixels
                        .get(marks.range.clone())
                        .ok_or_else(|| Error::failed("a shard lies past its marks"))?;
                    Ok(to_tensor(site.kernels, &extractor.patches(&picture, pixels, *next)?)?)
                };
                Ok(Tensor::cat(&marks.iter().map(patches).collect::<Result<Vec<_>>>()?, 0)?)
            }
        })
    }

    /// The scaled points take the place of the raw ones in the worker's memory.
    fn keep_scaled(&self, site: &Site, scaling: &Scaling) -> Result<Arc<kmeans::Points>> {
        site.cached(digest(&(self, scaling))?, || {
            let raw = self.keep(site)?;
            site.context.uncache(digest(self)?);
            let points = Arc::try_unwrap(raw).or_else(|in_use| in_use.copy())?;
            scaling.apply_in_place(site.kernels, &points)?;
            let points = kmeans::Points::new(site.kernels, points)?;
            let bytes = points.bytes();
            Ok((points, bytes))
        })
    }
}

#[derive(Serialize, Deserialize)]
pub struct PointMoments {
    pub points: Points,
    pub bands: usize,
}

impl Task for PointMoments {
    type Output = Moments;

    fn shard(&self) -> Result<Option<Digest>> {
        digest(&self.points).map(Some)
    }

    fn run(self, site: &Site) -> Result<Moments> {
        Ok(Moments::of(site.kernels, &*self.points.keep(site)?, self.bands)?)
    }
}

/// One shard's part in one step of k-means.
#[derive(Serialize, Deserialize)]
pub struct ClusterStep {
    pub points: Points,
    pub first_row: usize,
    pub scaling: Arc<Scaling>,
    pub request: Arc<Request>,
}

impl Task for ClusterStep {
    type Output = Answer;
    const BRIEF: bool = true;

    fn shard(&self) -> Result<Option<Digest>> {
        digest(&self.points).map(Some)
    }

    fn run(self, site: &Site) -> Result<Answer> {
        Ok(self.request.answer(
            site.kernels,
            &*self.points.keep_scaled(site, &self.scaling)?,
            self.first_row,
        )?)
    }
}
