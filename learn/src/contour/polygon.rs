//! The geometry of a closed outline, with y pointing down.

use std::f64::consts::TAU;

type Point = [f64; 2];

pub struct Polygon(pub Vec<Point>);

pub fn distance(a: Point, b: Point) -> f64 {
    ((a[0] - b[0]).powi(2) + (a[1] - b[1]).powi(2)).sqrt()
}

fn cross(a: Point, b: Point) -> f64 {
    a[0] * b[1] - a[1] * b[0]
}

fn between(a: Point, b: Point, share: f64) -> Point {
    [0, 1].map(|axis| a[axis] + (b[axis] - a[axis]) * share)
}

impl Polygon {
    fn edges_from(&self, first: usize) -> impl Iterator<Item = (Point, Point)> {
        let points = self.0.iter().copied().cycle().skip(first);
        points.clone().zip(points.skip(1)).take(self.0.len())
    }

    /// Negative for one that goes anticlockwise.
    pub fn area(&self) -> f64 {
        self.edges_from(0).map(|(a, b)| cross(a, b)).sum::<f64>() / 2.0
    }

    /// From the first moments of all that it encloses.
    pub fn centroid(&self) -> Point {
        let moment =
            |axis: usize| self.edges_from(0).map(|(a, b)| (a[axis] + b[axis]) * cross(a, b)).sum::<f64>();
        [0, 1].map(|axis| moment(axis) / (6.0 * self.area()))
    }

    /// Without the steps of a two-tone picture, which would make slanted edges longer than level ones.
    pub fn smoothed(self) -> Self {
        (0..4).fold(self, |polygon, _| Self(polygon.edges_from(0).map(|(a, b)| between(a, b, 0.5)).collect()))
    }

    /// Evenly spaced points, starting at the one farthest from `centre`.
    pub fn along(&self, centre: Point, count: usize) -> Vec<Point> {
        let reach = |&at: &usize| distance(centre, self.0[at]);
        let farthest = (0..self.0.len()).max_by(|a, b| reach(a).total_cmp(&reach(b))).unwrap_or(0);
        let spacing = self.edges_from(0).map(|(a, b)| distance(a, b)).sum::<f64>() / count as f64;
        let (mut points, mut walked) = (Vec::new(), 0.0);
        for (a, b) in self.edges_from(farthest) {
            let length = distance(a, b);
            while points.len() < count && points.len() as f64 * spacing < walked + length {
                points.push(between(a, b, (points.len() as f64 * spacing - walked) / length));
            }
            walked += length;
        }
        points
    }

    /// Where evenly spaced rays from `centre` last cross the outline, or the centre for one that never does.
    pub fn by_angle(&self, centre: Point, count: usize) -> Vec<Point> {
        let offset = |point: Point| [point[0] - centre[0], point[1] - centre[1]];
        let edges: Vec<_> = self.edges_from(0).map(|(a, b)| (offset(a), offset(b))).collect();
        let ray = |number: usize| {
            let (sine, cosine) = (TAU * number as f64 / count as f64).sin_cos();
            let way = [sine, -cosine];
            let crossing = edges.iter().filter(|&&(a, b)| (cross(way, a) > 0.0) != (cross(way, b) > 0.0));
            let reach =
                crossing.map(|&(a, b)| cross(a, b) / (cross(way, b) - cross(way, a))).fold(0.0, f64::max);
            [0, 1].map(|axis| centre[axis] + reach * way[axis])
        };
        (0..count).map(ray).collect()
    }
}
