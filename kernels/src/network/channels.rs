//! Loops over the values of each channel, at every position and in every row of a batch.
//!
//! One channel's positions often lie 2ⁿ bytes apart, where they would crowd into one set of the cache. So a few
//! neighboring channels go together.

use pulp::Simd;

use crate::simd::tile::each;
use crate::simd::{Vector, vectors_mut};

pub const GROUP_SIZE: usize = 8;

/// Where a vector is: in its lane and in the batch, counted in vectors, and in its group of channels.
#[derive(Clone, Copy)]
pub struct VectorIndex {
    pub at: usize,
    pub row: usize,
    pub member: usize,
}

/// Up to [`GROUP_SIZE`] channels of one lane of an activation.
#[derive(Clone, Copy)]
pub struct Group<S> {
    simd: S,
    first: usize,
    channels: usize,
    /// In vectors.
    batch: usize,
    len: usize,
}

pub fn groups<S: Simd>(simd: S, channels: usize, batch: usize, len: usize) -> impl Iterator<Item = Group<S>> {
    let (batch, len) = (batch / S::F32_LANES, len / S::F32_LANES);
    (0..channels).step_by(GROUP_SIZE).map(move |first| Group { simd, first, channels, batch, len })
}

impl<S: Simd> Group<S> {
    /// The members' values, of one for each channel. A short group repeats its last.
    #[inline(always)]
    pub fn get(self, values: &[f32]) -> [f32; GROUP_SIZE] {
        each(|member| values[(self.first + member).min(self.channels - 1)])
    }

    /// The inverse of [`Self::get`].
    #[inline(always)]
    pub fn set(self, values: &mut [f32], member_values: [f32; GROUP_SIZE]) {
        values[self.first..]
            .iter_mut()
            .zip(member_values)
            .for_each(|(value, member_values)| *value = member_values);
    }

    /// Replaces each of the members' vectors in `target`, given its position and what it was.
    #[inline(always)]
    pub fn update(self, target: &mut [f32], new: impl Fn(VectorIndex, Vector<S>) -> Vector<S>) {
        let target = vectors_mut(self.simd, target);
        self.visit(
            #[inline(always)]
            |vector_index| {
                target[vector_index.at] =
                    new(vector_index, Vector::new(self.simd, target[vector_index.at])).raw
            },
        );
    }

    /// For each member, the sum of its vectors' terms.
    #[inline(always)]
    pub fn sums(self, term: impl Fn(VectorIndex) -> Vector<S>) -> [f32; GROUP_SIZE] {
        let (mut sums, mut totals) = ([Vector::splat(self.simd, 0.0); GROUP_SIZE], [0.0; GROUP_SIZE]);
        self.visit(
            #[inline(always)]
            |vector_index| sums[vector_index.member] += term(vector_index),
        );
        for member in 0..GROUP_SIZE {
            totals[member] = sums[member].sum();
        }
        totals
    }

    #[inline(always)]
    fn visit(self, mut visit: impl FnMut(VectorIndex)) {
        let (mut start, count) = (self.first * self.batch, self.channels - self.first);
        while start < self.len {
            for row in 0..self.batch {
                for member in 0..GROUP_SIZE {
                    if member < count {
                        visit(VectorIndex { at: start + member * self.batch + row, row, member });
                    }
                }
            }
            start += self.channels * self.batch;
        }
    }
}
