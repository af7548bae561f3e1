//! Operations on matrices that have a point, a patch or a feature vector in each row.

mod checks;
mod clusters;
mod clusters_cuda;
mod columns;
mod crowding;
mod gram;
mod products;
mod ridge;
mod screen;
mod search;
#[cfg(test)]
mod tests;

pub(crate) use checks::CHECKS;
pub use clusters::{ClusterSums, Nearest, Points};
pub(crate) use columns::launch_row_sums;
pub use ridge::DualSolution;
