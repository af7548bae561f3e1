//! Coordinate systems. Each is kept as GeoTIFF keys, so that an output can state exactly what its input did.

mod keys;

use std::fmt::{self, Display};
use std::str::FromStr;
use std::sync::{Arc, LazyLock};

use geo::Coord;
use geotiff_writer::{GeoKeyDirectory, GeoKeyValue};
use proj4rs::Proj;
use serde::{Deserialize, Serialize};

use crate::{Error, Problem, Result};

#[derive(Clone, Serialize, Deserialize)]
#[serde(try_from = "KeyTags", into = "KeyTags")]
pub struct Crs {
    tags: KeyTags,
    epsg: Option<u16>,
    definition: String,
    projection: Arc<Proj>,
}

/// The three tags that hold a GeoTIFF's keys.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct KeyTags {
    pub directory: Vec<u16>,
    pub doubles: Vec<f64>,
    pub text: String,
}

impl KeyTags {
    pub fn keys(&self) -> GeoKeyDirectory {
        GeoKeyDirectory::parse(&self.directory, &self.doubles, &self.text).unwrap_or_default()
    }

    /// A local or an empty set of keys ties nothing to the Earth.
    pub fn name_a_system(&self) -> bool {
        keys::name_a_system(&self.keys())
    }
}

impl TryFrom<KeyTags> for Crs {
    type Error = Error;

    fn try_from(tags: KeyTags) -> Result<Self> {
        let (epsg, definition) = keys::definition(&tags.keys()).map_err(unsupported)?;
        let projection = Proj::from_proj_string(&definition).map_err(unsupported)?;
        Ok(Self { tags, epsg, definition, projection: Arc::new(projection) })
    }
}

impl From<Crs> for KeyTags {
    fn from(crs: Crs) -> Self {
        crs.tags
    }
}

static WORLD: LazyLock<Option<Proj>> = LazyLock::new(|| Proj::from_epsg_code(Crs::WORLD_EPSG).ok());

impl Crs {
    pub const WORLD_EPSG: u16 = 4326;

    pub fn from_epsg(code: u16) -> Result<Self> {
        Self::from_keys(keys::of_epsg(code).map_err(unsupported)?)
    }

    /// Well-known text, in any of its dialects.
    pub(crate) fn from_wkt(wkt: &str) -> Result<Self> {
        // The code of the whole system comes last, one level down: `...,AUTHORITY["EPSG","32701"]]`.
        let code = wkt.trim().strip_suffix("]]").and_then(|rest| rest.rsplit_once("\"EPSG\","));
        let known =
            code.and_then(|(_, code)| Self::from_epsg(code.trim_matches(['"', ' ']).parse().ok()?).ok());
        known.map_or_else(|| Self::from_keys(keys::of_wkt(wkt)), Ok)
    }

    fn from_keys(keys: Vec<(u16, GeoKeyValue)>) -> Result<Self> {
        let mut all = GeoKeyDirectory::new();
        keys.into_iter().for_each(|(id, value)| all.set(id, value));
        let (directory, doubles, text) = all.serialize().map_err(unsupported)?;
        KeyTags { directory, doubles, text }.try_into()
    }

    pub fn epsg(&self) -> Option<u16> {
        self.epsg
    }

    pub(crate) fn keys(&self) -> GeoKeyDirectory {
        self.tags.keys()
    }

    pub(crate) fn is_geographic(&self) -> bool {
        self.projection.is_latlong()
    }

    /// Whether it says how its datum lies against WGS 84. A shapefile's often does not.
    pub(crate) fn has_datum(&self) -> bool {
        ["+datum=", "+towgs84=", "+nadgrids="].iter().any(|word| self.definition.contains(word))
    }

    pub(crate) fn to(&self, other: &Self, place: Coord) -> Option<Coord> {
        transform(&self.projection, &other.projection, place)
    }

    pub(crate) fn to_world(&self, place: Coord) -> Option<Coord> {
        let world = transform(&self.projection, WORLD.as_ref()?, place)?;
        (world.y.abs() <= 90.0).then_some(Coord { x: longitude_near(0.0, world.x), y: world.y })
    }

    pub(crate) fn project(&self, world: Coord) -> Option<Coord> {
        transform(WORLD.as_ref()?, &self.projection, world)
    }
}

/// The same meridian, within half a turn of `centre`.
pub(crate) fn longitude_near(centre: f64, longitude: f64) -> f64 {
    longitude - 360.0 * ((longitude - centre) / 360.0).round()
}

fn transform(from: &Proj, to: &Proj, Coord { x, y }: Coord) -> Option<Coord> {
    let mut place = if from.is_latlong() { (x.to_radians(), y.to_radians()) } else { (x, y) };
    proj4rs::transform::transform(from, to, &mut place).ok()?;
    let (x, y) = if to.is_latlong() { (place.0.to_degrees(), place.1.to_degrees()) } else { place };
    (x.is_finite() && y.is_finite()).then_some(Coord { x, y })
}

fn unsupported(cause: impl ToString) -> Error {
    Problem::UnsupportedCrs(cause.to_string()).into()
}

/// `EPSG:32701`, or any name that ends so, as `urn:ogc:def:crs:EPSG::32701` does.
impl FromStr for Crs {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let upper = name.trim().to_uppercase();
        match upper.rsplit([':', '/']).next().map(str::parse) {
            _ if upper.ends_with("CRS84") => Self::from_epsg(Self::WORLD_EPSG),
            Some(Ok(code)) if upper.contains("EPSG") => Self::from_epsg(code),
            _ => Err(unsupported(format!("{name:?} is not of the form EPSG:32701"))),
        }
    }
}

impl Display for Crs {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self.epsg {
            Some(code) => write!(formatter, "EPSG:{code}"),
            None => formatter.write_str(&self.definition),
        }
    }
}
