//! From a picture of a leaf to a series: the distances from its centre to its outline.

mod boundary;
mod polygon;
mod separation;
#[cfg(test)]
mod tests;

use std::str::FromStr;

use ndarray::{ArrayRef2, ArrayRef3};
use serde::de::IntoDeserializer;
use serde::{Deserialize, Serialize};

use polygon::Polygon;
use separation::Separation;

use crate::recipe::within;

/// An outline that holds more of the picture than this is a frame around it.
const FRAME_SHARE: f64 = 0.95;
const LEAST_AREA_PX: f64 = 64.0;
/// The share of an outline that may run along the picture's edges.
const MOST_CUT_OFF: f64 = 0.25;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tracing {
    pub points: usize,
    pub sampling: Sampling,
    /// Whether distances stay in pixels. Otherwise they are divided by the root of the area.
    pub keep_size: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Sampling {
    /// Evenly along the outline, from its farthest point. This follows lobes and ignores rotation.
    Outline,
    /// Evenly by angle, from the top, as in the paper.
    Angle,
}

impl FromStr for Sampling {
    type Err = serde::de::value::Error;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        Self::deserialize(name.trim().to_lowercase().into_deserializer())
    }
}

impl Default for Tracing {
    fn default() -> Self {
        Self { points: 200, sampling: Sampling::Outline, keep_size: false }
    }
}

/// Places are `[x, y]`, in pixels from the picture's top left corner. They go round clockwise.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Outline {
    pub centre: [f32; 2],
    pub points: Vec<[f32; 2]>,
    pub distances: Vec<f32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Unusable {
    #[error("nothing in it stands out from the background")]
    Blank,
    #[error("its background is not plain")]
    BusyBackground,
    #[error("the largest shape in it is only a speck")]
    Speck,
    #[error("the shape in it is cut off by the picture's edge")]
    CutOff,
}

impl Tracing {
    pub fn check(&self) -> crate::Result<()> {
        within("points", self.points, 8..=10_000)
    }

    /// The outer outline of the largest shape in a picture, `[height, width, bands]`.
    pub fn trace(
        &self,
        pixels: &ArrayRef3<f32>,
        alpha: Option<&ArrayRef2<f32>>,
    ) -> Result<Outline, Unusable> {
        let Separation { contrast, threshold, reduction } = Separation::of(pixels, alpha)?;
        let (height, width) = (contrast.nrows() as f64, contrast.ncols() as f64);
        let shapes =
            boundary::boundaries(&contrast, threshold).into_iter().map(|shape| (shape.area(), shape));
        let largest = shapes
            .filter(|(area, _)| *area < FRAME_SHARE * height * width)
            .max_by(|a, b| a.0.total_cmp(&b.0));
        let (area, shape) = largest.ok_or(Unusable::Blank)?;
        if area < LEAST_AREA_PX.max(1e-3 * height * width) {
            return Err(Unusable::Speck);
        }
        let on_an_edge = shape.0.iter().filter(|&&[x, y]| x.min(y).min(width - x).min(height - y) < 0.5);
        if on_an_edge.count() as f64 > MOST_CUT_OFF * shape.0.len() as f64 {
            return Err(Unusable::CutOff);
        }
        Ok(self.sample(&shape.smoothed(), reduction as f64))
    }

    fn sample(&self, shape: &Polygon, px_per_unit: f64) -> Outline {
        let centre = shape.centroid();
        let points = match self.sampling {
            Sampling::Outline => shape.along(centre, self.points),
            Sampling::Angle => shape.by_angle(centre, self.points),
        };
        let scale = if self.keep_size { px_per_unit } else { shape.area().sqrt().recip() };
        let in_px = |point: [f64; 2]| point.map(|value| (value * px_per_unit) as f32);
        Outline {
            centre: in_px(centre),
            distances: points
                .iter()
                .map(|&point| (polygon::distance(centre, point) * scale) as f32)
                .collect(),
            points: points.into_iter().map(in_px).collect(),
        }
    }
}
