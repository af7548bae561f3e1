//! The ground that a detector learns from, and how a worker reads it.

use std::collections::BTreeMap;
use std::sync::Arc;

use arbora_formats::Picture;
use arbora_geo::{Window, spans};
use arbora_learn::detection::{Label, Lattice, Piece, Terrain};
use geo::{BoundingRect, Intersects, MultiPolygon, Rect};
use ndarray::Array3;
use serde::{Deserialize, Serialize};

use super::sheet::{Sheet, imaged, pixels_under};
use crate::codec::digest;
use crate::markers::{MarkedImage, Pixels};
use crate::{Blob, Result, Site};

const PIECE_CELLS: usize = 128;
/// About 100 hectares of palms, and 600 MB.
const MOST_PIECES: usize = 400;

/// Says how to read the ground that a detector learns from. Places are in the sheets' pixels.
#[derive(Serialize, Deserialize)]
pub struct Worksite {
    pub(super) lattice: Lattice,
    pub(super) crown: f64,
    pub(super) classes: usize,
    pub(super) sheets: Vec<Sheet>,
    pub(super) labels: Vec<Label>,
    /// For each sheet.
    pub(super) areas: Vec<MultiPolygon>,
    /// A sheet's number, and some of its cells.
    pub(super) pieces: Vec<(usize, Window)>,
    /// Marked pixels.
    pub(super) strokes: Vec<Label>,
}

impl Worksite {
    fn piece(&self, site: &Site, raster: usize, cells: Window) -> Result<Piece> {
        let (lattice, sheet) = (&self.lattice, &self.sheets[raster]);
        let window = pixels_under(lattice, cells).grown([lattice.window[0] / 2 + 2 * lattice.stride; 2]);
        let patch = sheet.raster.open(site)?.read(&sheet.view, window)?;
        let imaged = imaged(lattice, cells, &patch);
        let mut labelled = imaged.clone();
        for (y, mut row) in cells.rows().zip(labelled.rows_mut()) {
            let inside = spans(&self.areas[raster], lattice.centre([0, y])[1]);
            for (x, is_labelled) in cells.columns().zip(&mut row) {
                *is_labelled &= inside.iter().any(|span| span.contains(&lattice.centre([x, y])[0]));
            }
        }
        Ok(Piece {
            raster,
            first: [cells.x, cells.y],
            imaged,
            labelled,
            pixels: patch.cut(window),
            corner: [window.x, window.y],
        })
    }

    /// The surroundings of the strokes, a square at a time, with their marks.
    pub(super) fn stroked(&self, site: &Site) -> Result<Vec<Canvas>> {
        const SIDE: usize = 128;
        let mut squares = BTreeMap::<_, Marks>::new();
        let margin = self.lattice.window[0];
        for &Label { raster, pixel, class } in &self.strokes {
            let [x, y] = pixel.map(|along| along as usize);
            let marks = squares.entry((raster, x / SIDE, y / SIDE)).or_default();
            marks.entry(class as i32).or_default().push([y % SIDE + margin, x % SIDE + margin]);
        }
        let read = |((raster, x, y), marks): ((usize, usize, usize), _)| {
            let square = Window { x: (x * SIDE) as isize, y: (y * SIDE) as isize, width: SIDE, height: SIDE };
            let (sheet, window) = (&self.sheets[raster], square.grown([margin; 2]));
            Ok((sheet.raster.open(site)?.read(&sheet.view, window)?.cut(window), marks))
        };
        squares.into_iter().map(read).collect()
    }

    /// A marked image is taken to be at the first raster's resolution.
    pub(super) fn shrunk(&self, site: &Site, marked: &MarkedImage) -> Result<Canvas> {
        let view = &self.sheets[0].view;
        let pixels = marked.image.read(site)?.decode(view.bands.len())?;
        let own = [pixels.dim().0, pixels.dim().1];
        let size = [0, 1].map(|axis| ((own[axis] as f64 / view.scale[1 - axis]).round() as usize).max(1));
        let marks = |&(label, pixels, _): &(i32, Pixels, usize)| {
            let moved = pixels
                .read(site)?
                .into_iter()
                .map(|pixel| [0, 1].map(|axis| pixel[axis] * size[axis] / own[axis]));
            Ok((label, moved.collect()))
        };
        let marks = marked.labels.iter().map(marks).collect::<Result<_>>()?;
        Ok((Picture { pixels }.resized(size[0], size[1]).pixels, marks))
    }
}

type Marks = BTreeMap<i32, Vec<[usize; 2]>>;
type Canvas = (Array3<f32>, Marks);

pub(super) fn terrain(site: &Site, blob: Blob<Worksite>) -> Result<Arc<Terrain>> {
    site.cached(digest(&blob)?, || {
        let worksite = blob.keep(site)?;
        let pieces = site
            .kernels
            .parallel_map(worksite.pieces.iter(), |&(raster, cells)| worksite.piece(site, raster, cells));
        let pieces = pieces.into_iter().collect::<Result<_>>()?;
        let terrain = Terrain::new(worksite.lattice, worksite.crown, pieces, &worksite.labels)?;
        let bytes = terrain.bytes();
        Ok((terrain, bytes))
    })
}

/// The squares of cells that hold labels or labelled ground. Of too many, those with most labels are kept.
pub(super) fn pieces(
    lattice: &Lattice,
    sheets: &[Sheet],
    labels: &[Label],
    areas: &[MultiPolygon],
    notes: &mut Vec<String>,
) -> Vec<(usize, Window)> {
    let (mut counts, side) = (BTreeMap::<_, usize>::new(), PIECE_CELLS as isize);
    let piece_at = |pixel: [f64; 2]| lattice.cell_at(pixel).map(|cell| cell.div_euclid(side));
    labels.iter().for_each(|label| *counts.entry((label.raster, piece_at(label.pixel))).or_default() += 1);
    for (raster, (area, sheet)) in areas.iter().zip(sheets).enumerate() {
        let last = piece_at([sheet.frame.width, sheet.frame.height].map(|side| side as f64));
        for (polygon, bounds) in area.iter().filter_map(|polygon| Some((polygon, polygon.bounding_rect()?))) {
            let (low, high) = (piece_at(bounds.min().into()), piece_at(bounds.max().into()));
            let along = |axis: usize| low[axis].max(0)..=high[axis].min(last[axis]);
            for piece in along(0).flat_map(|x| along(1).map(move |y| [x, y])) {
                let [from, to] = [0, 1].map(|far| lattice.centre(piece.map(|along| (along + far) * side)));
                if polygon.intersects(&Rect::new(from, to)) {
                    counts.entry((raster, piece)).or_default();
                }
            }
        }
    }
    let mut counts = Vec::from_iter(counts);
    counts.sort_by_key(|&(_, labels)| std::cmp::Reverse(labels));
    if counts.len() > MOST_PIECES {
        let used: usize = counts[..MOST_PIECES].iter().map(|(_, labels)| labels).sum();
        notes.push(format!(
            "the labelled ground is very large, so only its densest part is used, with {used} labels"
        ));
    }
    let piece = |((raster, [x, y]), _): ((usize, [isize; 2]), _)| {
        (
            raster,
            Window { x: x * side, y: y * side, width: PIECE_CELLS, height: PIECE_CELLS }
                .and(sheets[raster].cells(lattice)),
        )
    };
    counts.into_iter().take(MOST_PIECES).map(piece).filter(|(_, cells)| cells.area() > 0).collect()
}
