//! FLIM's idea, for series: filters that are centroids of patches, and no backpropagation.
//!
//! Banks of filters look at the values and at their steps, each at its own dilation. A few statistics of each
//! filter's responses are the features, and ridge regression is the head.

mod explanation;
mod extractor;
mod filters;
mod layout;
mod recipe;
mod scaling;
mod signals;
#[cfg(test)]
mod tests;

use arbora_kernels::Kernels;
use candle_core::Tensor;
use ndarray::{Array2, ArrayRef3, Axis};
use rand::seq::SliceRandom;

use extractor::Extractor;
pub use recipe::Recipe;

use crate::folds::classes_present;
use crate::heads::{Ridge, Scatter};
use crate::recipe::MAX_VALUES;
use crate::series::{Examples, Fitted, Shape};
use crate::{Arrays, Error, Result, Scaling, to_matrix};

/// Where not all rows' features are needed together, this many exist at a time.
const ROWS_AT_ONCE: usize = 2048;

pub struct Flim1d<'a> {
    kernels: &'a Kernels,
    recipe: &'a Recipe,
    shape: Shape,
    classes: usize,
}

impl<'a> Flim1d<'a> {
    pub fn new(kernels: &'a Kernels, recipe: &'a Recipe, shape: Shape, classes: usize) -> Result<Self> {
        recipe.check()?;
        Ok(Self { kernels, recipe, shape, classes })
    }

    pub fn fit(&self, examples: &Examples, is_cancelled: &dyn Fn() -> bool) -> Result<Fitted> {
        let (&Self { kernels, recipe, shape, classes }, Examples { series, labels, seed }) = (self, examples);
        examples.check(classes)?;
        classes_present(labels)?;
        let values = labels.len().min(recipe.features()) * recipe.features();
        if values > MAX_VALUES {
            return Err(Error::TooLarge { values, limit: MAX_VALUES });
        }
        let mut rows: Vec<_> = (0..labels.len()).collect();
        rows.shuffle(&mut seed.named("order").rng());
        let extractor = Extractor::learn(kernels, recipe, shape, series, &rows, *seed)?;
        let labels_of = |rows: &[usize]| rows.iter().map(|&row| labels[row]).collect::<Vec<_>>();

        // With more rows than features, a few give the scaling and choose the penalty, and the rest stream by.
        let are_many = rows.len() > recipe.features();
        let (first, rest) =
            rows.split_at(if are_many { ROWS_AT_ONCE.min(rows.len() / 4) } else { rows.len() });
        let features = extractor.features(series, first, is_cancelled)?;
        let scaling = scaling::of_features(kernels, &features, &labels_of(first), classes, recipe.emphasis)?;
        scaling.apply_in_place(kernels, &features)?;
        let ridge = if are_many {
            let mut scatter = Scatter::new(kernels, recipe.features(), classes)?;
            for rows in rest.chunks(ROWS_AT_ONCE) {
                let features = extractor.features(series, rows, is_cancelled)?;
                scaling.apply_in_place(kernels, &features)?;
                scatter.add(&features, &labels_of(rows))?;
            }
            scatter.fit(&features, &labels_of(first), &recipe.penalties)?
        } else {
            Ridge::fit(kernels, &features, &labels_of(first), classes, &recipe.penalties)?
        };

        let mut fitted = Fitted::default();
        extractor.store(&mut fitted.arrays);
        scaling.store("features", &mut fitted.arrays);
        ridge.store(&mut fitted.arrays);
        Ok(fitted)
    }

    /// Every row's score for each class.
    pub fn scores(&self, arrays: &Arrays, series: &ArrayRef3<f32>) -> Result<Array2<f32>> {
        let ridge = Ridge::load(arrays, self.recipe.features(), self.classes)?;
        self.map_features(arrays, series, self.classes, |features| ridge.scores(self.kernels, features))
    }

    /// Every row's features, as the head reads them.
    pub fn features(&self, arrays: &Arrays, series: &ArrayRef3<f32>) -> Result<Array2<f32>> {
        self.map_features(arrays, series, self.recipe.features(), to_matrix)
    }

    fn load(&self, arrays: &Arrays) -> Result<(Extractor<'_>, Scaling)> {
        let extractor = Extractor::load(self.kernels, self.recipe, self.shape, arrays)?;
        Ok((extractor, Scaling::load("features", self.recipe.features(), arrays)?))
    }

    fn map_features(
        &self,
        arrays: &Arrays,
        series: &ArrayRef3<f32>,
        columns: usize,
        map: impl Fn(&Tensor) -> Result<Array2<f32>>,
    ) -> Result<Array2<f32>> {
        let (extractor, scaling) = self.load(arrays)?;
        let mut mapped = Array2::zeros((0, columns));
        for rows in Vec::from_iter(0..series.dim().0).chunks(ROWS_AT_ONCE) {
            let features = extractor.features(series, rows, &|| false)?;
            scaling.apply_in_place(self.kernels, &features)?;
            mapped.append(Axis(0), map(&features)?.view())?;
        }
        mapped.iter().all(|value| value.is_finite()).then_some(mapped).ok_or(Error::Overflow)
    }
}
