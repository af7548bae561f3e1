//! Charts as inline SVG, which the page's style sheet dresses. Hovering names a mark and picks out its series.

mod axis;
mod grid;
mod series;

use maud::{Markup, Render, html};

use axis::Axis;
pub use grid::Grid;
pub use series::Series;

/// Around a plot with axes: left, right, top and bottom.
const MARGINS: [f64; 4] = [58.0, 16.0, 10.0, 42.0];
const BARE_MARGINS: [f64; 4] = [10.0; 4];

/// Any mix of lines, dots and heat traces on one pair of axes. Named series get a legend.
pub struct Chart {
    size: [f64; 2],
    /// The names of the x and y axes, if there are any.
    axes: Option<[String; 2]>,
    series: Vec<Series>,
}

impl Chart {
    pub fn new(x: &str, y: &str, series: impl IntoIterator<Item = Series>) -> Self {
        Self { size: [520.0, 300.0], axes: Some([x, y].map(str::to_owned)), series: Vec::from_iter(series) }
    }

    /// Without axes, and with one scale for both directions: for embeddings and outlines.
    pub fn plane(series: impl IntoIterator<Item = Series>) -> Self {
        Self { size: [520.0, 440.0], axes: None, series: Vec::from_iter(series) }
    }

    /// A chart fills the width that it is given. Its text looks right when that is about `width_px`.
    #[must_use]
    pub fn sized(self, width_px: u32, height_px: u32) -> Self {
        Self { size: [width_px, height_px].map(f64::from), ..self }
    }

    fn scales(&self) -> [Axis; 2] {
        let [left, right, top, bottom] = if self.axes.is_some() { MARGINS } else { BARE_MARGINS };
        let values = |axis: usize| self.series.iter().flat_map(Series::extent).map(move |point| point[axis]);
        let x = Axis::spanning(values(0), [left, self.size[0] - right]);
        let y = Axis::spanning(values(1), [self.size[1] - bottom, top]);
        if self.axes.is_some() { [x, y.rounded()] } else { Axis::on_one_scale([x, y]) }
    }
}

impl Render for Chart {
    fn render(&self) -> Markup {
        let ([width, height], [x, y]) = (self.size, self.scales());
        let named: Vec<_> = self.series.iter().filter(|series| !series.name.is_empty()).collect();
        html! {
            svg.chart viewBox=(format!("0 0 {width} {height}")) role="img" {
                @if let Some(names) = &self.axes { (axis::frame([&x, &y], names)) }
                @for series in &self.series { (series.draw(&|point| [x.place(point[0]), y.place(point[1])])) }
            }
            @if !named.is_empty() {
                ul.legend { @for series in named { li { (series.swatch()) (series.name) } } }
            }
        }
    }
}

/// A coordinate, to the precision that a screen can show.
fn px(value: f64) -> String {
    format!("{value:.1}")
}
