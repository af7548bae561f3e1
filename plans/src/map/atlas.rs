//! How rasters are cut into blocks, and which blocks are neighbours on the ground.

use arbora_geo::{AffineTransform, Frame, Window, in_space};
use arbora_learn::detection::Lattice;
use arbora_tasks::maps::{Nearby, Scanned, SettleBlock, Sheet};
use rstar::primitives::{GeomWithData, Rectangle};
use rstar::{RTree, RTreeObject};

/// In a raster's pixels. Larger blocks would share out worse, and smaller ones repeat more at their edges.
const BLOCK_SIDE: usize = 2048;
/// A band across a striped raster has about this many of the model's pixels.
const BAND_PIXELS: usize = 24 << 20;
/// In windows: the least side of a block, and the side where each window is scored on its own.
const LEAST_WINDOWS: usize = 4;

#[derive(Clone, Copy)]
pub struct Tiling {
    pub cells: Window,
    block: [usize; 2],
}

impl Tiling {
    /// It depends on the raster and the model alone, and its blocks are of nearly one size.
    pub fn of(sheet: &Sheet, lattice: &Lattice, window: Option<Window>, side: Option<usize>) -> Self {
        let (scale, whole) = (sheet.view.scale, sheet.cells(lattice));
        let cells = window.map_or(whole, |window| {
            let cell = |corner| lattice.cell_at(sheet.place_of(corner).into());
            let [first, _, last, _] = window.corners().map(cell);
            Window::between(first, last).and(whole)
        });
        let least = LEAST_WINDOWS * lattice.window[0].max(lattice.window[1]);
        let mut pixels = match side {
            Some(side) => scale.map(|scale| (side as f64 / scale) as usize),
            None if lattice.slides => {
                scale.map(|scale| ((BLOCK_SIDE as f64 / scale.max(1.0)) as usize).max(least))
            }
            None => [least; 2],
        };
        if sheet.raster.layout.is_striped() && lattice.slides {
            pixels = [usize::MAX, pixels[1].min((BAND_PIXELS / sheet.frame.width).max(least))];
        }
        let evenly = |len: usize, most: usize| {
            len.div_ceil(len.div_ceil((most / lattice.stride).max(1)).max(1)).max(1)
        };
        Self { cells, block: [evenly(cells.width, pixels[0]), evenly(cells.height, pixels[1])] }
    }

    fn across(&self) -> usize {
        self.cells.width.div_ceil(self.block[0])
    }

    pub fn len(&self) -> usize {
        self.across().saturating_mul(self.cells.height.div_ceil(self.block[1]))
    }

    /// The numbers of the blocks that have any of these cells.
    fn touching(&self, cells: Window) -> impl Iterator<Item = usize> {
        let shared = cells.and(self.cells);
        let along = |start: isize, len: usize, side: usize| match len {
            0 => 0..0,
            _ => start as usize / side..(start as usize + len).div_ceil(side),
        };
        let columns = along(shared.x - self.cells.x, shared.width, self.block[0]);
        along(shared.y - self.cells.y, shared.height, self.block[1])
            .flat_map(move |row| columns.clone().map(move |column| row * self.across() + column))
    }
}

type Bounds = GeomWithData<Rectangle<[f64; 3]>, usize>;

pub struct Atlas {
    pub lattice: Lattice,
    pub sheets: Vec<Sheet>,
    pub tilings: Vec<Tiling>,
    /// For each raster: the grid of its cells, and the number of its first block among all.
    frames: Vec<Frame>,
    firsts: Vec<usize>,
    /// Of the rasters that are on Earth.
    index: RTree<Bounds>,
}

impl Atlas {
    pub fn new(lattice: Lattice, sheets: Vec<Sheet>, tilings: Vec<Tiling>) -> Self {
        let frames: Vec<_> = sheets.iter().map(|sheet| sheet.cell_frame(&lattice)).collect();
        let firsts = tilings
            .iter()
            .scan(0, |next, tiling| Some(std::mem::replace(next, *next + tiling.len())))
            .collect();
        let bounds = (0..sheets.len())
            .filter_map(|raster| Some(Bounds::new(cube(&frames[raster], tilings[raster].cells)?, raster)));
        Self { index: RTree::bulk_load(bounds.collect()), lattice, sheets, tilings, frames, firsts }
    }

    /// Each block's raster and cells.
    pub fn blocks(&self) -> impl Iterator<Item = (usize, Window)> {
        let tilings = self.tilings.iter().enumerate();
        tilings
            .flat_map(|(raster, tiling)| tiling.cells.pieces(tiling.block).map(move |cells| (raster, cells)))
    }

    /// The ground of some cells, in the pixels of the raster's file.
    pub fn in_own_pixels(&self, raster: usize, cells: Window) -> Window {
        let (Sheet { raster, view, .. }, stride) = (&self.sheets[raster], self.lattice.stride as f64);
        let pixel = |cell: arbora_geo::Coord| {
            [cell.x * view.scale[0], cell.y * view.scale[1]].map(|along| (along * stride) as isize)
        };
        let [first, _, last, _] = cells.corners().map(pixel);
        Window::between(first, last).within([raster.layout.frame.width, raster.layout.frame.height])
    }

    /// What was found around a block on each raster, and the place of its own raster among those.
    pub fn nearby(&self, raster: usize, block: Window, scanned: &[Scanned]) -> (Vec<Nearby>, usize) {
        let (frame, around) = (&self.frames[raster], block.grown([SettleBlock::halo(&self.lattice); 2]));
        let touching = cube(frame, around)
            .into_iter()
            .flat_map(|cube| self.index.locate_in_envelope_intersecting(cube.envelope()));
        let mut rasters: Vec<_> = touching.map(|bounds| bounds.data).chain([raster]).collect();
        rasters.sort_unstable();
        rasters.dedup();
        let nearby = |other: usize| {
            let from_own = if other == raster {
                AffineTransform::identity()
            } else {
                frame.towards(&self.frames[other], around)?
            };
            let blocks = self.tilings[other]
                .touching(Window::around(around.corners().map(|corner| from_own.apply(corner))));
            let findings: Vec<_> =
                blocks.filter_map(|block| scanned[self.firsts[other] + block].findings).collect();
            let back = from_own.inverse()?;
            let to_own = [back.a(), back.b(), back.xoff(), back.d(), back.e(), back.yoff()];
            (!findings.is_empty()).then_some((other, Nearby { to_own, findings }))
        };
        let (rasters, nearby): (Vec<_>, _) = rasters.into_iter().filter_map(nearby).unzip();
        (nearby, rasters.partition_point(|&other| other < raster))
    }
}

/// A box in space that holds some cells, if they are on Earth.
fn cube(frame: &Frame, cells: Window) -> Option<Rectangle<[f64; 3]>> {
    frame.crs.as_ref()?;
    let centre = in_space(frame.to_world(cells.centre())?);
    let distance =
        |place: [f64; 3]| (0..3).map(|axis| (place[axis] - centre[axis]).powi(2)).sum::<f64>().sqrt();
    let corners = cells.corners().into_iter().filter_map(|corner| frame.to_world(corner));
    let radius = corners.map(in_space).map(distance).fold(0.0, f64::max);
    Some(Rectangle::from_corners(centre.map(|along| along - radius), centre.map(|along| along + radius)))
}
