//! A raster as a model sees it: with the model's bands, on a grid of the model's pixels.

use arbora_geo::{Coord, Frame, Layout, Patch, View, Window};
use arbora_learn::detection::{Ground, Lattice, Place};
use ndarray::Array2;
use serde::{Deserialize, Serialize};

use super::Surveyed;
use crate::{Error, Result};

/// A scale this near to a whole number is taken as that number, which keeps pixels sharp.
const SCALE_SLACK: f64 = 0.02;
/// Imagery that is this many times coarser than what a model saw has lost what the model looks for.
const COARSEST: f64 = 2.6;

#[derive(Clone, Serialize, Deserialize)]
pub struct Sheet {
    pub raster: Surveyed,
    pub view: View,
    /// Of the view's pixels.
    pub frame: Frame,
    /// The side of one of those, if anything says.
    pub pixel_metres: Option<f64>,
}

impl Surveyed {
    /// A pixel's width and height on the ground. `stated` serves for a raster with no place on Earth.
    pub(super) fn pixel_metres(&self, stated: Option<f64>) -> Result<Option<[f64; 2]>> {
        let Layout { frame, crs_problem, .. } = &self.layout;
        if let Some(problem) = crs_problem {
            return Err(Error::input(problem)
                .at(self.name())
                .with_hint("reproject it to its UTM zone with gdalwarp"));
        }
        frame.check_evenness().map_err(|error| Error::from(error).at(self.name()))?;
        Ok(frame.pixel_metres().or(stated.map(|metres| [metres; 2])))
    }
}

impl Sheet {
    /// Fails rather than show a model other bands than it learned from, or far less detail.
    pub fn new(
        raster: Surveyed,
        bands: usize,
        ground: Option<Ground>,
        stated_metres: Option<f64>,
    ) -> Result<Self> {
        let (layout, refuse) = (&raster.layout, |cause: String| Error::input(cause).at(raster.name()));
        let mut shown = layout.picture_bands();
        if shown.len() != bands && !(bands == 3 && shown.len() > 3 && layout.has_colour()) {
            let own = shown.len();
            return Err(refuse(format!("the model takes {bands} bands, and it has {own} besides any alpha"))
                .with_hint(
                    "choose and tag its bands with gdal_translate -b and -colorinterp, or train on it",
                ));
        }
        shown.truncate(bands);

        let own = raster.pixel_metres(stated_metres.or(ground.map(|ground| ground.imagery_metres)))?;
        let scale = match (own, ground) {
            (Some(own), Some(Ground { pixel_metres, imagery_metres, .. })) => {
                let (coarser, learned) = (own[0].max(own[1]), pixel_metres.max(imagery_metres));
                if coarser > COARSEST * learned {
                    return Err(refuse(format!(
                        "its pixels are {coarser:.2} m, too coarse for a model of {learned:.2} m"
                    ))
                    .with_hint("train a model on imagery like this"));
                }
                own.map(|own| pixel_metres / own)
            }
            // Whatever their size, the model's pixels were square.
            (Some([across, down]), None) => [(down / across).max(1.0), (across / down).max(1.0)],
            (None, _) => [1.0; 2],
        };
        let snapped = |scale: f64| {
            if (scale.round() / scale - 1.0).abs() < SCALE_SLACK { scale.round() } else { scale }
        };
        let view = View { bands: shown, white: layout.white(), scale: scale.map(snapped) };
        let pixel_metres = own.map(|[across, down]| (across * view.scale[0] * down * view.scale[1]).sqrt());
        Ok(Self { frame: view.frame(&layout.frame), view, pixel_metres, raster })
    }

    /// Where a pixel of the raster's file lies on it.
    pub fn place_of(&self, pixel: Coord) -> Coord {
        Coord { x: pixel.x / self.view.scale[0], y: pixel.y / self.view.scale[1] }
    }

    pub fn is_on_earth(&self) -> bool {
        self.frame.crs.is_some()
    }

    /// All cells of the lattice that have their centre on it.
    pub fn cells(&self, lattice: &Lattice) -> Window {
        Window::whole(lattice.cells([self.frame.width, self.frame.height]))
    }

    /// A grid with a pixel for each of those cells, centred on its window.
    pub fn cell_frame(&self, lattice: &Lattice) -> Frame {
        let (stride, cells) = (lattice.stride as f64, self.cells(lattice));
        let origin = lattice.centre([0, 0]).map(|along| along - stride / 2.0);
        self.frame.regridded([stride; 2], origin.into(), [cells.width, cells.height])
    }

    /// In metres, or in its pixels if their size is unknown.
    pub fn in_space(&self, world: Coord) -> Option<Place> {
        if self.is_on_earth() {
            return Some(arbora_geo::in_space(world));
        }
        let pixel = self.frame.to_pixel(world)? * self.pixel_metres.unwrap_or(1.0);
        Some([pixel.x, pixel.y, 0.0])
    }
}

pub(super) fn rasters_of(sheets: &[Sheet]) -> Vec<&Surveyed> {
    sheets.iter().map(|sheet| &sheet.raster).collect()
}

/// The pixels under the windows of some cells.
pub(super) fn pixels_under(lattice: &Lattice, cells: Window) -> Window {
    let ([x, y], [width, height]) =
        (lattice.corner([cells.x, cells.y]), lattice.span([cells.width, cells.height]));
    Window { x, y, width, height }
}

/// Whether each cell's centre was imaged.
pub(super) fn imaged(lattice: &Lattice, cells: Window, patch: &Patch) -> Array2<bool> {
    let ([left, top], stride) =
        (lattice.centre([cells.x, cells.y]).map(|along| along.floor() as isize), lattice.stride);
    Array2::from_shape_fn((cells.height, cells.width), |(row, column)| {
        patch.is_imaged(left + (column * stride) as isize, top + (row * stride) as isize)
    })
}
