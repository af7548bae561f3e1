//! Plots to count trees in.

use arbora_geo::{Feature, Frame, Parts, spans};
use geo::{
    Area, BoundingRect, GeodesicArea, MapCoords, MultiPoint, MultiPolygon, Orient, Rect, orient::Direction,
};
use rstar::primitives::{GeomWithData, Rectangle};
use rstar::{AABB, RTree};
use serde::{Deserialize, Serialize};

use super::sheet::{Sheet, rasters_of};
use super::{Drawing, Findings};
use crate::codec::digest;
use crate::{Blob, Error, Result, Site, Task};

const NAME_FIELDS: [&str; 6] = ["plot", "plot_id", "name", "id", "parcel", "fid"];

#[derive(Serialize, Deserialize)]
pub struct Plot {
    pub name: String,
    /// In world coordinates.
    pub polygons: MultiPolygon,
    pub square_metres: f64,
}

/// One block's part of a plot.
#[derive(Serialize, Deserialize)]
pub struct PlotCount {
    pub plot: usize,
    pub imaged_square_metres: f64,
    /// Each tree's class.
    pub trees: Vec<u32>,
}

#[derive(Serialize, Deserialize)]
pub struct PlacePlots {
    pub plots: Blob<Drawing>,
    pub sheets: Blob<Vec<Sheet>>,
}

impl Task for PlacePlots {
    type Output = Blob<Vec<Plot>>;

    fn run(self, site: &Site) -> Result<Self::Output> {
        let (drawing, sheets) = (self.plots.read(site)?, self.sheets.read(site)?);
        let (file, features) = (drawing.name(), drawing.placed(&rasters_of(&sheets))?);
        let square_metres =
            |polygons: &MultiPolygon| match sheets.first().filter(|sheet| !sheet.is_on_earth()) {
                None => Some(polygons.orient(Direction::Default).geodesic_area_signed().abs()),
                Some(Sheet { frame, pixel_metres, .. }) => {
                    Some(in_pixels(frame, polygons)?.unsigned_area() * (*pixel_metres)?.powi(2))
                }
            };
        let plot = |(number, feature): (usize, &Feature)| {
            let polygons = MultiPolygon(Parts::of([&feature.geometry]).polygons);
            if polygons.0.is_empty() {
                return Err(Error::input(format!("feature {number} is not a polygon")).at(file));
            }
            let unknown =
                || Error::input("the raster's pixels have no size").with_hint("pass --resolution METRES");
            let square_metres = square_metres(&polygons).ok_or_else(unknown)?;
            Ok(Plot {
                name: feature.text(&NAME_FIELDS).unwrap_or(number.to_string()),
                polygons,
                square_metres,
            })
        };
        Blob::write(site, &(1..).zip(&features).map(plot).collect::<Result<_>>()?)
    }
}

fn in_pixels(frame: &Frame, polygons: &MultiPolygon) -> Option<MultiPolygon> {
    polygons.try_map_coords(|world| frame.to_pixel(world).ok_or(())).ok()
}

/// `frame` has a pixel for each cell, and `findings` holds only trees and ground that are the block's own.
pub(super) fn count_in_plots(
    site: &Site,
    blob: Blob<Vec<Plot>>,
    frame: &Frame,
    findings: &Findings,
    cell_square_metres: f64,
) -> Result<Vec<PlotCount>> {
    let (plots, corners) =
        (blob.keep(site)?, |bounds: Rect| [bounds.min(), bounds.max()].map(<[f64; 2]>::from));
    let index = site.cached(digest(&blob)?, || {
        let entry = |(number, plot): (usize, &Plot)| {
            let [low, high] = corners(plot.polygons.bounding_rect()?);
            Some(GeomWithData::new(Rectangle::from_corners(low, high), number))
        };
        Ok((RTree::bulk_load(plots.iter().enumerate().filter_map(entry).collect()), 64 * plots.len()))
    })?;
    // The margin allows for sides that curve in longitude and latitude.
    let outline =
        findings.block.grown([findings.block.width.max(findings.block.height) / 16 + 1; 2]).corners();
    let outline = MultiPoint::from_iter(outline.into_iter().filter_map(|corner| frame.to_world(corner)));
    let Some([low, high]) = outline.bounding_rect().map(corners) else { return Ok(Vec::new()) };

    let count = |plot: usize| {
        let polygons = in_pixels(frame, &plots[plot].polygons)?;
        let (bounds, mut cells, mut trees) = (polygons.bounding_rect()?, 0.0, Vec::new());
        let rows = findings.block.rows().zip(&findings.cover);
        for (y, runs) in rows.filter(|&(y, _)| (bounds.min().y..bounds.max().y).contains(&(y as f64 + 0.5))) {
            // Peaks are in reading order.
            let peaks = &findings.peaks[findings.peaks.partition_point(|peak| peak.cell[1] < y)..];
            for span in spans(&polygons, y as f64 + 0.5) {
                let shared =
                    runs.iter().map(|run| span.end.min(run.end as f64) - span.start.max(run.start as f64));
                cells += shared.filter(|&len| len > 0.0).sum::<f64>();
                let row = peaks.iter().take_while(|peak| peak.cell[1] == y);
                trees.extend(
                    row.filter(|peak| span.contains(&(peak.cell[0] as f64 + 0.5))).map(|peak| peak.class),
                );
            }
        }
        (cells > 0.0 || !trees.is_empty()).then_some(PlotCount {
            plot,
            imaged_square_metres: cells * cell_square_metres,
            trees,
        })
    };
    Ok(index
        .locate_in_envelope_intersecting(AABB::from_corners(low, high))
        .filter_map(|entry| count(entry.data))
        .collect())
}
