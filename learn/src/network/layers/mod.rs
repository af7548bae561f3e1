//! Each layer, forward and backward, on the operations of `kernels`.

mod branches;
mod dense;
mod dropout;
mod maps;
mod norm;
mod relu;
mod sequence;

pub use branches::Branches;
pub use dense::Dense;
pub use dropout::Dropout;
pub use maps::{Conv2d, Pool2d, Pooling};
pub use norm::{BatchNorm, Rescale};
pub use relu::Relu;
pub use sequence::Sequence;

/// The salt of the random stream of the layer `name`.
fn derive_salt(name: &str) -> u32 {
    crate::Seed(0).named(name).0 as u32
}
