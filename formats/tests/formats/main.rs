// Helpers in test modules may unwrap, as the tests themselves do.
#![allow(clippy::unwrap_used, clippy::panic)]

mod annotations;
mod archives;
mod arrays;
mod fixtures;
mod folders;
mod markers;
mod outputs;
mod pictures;
mod properties;
mod real_data;
mod tables;
