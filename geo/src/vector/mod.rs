//! Vector files: points, lines and polygons with their properties.

mod geopackage;
mod read;
mod table;
mod wkb;
mod write;

use geo::{BoundingRect, Coord, CoordsIter, Geometry, Intersects, MapCoords, MultiPoint, Rect};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

pub use read::read_layer;
pub use write::{Column, LayerWriter, check_vector_name};

use crate::error::Locate;
use crate::{Crs, Frame, Problem, Result};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Feature {
    pub geometry: Geometry,
    pub properties: Map<String, Value>,
}

impl Feature {
    /// The value, as text, of the first of these properties that it has. Case does not matter in their names.
    pub fn text(&self, names: &[&str]) -> Option<String> {
        let named =
            |name: &&str| match self.properties.iter().find(|(key, _)| key.eq_ignore_ascii_case(name))?.1 {
                Value::String(text) => Some(text.trim().to_owned()).filter(|text| !text.is_empty()),
                Value::Number(number) => number.as_f64().map(|number| number.to_string()),
                Value::Bool(truth) => Some(truth.to_string()),
                _ => None,
            };
        names.iter().find_map(named)
    }
}

#[derive(Serialize, Deserialize)]
pub struct Layer {
    /// For errors.
    name: String,
    crs: Option<Crs>,
    pub features: Vec<Feature>,
}

/// A way to read coordinates that name no system, with its name for people.
type Reading<'a> = (&'static str, Box<dyn Fn(Coord) -> Option<Coord> + 'a>);

impl Layer {
    pub fn name(&self) -> &str {
        &self.name
    }

    #[must_use]
    pub fn only(&self, is_kept: impl Fn(&Feature) -> bool) -> Self {
        let features = self.features.iter().filter(|feature| is_kept(feature)).cloned().collect();
        Self { name: self.name.clone(), crs: self.crs.clone(), features }
    }

    /// Gives it a coordinate system, unless it states its own.
    #[must_use]
    pub fn or_in(self, crs: Option<&Crs>) -> Self {
        Self { crs: self.crs.or(crs.cloned()), ..self }
    }

    /// The features in world coordinates. Without a coordinate system, they are read in the one way that
    /// puts them on the rasters. `in_pixels` says that they are the first raster's pixels.
    pub fn placed(&self, rasters: &[&Frame], in_pixels: bool) -> Result<Vec<Feature>> {
        let Some(&first) = rasters.first().filter(|_| !self.features.is_empty()) else {
            return Ok(Vec::new());
        };
        let mut readings = self.readings(first, rasters.len(), in_pixels);
        if self.crs.is_none() && readings.len() > 1 {
            readings.retain(|(_, read)| self.has_place_on(rasters, read));
            if let [(one, _), (other, _), ..] = readings[..] {
                return Err(Problem::AmbiguousCrs(one, other)).at(&self.name);
            }
        }
        let (_, read) = readings.first().ok_or(Problem::OffRasters).at(&self.name)?;
        let place = |Feature { geometry, properties }: &Feature| {
            let geometry =
                geometry.try_map_coords(|place| read(place).ok_or(Problem::Nowhere(place.x, place.y)));
            Ok(Feature { geometry: geometry.at(&self.name)?, properties: properties.clone() })
        };
        self.features.iter().map(place).collect()
    }

    /// Refuses features that miss the rasters only because their x and y are swapped.
    pub fn check_axes(&self, rasters: &[&Frame], in_pixels: bool) -> Result<()> {
        let Some(&first) = rasters.first() else { return Ok(()) };
        for (_, read) in self.readings(first, rasters.len(), in_pixels) {
            if self.reaches(rasters, &read) {
                break;
            } else if self.has_place_on(rasters, |Coord { x, y }| read(Coord { x: y, y: x })) {
                return Err(Problem::SwappedAxes).at(&self.name);
            }
        }
        Ok(())
    }

    /// The likeliest first.
    fn readings<'a>(&'a self, first: &'a Frame, rasters: usize, in_pixels: bool) -> Vec<Reading<'a>> {
        let own = move |place| first.crs.as_ref().map_or(Some(place), |crs| crs.to_world(place));
        let as_pixels: Reading = ("pixels", Box::new(|pixel| first.to_world(pixel)));
        match (&self.crs, &first.crs) {
            (None, _) | (_, None) if in_pixels => vec![as_pixels],
            (_, None) if first.transform == Frame::IDENTITY => vec![as_pixels],
            (_, None) => vec![("map coordinates", Box::new(Some)), as_pixels],
            // A datum that it does not describe is taken to be the raster's.
            (Some(crs), Some(theirs)) if !crs.has_datum() => {
                vec![("stated", Box::new(move |place| own(crs.to(theirs, place)?)))]
            }
            (Some(crs), _) => vec![("stated", Box::new(|place| crs.to_world(place)))],
            (None, Some(theirs)) => {
                let degrees =
                    |place: Coord| (place.x.abs() <= 180.0 && place.y.abs() <= 90.0).then_some(place);
                let mut readings: Vec<Reading> = vec![("the raster's coordinates", Box::new(own))];
                readings.extend((!theirs.is_geographic()).then(|| ("degrees", Box::new(degrees) as _)));
                readings.extend((rasters == 1).then_some(as_pixels));
                readings
            }
        }
    }

    fn has_place_on(&self, rasters: &[&Frame], read: impl Fn(Coord) -> Option<Coord>) -> bool {
        let places = self.features.iter().flat_map(|feature| feature.geometry.coords_iter());
        places.filter_map(read).any(|world| {
            rasters.iter().any(|raster| raster.to_pixel(world).is_some_and(|pixel| raster.contains(pixel)))
        })
    }

    /// By features' bounds, since a polygon may cover a raster and have no corner on it.
    fn reaches(&self, rasters: &[&Frame], read: impl Fn(Coord) -> Option<Coord>) -> bool {
        self.features.iter().any(|feature| {
            let places: Vec<_> = feature.geometry.coords_iter().filter_map(&read).collect();
            rasters.iter().any(|raster| {
                let pixels = MultiPoint::from_iter(places.iter().filter_map(|&world| raster.to_pixel(world)));
                let whole = Rect::new(Coord::zero(), raster.centre() * 2.0);
                pixels.bounding_rect().is_some_and(|bounds| bounds.intersects(&whole))
            })
        })
    }
}
