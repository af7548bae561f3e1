//! Well-known binary, in which a GeoPackage keeps its geometries.

use geo::{Coord, Geometry, GeometryCollection, LineString, MultiPolygon, Point, Polygon};

const POINT: u32 = 1;
const LINE: u32 = 2;
const POLYGON: u32 = 3;
const MULTI_POLYGON: u32 = 6;
const COLLECTION: u32 = 7;
const MAX_NESTING: usize = 8;

/// Heights and measures are dropped, and several parts become a collection.
pub(super) fn decode(bytes: &[u8]) -> Option<Geometry> {
    Reader { bytes, is_little: true, extra_axes: 0 }.geometry(MAX_NESTING)
}

struct Reader<'a> {
    bytes: &'a [u8],
    is_little: bool,
    extra_axes: u32,
}

impl Reader<'_> {
    fn geometry(&mut self, nesting: usize) -> Option<Geometry> {
        self.is_little = self.take()? == [1];
        let code = self.count()?;
        // A thousand more adds heights, two thousand measures, and three thousand both.
        self.extra_axes = (code / 1000).div_ceil(2);
        Some(match code % 1000 {
            POINT => Point(self.place()?).into(),
            LINE => self.line()?.into(),
            POLYGON => {
                let mut rings = self.list(Self::line)?.into_iter();
                Polygon::new(rings.next().unwrap_or_else(LineString::empty), rings.collect()).into()
            }
            4..=COLLECTION => {
                let parts = self.list(|reader| reader.geometry(nesting.checked_sub(1)?))?;
                Geometry::GeometryCollection(GeometryCollection(parts))
            }
            _ => return None,
        })
    }

    fn line(&mut self) -> Option<LineString> {
        self.list(Self::place).map(LineString)
    }

    fn list<T>(&mut self, item: impl Fn(&mut Self) -> Option<T>) -> Option<Vec<T>> {
        (0..self.count()?).map(|_| item(self)).collect()
    }

    fn place(&mut self) -> Option<Coord> {
        let (x, y) = (f64::from_le_bytes(self.take()?), f64::from_le_bytes(self.take()?));
        (0..self.extra_axes).try_for_each(|_| self.take::<8>().map(drop))?;
        Some(Coord { x, y })
    }

    fn count(&mut self) -> Option<u32> {
        self.take().map(u32::from_le_bytes)
    }

    /// The next value's bytes, least significant first.
    fn take<const N: usize>(&mut self) -> Option<[u8; N]> {
        let (&(mut value), rest) = self.bytes.split_first_chunk()?;
        self.bytes = rest;
        if !self.is_little {
            value.reverse();
        }
        Some(value)
    }
}

pub(super) fn encode_point(place: Coord, bytes: &mut Vec<u8>) {
    start(POINT, bytes);
    bytes.extend([place.x, place.y].into_iter().flat_map(f64::to_le_bytes));
}

pub(super) fn encode_polygons(polygons: &MultiPolygon, bytes: &mut Vec<u8>) {
    let count = |count: usize, bytes: &mut Vec<u8>| bytes.extend((count as u32).to_le_bytes());
    start(MULTI_POLYGON, bytes);
    count(polygons.0.len(), bytes);
    for polygon in polygons {
        start(POLYGON, bytes);
        count(1 + polygon.interiors().len(), bytes);
        for ring in [polygon.exterior()].into_iter().chain(polygon.interiors()) {
            count(ring.0.len(), bytes);
            bytes.extend(ring.coords().flat_map(|place| [place.x, place.y]).flat_map(f64::to_le_bytes));
        }
    }
}

fn start(code: u32, bytes: &mut Vec<u8>) {
    bytes.push(1);
    bytes.extend(code.to_le_bytes());
}
