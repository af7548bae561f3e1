//! The real binary, in real processes.

// Outside `#[test]` functions too, a broken expectation should simply fail the test.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod bad_input;
mod cluster;
mod commands;
mod completions;
mod cuda;
mod devices;
mod evaluation;
mod faults;
mod harness;
mod images;
mod jobs;
mod mapping;
mod real_data;
mod samples;
mod series;
mod stored_models;
