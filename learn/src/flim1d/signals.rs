//! What a bank reads: a view of some channels, padded, with each value the mean of a dilation's worth. Without
//! that mean, a dilated filter would skip most of a series and see all of its noise.

use ndarray::{Array1, Array2, Array3, ArrayRef1, ArrayView2, s};

use super::layout::{Layout, View};
use crate::Scaling;
use crate::series::{bridge_gaps, own_length};

/// Some series as running sums, from which a mean of any width is one subtraction.
pub struct Tracks {
    rows: Vec<Row>,
    closed: bool,
}

struct Row {
    length: usize,
    /// For each channel and each [`View`]. A closed series goes round three times, and the second is read.
    sums: Vec<[Vec<f64>; 2]>,
}

pub struct Signals {
    /// `[rows, channels, length]`.
    pub values: Array3<f32>,
    /// At how many places in each row a patch may start.
    pub lengths: Vec<usize>,
}

impl Signals {
    /// The patch at each row and start, one to a row.
    pub fn patches(&self, layout: &Layout, places: &[(usize, usize)]) -> Array2<f32> {
        let channels = self.values.dim().1;
        let mut patches = Array2::zeros((places.len(), channels * layout.kernel));
        for (mut patch, &(row, start)) in patches.rows_mut().into_iter().zip(places) {
            for channel in 0..channels {
                for tap in 0..layout.kernel {
                    patch[channel * layout.kernel + tap] =
                        self.values[(row, channel, start + tap * layout.dilation)];
                }
            }
        }
        patches
    }
}

impl Tracks {
    /// Each series is `[channels, length]`, and `scaling` has a band for each channel.
    pub fn new<'a>(
        series: impl Iterator<Item = ArrayView2<'a, f32>>,
        scaling: &Scaling,
        closed: bool,
        mirrored: bool,
    ) -> Self {
        let row = |series: ArrayView2<f32>| {
            let length = own_length(&series);
            let own = series.slice(s![.., ..length; if mirrored { -1 } else { 1 }]);
            let bands = own.rows().into_iter().zip(scaling.centre.iter().zip(&scaling.scale));
            let sums = bands.map(|(values, (&centre, &scale))| {
                let standardise = |value| (f64::from(value) - f64::from(centre)) * f64::from(scale);
                let values = complete(&values, centre).mapv(standardise).to_vec();
                let values = if closed { values.repeat(3) } else { values };
                let steps = values.windows(2).map(|pair| pair[1] - pair[0]);
                [running_sums(values.iter().copied()), running_sums(steps)]
            });
            Row { length, sums: sums.collect() }
        };
        Self { rows: series.map(row).collect(), closed }
    }

    pub fn signals(&self, layout: &Layout, channels: &[usize]) -> Signals {
        let is_shorter = layout.view == View::Steps && !self.closed;
        let lengths: Vec<_> =
            self.rows.iter().map(|row| (row.length - usize::from(is_shorter)).max(1)).collect();
        let (longest, margin) = (lengths.iter().copied().max().unwrap_or(0), layout.reach() / 2);
        let mut values = Array3::zeros((lengths.len(), channels.len(), longest + layout.reach()));
        for ((row, &length), mut signals) in self.rows.iter().zip(&lengths).zip(values.outer_iter_mut()) {
            for (&channel, signal) in channels.iter().zip(signals.rows_mut()) {
                let (sums, signal) =
                    (&row.sums[channel][layout.view as usize], signal.into_slice().unwrap_or_default());
                if self.closed {
                    let first = length.saturating_sub(margin);
                    smooth(sums, layout.dilation, first, &mut signal[..length + layout.reach()]);
                } else {
                    smooth(sums, layout.dilation, 0, &mut signal[margin..margin + length]);
                }
            }
        }
        Signals { values, lengths }
    }
}

/// Gaps are bridged, and missing ends stay level. A channel with no values at all is at its `mean`.
fn complete(values: &ArrayRef1<f32>, mean: f32) -> Array1<f32> {
    let mut values: Array1<f32> = values.iter().copied().collect();
    bridge_gaps(values.view_mut());
    let mut held = values.iter().copied().find(|value| !value.is_nan()).unwrap_or(mean);
    for value in &mut values {
        held = if value.is_nan() { held } else { *value };
        *value = held;
    }
    values
}

fn running_sums(values: impl Iterator<Item = f64>) -> Vec<f64> {
    let mut sum = 0.0;
    let add = |value| {
        sum += value;
        sum
    };
    [0.0].into_iter().chain(values).map(add).collect()
}

/// Fills `means` with those of `width` values, centred on each place from `first` on and cut off at the ends.
fn smooth(sums: &[f64], width: usize, first: usize, means: &mut [f32]) {
    let (before, end) = (width / 2, sums.len() - 1);
    let cut_off = |centre: usize| {
        let (low, high) = (centre.saturating_sub(before).min(end), (centre + width - before).min(end));
        ((sums[high] - sums[low]) / (high - low).max(1) as f64) as f32
    };
    let start = before.saturating_sub(first).min(means.len());
    let lows = sums.get((first + start).saturating_sub(before)..).unwrap_or_default();
    let highs = lows.get(width..).unwrap_or_default();
    for ((mean, low), high) in means[start..].iter_mut().zip(lows).zip(highs) {
        *mean = (high - low) as f32 / width as f32;
    }
    for at in (0..start).chain(start + highs.len()..means.len()) {
        means[at] = cut_off(first + at);
    }
}

#[cfg(test)]
mod tests {
    use ndarray::array;

    use super::*;

    fn signal(view: View, dilation: usize, closed: bool) -> Vec<f32> {
        let series = array![[f32::NAN, 3.0, f32::NAN, 9.0, f32::NAN]];
        let scaling = Scaling { centre: array![0.0], scale: array![1.0] };
        let layout = Layout { view, filters: 32, kernel: 3, dilation, stride: 1, sees_level: true };
        let tracks = Tracks::new([series.view()].into_iter(), &scaling, closed, false);
        tracks.signals(&layout, &[0]).values.into_iter().collect()
    }

    #[test]
    fn signals_are_completed_smoothed_and_padded_or_wrapped() {
        assert_eq!(signal(View::Values, 1, false), [0.0, 3.0, 3.0, 6.0, 9.0, 0.0]);
        assert_eq!(signal(View::Steps, 1, false), [0.0, 0.0, 3.0, 3.0, 0.0]);
        assert_eq!(signal(View::Values, 3, false), [0.0, 0.0, 0.0, 3.0, 4.0, 6.0, 7.5, 0.0, 0.0, 0.0]);
        assert_eq!(signal(View::Steps, 1, true), [-6.0, 0.0, 3.0, 3.0, -6.0, 0.0]);
        assert_eq!(signal(View::Values, 2, true), [4.5, 7.5, 6.0, 3.0, 4.5, 7.5, 6.0, 3.0]);
    }
}
