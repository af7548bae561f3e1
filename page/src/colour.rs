//! Colours that stay apart for colour-blind readers.

use std::fmt::{self, Display};

/// Red, green and blue. It displays as CSS.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Colour(pub [u8; 3]);

/// Okabe and Ito's palette, without its yellow, which is faint on white.
const CATEGORIES: [[u8; 3]; 7] = [
    [0, 114, 178],
    [230, 159, 0],
    [0, 158, 115],
    [213, 94, 0],
    [204, 121, 167],
    [86, 180, 233],
    [51, 51, 51],
];
const HEAT: [[u8; 3]; 5] = [[28, 26, 86], [106, 35, 130], [190, 55, 95], [243, 123, 35], [248, 208, 50]];
const TINT: [[u8; 3]; 4] = [[244, 248, 251], [158, 202, 225], [33, 120, 181], [8, 48, 107]];

impl Colour {
    pub(crate) const CATEGORIES: usize = CATEGORIES.len();

    /// The colour of a class or a series. After seven they repeat, and charts vary the shape.
    pub fn category(number: usize) -> Self {
        Self(CATEGORIES[number % CATEGORIES.len()])
    }

    /// From dark blue at 0 to yellow at 1, ever lighter: for activations and relevance.
    pub fn heat(level: f64) -> Self {
        Self::along(&HEAT, level)
    }

    /// From the page's white at 0 to dark blue at 1: for counts and shares.
    pub fn tint(level: f64) -> Self {
        Self::along(&TINT, level)
    }

    fn along(stops: &[[u8; 3]], level: f64) -> Self {
        let place = if level.is_nan() { 0.0 } else { level.clamp(0.0, 1.0) * (stops.len() - 1) as f64 };
        let (below, above) = (stops[place.floor() as usize], stops[place.ceil() as usize]);
        Self(std::array::from_fn(|band| {
            let (below, above) = (f64::from(below[band]), f64::from(above[band]));
            (below + (above - below) * place.fract()).round() as u8
        }))
    }
}

impl Display for Colour {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let [red, green, blue] = self.0;
        write!(formatter, "#{red:02x}{green:02x}{blue:02x}")
    }
}
