//! GDAL makes the files, and says what is in them.

// Helpers in test modules may unwrap, as the tests themselves do.
#![allow(clippy::unwrap_used, clippy::panic)]

mod gdal;
mod places;
mod rasters;
mod vectors;
