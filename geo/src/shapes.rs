//! Geometry on a grid of pixels.

use std::ops::Range;

use geo::{
    BooleanOps, Buffer, ConvexHull, Coord, Geometry, Line, LinesIter, MultiPoint, MultiPolygon, Polygon,
};

/// What a geometry is made of, however its file nested it.
#[derive(Default)]
pub struct Parts {
    pub points: Vec<Coord>,
    pub lines: Vec<Line>,
    pub polygons: Vec<Polygon>,
}

impl Parts {
    pub fn of<'a>(geometries: impl IntoIterator<Item = &'a Geometry>) -> Self {
        let mut parts = Self::default();
        geometries.into_iter().for_each(|geometry| parts.add(geometry));
        parts
    }

    fn add(&mut self, geometry: &Geometry) {
        match geometry {
            Geometry::Point(point) => self.points.push(point.0),
            Geometry::MultiPoint(points) => self.points.extend(points.iter().map(|point| point.0)),
            Geometry::Line(line) => self.lines.push(*line),
            Geometry::LineString(line) => self.lines.extend(line.lines_iter()),
            Geometry::MultiLineString(lines) => self.lines.extend(lines.lines_iter()),
            Geometry::Polygon(polygon) => self.polygons.push(polygon.clone()),
            Geometry::MultiPolygon(polygons) => self.polygons.extend(polygons.iter().cloned()),
            Geometry::Rect(rect) => self.polygons.push(rect.to_polygon()),
            Geometry::Triangle(triangle) => self.polygons.push(triangle.to_polygon()),
            Geometry::GeometryCollection(all) => all.iter().for_each(|part| self.add(part)),
        }
    }
}

/// The stretches of the row at `y` that lie in any of the polygons, in order. A place on the border of two
/// neighbours is in exactly one of them.
pub fn spans(polygons: &MultiPolygon, y: f64) -> Vec<Range<f64>> {
    let mut spans = Vec::new();
    for polygon in polygons {
        let crossing = |Line { start, end }: Line| {
            let (low, high) = if start.y < end.y { (start, end) } else { (end, start) };
            (low.y..high.y).contains(&y).then(|| low.x + (y - low.y) / (high.y - low.y) * (high.x - low.x))
        };
        let mut crossings: Vec<_> = polygon.lines_iter().filter_map(crossing).collect();
        crossings.sort_by(f64::total_cmp);
        spans.extend(crossings.as_chunks().0.iter().map(|&[start, end]| start..end));
    }
    spans.sort_by(|one, other| one.start.total_cmp(&other.start));
    spans.dedup_by(|next, kept| {
        let overlaps = next.start <= kept.end;
        kept.end = if overlaps { kept.end.max(next.end) } else { kept.end };
        overlaps
    });
    spans
}

/// What lies within `reach` of a point, and at most `margin` outside the outermost ones.
pub fn surroundings(points: impl IntoIterator<Item = Coord>, reach: f64, margin: f64) -> MultiPolygon {
    let points = MultiPoint::from_iter(points);
    // Small discs give even one point, or a row of them, a hull with an area.
    points.buffer(reach).intersection(&points.buffer(margin).convex_hull())
}

#[test]
fn overlapping_polygons_count_once_and_holes_do_not() {
    let square = |low: f64, high: f64| geo::Rect::new((low, low), (high, high)).to_polygon();
    let holed = Polygon::new(square(0.0, 10.0).exterior().clone(), vec![square(2.0, 6.0).exterior().clone()]);
    assert_eq!(spans(&MultiPolygon(vec![square(5.0, 12.0), holed]), 5.0), [0.0..2.0, 5.0..12.0]);
}
