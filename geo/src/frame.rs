//! Where a grid of pixels lies.

use geo::{AffineTransform, Coord, Distance, Geodesic, coord};
use serde::{Deserialize, Serialize};

use crate::crs::longitude_near;
use crate::{Crs, Problem, Result, Window};

#[derive(Clone, Serialize, Deserialize)]
pub struct Frame {
    pub width: usize,
    pub height: usize,
    /// From pixels to the coordinate system, in GDAL's order.
    pub transform: [f64; 6],
    pub crs: Option<Crs>,
}

impl Frame {
    pub const IDENTITY: [f64; 6] = [0.0, 1.0, 0.0, 0.0, 0.0, 1.0];

    pub(crate) fn affine(&self) -> AffineTransform {
        let [left, a, b, top, d, e] = self.transform;
        AffineTransform::new(a, b, left, d, e, top)
    }

    pub fn centre(&self) -> Coord {
        coord! { x: self.width as f64 / 2.0, y: self.height as f64 / 2.0 }
    }

    pub fn corners(&self) -> [Coord; 4] {
        Window::whole([self.width, self.height]).corners()
    }

    pub fn contains(&self, pixel: Coord) -> bool {
        (0.0..self.width as f64).contains(&pixel.x) && (0.0..self.height as f64).contains(&pixel.y)
    }

    pub fn to_world(&self, pixel: Coord) -> Option<Coord> {
        let place = self.affine().apply(pixel);
        self.crs.as_ref().map_or(Some(place), |crs| crs.to_world(place))
    }

    pub fn to_pixel(&self, world: Coord) -> Option<Coord> {
        let mut place = self.crs.as_ref().map_or(Some(world), |crs| crs.project(world))?;
        if self.crs.as_ref().is_some_and(Crs::is_geographic) {
            place.x = longitude_near(self.affine().apply(self.centre()).x, place.x);
        }
        Some(self.affine().inverse()?.apply(place))
    }

    /// A pixel's width and height on the ground, in metres, if the raster has a place on Earth.
    pub fn pixel_metres(&self) -> Option<[f64; 2]> {
        self.crs.as_ref().and(self.pixel_metres_at(self.centre()))
    }

    /// Fails unless one pixel size describes the whole raster.
    pub fn check_evenness(&self) -> Result<()> {
        let is_usual = |corner: Coord| {
            let sizes = self.pixel_metres().zip(self.pixel_metres_at(corner));
            sizes.is_some_and(|(usual, own)| (0..2).all(|axis| (own[axis] / usual[axis] - 1.0).abs() <= 0.1))
        };
        let is_even = self.crs.is_none() || self.corners().into_iter().all(is_usual);
        if is_even { Ok(()) } else { Err(Problem::UnevenPixels.into()) }
    }

    /// Only for a frame that has a coordinate system.
    pub fn pixel_metres_at(&self, pixel: Coord) -> Option<[f64; 2]> {
        let step = |x, y| {
            let (from, to) = (self.to_world(pixel)?, self.to_world(pixel + Coord { x, y })?);
            Some(Geodesic.distance(from.into(), to.into())).filter(|&metres: &f64| metres > 0.0)
        };
        Some([step(1.0, 0.0)?, step(0.0, 1.0)?])
    }

    /// From its pixels to another frame's. Over a few hundred metres, any change of projection is affine.
    pub fn towards(&self, other: &Self, near: Window) -> Option<AffineTransform> {
        let ([origin, right, _, below], moved) =
            (near.corners(), |pixel| other.to_pixel(self.to_world(pixel)?));
        let start = moved(origin)?;
        let (across, down) =
            ((moved(right)? - start) / near.width as f64, (moved(below)? - start) / near.height as f64);
        let shift = start - across * origin.x - down * origin.y;
        Some(AffineTransform::new(across.x, down.x, shift.x, across.y, down.y, shift.y))
    }

    /// A grid on the same ground, whose pixels span `scale` of these and whose corner is at `origin`.
    pub fn regridded(&self, scale: [f64; 2], origin: Coord, [width, height]: [usize; 2]) -> Self {
        let ([_, a, b, _, d, e], corner) = (self.transform, self.affine().apply(origin));
        let transform = [corner.x, a * scale[0], b * scale[1], corner.y, d * scale[0], e * scale[1]];
        Self { width, height, transform, crs: self.crs.clone() }
    }
}

/// Longitude and latitude as metres from the Earth's centre, on WGS 84.
pub fn in_space(world: Coord) -> [f64; 3] {
    const RADIUS: f64 = 6_378_137.0;
    const ECCENTRICITY_SQUARED: f64 = 6.694_379_990_14e-3;
    let ((east, towards), (north, out)) = (world.x.to_radians().sin_cos(), world.y.to_radians().sin_cos());
    let normal = RADIUS / (1.0 - ECCENTRICITY_SQUARED * north * north).sqrt();
    [normal * out * towards, normal * out * east, normal * (1.0 - ECCENTRICITY_SQUARED) * north]
}
