//! Training on series that are shifted and mirrored at random.

use arbora_kernels::{BATCH_MULTIPLE, Kernels, SeriesShift, SeriesTable};
use candle_core::{DType, Tensor};
use ndarray::{Array2, ArrayRef1, ArrayRef2, Axis};
use rand::{Rng, RngExt};
use serde::{Deserialize, Serialize};

use super::table::upload_tables;
use crate::network::{Batch, MAX_STAGED_BATCHES, Source, StagedBatch};
use crate::series::Shape;
use crate::{Result, Scaling, Seed};

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Augmentation {
    /// The largest shift either way, as a share of the series' length.
    pub shift: f32,
    /// Whether half of the series are read backwards.
    pub flip: bool,
}

impl Augmentation {
    pub fn is_on(self) -> bool {
        self != Self::default()
    }

    /// These `rows` of a [`table`](super::table), each moved in its own way.
    pub fn apply(self, table: &ArrayRef2<f32>, rows: &[usize], shape: Shape, seed: Seed) -> Array2<f32> {
        let (mut moved, mut rng) = (table.select(Axis(0), rows), seed.rng());
        for (mut moved, &row) in moved.rows_mut().into_iter().zip(rows) {
            let shift = self.sample_shift(measure_length(&table.row(row), shape), shape, &mut rng);
            for feature in 0..shift.length as usize * shape.channels {
                let source = shift.get_source(feature / shape.channels, shape.closed);
                moved[feature] = table[(row, source * shape.channels + feature % shape.channels)];
            }
        }
        moved
    }

    /// An outline is mirrored about its first point, and any other series about its middle.
    fn sample_shift(self, length: i32, shape: Shape, rng: &mut impl Rng) -> SeriesShift {
        let max_shift = (self.shift * length as f32).round() as i64;
        let shift = rng.random_range(-max_shift..=max_shift) as i32;
        let is_flipped = self.flip && rng.random();
        let start = if is_flipped && !shape.closed { shift + length - 1 } else { shift };
        SeriesShift { start, direction: if is_flipped { -1 } else { 1 }, length }
    }
}

/// The number of positions of a table's `row`, up to its last value.
fn measure_length(row: &ArrayRef1<f32>, shape: Shape) -> i32 {
    (row.iter().rposition(|value| !value.is_nan()).unwrap_or(0) / shape.channels + 1) as i32
}

/// Each position has its own scaling, so rows are shifted first and standardized afterwards.
pub struct Augmented<'a> {
    augmentation: Augmentation,
    shape: Shape,
    unscaled: SeriesTable,
    /// Each lane's series lengths.
    lengths: Vec<Vec<i32>>,
    /// `[MAX_STAGED_BATCHES, lanes, batch, SeriesShift::LEN]`.
    shifts: Tensor,
    /// The standardized tables, for held-out rows.
    standardized: &'a Tensor,
}

impl<'a> Augmented<'a> {
    pub fn new(
        kernels: &Kernels,
        recipe: &super::Recipe,
        shape: Shape,
        lanes: &[(Array2<f32>, Scaling)],
        standardized: &'a Tensor,
    ) -> Result<Self> {
        let upload_rows = |get_row: fn(&Scaling) -> &ArrayRef1<f32>| {
            let values = lanes.iter().flat_map(|(_, scaling)| get_row(scaling)).copied();
            kernels.upload(Vec::from_iter(values), (lanes.len(), shape.values()))
        };
        let unscaled = SeriesTable {
            values: upload_tables(kernels, standardized.dims3()?, |lane| Ok(lanes[lane].0.clone()))?,
            center: upload_rows(|scaling| &scaling.centre)?,
            scale: upload_rows(|scaling| &scaling.scale)?,
            limit: Scaling::LIMIT,
            channels: shape.channels,
            is_closed: shape.closed,
        };
        let lengths = lanes
            .iter()
            .map(|(table, _)| table.outer_iter().map(|row| measure_length(&row, shape)).collect())
            .collect();
        let padded_size = recipe.training.batch.next_multiple_of(BATCH_MULTIPLE);
        let shifts = Tensor::zeros(
            (MAX_STAGED_BATCHES, lanes.len(), padded_size, SeriesShift::LEN),
            DType::U32,
            kernels.device(),
        )?;
        Ok(Self { augmentation: recipe.augmentation, shape, unscaled, lengths, shifts, standardized })
    }
}

impl Source for Augmented<'_> {
    fn stage(&self, kernels: &Kernels, batches: &[Batch]) -> Result<()> {
        let mut shifts = Vec::new();
        for batch in batches {
            for (lane, lengths) in self.lengths.iter().enumerate() {
                let (rows, seed) = batch.get_lane(lane);
                let mut rng = seed.rng();
                let real = rows
                    .iter()
                    .map(|&row| self.augmentation.sample_shift(lengths[row], self.shape, &mut rng));
                let padded = real.chain(std::iter::repeat(SeriesShift::default())).take(batch.padded_size());
                shifts.extend(padded.flat_map(SeriesShift::to_array));
            }
        }
        Ok(kernels.write(&self.shifts.narrow(0, 0, batches.len())?, &shifts)?)
    }

    fn fill(
        &self,
        kernels: &Kernels,
        batch: &Batch,
        staged: &StagedBatch,
        is_training: bool,
        input: &Tensor,
    ) -> Result<()> {
        if !is_training {
            return self.standardized.fill(kernels, batch, staged, is_training, input);
        }
        Ok(kernels.gather_shifted_batch(
            &self.unscaled,
            &staged.rows,
            &self.shifts.get(staged.index)?,
            input,
        )?)
    }

    fn is_capturable(&self) -> bool {
        true
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    fn outcomes(augmentation: Augmentation, closed: bool) -> BTreeSet<String> {
        let (table, shape) =
            (ndarray::array![[1.0, 2.0, 3.0, 4.0, f32::NAN]], Shape { channels: 1, length: 5, closed });
        let moved = augmentation.apply(&table, &[0; 100], shape, Seed(1));
        moved
            .rows()
            .into_iter()
            .map(|row| row.iter().map(|&value| (value as u8).to_string()).collect())
            .collect()
    }

    #[test]
    fn series_move_within_their_own_length_and_outlines_wrap() {
        let (shift, flip) =
            (Augmentation { shift: 0.25, flip: false }, Augmentation { shift: 0.0, flip: true });
        assert!(outcomes(shift, false).iter().eq(["11230", "12340", "23440"]));
        assert!(outcomes(shift, true).iter().eq(["12340", "23410", "41230"]));
        assert!(outcomes(flip, false).iter().eq(["12340", "43210"]));
        assert!(outcomes(flip, true).iter().eq(["12340", "14320"]));
    }
}
