use maud::{Markup, html};

use crate::Colour;

/// SVG paths around the current point. Five shapes and seven colours tell 35 series apart.
const SHAPES: [&str; 5] = [
    "m-3 0a3 3 0 1 0 6 0a3 3 0 1 0-6 0",
    "m0-3.8l3.6 6.4h-7.2z",
    "m-2.7-2.7h5.4v5.4h-5.4z",
    "m0-3.8l3.8 3.8l-3.8 3.8l-3.8-3.8z",
    "m0 3.8l3.6-6.4h-7.2z",
];
/// A line with no more points than this shows them.
const MARKED_POINTS: usize = 12;

type Point = [f64; 2];

/// One thing drawn on a chart. A point that is not finite is a gap.
pub struct Series {
    pub(super) name: String,
    category: usize,
    points: Vec<Point>,
    kind: Kind,
}

enum Kind {
    Line { dashed: bool, margins: Vec<f64> },
    Dots { titles: Vec<String> },
    Heat { levels: Vec<f64> },
}

impl Series {
    /// `category` chooses the colour. An empty name keeps it out of the legend.
    pub fn line(name: impl Into<String>, category: usize, points: impl IntoIterator<Item = Point>) -> Self {
        let kind = Kind::Line { dashed: false, margins: Vec::new() };
        Self { name: name.into(), category, points: Vec::from_iter(points), kind }
    }

    pub fn dashed(name: impl Into<String>, category: usize, points: impl IntoIterator<Item = Point>) -> Self {
        Self { kind: Kind::Line { dashed: true, margins: Vec::new() }, ..Self::line(name, category, points) }
    }

    /// A line within a band that reaches each point's margin above and below it.
    pub fn band(
        name: impl Into<String>,
        category: usize,
        points: impl IntoIterator<Item = (Point, f64)>,
    ) -> Self {
        let (points, margins) = points.into_iter().unzip();
        Self { name: name.into(), category, points, kind: Kind::Line { dashed: false, margins } }
    }

    /// Each point comes with what hovering over it says.
    pub fn dots(
        name: impl Into<String>,
        category: usize,
        points: impl IntoIterator<Item = (Point, String)>,
    ) -> Self {
        let (points, titles) = points.into_iter().unzip();
        Self { name: name.into(), category, points, kind: Kind::Dots { titles } }
    }

    /// A line that takes the [`Colour::heat`] of each point's level, from 0 to 1.
    pub fn heat(points: impl IntoIterator<Item = (Point, f64)>) -> Self {
        let (points, levels) = points.into_iter().unzip();
        Self { name: String::new(), category: 0, points, kind: Kind::Heat { levels } }
    }

    /// The points that a chart must have room for.
    pub(super) fn extent(&self) -> impl Iterator<Item = Point> {
        self.points.iter().copied().chain(self.band_outline())
    }

    fn band_outline(&self) -> Vec<Point> {
        let Kind::Line { margins, .. } = &self.kind else { return Vec::new() };
        let edge =
            |side: f64| self.points.iter().zip(margins).map(move |(&[x, y], margin)| [x, y + side * margin]);
        edge(1.0).chain(edge(-1.0).rev()).collect()
    }

    pub(super) fn draw(&self, place: &dyn Fn(Point) -> Point) -> Markup {
        let points: Vec<_> = self.points.iter().copied().map(place).collect();
        html! {
            g.series color=(Colour::category(self.category)) {
                @if !self.name.is_empty() { title { (self.name) } }
                @match &self.kind {
                    Kind::Line { dashed, margins } => {
                        @if !margins.is_empty() {
                            path.band d=(polyline(self.band_outline().into_iter().map(place))) {}
                        }
                        path.line.dashed[*dashed] d=(polyline(points.iter().copied())) {}
                        @if points.len() <= MARKED_POINTS {
                            path.dot d=(points.iter().filter_map(|&point| self.mark(point)).collect::<String>()) {}
                        }
                    }
                    Kind::Dots { titles } => @for (&point, title) in points.iter().zip(titles) {
                        @if let Some(mark) = self.mark(point) { path.dot d=(mark) { title { (title) } } }
                    },
                    Kind::Heat { levels } => @for (ends, levels) in points.windows(2).zip(levels.windows(2)) {
                        path.heat d=(polyline(ends.iter().copied())) stroke=(Colour::heat(levels[0].midpoint(levels[1]))) {}
                    },
                }
            }
        }
    }

    pub(super) fn swatch(&self) -> Markup {
        html! {
            svg viewBox="-9 -6 18 12" color=(Colour::category(self.category)) {
                @if let Kind::Line { dashed, .. } = self.kind {
                    path.line.dashed[dashed] d="M-9 0H9" {}
                } @else {
                    path.dot d=[self.mark([0.0, 0.0])] transform="scale(1.4)" {}
                }
            }
        }
    }

    fn mark(&self, [x, y]: Point) -> Option<String> {
        // Until the colours run out, every dot is round.
        let shape = SHAPES[self.category / Colour::CATEGORIES % SHAPES.len()];
        (x.is_finite() && y.is_finite()).then(|| format!("M{x:.1} {y:.1}{shape}"))
    }
}

fn polyline(points: impl Iterator<Item = Point>) -> String {
    let (mut path, mut pen_is_down) = (String::new(), false);
    for [x, y] in points {
        let is_known = x.is_finite() && y.is_finite();
        if is_known {
            path += &format!("{}{x:.1} {y:.1}", if pen_is_down { 'L' } else { 'M' });
        }
        pen_is_down = is_known;
    }
    path
}
