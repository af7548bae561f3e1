//! A worker dials a coordinator and runs the tasks it is sent, one per slot. A [`Runner`] gives them meaning.

mod cache;
mod context;
mod link;
mod options;
mod reader;
mod slots;
mod worker;

pub use context::Context;
pub use options::Options;
pub use reader::{PIECE_BYTES, Reader};
pub use slots::Runner;
pub use worker::{Vitals, Worker};
