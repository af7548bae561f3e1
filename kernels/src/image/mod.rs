//! Operations on images, which are `[images, height, width, bands]`.

mod augmentation;
mod checks;
mod color;
mod convolve;
mod convolve_simd;
mod cook_toom;
mod correlate;
mod fourier;
#[cfg(test)]
mod tests;

pub use augmentation::{ColorJitter, ImageTransform};
pub(crate) use checks::CHECKS;
pub use convolve::{Filters, SlidingWindow};
pub use correlate::Template;
