//! What a user's labels say: where the trees are, their classes, and how wide their crowns are.

use std::collections::{BTreeMap, HashSet};

use arbora_geo::{Coord, Parts};
use arbora_learn::detection::{BACKGROUND, PALM_CROWN_METRES};
use geo::{BoundingRect, MultiPolygon};

use super::Surveyed;
use super::annotations::{CLASS_FIELDS, Drawing, centres};
use crate::{Error, Result};

const LEAST_LABELS: usize = 20;
const MOST_CLASSES: usize = 32;
const UNNAMED_CLASS: &str = "tree";

/// A label, in its raster's own pixels.
pub struct Clicked {
    pub raster: usize,
    pub pixel: Coord,
    class: Option<String>,
    /// The width and height of a box or a polygon.
    extent: Option<Coord>,
}

pub fn clicked(files: &[Drawing], rasters: &[&Surveyed], notes: &mut Vec<String>) -> Result<Vec<Clicked>> {
    let (mut all, mut seen) = (Vec::new(), HashSet::new());
    for file in files {
        let mut placed = 0;
        for (raster, features) in file.on_each(rasters)?.into_iter().enumerate() {
            for feature in &features {
                let bounds = MultiPolygon(Parts::of([&feature.geometry]).polygons).bounding_rect();
                let extent = bounds.map(|bounds| bounds.max() - bounds.min());
                for pixel in
                    centres(feature).into_iter().filter(|&pixel| rasters[raster].layout.frame.contains(pixel))
                {
                    placed += 1;
                    // A double click is one tree.
                    if seen.insert((raster, pixel.x as usize, pixel.y as usize)) {
                        all.push(Clicked { raster, pixel, class: feature.text(&CLASS_FIELDS), extent });
                    }
                }
            }
        }
        let given: usize = file.layer.features.iter().map(|feature| centres(feature).len()).sum();
        if placed == 0 {
            return Err(Error::input("it has no point or polygon that lies on a raster")
                .at(file.name())
                .with_hint(
                    "check that they show the same place; --crs names the system of files that state none",
                ));
        } else if placed < given {
            notes.push(format!("{}: {} of its {given} labels lie on no raster", file.name(), given - placed));
        }
    }
    if all.len() < LEAST_LABELS {
        return Err(Error::input(format!("{} labels are too few to learn from and test on", all.len()))
            .with_hint(format!("label at least {LEAST_LABELS} trees, and better a hundred")));
    }
    Ok(all)
}

pub fn crown_of(clicked: &[Clicked], metres: &[[f64; 2]], notes: &mut Vec<String>) -> f64 {
    let size = |label: &Clicked| {
        let ([across, down], extent) = (metres[label.raster], label.extent?);
        Some((extent.x * across * extent.y * down).sqrt())
    };
    let mut sizes: Vec<_> = clicked.iter().filter_map(size).collect();
    sizes.sort_by(f64::total_cmp);
    let (crown, why) = match sizes.get(sizes.len() / 2) {
        Some(&median) => (median, "the median of the boxes and polygons"),
        None => (PALM_CROWN_METRES, "which suits palms"),
    };
    notes.push(format!("crowns are taken to be {crown:.1} m wide, {why}; --crown changes that"));
    crown
}

/// The classes' names, and each label's number. Letter case tells no classes apart.
pub fn classes(clicked: &[Clicked]) -> Result<(Vec<String>, Vec<u32>)> {
    let mut names = BTreeMap::new();
    for name in clicked.iter().filter_map(|label| label.class.as_ref()) {
        names.entry(name.to_lowercase()).or_insert(name.as_str());
    }
    let unnamed = clicked.iter().filter(|label| label.class.is_none()).count();
    if names.len() > MOST_CLASSES {
        return Err(Error::input(format!(
            "the labels have {} classes, and the limit is {MOST_CLASSES}",
            names.len()
        ))
        .with_hint(format!("a class is the first of the fields {}", CLASS_FIELDS.join(", "))));
    } else if names.len() > 1 && unnamed > 0 {
        return Err(Error::input(format!("{unnamed} labels have no class, while the others have several")));
    }
    let number = |label: &Clicked| {
        let name = label.class.as_ref().map(|name| name.to_lowercase());
        1 + names.keys().position(|own| Some(own) == name.as_ref()).unwrap_or(0) as u32
    };
    let named = names.values().copied().chain(names.is_empty().then_some(UNNAMED_CLASS));
    Ok((
        [BACKGROUND].into_iter().chain(named).map(str::to_owned).collect(),
        clicked.iter().map(number).collect(),
    ))
}
