//! Between tensors and the slices that fused operations work on.

use std::cell::Cell;
use std::ops::{Deref, DerefMut, Range};

use candle_core::{
    CpuStorage, DType, Device, Error, InplaceOp1, Layout, Result, Shape, Storage, Tensor, WithDType,
};

/// How many `f32` fill a cache line.
pub const LINE: usize = 16;

/// Scratch values that start on a cache line.
#[derive(Default)]
pub struct Aligned {
    values: Vec<f32>,
    span: Range<usize>,
}

impl Aligned {
    pub fn zeros(len: usize) -> Self {
        let mut zeros = Self::default();
        zeros.resize(len);
        zeros
    }

    /// Values that were there before are left in no particular order. New ones are zero.
    pub fn resize(&mut self, len: usize) {
        if self.values.len() < len + LINE {
            self.values.resize(len + LINE, 0.0);
        }
        let start = self.values.as_ptr().align_offset(LINE * size_of::<f32>()).min(LINE);
        self.span = start..start + len;
    }
}

impl Deref for Aligned {
    type Target = [f32];

    fn deref(&self) -> &[f32] {
        &self.values[self.span.clone()]
    }
}

impl DerefMut for Aligned {
    fn deref_mut(&mut self) -> &mut [f32] {
        &mut self.values[self.span.clone()]
    }
}

pub fn aligned_zeros(shape: Shape) -> Result<Tensor> {
    let count = shape.elem_count();
    let padded = Tensor::zeros(count + LINE, DType::F32, &Device::Cpu)?;
    let skipped = borrow(&padded)?.values::<f32>()?.as_ptr().align_offset(LINE * size_of::<f32>());
    padded.narrow(0, skipped.min(LINE), count)?.reshape(shape)
}

/// Fails, naming the operation, unless each tensor has the dimensions beside it.
pub fn check_shapes(operation: &'static str, expected: &[(&Tensor, &[usize])]) -> Result<()> {
    match expected.iter().find(|(tensor, dims)| tensor.dims() != *dims) {
        Some((tensor, dims)) => Err(Error::UnexpectedShape {
            msg: operation.to_owned(),
            expected: Shape::from_dims(dims),
            got: tensor.shape().clone(),
        }),
        None => Ok(()),
    }
}

/// How a reference definition stores its result.
pub fn assign(target: &Tensor, value: &Tensor) -> Result<()> {
    target.slice_set(&value.reshape(target.shape())?.contiguous()?, 0, 0)
}

/// A read lock on a contiguous CPU tensor.
pub struct Borrowed<Guard> {
    storage: Guard,
    span: Range<usize>,
}

pub fn borrow(tensor: &Tensor) -> Result<Borrowed<impl Deref<Target = Storage>>> {
    let (storage, layout) = tensor.storage_and_layout();
    Ok(Borrowed { storage, span: span(layout)? })
}

impl<Guard: Deref<Target = Storage>> Borrowed<Guard> {
    pub fn values<T: WithDType>(&self) -> Result<&[T]> {
        match &*self.storage {
            Storage::Cpu(storage) => Ok(&storage.as_slice()?[self.span.clone()]),
            _ => Err(Error::msg("a fused operation needs its tensors on the CPU")),
        }
    }
}

fn span(layout: &Layout) -> Result<Range<usize>> {
    let (start, end) = layout.contiguous_offsets().ok_or(Error::RequiresContiguous { op: "fused" })?;
    Ok(start..end)
}

/// Gives `body` mutable slices of several tensors, no two of which may share storage.
pub fn write<const N: usize>(tensors: [&Tensor; N], body: impl FnOnce([&mut [f32]; N])) -> Result<()> {
    lock_from(0, tensors, std::array::from_fn(|_| Default::default()), body)
}

/// candle gives mutable access to one tensor at a time, and only inside a custom operation, so the calls nest.
fn lock_from<const N: usize>(
    next: usize,
    tensors: [&Tensor; N],
    locked: [&mut [f32]; N],
    body: impl FnOnce([&mut [f32]; N]),
) -> Result<()> {
    let Some(tensor) = tensors.get(next) else {
        body(locked);
        return Ok(());
    };
    tensor.inplace_op1(&MutableSliceOp(Cell::new(Some(|values: &mut [f32]| {
        let mut locked: [&mut [f32]; N] = locked;
        locked[next] = values;
        lock_from(next + 1, tensors, locked, body)
    }))))
}

struct MutableSliceOp<Borrower>(Cell<Option<Borrower>>);

impl<Borrower: FnOnce(&mut [f32]) -> Result<()>> InplaceOp1 for MutableSliceOp<Borrower> {
    fn name(&self) -> &'static str {
        "fused"
    }

    fn cpu_fwd(&self, storage: &mut CpuStorage, layout: &Layout) -> Result<()> {
        match (storage, self.0.take()) {
            (CpuStorage::F32(values), Some(borrower)) => borrower(&mut values[span(layout)?]),
            _ => Err(Error::msg("a fused operation writes only f32 tensors")),
        }
    }
}

/// The values of lane `lane` among `len` values shared evenly by `lanes` lanes.
pub fn get_lane_range(len: usize, lane: usize, lanes: usize) -> Range<usize> {
    let each = len / lanes;
    lane * each..(lane + 1) * each
}

/// Runs a fused body once for each lane, compiled for the instruction set.
///
/// Inside the body, the name of each tensor that is read or written stands for its slice in that lane.
macro_rules! fused {
    ($set:expr, $lanes:expr, [$($read:ident $(: $type:ty)?),*] -> [$($written:ident),*], |$simd:pat_param| $body:expr) => {{
        $(
            let $read = $crate::memory::borrow($read)?;
            let $read = $read.values::<$crate::memory::fused!(@element $($type)?)>()?;
        )*
        $crate::memory::write([$($written),*], |[$($written),*]| {
            for lane in 0..$lanes {
                $(let $read = &$read[$crate::memory::get_lane_range($read.len(), lane, $lanes)];)*
                $(
                    let span = $crate::memory::get_lane_range($written.len(), lane, $lanes);
                    let $written = &mut $written[span];
                )*
                $crate::simd::vectorized!($set, |$simd| $body)
            }
        })
    }};
    (@element) => { f32 };
    (@element $type:ty) => { $type };
}
pub(crate) use fused;
