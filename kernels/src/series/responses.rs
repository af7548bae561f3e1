//! Slides a bank of filters along series, and keeps a few statistics of each filter's responses.

use std::collections::BTreeMap;
use std::f32::consts::PI;
use std::ops::Range;

use candle_core::{DType, Result, Tensor, bail};
use pulp::Simd;

use crate::cuda::Grid;
use crate::memory::{check_shapes, fused};
use crate::simd::tile::{self, Left, MAX_ROWS, Tile};
use crate::simd::{Vector, load, store, vectors_mut};
use crate::{Backend, Kernels};

/// In this order: the fractions of positions above the first and the second threshold; the same with each position
/// weighted by a wave, which tells where they lie; the largest response; and the root of the fraction of positions
/// where no competing filter is larger.
pub const STATISTIC_COUNT: usize = 6;
/// The width of the widest tile.
pub const FILTER_MULTIPLE: usize = 32;
/// Filters compete if their indices differ by a multiple of this.
const COMPETITION_GROUPS: usize = 16;
/// Responses exist for this many positions at a time, which stay in the first-level cache.
const BLOCK: usize = 48;
/// `POSITIONS` in `cuda/series.cu`.
const CUDA_BLOCK: usize = 8;

#[derive(Clone, Copy)]
pub struct Bank<'a> {
    /// `[channels, taps, filters]`.
    pub filters: &'a Tensor,
    /// `[2, filters]`.
    pub thresholds: &'a Tensor,
    /// For each threshold, how many half periods its cosine wave has along the series.
    pub waves: [f32; 2],
    pub dilation: usize,
    pub stride: usize,
}

/// The weight of each position under each wave.
pub fn compute_wave_weights(waves: [f32; 2], positions: usize) -> impl Iterator<Item = [f32; 2]> {
    (0..positions)
        .map(move |offset| waves.map(|wave| (PI * wave * (offset as f32 + 0.5) / positions as f32).cos()))
}

impl Kernels {
    /// Writes `[STATISTIC_COUNT, filters]` values into each row of `features`, from `first_column` on. Each series
    /// has its own number of `positions`.
    pub fn summarize_responses(
        &self,
        bank: Bank,
        series: &Tensor,
        positions: &[usize],
        features: &Tensor,
        first_column: usize,
    ) -> Result<()> {
        let Bank { filters, thresholds, dilation, stride, .. } = bank;
        let ((channels, taps, count), length) = (filters.dims3()?, series.dim(2)?);
        let (rows, columns) = (positions.len(), features.dim(1)?.max(first_column + STATISTIC_COUNT * count));
        check_shapes(
            "summarize_responses",
            &[(series, &[rows, channels, length]), (thresholds, &[2, count]), (features, &[rows, columns])],
        )?;
        let fits =
            |&positions: &usize| positions > 0 && (positions - 1) * stride + (taps - 1) * dilation < length;
        if filters.elem_count() == 0 || count % FILTER_MULTIPLE != 0 || !positions.iter().all(fits) {
            bail!("summarize_responses: filters of {:?} do not fit {:?}", filters.shape(), series.shape());
        }
        match self.backend {
            Backend::Reference => {
                features.slice_set(&summarize_reference(bank, series, positions)?, 1, first_column)
            }
            Backend::Cpu(set) => {
                let runs: Vec<_> = (0..channels).map(|channel| channel * length).collect();
                let mut weights = BTreeMap::new();
                for &positions in positions {
                    weights
                        .entry(positions)
                        .or_insert_with(|| Vec::from_iter(compute_wave_weights(bank.waves, positions)));
                }
                let (block, best) = (&self.zeros((BLOCK, count))?, &self.zeros((BLOCK, COMPETITION_GROUPS))?);
                fused!(set, 1, [series, filters, thresholds] -> [features, block, best], |simd| {
                    let rows = series.chunks_exact(channels * length).zip(features.chunks_exact_mut(columns));
                    for ((values, features), &positions) in rows.zip(positions) {
                        let totals = &mut features[first_column..][..STATISTIC_COUNT * count];
                        totals.fill(0.0);
                        totals[4 * count..5 * count].fill(f32::NEG_INFINITY);
                        for (first, weights) in (0..).step_by(BLOCK).zip(weights[&positions].chunks(BLOCK)) {
                            let left = Left { values, starts: [0; MAX_ROWS], runs: &runs, depth: taps, step: dilation };
                            compute_responses(simd, left, first..first + weights.len(), stride, filters, block);
                            accumulate_statistics(simd, block, weights, thresholds, best, totals);
                        }
                        finish(totals, positions as f32);
                    }
                })
            }
            Backend::Cuda(ref cuda) => {
                let position_counts =
                    self.upload(Vec::from_iter(positions.iter().map(|&count| count as u32)), rows)?;
                let grid = Grid::new([rows, 1, 1], count).with_shared_values(CUDA_BLOCK * (count + 2));
                let [first_wave, second_wave] = bank.waves;
                cuda.launch(
                    "summarize_responses",
                    grid,
                    &[
                        series,
                        &position_counts,
                        filters,
                        thresholds,
                        features,
                        &channels,
                        &length,
                        &taps,
                        &dilation,
                        &stride,
                        &first_wave,
                        &second_wave,
                        &columns,
                        &first_column,
                    ],
                )
            }
        }
    }
}

