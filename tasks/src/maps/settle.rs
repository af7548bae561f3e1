//! The second half of a map: which of a block's peaks are trees, given the blocks around it on any raster.
//!
//! Ground that two rasters show belongs to the one that was named first. Near that one's edge, where it sees
//! only part of a crown, the stronger peak wins.

use arbora_geo::{AffineTransform, Coord, Window};
use arbora_learn::Head;
use arbora_learn::detection::{Lattice, Peak, score_of, unrivalled};
use serde::{Deserialize, Serialize};

use super::plots::{Plot, PlotCount, count_in_plots};
use super::scan::runs;
use super::{Findings, Sheet};
use crate::{Blob, Error, Result, Site, Task};

#[derive(Serialize, Deserialize)]
pub struct SettleBlock {
    pub lattice: Lattice,
    pub head: Head,
    pub sheet: Blob<Sheet>,
    pub findings: Blob<Findings>,
    /// In the rasters' order, with the block's own raster at `own`. It includes the block itself.
    pub nearby: Vec<Nearby>,
    pub own: usize,
    pub plots: Option<Blob<Vec<Plot>>>,
}

/// The blocks of one raster that are within [`SettleBlock::halo`].
#[derive(Serialize, Deserialize)]
pub struct Nearby {
    /// From its cells to those of the block's raster, each cell being a unit square: an [`AffineTransform`].
    pub to_own: [f64; 6],
    pub findings: Vec<Blob<Findings>>,
}

#[derive(Serialize, Deserialize)]
pub struct Harvest {
    pub trees: Vec<Tree>,
    /// Imaged, and not by an earlier raster. It is 0 if the size of a pixel is unknown.
    pub square_metres: f64,
    pub plots: Vec<PlotCount>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Tree {
    pub world: Coord,
    /// On the sheet.
    pub pixel: [f64; 2],
    pub score: f32,
    pub class: u32,
}

struct Neighbour {
    to_own: AffineTransform,
    from_own: AffineTransform,
    blocks: Vec<Findings>,
}

impl Neighbour {
    fn covers(&self, own: Coord) -> bool {
        let place = self.from_own.apply(own);
        self.blocks.iter().any(|block| block.covers([place.x, place.y].map(|along| along.floor() as isize)))
    }
}

fn middle([x, y]: [isize; 2]) -> Coord {
    Coord { x: x as f64 + 0.5, y: y as f64 + 0.5 }
}

impl SettleBlock {
    /// In cells: how far outside a block anything can bear on it.
    pub fn halo(lattice: &Lattice) -> usize {
        (2.0 * lattice.spacing / lattice.stride as f64).ceil() as usize + 2
    }

    fn trees(&self, block: Window, neighbours: &[Neighbour]) -> Vec<Peak> {
        let spacing = self.lattice.spacing / self.lattice.stride as f64;
        let around = [(1.0, 0.0), (0.0, 1.0), (-1.0, 0.0), (0.0, -1.0), (0.0, 0.0)]
            .map(|step| Coord::from(step) * spacing);
        let mut peaks = Vec::new();
        for (number, neighbour) in neighbours.iter().enumerate() {
            for &peak in neighbour.blocks.iter().flat_map(|block| &block.peaks) {
                let place = neighbour.to_own.apply(middle(peak.cell));
                let sees_whole =
                    |earlier: &Neighbour| around.iter().all(|&step| earlier.covers(place + step));
                let is_near =
                    block.grown([Self::halo(&self.lattice); 2]).contains(place.x as isize, place.y as isize);
                if is_near && !neighbours[..number].iter().any(sees_whole) {
                    peaks.push((number, peak, place));
                }
            }
        }
        // Ties go by this order, which is the same in every block.
        peaks.sort_by_key(|&(number, Peak { cell: [x, y], .. }, _)| (number, y, x));
        let rivals: Vec<_> =
            peaks.iter().map(|(_, peak, place)| ([place.x, place.y, 0.0], peak.strength)).collect();
        let own = |((number, peak, _), stands): ((usize, Peak, Coord), bool)| {
            (stands && number == self.own && block.contains(peak.cell[0], peak.cell[1])).then_some(peak)
        };
        peaks.into_iter().zip(unrivalled(&rivals, spacing)).filter_map(own).collect()
    }
}

impl Task for SettleBlock {
    type Output = Blob<Harvest>;
    const BRIEF: bool = true;

    fn run(self, site: &Site) -> Result<Self::Output> {
        let (sheet, mut findings) = (self.sheet.keep(site)?, self.findings.read(site)?);
        let nowhere = || Error::input("a part of it has no place on Earth").at(sheet.raster.name());
        let neighbour = |Nearby { to_own, findings }: &Nearby| {
            let blocks = findings.iter().map(|findings| findings.read(site)).collect::<Result<_>>()?;
            let to_own = AffineTransform::from(*to_own);
            Ok(Neighbour { to_own, from_own: to_own.inverse().ok_or_else(nowhere)?, blocks })
        };
        let neighbours = self.nearby.iter().map(neighbour).collect::<Result<Vec<_>>>()?;
        let (frame, peaks) = (sheet.cell_frame(&self.lattice), self.trees(findings.block, &neighbours));
        let tree = |&Peak { cell, strength, class }: &Peak| {
            let world = frame.to_world(middle(cell)).ok_or_else(nowhere)?;
            Ok(Tree { world, pixel: self.lattice.centre(cell), score: score_of(self.head, strength), class })
        };
        let trees = peaks.iter().map(tree).collect::<Result<_>>()?;

        if let earlier @ [_, ..] = neighbours.get(..self.own).unwrap_or_default() {
            for (y, cover) in findings.block.rows().zip(&mut findings.cover) {
                let is_own = |&x: &isize| !earlier.iter().any(|earlier| earlier.covers(middle([x, y])));
                *cover = runs(cover.drain(..).flatten().filter(is_own));
            }
        }
        findings.peaks = peaks;
        let stated = sheet.pixel_metres.map(|metres| [metres * self.lattice.stride as f64; 2]);
        let measured = frame.pixel_metres_at(findings.block.centre()).filter(|_| sheet.is_on_earth());
        let cell_area = measured.or(stated).map_or(0.0, |[across, down]| across * down);
        let cells: usize = findings.cover.iter().flatten().map(|run| run.len()).sum();
        let plots = self.plots.map(|plots| count_in_plots(site, plots, &frame, &findings, cell_area));
        let plots = plots.transpose()?.unwrap_or_default();
        Blob::write(site, &Harvest { trees, square_metres: cells as f64 * cell_area, plots })
    }
}
