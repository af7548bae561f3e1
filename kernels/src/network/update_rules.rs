//! The optimizers' arithmetic on the CPU, a vector at a time.

use pulp::Simd;

use super::OptimizerSettings;
use crate::simd::{Vector, load, prefetch, store};

pub(super) trait UpdateRule {
    /// Updates up to a vector of `values`, which start at index `offset` in their lane.
    fn apply<S: Simd>(
        &mut self,
        simd: S,
        gradient: Vector<S>,
        values: &mut [f32],
        first_moments: &mut [f32],
        offset: usize,
    );

    /// Prefetches any other state of `count` values from `offset`.
    #[inline(always)]
    fn prefetch(&self, _offset: usize, _count: usize) {}
}

pub(super) struct NesterovRule(OptimizerSettings);

impl NesterovRule {
    #[inline(always)]
    pub fn new(settings: &[f32]) -> Self {
        Self(OptimizerSettings::from_slice(settings))
    }
}

impl UpdateRule for NesterovRule {
    #[inline(always)]
    fn apply<S: Simd>(
        &mut self,
        simd: S,
        mut gradient: Vector<S>,
        values: &mut [f32],
        velocity: &mut [f32],
        _: usize,
    ) {
        let OptimizerSettings { rate, momentum, weight_decay, .. } = self.0;
        let (current, momentum) = (load(simd, values), Vector::splat(simd, momentum));
        if weight_decay != 0.0 {
            gradient = Vector::splat(simd, weight_decay).mul_add(current, gradient);
        }
        let new_velocity = momentum.mul_add(load(simd, velocity), gradient);
        store(velocity, new_velocity);
        store(values, Vector::splat(simd, -rate).mul_add(momentum.mul_add(new_velocity, gradient), current));
    }
}

pub(super) struct AdamRule<'a> {
    settings: OptimizerSettings,
    square: &'a mut [f32],
}

impl<'a> AdamRule<'a> {
    #[inline(always)]
    pub fn new(settings: &[f32], square: &'a mut [f32]) -> Self {
        Self { settings: OptimizerSettings::from_slice(settings), square }
    }
}

impl UpdateRule for AdamRule<'_> {
    #[inline(always)]
    fn apply<S: Simd>(
        &mut self,
        simd: S,
        gradient: Vector<S>,
        values: &mut [f32],
        mean: &mut [f32],
        offset: usize,
    ) {
        let OptimizerSettings { rate, momentum, square_momentum, epsilon, weight_decay, weight_scale } =
            self.settings;
        let square = &mut self.square[offset..][..values.len().min(S::F32_LANES)];
        let gradient = Vector::splat(simd, weight_decay).mul_add(load(simd, values), gradient);
        let new_mean = Vector::splat(simd, momentum)
            .mul_add(load(simd, mean), Vector::splat(simd, 1.0 - momentum) * gradient);
        let new_square = Vector::splat(simd, square_momentum)
            .mul_add(load(simd, square), Vector::splat(simd, 1.0 - square_momentum) * gradient * gradient);
        let change = new_mean / (new_square.sqrt() + Vector::splat(simd, epsilon));
        let scaled = Vector::splat(simd, weight_scale) * load(simd, values);
        store(mean, new_mean);
        store(square, new_square);
        store(values, Vector::splat(simd, -rate).mul_add(change, scaled));
    }

    #[inline(always)]
    fn prefetch(&self, offset: usize, count: usize) {
        prefetch(self.square, offset, count);
    }
}
