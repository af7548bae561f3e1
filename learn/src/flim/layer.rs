use ndarray::{Array1, Array2, Array4, Axis, Ix1, Ix4};
use serde::{Deserialize, Serialize};

use super::LayerRecipe;
use crate::{Arrays, Error, Result, Scaling};

/// A learned layer: subtract `centre`, pad with zeros, convolve, add `bias`, rectify and pool.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Layer {
    pub recipe: LayerRecipe,
    /// Whether an image of three bands becomes L*a*b* on its way into a network that starts with this layer.
    pub reads_lab: bool,
    pub centre: Array1<f32>,
    /// `[filters, kernel, kernel, bands]`, with the division by each band's deviation folded in.
    pub filters: Array4<f32>,
    pub bias: Array1<f32>,
    /// What was folded in. Fine-tuning needs it; model files do not keep it.
    pub(super) scale: Array1<f32>,
}

impl Layer {
    /// A layer whose `filters` are for input that `scaling` has standardised.
    pub(super) fn folding(
        recipe: LayerRecipe,
        scaling: Scaling,
        filters: Array4<f32>,
        bias: Array1<f32>,
    ) -> Self {
        let Scaling { centre, scale } = scaling;
        Self { recipe, reads_lab: true, centre, filters: filters * &scale, bias, scale }
    }

    pub fn filter_count(&self) -> usize {
        self.filters.dim().0
    }

    pub(super) fn store(self, name: &str, arrays: &mut Arrays) {
        arrays.put(&format!("{name}.centre"), self.centre);
        arrays.put(&format!("{name}.filters"), self.filters);
        if self.bias.iter().any(|&bias| bias != 0.0) {
            arrays.put(&format!("{name}.bias"), self.bias);
        }
    }

    pub(super) fn load(name: &str, recipe: LayerRecipe, bands: usize, arrays: &Arrays) -> Result<Self> {
        let shape = [None, Some(recipe.kernel), Some(recipe.kernel), Some(bands)];
        let centre = arrays.get::<Ix1>(&format!("{name}.centre"), &[Some(bands)])?.to_owned();
        let filters = arrays.get::<Ix4>(&format!("{name}.filters"), &shape)?.to_owned();
        let (count, bias) = (filters.dim().0, format!("{name}.bias"));
        let bias = match arrays.0.contains_key(&bias) {
            true => arrays.get::<Ix1>(&bias, &[Some(count)])?.to_owned(),
            false => Array1::zeros(count),
        };
        Ok(Self { recipe, reads_lab: true, centre, filters, bias, scale: Array1::ones(bands) })
    }
}

/// Each centroid of standardised patches, at unit norm, is a filter of layer `number`.
pub fn filters_from_centroids<'a>(
    number: usize,
    recipe: LayerRecipe,
    statistics: Scaling,
    centroids: impl IntoIterator<Item = &'a Array2<f32>>,
) -> Result<Layer> {
    // A centroid this close to the mean patch has no direction but that of rounding errors.
    const LEAST_NORM: f32 = 1e-3;
    let (kernel, bands) = (recipe.kernel, statistics.centre.len());
    let mut filters = Array4::zeros((0, kernel, kernel, bands));
    for centroid in centroids.into_iter().flat_map(|centroids| centroids.rows()) {
        let norm = centroid.dot(&centroid).sqrt();
        if norm > LEAST_NORM {
            filters
                .push(Axis(0), (&centroid / norm).into_shape_with_order((kernel, kernel, bands))?.view())?;
        }
    }
    if filters.is_empty() {
        return Err(Error::FeaturelessMarkers { layer: number });
    }
    let bias = Array1::zeros(filters.dim().0);
    Ok(Layer::folding(recipe, statistics, filters, bias))
}
