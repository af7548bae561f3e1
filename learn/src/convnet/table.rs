//! Series as the rows of a table, which is how the network reads them.

use arbora_kernels::Kernels;
use candle_core::Tensor;
use ndarray::{Array2, ArrayRef3, Axis, s};

use crate::Result;
use crate::series::{Shape, bridge_gaps};

/// Takes `[rows, channels, length]` to rows in which the channel varies fastest. Gaps inside a series are
/// bridged by straight lines. What is missing at either end, or is added to reach the length, is NaN.
pub fn table(series: &ArrayRef3<f32>, shape: Shape) -> Array2<f32> {
    let mut table = Array2::from_elem((series.len_of(Axis(0)), shape.values()), f32::NAN);
    for (mut row, series) in table.rows_mut().into_iter().zip(series.outer_iter()) {
        for (channel, values) in series.rows().into_iter().enumerate().take(shape.channels) {
            let mut target = row.slice_mut(s![channel..;shape.channels]);
            target.iter_mut().zip(values).for_each(|(target, &value)| *target = value);
            bridge_gaps(target);
        }
    }
    table
}

/// Stacks `make_table(lane)` of each lane as `[lanes, rows, features]`, on every thread. Missing rows are zero.
pub fn upload_tables(
    kernels: &Kernels,
    dims @ (lane_count, ..): (usize, usize, usize),
    make_table: impl Fn(usize) -> Result<Array2<f32>> + Sync,
) -> Result<Tensor> {
    let tables = kernels.zeros(dims)?;
    let uploads = kernels.parallel_map(0..lane_count, |lane| {
        let table = make_table(lane)?;
        let target = tables.get(lane)?.narrow(0, 0, table.nrows())?;
        Ok(kernels.write(&target, table.as_standard_layout().as_slice().unwrap_or_default())?)
    });
    uploads.into_iter().collect::<Result<()>>().map(|()| tables)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn channels_interleave_gaps_are_bridged_and_ends_stay_missing() {
        let gap = f32::NAN;
        let series = ndarray::array![[[1.0, gap, 3.0, gap], [gap, 5.0, 6.0, 7.0]]];
        let table = table(&series, Shape { channels: 2, length: 5, closed: false });
        let marked = table.mapv(|value| if value.is_nan() { -1.0 } else { value });
        assert_eq!(marked, ndarray::array![[1.0, -1.0, 2.0, 5.0, 3.0, 6.0, -1.0, 7.0, -1.0, -1.0]]);
    }
}
