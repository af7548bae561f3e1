//! Sizes that are refused before any memory is set aside for them.

use crate::Problem;

pub(crate) struct Limit {
    most: u64,
    unit: &'static str,
}

/// A file that is read whole.
pub(crate) const FILE_BYTES: Limit = Limit { most: 1 << 32, unit: "bytes" };
/// A data set or a matrix, counting the padding of short series.
pub(crate) const VALUES: Limit = Limit { most: 1 << 31, unit: "values" };
pub(crate) const PIXELS: Limit = Limit { most: 1 << 27, unit: "pixels" };

impl Limit {
    /// The number of elements in `shape`, if it is within the limit.
    pub(crate) fn check(&self, shape: &[usize]) -> Result<usize, Problem> {
        let found = shape.iter().fold(1u64, |size, &side| size.saturating_mul(side as u64));
        match usize::try_from(found) {
            Ok(size) if found <= self.most => Ok(size),
            _ => Err(Problem::TooLarge { found, limit: self.most, unit: self.unit }),
        }
    }
}
