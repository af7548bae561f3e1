//! Rasters, coordinate systems and vector files.
//!
//! Pixel coordinates have their origin at a raster's top left corner, so the first pixel's centre is
//! (0.5, 0.5). *World* coordinates are longitude and latitude on WGS 84, in degrees; for a raster without
//! a coordinate system they are its own. `docs/mapping.md` lists what is read.

mod crs;
mod error;
mod frame;
mod raster;
mod shapes;
mod vector;

pub use crs::Crs;
pub use error::{Error, Problem, Result};
pub use frame::{Frame, in_space};
pub use geo::{AffineTransform, Coord};
pub use raster::{
    Band, Layout, Patch, Raster, Samples, ScoreWriter, Sidecars, Source, Statistics, View, Window, is_raster,
    is_raster_name, list_rasters, write_colour,
};
pub use shapes::{Parts, spans, surroundings};
pub use vector::{Column, Feature, Layer, LayerWriter, check_vector_name, read_layer};
