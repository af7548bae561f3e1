//! Grad-CAM and activation maximisation, of a class's score.

use ndarray::{Array3, ArrayRef3, Axis, Ix2, s};
use rand::RngExt;

use super::Flim1d;
use crate::heads::Ridge;
use crate::metrics::best_classes;
use crate::series::{Case, Ideal, Relevance, ascend, bridge_gaps, own_length};
use crate::{Error, Result, Scaling};

/// How many random directions stand in for a gradient, which thresholds do not have.
const PROBES: usize = 8;
/// The unit of change, as a share of each channel's deviation.
const UNIT: f32 = 0.15;

impl Flim1d<'_> {
    pub(crate) fn relevance(&self, Case { model, series }: Case, classes: &[u32]) -> Result<Vec<Relevance>> {
        let arrays = &model.arrays;
        let (extractor, scaling) = self.load(arrays)?;
        let weights = arrays.get::<Ix2>("ridge.weight", &[Some(self.classes), Some(scaling.scale.len())])?;
        let explain = |(series, &class): (ndarray::ArrayView2<f32>, &u32)| {
            let slopes = &weights.row(class as usize) * &scaling.scale;
            Ok(Relevance { class, parts: extractor.activation_maps(series, &slopes, &scaling.centre)? })
        };
        series.outer_iter().zip(classes).map(explain).collect()
    }

    /// Starts from whichever of the `series` scores highest for the class.
    pub(crate) fn ideals(&self, Case { model, series }: Case, classes: &[usize]) -> Result<Vec<Ideal>> {
        let (arrays, seed) = (&model.arrays, model.description.seed);
        let (extractor, scaling) = self.load(arrays)?;
        let ridge = Ridge::load(arrays, scaling.scale.len(), self.classes)?;
        let scores = |series: &ArrayRef3<f32>| {
            let features = extractor.features(series, &Vec::from_iter(0..series.dim().0), &|| false)?;
            scaling.apply_in_place(self.kernels, &features)?;
            ridge.scores(self.kernels, &features)
        };
        let best_rows = best_classes(&scores(series)?.t());
        let units = Scaling::load("input", self.shape.channels, arrays)?
            .scale
            .mapv(|scale| UNIT / scale)
            .insert_axis(Axis(1));

        let ideal = |&class: &usize| {
            let row = series.index_axis(Axis(0), best_rows[class] as usize);
            let mut start = row.slice(s![.., ..own_length(&row)]).to_owned();
            start.rows_mut().into_iter().for_each(bridge_gaps);
            let changed = |changes: Array3<f32>| changes * &units + &start;
            let score = |changes| Ok::<_, Error>(scores(&changed(changes))?.column(class).to_owned());
            let (mut rng, (channels, length)) = (seed.numbered(class).rng(), start.dim());
            let change = ascend((1, channels, length), self.shape.closed, |change| {
                let wiggles = (0..PROBES * channels).flat_map(|_| wiggle(length, &mut rng)).collect();
                let probes = Array3::from_shape_vec((PROBES, channels, length), wiggles)?;
                let gains = score(&probes + &change.view())? - score(&change.view() - &probes)?;
                let weighted = probes * gains.into_shape_with_order((PROBES, 1, 1))?;
                Ok(weighted.sum_axis(Axis(0)).insert_axis(Axis(0)))
            })?;
            let scores = [score(Array3::zeros(change.dim()))?[0], score(change.clone())?[0]];
            Ok(Ideal { series: changed(change).index_axis_move(Axis(0), 0), start, scores })
        };
        classes.iter().map(ideal).collect()
    }
}

/// Straight lines between random knots, at one of several spacings.
fn wiggle(length: usize, rng: &mut impl rand::Rng) -> Vec<f32> {
    let spacing = (length >> rng.random_range(3..6)).max(1);
    let (knots, offset) = (
        (0..length / spacing + 3).map(|_| rng.random_range(-0.3..0.3)).collect::<Vec<f32>>(),
        rng.random_range(0..spacing as u32) as usize,
    );
    let value = |at: usize| {
        let (knot, share) = (at / spacing, (at % spacing) as f32 / spacing as f32);
        knots[knot] * (1.0 - share) + knots[knot + 1] * share
    };
    (offset..offset + length).map(value).collect()
}
