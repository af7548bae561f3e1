//! Users' vector files, once the rasters that they belong to are known.

use std::path::Path;

use arbora_geo::{Coord, Feature, Frame, Layer, Parts};
use geo::{Centroid, MapCoords, MultiPolygon};
use serde::{Deserialize, Serialize};

use super::Surveyed;
use crate::{Error, Result};

pub const CLASS_FIELDS: [&str; 4] = ["class", "label", "species", "type"];
/// DeepForest's tables name each box's raster here.
const RASTER_FIELD: [&str; 1] = ["image_path"];

#[derive(Serialize, Deserialize)]
pub struct Drawing {
    pub layer: Layer,
    /// Whether the user said that its coordinates are pixels.
    pub in_pixels: bool,
}

impl Drawing {
    pub fn name(&self) -> &str {
        self.layer.name()
    }

    /// In world coordinates.
    pub(super) fn placed(&self, rasters: &[&Surveyed]) -> Result<Vec<Feature>> {
        if self.names_rasters() {
            let own = |raster: &&Surveyed| self.placed_on(raster.name(), &raster.layout.frame);
            return Ok(rasters.iter().map(own).collect::<Result<Vec<_>>>()?.concat());
        }
        if let Some(raster) =
            rasters.iter().find(|raster| raster.layout.frame.crs.is_none() && rasters.len() > 1)
        {
            return Err(Error::input(format!(
                "{} has no place on Earth, so it is unclear what lies on it",
                raster.name()
            ))
            .at(self.name())
            .with_hint("use one raster at a time, or name each row's raster in a column `image_path`"));
        }
        self.place(&self.layer, &Vec::from_iter(rasters.iter().map(|raster| &raster.layout.frame)))
    }

    /// The features that are for the raster of this name, in world coordinates.
    pub fn placed_on(&self, name: &str, frame: &Frame) -> Result<Vec<Feature>> {
        let names_rasters = self.names_rasters();
        let is_own = |feature: &Feature| {
            feature.text(&RASTER_FIELD).map_or(!names_rasters, |path| stem(&path) == stem(name))
        };
        self.place(&self.layer.only(is_own), &[frame])
    }

    fn place(&self, layer: &Layer, frames: &[&Frame]) -> Result<Vec<Feature>> {
        layer.check_axes(frames, self.in_pixels)?;
        Ok(layer.placed(frames, self.in_pixels)?)
    }

    /// For each raster, the features in its pixels. Most lie far outside it.
    pub(super) fn on_each(&self, rasters: &[&Surveyed]) -> Result<Vec<Vec<Feature>>> {
        let shared = (!self.names_rasters()).then(|| self.placed(rasters)).transpose()?;
        let on = |&raster: &&Surveyed| {
            let in_pixels = |Feature { geometry, properties }: &Feature| {
                let geometry =
                    geometry.try_map_coords(|world| raster.layout.frame.to_pixel(world).ok_or(())).ok()?;
                Some(Feature { geometry, properties: properties.clone() })
            };
            let own = if shared.is_none() { self.placed(&[raster])? } else { Vec::new() };
            Ok(shared.iter().flatten().chain(&own).filter_map(in_pixels).collect())
        };
        rasters.iter().map(on).collect()
    }

    fn names_rasters(&self) -> bool {
        self.layer.features.iter().any(|feature| feature.text(&RASTER_FIELD).is_some())
    }
}

fn stem(path: &str) -> Option<String> {
    Some(Path::new(path.rsplit(['/', '\\']).next()?).file_stem()?.to_str()?.to_lowercase())
}

/// Each point is a tree, and so are a feature's polygons together.
pub(super) fn centres(feature: &Feature) -> Vec<Coord> {
    let Parts { mut points, polygons, .. } = Parts::of([&feature.geometry]);
    points.extend(MultiPolygon(polygons).centroid().map(|centre| centre.0));
    points
}
