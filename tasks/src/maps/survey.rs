//! From a user's labels to all that training needs: classes, a crown size, a scale, and the labelled ground.

use std::collections::BTreeSet;

use arbora_geo::surroundings;
use arbora_learn::Head;
use arbora_learn::detection::{Ground, Label, Lattice, window_for};
use arbora_learn::flim::Recipe;
use geo::{MapCoords, MultiPolygon};
use serde::{Deserialize, Serialize};

use super::drawn::{given_areas, strokes_on};
use super::labels::{Clicked, classes, clicked, crown_of};
use super::worksite::{Worksite, pieces};
use super::{Drawing, Sheet, Surveyed};
use crate::{Blob, Error, Result, Site, Task};

const CROWN_PIXELS: std::ops::RangeInclusive<f64> = 3.0..=4000.0;
/// In crowns: how far the default area reaches from a label, and past the outermost ones.
const AREA_REACH: f64 = 3.0;
const AREA_MARGIN: f64 = 0.5;

#[derive(Serialize, Deserialize)]
pub struct Annotations {
    pub labels: Vec<Drawing>,
    /// Where every tree is meant to have a label.
    pub area: Option<Drawing>,
    /// Markers, as lines.
    pub strokes: Option<Drawing>,
}

#[derive(Serialize, Deserialize)]
pub struct SurveyLabels {
    pub rasters: Vec<Surveyed>,
    pub annotations: Blob<Annotations>,
    pub recipe: Recipe,
    pub crown_metres: Option<f64>,
    /// The pixel size of rasters that state none.
    pub stated_metres: Option<f64>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Survey {
    pub worksite: Blob<Worksite>,
    /// The background first.
    pub classes: Vec<String>,
    pub labels: usize,
    pub ground: Ground,
    pub crown_metres: f64,
    pub window: usize,
    pub bands: usize,
    /// In world coordinates, unless the user gave it.
    pub default_area: Option<Blob<MultiPolygon>>,
    pub is_on_earth: bool,
    pub notes: Vec<String>,
}

impl Task for SurveyLabels {
    type Output = Survey;

    fn run(self, site: &Site) -> Result<Survey> {
        let (annotations, rasters, mut notes) =
            (self.annotations.read(site)?, Vec::from_iter(&self.rasters), Vec::new());
        let clicked = clicked(&annotations.labels, &rasters, &mut notes)?;
        let used: BTreeSet<_> = clicked.iter().map(|label| label.raster).collect();
        let metres = |raster: &Surveyed| {
            let unknown = || Error::input("it does not say how large its pixels are").at(raster.name());
            raster
                .pixel_metres(self.stated_metres)?
                .ok_or_else(|| unknown().with_hint("pass --resolution METRES"))
        };
        let metres = self.rasters.iter().map(metres).collect::<Result<Vec<_>>>()?;
        let imagery = used.iter().map(|&raster| metres[raster][0].max(metres[raster][1])).fold(0.0, f64::max);
        let crown_metres = self.crown_metres.unwrap_or_else(|| crown_of(&clicked, &metres, &mut notes));
        if !CROWN_PIXELS.contains(&(crown_metres / imagery)) {
            return Err(Error::input(format!(
                "a crown of {crown_metres:.2} m would span {:.1} pixels",
                crown_metres / imagery
            ))
            .with_hint("check --crown, which is in metres, and the rasters' georeference"));
        }
        let ground = Ground::for_crowns(crown_metres, imagery);
        let crown = crown_metres / ground.pixel_metres;
        let (window, bands) = (
            window_for(crown),
            used.iter().map(|&raster| rasters[raster].layout.picture_bands().len()).min(),
        );
        let (lattice, bands) =
            (Lattice::new(&self.recipe, Head::Conv, [window; 2], Some(crown))?, bands.unwrap_or(1));
        let sheet = |raster: &Surveyed| Sheet::new(raster.clone(), bands, Some(ground), self.stated_metres);
        let sheets = self.rasters.iter().map(sheet).collect::<Result<Vec<_>>>()?;

        let (classes, numbers) = classes(&clicked)?;
        let label = |(&Clicked { raster, pixel, .. }, class): (&Clicked, u32)| Label {
            raster,
            pixel: sheets[raster].place_of(pixel).into(),
            class,
        };
        let labels: Vec<_> = clicked.iter().zip(numbers).map(label).collect();
        let areas = match &annotations.area {
            Some(area) => given_areas(area, &sheets)?,
            None => Vec::from_iter((0..sheets.len()).map(|raster| {
                let own =
                    labels.iter().filter(|label| label.raster == raster).map(|label| label.pixel.into());
                if used.contains(&raster) {
                    surroundings(own, AREA_REACH * crown, AREA_MARGIN * crown)
                } else {
                    MultiPolygon::empty()
                }
            })),
        };
        let in_world = |(area, sheet): (&MultiPolygon, &Sheet)| {
            area.try_map_coords(|pixel| sheet.frame.to_world(pixel).ok_or(())).ok()
        };
        let default_area =
            || Blob::write(site, &areas.iter().zip(&sheets).filter_map(in_world).flatten().collect());
        let default_area = annotations.area.is_none().then(default_area).transpose()?;
        let strokes = annotations.strokes.as_ref().map(|strokes| strokes_on(strokes, &sheets)).transpose()?;

        let (is_on_earth, count) = (sheets.iter().all(Sheet::is_on_earth), labels.len());
        let pieces = pieces(&lattice, &sheets, &labels, &areas, &mut notes);
        let worksite = Worksite {
            lattice,
            crown,
            classes: classes.len(),
            sheets,
            labels,
            areas,
            pieces,
            strokes: strokes.unwrap_or_default(),
        };
        let worksite = Blob::write(site, &worksite)?;
        Ok(Survey {
            worksite,
            classes,
            labels: count,
            ground,
            crown_metres,
            window,
            bands,
            default_area,
            is_on_earth,
            notes,
        })
    }
}
