//! All the banks of one model: from series to raw features.

use arbora_kernels::{Kernels, STATISTIC_COUNT, compute_wave_weights};
use candle_core::Tensor;
use ndarray::{Array1, Array2, Array3, ArrayRef1, ArrayRef3, ArrayView2, Axis, Ix1, Ix2, Ix3, array, s};

use super::layout::{Layout, View, deal_channels, layouts};
use super::signals::Tracks;
use super::{Recipe, filters};
use crate::heads::load_classes;
use crate::series::{Shape, own_length, spread};
use crate::{Arrays, Error, Moments, Result, Scaling, Seed, to_tensor};

/// Series are taken about this many values at a time, so that all banks find them in cache.
const VALUES_AT_ONCE: usize = 1 << 14;
const MOST_ROWS_AT_ONCE: usize = 64;
/// A GPU takes this many times as much, since each launch has a fixed cost.
const GPU_BATCH_FACTOR: usize = 8;
/// Patches come from this many series, or from fewer if they would hold more values than this.
const SAMPLE_ROWS: usize = 256;
const SAMPLE_VALUES: usize = 1 << 22;

pub struct Extractor<'a> {
    kernels: &'a Kernels,
    recipe: &'a Recipe,
    closed: bool,
    /// The median length of the training series.
    typical: usize,
    scaling: Scaling,
    banks: Vec<Bank>,
}

struct Bank {
    layout: Layout,
    channels: Vec<usize>,
    filters: Array3<f32>,
    thresholds: Array2<f32>,
    /// The filters and the thresholds, on the device.
    tensors: [Tensor; 2],
}

impl Bank {
    fn new(
        kernels: &Kernels,
        layout: Layout,
        channels: Vec<usize>,
        filters: Array3<f32>,
        thresholds: Array2<f32>,
    ) -> Result<Self> {
        let tensors = [to_tensor(kernels, &filters)?, to_tensor(kernels, &thresholds)?];
        Ok(Self { layout, channels, filters, thresholds, tensors })
    }
}

impl<'a> Extractor<'a> {
    /// Learns from the first of the `shuffled` rows. No label plays any part.
    pub fn learn(
        kernels: &'a Kernels,
        recipe: &'a Recipe,
        shape: Shape,
        series: &ArrayRef3<f32>,
        shuffled: &[usize],
        seed: Seed,
    ) -> Result<Self> {
        let taken = (SAMPLE_VALUES / shape.values()).clamp(1, SAMPLE_ROWS).min(shuffled.len());
        let sample = series.select(Axis(0), &shuffled[..taken]);
        let mut lengths: Vec<_> = sample.outer_iter().map(|row| own_length(&row)).collect();
        let typical = *lengths.select_nth_unstable(taken / 2).1;
        let by_channel = sample.view().permuted_axes([0, 2, 1]);
        let by_channel = by_channel.to_shape((sample.len() / shape.channels, shape.channels))?;
        let scaling = Moments::of_known(&by_channel).standardising(0.0);

        let tracks = Tracks::new(sample.outer_iter(), &scaling, shape.closed, false);
        let layouts = layouts(recipe, shape.channels, typical);
        let dealt = deal_channels(shape.channels, layouts.len(), seed.named("channels"));
        let learn = |(number, (layout, channels)): (usize, (Layout, Vec<usize>))| {
            let signals = tracks.signals(&layout, &channels);
            let (filters, thresholds) =
                filters::learn(&kernels.on_host(), recipe, &layout, &signals, seed.numbered(number))?;

            Bank::new(kernels, layout, channels, filters, thresholds)
        };
        let banks = kernels.parallel_map(layouts.into_iter().zip(dealt).enumerate(), learn);
        let banks = banks.into_iter().collect::<Result<_>>()?;
        Ok(Self { kernels, recipe, closed: shape.closed, typical, scaling, banks })
    }

    /// A row of features for each of these `rows` of `series`.
    pub fn features(
        &self,
        series: &ArrayRef3<f32>,
        rows: &[usize],
        is_cancelled: &dyn Fn() -> bool,
    ) -> Result<Tensor> {
        let (_, channels, length) = series.dim();
        if channels != self.scaling.centre.len() || length == 0 {
            return Err(Error::Malformed("series".to_owned()));
        }
        let factor = if self.kernels.is_gpu() { GPU_BATCH_FACTOR } else { 1 };
        let at_once = (factor * VALUES_AT_ONCE / (channels * length)).clamp(1, factor * MOST_ROWS_AT_ONCE);
        let features = self.kernels.zeros((rows.len(), self.recipe.features()))?;
        let mut first = 0;
        for rows in rows.chunks(at_once * self.kernels.threads()) {
            if is_cancelled() {
                return Err(Error::Cancelled);
            }
            for part in self.kernels.parallel_map(rows.chunks(at_once), |rows| self.part(series, rows)) {
                let part = part?;
                features.slice_set(&part, 0, first)?;
                first += part.dim(0)?;
            }
        }
        Ok(features)
    }

    fn part(&self, series: &ArrayRef3<f32>, rows: &[usize]) -> Result<Tensor> {
        let side = |mirrored| {
            let series = rows.iter().map(|&row| series.index_axis(Axis(0), row));
            self.summarise(&Tracks::new(series, &self.scaling, self.closed, mirrored), rows.len())
        };
        Ok(if self.flips() { (side(false)? + side(true)?)? } else { side(false)? })
    }

