use maud::{Markup, html};

use super::px;

const PIXELS_A_TICK: f64 = 50.0;

/// Maps a range of values onto a range of pixels.
pub(super) struct Axis {
    values: [f64; 2],
    pixels: [f64; 2],
    /// Between ticks.
    step: f64,
}

impl Axis {
    pub(super) fn spanning(values: impl Iterator<Item = f64>, pixels: [f64; 2]) -> Self {
        let (mut least, mut most, mut is_whole) = (f64::INFINITY, f64::NEG_INFINITY, true);
        for value in values.filter(|value| value.is_finite()) {
            (least, most, is_whole) = (least.min(value), most.max(value), is_whole && value.fract() == 0.0);
        }
        let values = if least > most {
            [0.0, 1.0]
        } else if most - least <= 1e-9 * most.abs() {
            let room = (most.abs() / 10.0).max(0.1);
            [least - room, most + room]
        } else {
            [least, most]
        };
        let step =
            round_step((values[1] - values[0]) / ((pixels[1] - pixels[0]).abs() / PIXELS_A_TICK).max(2.0));
        Self { values, pixels, step: if is_whole { step.max(1.0) } else { step } }
    }

    /// Widened to end on ticks.
    pub(super) fn rounded(self) -> Self {
        let ([least, most], step) = (self.values, self.step);
        Self { values: [(least / step).floor() * step, (most / step).ceil() * step], ..self }
    }

    /// Widens the axis that has room to spare, so that a circle stays a circle.
    pub(super) fn on_one_scale(axes: [Self; 2]) -> [Self; 2] {
        let per_pixel = axes.iter().map(|axis| axis.span() / axis.length()).fold(0.0, f64::max);
        axes.map(|axis| {
            let (middle, half) = (axis.values[0] + axis.span() / 2.0, per_pixel * axis.length() / 2.0);
            Self { values: [middle - half, middle + half], ..axis }
        })
    }

    pub(super) fn place(&self, value: f64) -> f64 {
        self.pixels[0] + (value - self.values[0]) / self.span() * (self.pixels[1] - self.pixels[0])
    }

    fn span(&self) -> f64 {
        self.values[1] - self.values[0]
    }

    fn length(&self) -> f64 {
        (self.pixels[1] - self.pixels[0]).abs()
    }

    /// Each tick's pixel and label.
    fn ticks(&self) -> Vec<(f64, String)> {
        let step = self.step;
        let decimals = (-step.log10().floor()).max(0.0) as usize;
        let [first, last] = [(self.values[0] / step - 1e-6).ceil(), (self.values[1] / step + 1e-6).floor()];
        let label = |value: f64| match value {
            _ if decimals > 5 || step >= 1e6 => format!("{value:.1e}"),
            _ => format!("{value:.decimals$}"),
        };
        let values = (first as i64..=last as i64).map(|tick| tick as f64 * step);
        values.map(|value| (self.place(value), label(value))).collect()
    }
}

/// 1, 2 or 5 times a power of ten.
fn round_step(rough: f64) -> f64 {
    let power = 10f64.powf(rough.log10().floor());
    power * [1.0, 2.0, 5.0].into_iter().find(|step| 1.4 * step * power >= rough).unwrap_or(10.0)
}

/// Grid lines, tick labels and the axes' names.
pub(super) fn frame([x, y]: [&Axis; 2], [x_name, y_name]: &[String; 2]) -> Markup {
    let ([left, right], [bottom, top]) = (x.pixels, y.pixels);
    html! {
        g.axes {
            @for (at, label) in y.ticks() {
                path d=(format!("M{left} {at:.1}H{right}")) {}
                text x=(left - 7.0) y=(px(at + 4.0)) text-anchor="end" { (label) }
            }
            @for (at, label) in x.ticks() {
                path d=(format!("M{at:.1} {bottom}v5")) {}
                text x=(px(at)) y=(bottom + 18.0) text-anchor="middle" { (label) }
            }
            text x=((left + right) / 2.0) y=(bottom + 37.0) text-anchor="middle" { (x_name) }
            text transform=(format!("translate(11 {}) rotate(-90)", (top + bottom) / 2.0)) text-anchor="middle" {
                (y_name)
            }
        }
    }
}
