use candle_core::Result;

use super::{Bank, STATISTIC_COUNT};
use crate::oracle::{Check, Oracle};

pub const CHECKS: &[Check] = &[("statistics of responses", check_response_statistics)];

fn check_response_statistics(oracle: &Oracle) -> Result<()> {
    // Channels, taps, filters, dilation, stride, and each series' positions.
    let startup_cases = [(2, 4, 64, 7, 3, [19, 5, 8])];
    let other_cases = [
        (1, 9, 64, 1, 1, [1, 48, 131]),
        (3, 4, 32, 7, 3, [50, 5, 49]),
        (1, 1, 96, 1, 1, [1, 1, 1]),
        (1, 2, 1024, 2, 1, [9, 1, 3]),
    ];
    oracle.compare_cases(1e-5, &startup_cases, &other_cases, |kernels, inputs, case| {
        let (channels, taps, filter_count, dilation, stride, positions) = case;
        // Integers multiply exactly, so no rounding can change a comparison.
        let sample_integers = |shape: &[usize]| inputs.sample_with(shape, |_, value| (9.0 * value).round());
        let filters = &sample_integers(&[channels, taps, filter_count])?;
        let thresholds = &sample_integers(&[2, filter_count])?;
        let series = sample_integers(&[3, channels, 170])?;
        let features = inputs.sample((3, STATISTIC_COUNT * filter_count + 5))?;
        let bank = Bank { filters, thresholds, waves: [2.0, 3.0], dilation, stride };
        kernels.summarize_responses(bank, &series, &positions, &features, 3)?;
        Ok(vec![features])
    })
}
