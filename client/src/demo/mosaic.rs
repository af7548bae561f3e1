//! A synthetic orthomosaic of a plantation, with its palms, those that a user might have clicked, and two plots.

use std::path::Path;

use arbora_geo::{Column, Coord, Crs, Frame, LayerWriter, write_colour};
use arbora_learn::Seed;
use arbora_tasks::{Error, Result};
use geo::{MultiPolygon, Polygon};
use ndarray::Array3;
use rand::RngExt;

use super::plantation::Crown;

const SIZE: [usize; 2] = [896, 640];
const PIXEL_METRES: f64 = 0.16;
/// In pixels: the planting grid, and how far a crown can reach from its centre.
const SPACING: usize = 56;
const REACH: usize = 26;
/// Open sea in the Gulf of Guinea, so that it is nobody's land.
const UTM_ZONE: u16 = 32631;
const CORNER: [f64; 2] = [200_000.0, 50_000.0];

pub fn write(folder: &Path) -> Result<()> {
    let ([width, height], mut rng) = (SIZE, Seed(0).named("mosaic").rng());
    let mut crowns = Vec::new();
    for y in (SPACING / 2..height).step_by(SPACING) {
        for x in (SPACING / 2..width).step_by(SPACING) {
            let (is_planted, is_palm) = (rng.random_bool(0.9), rng.random_bool(0.8));
            crowns.extend(is_planted.then(|| Crown::near([y as f32, x as f32], 8.0, is_palm, &mut rng)));
        }
    }
    let soil = |at: usize| {
        let dryness = ((at % width) as f32 / 70.0).sin() * ((at / width) as f32 / 90.0).cos();
        [0.45 + 0.1 * dryness, 0.42, 0.27]
    };
    let mut colours: Vec<_> = (0..width * height).map(soil).collect();
    for crown in &crowns {
        let around = |along: f32, side: usize| {
            (along as usize).saturating_sub(REACH)..side.min(along as usize + REACH)
        };
        for y in around(crown.centre[0], height) {
            for x in around(crown.centre[1], width) {
                colours[y * width + x] = crown.colour_at(y, x).unwrap_or(colours[y * width + x]);
            }
        }
    }
    let shades = colours.into_iter().flat_map(|colour| {
        let grain = 0.08 * rng.random::<f32>() - 0.04;
        colour.map(|band| (255.0 * (band + grain)) as u8)
    });
    let transform = [CORNER[0], PIXEL_METRES, 0.0, CORNER[1], 0.0, -PIXEL_METRES];
    let frame = Frame { width, height, transform, crs: Some(Crs::from_epsg(UTM_ZONE)?) };
    write_colour(
        &folder.join("plantation.tif"),
        &frame,
        &Array3::from_shape_vec((height, width, 3), shades.collect())?,
    )?;

    let place = |x: f64, y: f64| {
        frame.to_world(Coord { x, y }).ok_or_else(|| Error::failed("the plantation is nowhere"))
    };
    for (name, right) in [("palms.geojson", width), ("clicked.geojson", width / 2)] {
        let mut points = LayerWriter::of_points(&folder.join(name), &[Column::Text("class")], true)?;
        for Crown { centre: [y, x], .. } in
            crowns.iter().filter(|crown| crown.is_palm && crown.centre[1] < right as f32)
        {
            points.point(place(f64::from(*x), f64::from(*y))?, &["palm".into()])?;
        }
        points.finish()?;
    }
    let mut plots = LayerWriter::of_polygons(&folder.join("plots.geojson"), &[Column::Text("plot")], true)?;
    for (name, left) in [("west", 0.0), ("east", width as f64 / 2.0)] {
        let (right, bottom) = (left + width as f64 / 2.0, height as f64);
        let ring = vec![place(left, 0.0)?, place(right, 0.0)?, place(right, bottom)?, place(left, bottom)?];
        plots.polygons(&MultiPolygon(vec![Polygon::new(ring.into(), Vec::new())]), &[name.into()])?;
    }
    Ok(plots.finish()?)
}
