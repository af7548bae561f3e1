//! Missing values, which are NaN: gaps inside a series, and the tails of shorter ones.

use ndarray::{ArrayRef2, ArrayViewMut1};

/// Where one series, `[channels, length]`, ends.
pub fn own_length(series: &ArrayRef2<f32>) -> usize {
    let last =
        series.rows().into_iter().filter_map(|values| values.iter().rposition(|value| !value.is_nan()));
    last.max().unwrap_or(0) + 1
}

/// Joins the known values by straight lines. What is missing at either end stays so.
pub fn bridge_gaps(mut values: ArrayViewMut1<f32>) {
    let mut last_known = None;
    for end in 0..values.len() {
        if values[end].is_nan() {
            continue;
        }
        let start = last_known.replace(end).unwrap_or(end);
        for gap in start + 1..end {
            let share = (gap - start) as f32 / (end - start) as f32;
            values[gap] = values[start] * (1.0 - share) + values[end] * share;
        }
    }
}
