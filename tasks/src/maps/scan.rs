//! The first half of a map, and nearly all of its work: scoring one block.

use std::ops::Range;

use arbora_geo::{Patch, Window};
use arbora_learn::detection::{Lattice, Peak, Slider, score_of};
use arbora_learn::flim::Pixels;
use arbora_learn::{Model, flim};
use ndarray::{Array2, Array3, ArrayView1, Axis, s};
use serde::{Deserialize, Serialize};

use super::sheet::{Sheet, imaged, pixels_under};
use crate::codec::digest;
use crate::{Blob, Result, Site, Task};

#[derive(Serialize, Deserialize)]
pub struct ScanBlock {
    pub model: Blob<Model>,
    pub sheet: Blob<Sheet>,
    /// In cells of the model's lattice.
    pub block: Window,
    pub classes: Vec<usize>,
    /// The strength that a tree exceeds.
    pub least: f32,
    pub with_scores: bool,
    /// How many of the sheet's pixels make one of a thumbnail, if one is wanted.
    pub thumbnail_step: Option<usize>,
}

/// A block in which nothing was imaged has none of these.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Scanned {
    pub findings: Option<Blob<Findings>>,
    pub scores: Option<Blob<Array2<f32>>>,
    pub thumbnail: Option<Blob<Thumbnail>>,
}

#[derive(Serialize, Deserialize)]
pub struct Findings {
    pub(super) block: Window,
    pub(super) peaks: Vec<Peak>,
    /// For each row, the runs of cells that were imaged.
    pub(super) cover: Vec<Vec<Range<isize>>>,
}

impl Findings {
    pub(super) fn covers(&self, [x, y]: [isize; 2]) -> bool {
        let runs = usize::try_from(y - self.block.y).ok().and_then(|row| self.cover.get(row));
        runs.is_some_and(|runs| {
            runs.get(runs.partition_point(|run| run.end <= x)).is_some_and(|run| run.start <= x)
        })
    }
}

/// A block's part of a small picture of its raster.
#[derive(Serialize, Deserialize)]
pub struct Thumbnail {
    /// Across and down.
    pub corner: [usize; 2],
    /// Red, green and blue.
    pub pixels: Array3<u8>,
}

impl Task for ScanBlock {
    type Output = Scanned;
    const STORED: bool = true;

    fn run(self, site: &Site) -> Result<Scanned> {
        let (model, sheet, block) = (self.model.keep(site)?, self.sheet.keep(site)?, self.block);
        let lattice = Lattice::of(&model.description)?;
        // A peak is judged against its neighbours.
        let cells = block.grown([1, 1]);
        let patch = sheet.raster.open(site)?.read(&sheet.view, pixels_under(&lattice, cells))?;
        let (wanted, own) = (imaged(&lattice, cells, &patch), s![1..=block.height, 1..=block.width]);
        let cover_of = |row: ArrayView1<bool>| {
            runs(block.columns().zip(row).filter_map(|(x, &is_imaged)| is_imaged.then_some(x)))
        };
        let cover: Vec<_> = wanted.slice(own).rows().into_iter().map(cover_of).collect();
        if cover.iter().all(Vec::is_empty) {
            return Ok(Scanned::default());
        }

        let slider = site.cached(digest(&self.model)?, || {
            let (layers, head) = flim::load(&model.description, &model.arrays)?;
            let slider = Slider::new(site.kernels, lattice, &layers, &head)?;
            let bytes = slider.values() * size_of::<f32>();
            Ok((slider, bytes))
        })?;
        let scene = |[x, y]: [isize; 2], [width, height]: [usize; 2]| {
            let window = Window { x, y, width, height };
            patch
                .cut_bytes(window)
                .map_or_else(|| patch.cut(window).into(), |bytes| Pixels::Bytes(bytes.insert_axis(Axis(0))))
        };
        let field = slider
            .field(&scene, [cells.x, cells.y], &wanted, &self.classes, &|| site.context.is_cancelled())?;

        let scores =
            || field.strengths.slice(own).mapv(|strength| score_of(model.description.head, strength));
        let thumbnail = |step| Blob::write(site, &thumbnail(&patch, &lattice, block, step));
        Ok(Scanned {
            findings: Some(Blob::write(site, &Findings { block, peaks: field.peaks(self.least), cover })?),
            scores: self.with_scores.then(|| Blob::write(site, &scores())).transpose()?,
            thumbnail: self.thumbnail_step.map(thumbnail).transpose()?,
        })
    }
}

/// Joins rising columns into runs.
pub(super) fn runs(columns: impl Iterator<Item = isize>) -> Vec<Range<isize>> {
    let mut runs: Vec<Range<isize>> = Vec::new();
    for x in columns {
        match runs.last_mut() {
            Some(run) if run.end == x => run.end += 1,
            _ => runs.push(x..x + 1),
        }
    }
    runs
}

/// Each pixel is the mean of a few at its corner, which is all that an overview needs.
fn thumbnail(patch: &Patch, lattice: &Lattice, block: Window, step: usize) -> Thumbnail {
    const AVERAGED: usize = 4;
    let own = |cells: Range<isize>| {
        let [start, end] =
            [cells.start, cells.end].map(|cell| (cell as usize * lattice.stride).div_ceil(step));
        start..end
    };
    let (columns, rows, side) = (own(block.columns()), own(block.rows()), step.min(AVERAGED));
    let mut pixels = Array3::zeros((rows.len(), columns.len(), 3));
    for (y, mut row) in rows.clone().zip(pixels.outer_iter_mut()) {
        let (x, y) = ((columns.start * step) as isize, (y * step) as isize);
        let sums = patch.cut(Window { x, y, width: columns.len() * step, height: side }).sum_axis(Axis(0));
        for ((column, band), shade) in row.indexed_iter_mut() {
            let band = if sums.ncols() < 3 { 0 } else { band };
            let sum: f32 = (0..side).map(|at| sums[(column * step + at, band)]).sum();
            *shade = (255.0 * sum / (side * side) as f32).round() as u8;
        }
    }
    Thumbnail { corner: [columns.start, rows.start], pixels }
}
