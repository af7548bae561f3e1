//! Operations on series, which are `[rows, channels, length]`.

mod checks;
mod responses;
#[cfg(test)]
mod tests;

pub(crate) use checks::CHECKS;
pub use responses::{Bank, FILTER_MULTIPLE, STATISTIC_COUNT, compute_wave_weights};