fn summarize_reference(bank: Bank, series: &Tensor, positions: &[usize]) -> Result<Tensor> {
    let ((channels, taps, count), device) = (bank.filters.dims3()?, series.device());
    let (rows, most) = (positions.len(), positions.iter().copied().max().unwrap_or(0));
    let indices =
        (0..most * taps).map(|offset| (offset / taps * bank.stride + offset % taps * bank.dilation) as u32);
    let patches = series.index_select(&Tensor::from_iter(indices, device)?, 2)?;
    let patches =
        patches.reshape((rows, channels, most, taps))?.transpose(1, 2)?.reshape((rows * most, ()))?;
    let responses = patches.matmul(&bank.filters.flatten_to(1)?)?.reshape((rows, most, count))?;

    let position_count =
        Tensor::from_iter(positions.iter().map(|&position_count| position_count as f32), device)?
            .unsqueeze(1)?;
    let remaining = position_count.broadcast_sub(&Tensor::arange(0.0, most as f32, device)?)?.unsqueeze(2)?;
    let inside = remaining.gt(0.0)?.broadcast_as(responses.shape())?;
    let count_flags = |flags: Tensor| (flags * &inside)?.to_dtype(DType::F32);
    let above = |threshold| count_flags(responses.broadcast_gt(&bank.thresholds.get(threshold)?)?);
    let compute_fraction = |flags: &Tensor| flags.sum(1)?.broadcast_div(&position_count);

    let weights = positions.iter().flat_map(|&position_count| {
        compute_wave_weights(bank.waves, position_count).chain(std::iter::repeat([0.0; 2])).take(most)
    });
    let weights = Tensor::from_iter(weights.flatten(), device)?.reshape((rows, most, 2))?;
    let (first, second) = (above(0)?, above(1)?);
    let compute_weighted_fraction =
        |flags: &Tensor, wave| compute_fraction(&flags.broadcast_mul(&weights.narrow(2, wave, 1)?)?);
    let lowest = Tensor::full(f32::NEG_INFINITY, responses.shape(), device)?;
    let competitors = responses.reshape((rows, most, count / COMPETITION_GROUPS, COMPETITION_GROUPS))?;
    let wins = count_flags(competitors.broadcast_ge(&competitors.max_keepdim(2)?)?.flatten_from(2)?)?;
    let largest = inside.where_cond(&responses, &lowest)?.max(1)?;
    let fractions = [
        compute_fraction(&first)?,
        compute_fraction(&second)?,
        compute_weighted_fraction(&first, 0)?,
        compute_weighted_fraction(&second, 1)?,
    ];
    Tensor::cat(&[&fractions[..], &[largest, compute_fraction(&wins)?.sqrt()?]].concat(), 1)?.contiguous()
}

