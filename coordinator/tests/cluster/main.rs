//! A coordinator, workers and a client together, in one process and over TLS on loopback.
#![allow(clippy::unwrap_used, clippy::panic)]

mod access;
mod faults;
mod jobs;
mod lanes;
mod lives;
mod toy;
