//! Labelled trees to score a map by.

use arbora_geo::Window;
use arbora_learn::detection::Place;
use serde::{Deserialize, Serialize};

use super::annotations::{CLASS_FIELDS, Drawing, centres};
use super::sheet::{Sheet, rasters_of};
use crate::{Blob, Error, Result, Site, Task};

#[derive(Serialize, Deserialize)]
pub struct PlaceTruth {
    pub truth: Blob<Drawing>,
    pub sheets: Blob<Vec<Sheet>>,
    /// The part of each raster that is mapped, in its own pixels.
    pub window: Option<Window>,
    /// All of the model's, and those that are mapped.
    pub class_names: Vec<String>,
    pub classes: Vec<usize>,
}

#[derive(Serialize, Deserialize)]
pub struct Truth {
    /// A tree whose class the model does not know may be found as any.
    pub trees: Vec<(Place, Option<u32>)>,
    pub off_the_rasters: usize,
}

impl Task for PlaceTruth {
    type Output = Blob<Truth>;

    fn run(self, site: &Site) -> Result<Self::Output> {
        let (drawing, sheets) = (self.truth.read(site)?, self.sheets.read(site)?);
        let (file, features) = (drawing.name(), drawing.placed(&rasters_of(&sheets))?);
        let mut truth = Truth { trees: Vec::new(), off_the_rasters: 0 };
        for feature in &features {
            let name = feature.text(&CLASS_FIELDS).map(|name| name.to_lowercase());
            let class = self.class_names.iter().position(|own| Some(own.to_lowercase()) == name);
            for world in centres(feature)
                .into_iter()
                .filter(|_| class.is_none_or(|class| self.classes.contains(&class)))
            {
                let shows = |sheet: &&Sheet| {
                    let Some(pixel) = sheet.frame.to_pixel(world) else { return false };
                    let [across, down] = sheet.view.scale;
                    let (x, y) = ((pixel.x * across) as isize, (pixel.y * down) as isize);
                    sheet.frame.contains(pixel) && self.window.is_none_or(|window| window.contains(x, y))
                };
                match sheets.iter().find(shows).and_then(|sheet| sheet.in_space(world)) {
                    Some(place) => truth.trees.push((place, class.map(|class| class as u32))),
                    None => truth.off_the_rasters += 1,
                }
            }
        }
        if truth.trees.is_empty() {
            return Err(Error::input("it has no trees of the mapped classes on the mapped ground").at(file));
        }
        Blob::write(site, &truth)
    }
}
