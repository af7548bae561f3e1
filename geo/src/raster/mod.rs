//! Rasters, read by range: only the strips or tiles under a window are fetched and decoded.

mod level;
mod patch;
mod sample;
mod source;
mod streams;
mod survey;
mod tags;
mod view;
mod write;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use arbora_formats::{extension, list_files};
use serde::{Deserialize, Serialize};

use level::Level;
pub use patch::{Patch, Window};
pub use sample::Samples;
pub use source::{Sidecars, Source};
pub use survey::Statistics;
pub use view::View;
pub use write::{ScoreWriter, write_colour};

use crate::error::Locate;
use crate::{Frame, Problem, Result};

pub struct Raster {
    name: String,
    /// The full resolution, and then each overview.
    levels: Vec<Level>,
    layout: Layout,
}

/// What a raster is like, apart from its pixels.
#[derive(Clone, Serialize, Deserialize)]
pub struct Layout {
    pub frame: Frame,
    /// Why the coordinate system that the file states is not in `frame`.
    pub crs_problem: Option<String>,
    pub samples: Samples,
    pub bands: Vec<Band>,
    pub nodata: Option<f64>,
    /// The width and height of a strip or tile.
    pub chunk: [usize; 2],
    /// How bright it gets, if its samples do not span their type's range, as 12 bits in 16 do not.
    pub peak: Option<f64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Band {
    Red,
    Green,
    Blue,
    Alpha,
    /// Tagged as alpha, but with the shades of a picture, as near-infrared often is.
    FalseAlpha,
    Other,
}

impl Layout {
    /// The bands that show the ground: red, green and blue first, and then the rest in the file's order.
    pub fn picture_bands(&self) -> Vec<usize> {
        let mut shown: Vec<_> =
            (0..self.bands.len()).filter(|&band| self.bands[band] != Band::Alpha).collect();
        if self.has_colour() {
            shown.sort_by_key(|&band| (self.bands[band] as u8).min(3));
        }
        shown
    }

    pub fn has_colour(&self) -> bool {
        [Band::Red, Band::Green, Band::Blue].iter().all(|colour| self.bands.contains(colour))
    }

    /// The sample value that reads as 1: the top of the type's range, or of the bits that are in use.
    pub fn white(&self) -> f64 {
        match self.peak.map(|peak| peak.log2().ceil().exp2()) {
            Some(power @ 128.0..) => power - 1.0,
            power => power.unwrap_or(self.samples.full_range()),
        }
    }

    /// Whether decoding any of a row decodes all of it.
    pub fn is_striped(&self) -> bool {
        self.chunk[0] >= self.frame.width
    }
}

impl Raster {
    /// `name` is for errors.
    pub fn open(name: &str, source: Arc<dyn Source>, sidecars: &Sidecars) -> Result<Self> {
        let open = || -> Result<Self> {
            let levels = Level::all(source::open_tiff(name, source)?, sidecars)?;
            let mut raster =
                Self { name: name.to_owned(), layout: tags::layout(&levels[0], sidecars)?, levels };
            raster.survey()?;
            Ok(raster)
        };
        open().at(name)
    }

    pub fn open_file(path: &Path) -> Result<Self> {
        let name = path.display().to_string();
        Self::open(&name, source::open_file(path).at(&name)?, &Sidecars::beside(path)?)
    }

    pub fn layout(&self) -> &Layout {
        &self.layout
    }

    /// By how much each overview is reduced.
    pub fn overviews(&self) -> Vec<usize> {
        let reduction =
            |level: &Level| (self.layout.frame.width as f64 / level.size[0] as f64).round() as usize;
        self.levels[1..].iter().map(reduction).collect()
    }

    /// Roughly what it holds in memory: the places of its strips or tiles.
    pub fn bytes(&self) -> usize {
        self.levels.iter().map(|level| 64 * level.chunk_count() + 4096).sum()
    }
}

pub fn is_raster_name(path: &Path) -> bool {
    matches!(extension(path).as_str(), "tif" | "tiff" | "gtif" | "gtiff")
}

/// Whether a file in a folder is to be mapped.
pub fn is_raster(path: &Path) -> bool {
    is_raster_name(path) || source::is_picture_with_world_file(path)
}

/// The file itself; or a folder's GeoTIFFs, and its other pictures that have world files, however deep.
pub fn list_rasters(path: &Path) -> Result<Vec<PathBuf>> {
    let mut files = list_files(path)?;
    if path.is_dir() {
        files.retain(|file| is_raster(file));
    }
    if files.is_empty() { Err(Problem::NoRasters).at(path.display()) } else { Ok(files) }
}
