use std::f32::consts::{PI, TAU};

use ndarray::{Array1, Array2, Array3, Axis, s};

use super::*;
use crate::synthetic::{largest_gap, uniform};

/// The radius, in units of the size, at an angle clockwise from the tip.
fn radius(angle: f32) -> f32 {
    1.0 + 0.3 * (2.0 * angle).cos() + 0.12 * (4.0 * angle).sin()
}

/// 1 inside a shape about the centre of a square picture. It is symmetric about that centre.
fn mask(side: usize, turn: f32) -> Array2<f32> {
    Array2::from_shape_fn((side, side), |(y, x)| {
        let [x, y] = [x, y].map(|at| (at as f32 + 0.5) / side as f32 - 0.5);
        f32::from(x.hypot(y) < 0.25 * radius(x.atan2(-y) - turn))
    })
}

fn distances(tracing: Tracing, pixels: Array3<f32>, alpha: Option<&ArrayRef2<f32>>) -> Array1<f32> {
    tracing.trace(&pixels, alpha).unwrap().distances.into()
}

fn grey(band: Array2<f32>) -> Array3<f32> {
    band.insert_axis(Axis(2))
}

#[test]
fn rays_give_the_radius_in_pixels_at_any_size() {
    let tracing = Tracing { points: 90, sampling: Sampling::Angle, keep_size: true };
    // The larger picture is traced at half its size.
    for (side, tolerance_px) in [(300, 0.6), (1301, 1.2)] {
        let expected = Array1::from_shape_fn(90, |at| 0.25 * side as f32 * radius(TAU * at as f32 / 90.0));
        assert!(largest_gap(&distances(tracing, grey(mask(side, 0.0)), None), &expected) < tolerance_px);
    }
}

#[test]
fn the_default_ignores_rotation_size_colour_light_dirt_frames_and_holes() {
    let expected = distances(Tracing::default(), grey(mask(400, 0.0)), None);
    let leaf = mask(400, 0.0);
    let mut dirty = leaf.clone();
    dirty.slice_mut(s![190..215, 190..215]).fill(0.0);
    dirty.slice_mut(s![30..50, 30..50]).fill(1.0);
    let mut framed = Array2::ones((400, 400));
    framed.slice_mut(s![3..397, 3..397]).assign(&leaf.slice(s![3..397, 3..397]));
    // Green on red of the same brightness, in light that halves across the picture.
    let photo = Array3::from_shape_fn((400, 400, 3), |(y, x, band)| {
        let colour = if leaf[(y, x)] > 0.0 { [0.3, 0.9, 0.3] } else { [0.9, 0.3, 0.3] };
        colour[band] * (1.0 - x as f32 / 800.0)
    }) + uniform((400, 400, 3), 1) * 0.03;

    for (name, pixels, alpha) in [
        ("turned", grey(mask(400, 0.3 * PI)), None),
        ("smaller", grey(mask(250, 0.0)), None),
        ("dark on light", grey(1.0 - &leaf), None),
        ("faint", grey(&leaf / 65_535.0), None),
        ("dirty", grey(dirty), None),
        ("framed", grey(framed), None),
        ("photo", photo, None),
        ("cut out", uniform((400, 400, 3), 1), Some(leaf.clone())),
        ("opaque", grey(leaf.clone()), Some(Array2::ones((400, 400)))),
    ] {
        // On a blunt tip, the farthest point may move by a sample or two.
        let traced = distances(Tracing::default(), pixels, alpha.as_deref());
        let turned = |by: usize| Array1::from_shape_fn(200, |at| traced[(at + by) % 200]);
        let gap = (198..=202).map(|by| largest_gap(&turned(by), &expected)).fold(f32::MAX, f32::min);
        assert!(gap < 0.025, "{name}: {gap}");
    }
}

#[test]
fn pictures_without_an_outline_say_why() {
    let with = |area| {
        let mut picture = Array2::zeros((90, 90));
        picture.slice_mut(area).fill(1.0);
        picture
    };
    for (picture, cause) in [
        (Array2::from_elem((90, 90), 0.7), Unusable::Blank),
        (uniform((90, 90), 1), Unusable::BusyBackground),
        (with(s![40..44, 40..44]), Unusable::Speck),
        (Array2::zeros((1, 1)), Unusable::Speck),
        (with(s![..30, ..30]), Unusable::CutOff),
    ] {
        assert_eq!(Tracing::default().trace(&grey(picture), None).unwrap_err(), cause);
    }
}