/// Every filter's responses at some positions. The block holds them a vector of filters at a time.
#[inline(always)]
fn compute_responses<S: Simd>(
    simd: S,
    mut left: Left,
    positions: Range<usize>,
    stride: usize,
    filters: &[f32],
    block: &mut [f32],
) {
    let (count, pairs) =
        (block.len() / BLOCK, vectors_mut(simd, block).as_chunks_mut::<BLOCK>().0.as_chunks_mut().0);
    for (offset, first) in (0..).step_by(tile::rows::<S>()).zip(positions.clone().step_by(tile::rows::<S>()))
    {
        for (row, start) in left.starts.iter_mut().enumerate() {
            *start = (first + row).min(positions.end - 1) * stride;
        }
        for (pair, [low, high]) in pairs.iter_mut().enumerate() {
            let mut tile = Tile::zero(simd);
            tile.add_product(left, &filters[pair * tile::width::<S>()..], count);
            let (low, high) =
                (&mut low[offset..][..tile::rows::<S>()], &mut high[offset..][..tile::rows::<S>()]);
            for row in 0..tile::rows::<S>() {
                (low[row], high[row]) = (tile.sums[row][0].raw, tile.sums[row][1].raw);
            }
        }
    }
}

/// Adds a block of responses, one for each of the `weights`, to the running totals.
#[inline(always)]
fn accumulate_statistics<S: Simd>(
    simd: S,
    block: &[f32],
    weights: &[[f32; 2]],
    thresholds: &[f32],
    best: &mut [f32],
    totals: &mut [f32],
) {
    let (count, lanes) = (thresholds.len() / 2, S::F32_LANES);
    let (zero, one) = (Vector::splat(simd, 0.0), Vector::splat(simd, 1.0));
    let (block, best) = (S::as_simd_f32s(block).0, vectors_mut(simd, best));
    let (all, group_maxima) = (block.as_chunks::<MAX_ROWS>().0, best.as_chunks_mut::<MAX_ROWS>().0);
    let step = group_maxima.len();
    for (first, best) in group_maxima.iter_mut().enumerate() {
        let (mut largest, mut offset) = (all[first], first + step);
        while let Some(competitors) = all.get(offset) {
            for position in 0..MAX_ROWS {
                largest[position] = simd.max_f32s(largest[position], competitors[position]);
            }
            offset += step;
        }
        *best = largest;
    }
    for (vector, responses) in block.as_chunks::<BLOCK>().0.iter().enumerate() {
        let (column, best) =
            (vector * lanes, &best[vector % (COMPETITION_GROUPS / lanes) * BLOCK..][..BLOCK]);
        let (first, second) = (load(simd, &thresholds[column..]), load(simd, &thresholds[count + column..]));
        let mut sums = [zero; STATISTIC_COUNT];
        for (statistic, sum) in sums.iter_mut().enumerate() {
            *sum = load(simd, &totals[statistic * count + column..]);
        }
        for ((&response, &best), &[first_weight, second_weight]) in responses.iter().zip(best).zip(weights) {
            let response = Vector::new(simd, response);
            sums[0].add_where_above(response, first, one);
            sums[1].add_where_above(response, second, one);
            sums[2].add_where_above(response, first, Vector::splat(simd, first_weight));
            sums[3].add_where_above(response, second, Vector::splat(simd, second_weight));
            sums[4] = sums[4].max(response);
            sums[5].add_where_above(Vector::new(simd, best), response, one);
        }
        for (statistic, sum) in sums.into_iter().enumerate() {
            store(&mut totals[statistic * count + column..], sum);
        }
    }
}

/// Turns totals into statistics.
#[inline(always)]
fn finish(totals: &mut [f32], positions: f32) {
    let count = totals.len() / STATISTIC_COUNT;
    for above in &mut totals[..4 * count] {
        *above /= positions;
    }
    for losses in &mut totals[5 * count..] {
        *losses = ((positions - *losses) / positions).sqrt();
    }
}