    fn summarise(&self, tracks: &Tracks, rows: usize) -> Result<Tensor> {
        let features = self.kernels.zeros((rows, self.recipe.features()))?;
        for (number, Bank { layout, channels, tensors: [filters, thresholds], .. }) in
            self.banks.iter().enumerate()
        {
            let (signals, &Layout { dilation, stride, .. }) = (tracks.signals(layout, channels), layout);
            let positions: Vec<_> = signals.lengths.iter().map(|length| length.div_ceil(stride)).collect();
            let waves = self.waves(number);
            self.kernels.summarize_responses(
                arbora_kernels::Bank { filters, thresholds, waves, dilation, stride },
                &to_tensor(self.kernels, &signals.values)?,
                &positions,
                &features,
                number * layout.filters * STATISTIC_COUNT,
            )?;
        }
        Ok(features)
    }

    fn flips(&self) -> bool {
        self.recipe.flip.unwrap_or(self.closed)
    }

    fn waves(&self, bank: usize) -> [f32; 2] {
        [0, 1].map(|side| self.recipe.waves[(2 * bank + side) % self.recipe.waves.len()])
    }

    /// For each view, what each position of one series adds to a score with these `slopes`, through the shares
    /// of responses above their thresholds. `usual` is the mean of each feature.
    pub fn activation_maps(
        &self,
        series: ArrayView2<f32>,
        slopes: &ArrayRef1<f32>,
        usual: &ArrayRef1<f32>,
    ) -> Result<Vec<(String, Array1<f32>)>> {
        let mut maps = Array2::zeros((2, series.ncols()));
        let sides = if self.flips() { &[false, true][..] } else { &[false] };
        for &mirrored in sides {
            let tracks = Tracks::new([series].into_iter(), &self.scaling, self.closed, mirrored);
            let mut maps = maps.slice_mut(s![.., ..own_length(&series); if mirrored { -1 } else { 1 }]);
            for (number, Bank { layout, channels, filters, thresholds, .. }) in self.banks.iter().enumerate()
            {
                let signals = tracks.signals(layout, channels);
                let starts =
                    Vec::from_iter((0..signals.lengths[0]).step_by(layout.stride).map(|start| (0, start)));
                let patches = signals.patches(layout, &starts);
                let responses = patches.dot(&filters.to_shape((patches.ncols(), layout.filters))?);
                for (position, weights) in compute_wave_weights(self.waves(number), starts.len()).enumerate()
                {
                    let term = |((side, filter), &threshold): ((usize, usize), &f32)| {
                        let feature =
                            |statistic| (number * STATISTIC_COUNT + statistic) * layout.filters + filter;
                        let surprise = f32::from(responses[(position, filter)] > threshold)
                            - usual[feature(side)] / sides.len() as f32;
                        surprise * (slopes[feature(side)] + slopes[feature(2 + side)] * weights[side])
                    };
                    let value = thresholds.indexed_iter().map(term).sum::<f32>() / starts.len() as f32;
                    let first =
                        starts[position].1 as isize - (layout.reach() / 2 + layout.dilation / 2) as isize;
                    let (mut map, firsts) =
                        (maps.row_mut(layout.view as usize), (first..).step_by(layout.dilation));
                    for (first, share) in firsts.zip(layout.tap_shares(&patches.row(position))) {
                        spread(&mut map, value * share, first, layout.dilation, self.closed);
                    }
                }
            }
        }
        let named = |(view, name): (View, &str)| (name.to_owned(), maps.row(view as usize).to_owned());
        Ok([(View::Values, "values"), (View::Steps, "steps")].map(named).into())
    }

    pub fn store(self, arrays: &mut Arrays) {
        arrays.put("input.length", array![self.typical as f32]);
        self.scaling.store("input", arrays);
        for (number, bank) in (1..).zip(self.banks) {
            let channels: Array1<_> = bank.channels.iter().map(|&channel| channel as f32).collect();
            arrays.put(&format!("bank{number}.channels"), channels);
            arrays.put(&format!("bank{number}.filters"), bank.filters);
            arrays.put(&format!("bank{number}.thresholds"), bank.thresholds);
        }
    }

    pub fn load(kernels: &'a Kernels, recipe: &'a Recipe, shape: Shape, arrays: &Arrays) -> Result<Self> {
        let typical = (arrays.get::<Ix1>("input.length", &[Some(1)])?[0] as usize).min(shape.length);
        let load = |(number, layout): (usize, Layout)| {
            let name = |part| format!("bank{number}.{part}");
            let channels = load_classes(arrays, &name("channels"), None, shape.channels)?;
            let dims = [channels.len(), layout.kernel, layout.filters].map(Some);
            let filters = arrays.get::<Ix3>(&name("filters"), &dims)?.to_owned();
            let thresholds = arrays.get::<Ix2>(&name("thresholds"), &[Some(2), dims[2]])?.to_owned();
            Bank::new(kernels, layout, channels, filters, thresholds)
        };
        let banks = (1..).zip(layouts(recipe, shape.channels, typical)).map(load).collect::<Result<_>>()?;
        let scaling = Scaling::load("input", shape.channels, arrays)?;
        Ok(Self { kernels, recipe, closed: shape.closed, typical, scaling, banks })
    }
}
