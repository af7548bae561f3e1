//! Batches of series that are shifted and mirrored.

use bytemuck::{Pod, Zeroable};
use candle_core::{Result, Tensor};

use super::get_activation_dims;
use crate::cuda::Grid;
use crate::memory::{borrow, check_shapes, write};
use crate::{Backend, Kernels};

/// Position `p` of a series of `length` positions reads position `start + direction · p`. A length of 0 marks padding.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub struct SeriesShift {
    pub start: i32,
    pub direction: i32,
    pub length: i32,
}

impl SeriesShift {
    /// The number of `u32` values in the struct.
    pub const LEN: usize = size_of::<Self>() / size_of::<u32>();

    pub fn to_array(self) -> [u32; Self::LEN] {
        bytemuck::cast(self)
    }

    /// The position that `position` reads. A closed series wraps around, and any other repeats its end values.
    pub fn get_source(self, position: usize, is_closed: bool) -> usize {
        let source = self.start + self.direction * position as i32;
        (if is_closed { source.rem_euclid(self.length) } else { source.clamp(0, self.length - 1) }) as usize
    }
}

/// Series that are standardized only after they are shifted.
pub struct SeriesTable {
    /// `[lanes, rows, features]`, with the channel varying fastest. Missing values are NaN, and standardize to 0.
    pub values: Tensor,
    /// Both are `[lanes, features]`.
    pub center: Tensor,
    pub scale: Tensor,
    /// The largest magnitude of a standardized value.
    pub limit: f32,
    pub channels: usize,
    pub is_closed: bool,
}

impl Kernels {
    /// Like [`Self::gather_batch`]. `shifts` is `[lanes, batch, SeriesShift::LEN]`.
    pub fn gather_shifted_batch(
        &self,
        table: &SeriesTable,
        rows: &Tensor,
        shifts: &Tensor,
        output: &Tensor,
    ) -> Result<()> {
        let (lanes, features, batch) = get_activation_dims(output)?;
        let &SeriesTable { ref values, ref center, ref scale, limit, channels, is_closed } = table;
        let row_count = values.dim(1)?;
        check_shapes(
            "gather_shifted_batch",
            &[
                (values, &[lanes, row_count, features]),
                (center, &[lanes, features]),
                (scale, &[lanes, features]),
                (rows, &[lanes, batch]),
                (shifts, &[lanes, batch, SeriesShift::LEN]),
            ],
        )?;
        match self.backend {
            Backend::Reference | Backend::Cpu(_) => {
                let guards =
                    (borrow(values)?, borrow(center)?, borrow(scale)?, borrow(rows)?, borrow(shifts)?);
                let (values, center, scale): (&[f32], &[f32], &[f32]) =
                    (guards.0.values()?, guards.1.values()?, guards.2.values()?);
                let rows = guards
                    .3
                    .values::<u32>()?
                    .iter()
                    .zip(bytemuck::cast_slice::<u32, SeriesShift>(guards.4.values()?));
                write([output], |[output]| {
                    output.fill(0.0);
                    for (index, (&row, shift)) in rows.enumerate() {
                        let (lane, column) = (index / batch, index % batch);
                        let series = &values[(lane * row_count + row as usize) * features..][..features];
                        for position in 0..shift.length as usize {
                            let source =
                                &series[shift.get_source(position, is_closed) * channels..][..channels];
                            for (feature, value) in (lane * features + position * channels..).zip(source) {
                                let value = (value - center[feature]) * scale[feature];
                                output[feature * batch + column] =
                                    if value.is_nan() { 0.0 } else { value.clamp(-limit, limit) };
                            }
                        }
                    }
                })
            }
            Backend::Cuda(ref cuda) => cuda.launch(
                "gather_shifted_batch",
                Grid::per_value(features * batch, lanes),
                &[
                    values, rows, shifts, center, scale, &limit, output, &row_count, &features, &channels,
                    &is_closed, &batch,
                ],
            ),
        }
    }
}
