//! Outlined areas and strokes, in the sheets' pixels.

use std::collections::BTreeMap;

use arbora_geo::{Feature, Parts};
use arbora_learn::detection::Label;
use geo::{Intersects, MapCoords, MultiPolygon, Rect};

use super::annotations::{CLASS_FIELDS, Drawing};
use super::sheet::{Sheet, rasters_of};
use crate::{Error, Result};

fn on_sheets(drawing: &Drawing, sheets: &[Sheet]) -> Result<Vec<Vec<Feature>>> {
    let mut each = drawing.on_each(&rasters_of(sheets))?;
    for (features, sheet) in each.iter_mut().zip(sheets) {
        let whole = Rect::new((0.0, 0.0), (sheet.frame.width as f64, sheet.frame.height as f64));
        features.iter_mut().for_each(|feature| {
            feature.geometry = feature.geometry.map_coords(|pixel| sheet.place_of(pixel))
        });
        features.retain(|feature| feature.geometry.intersects(&whole));
    }
    Ok(each)
}

pub fn given_areas(area: &Drawing, sheets: &[Sheet]) -> Result<Vec<MultiPolygon>> {
    let polygons = |features: Vec<Feature>| {
        MultiPolygon(Parts::of(features.iter().map(|feature| &feature.geometry)).polygons)
    };
    let areas: Vec<_> = on_sheets(area, sheets)?.into_iter().map(polygons).collect();
    if areas.iter().all(|area| area.0.is_empty()) {
        return Err(Error::input("it has no polygon that lies on a raster").at(area.name()));
    }
    Ok(areas)
}

/// The pixels under the lines, each with its class's number as its marker label.
pub fn strokes_on(strokes: &Drawing, sheets: &[Sheet]) -> Result<Vec<Label>> {
    let (mut names, mut marks) = (BTreeMap::new(), Vec::new());
    for (raster, features) in on_sheets(strokes, sheets)?.into_iter().enumerate() {
        let frame = &sheets[raster].frame;
        for feature in features {
            let next = names.len() as u32;
            let class =
                *names.entry(feature.text(&CLASS_FIELDS).map(|name| name.to_lowercase())).or_insert(next);
            for line in Parts::of([&feature.geometry]).lines {
                let steps = (line.dx().abs().max(line.dy().abs()).ceil() as usize)
                    .clamp(1, frame.width + frame.height);
                let pixels = (0..steps).map(|step| line.start + line.delta() * (step as f64 / steps as f64));
                marks.extend(pixels.filter(|&pixel| frame.contains(pixel)).map(|pixel| Label {
                    raster,
                    pixel: pixel.into(),
                    class,
                }));
            }
        }
    }
    if marks.is_empty() {
        Err(Error::input("it has no line that lies on a raster").at(strokes.name()))
    } else {
        Ok(marks)
    }
}
