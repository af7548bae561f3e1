//! The labelled ground that a detector learns from.

use std::collections::BTreeMap;

use ndarray::{Array2, Array3, s};
use serde::{Deserialize, Serialize};

use super::matching::Index;
use super::{Lattice, Place};
use crate::{Error, Result};

pub const FOLDS: usize = 4;
/// Ground is dealt to the folds in squares of this many crowns.
const SQUARE_CROWNS: f64 = 3.0;
/// Places on different rasters are this far apart.
const RASTER_GAP: f64 = 1e9;

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Label {
    pub raster: usize,
    /// Across and down.
    pub pixel: [f64; 2],
    /// From 1, since 0 is the background.
    pub class: u32,
}

/// A square of the lattice's cells on one raster.
pub struct Piece {
    pub raster: usize,
    pub first: [isize; 2],
    /// For each cell: whether its centre was imaged, and whether it also lies where trees were labelled.
    pub imaged: Array2<bool>,
    pub labelled: Array2<bool>,
    /// They reach past the cells by a window on every side, from `corner`.
    pub pixels: Array3<f32>,
    pub corner: [isize; 2],
}

impl Piece {
    pub(super) fn cut(&self, corner: [isize; 2], [width, height]: [usize; 2]) -> Array3<f32> {
        let [left, top] = [0, 1].map(|axis| (corner[axis] - self.corner[axis]) as usize);
        self.pixels.slice(s![top..top + height, left..left + width, ..]).as_standard_layout().into_owned()
    }

    /// The row and column of a cell, if it is one of the piece's own.
    fn own(&self, cell: [isize; 2]) -> Option<(usize, usize)> {
        let [column, row] = [0, 1].map(|axis| usize::try_from(cell[axis] - self.first[axis]).ok());
        row.zip(column).filter(|&cell| self.imaged.get(cell).is_some())
    }
}

/// A place in a piece.
#[derive(Clone, Copy)]
pub(super) struct Spot {
    pub piece: usize,
    pub pixel: [f64; 2],
}

pub(super) struct Tree {
    pub spot: Spot,
    pub class: u32,
}

pub struct Terrain {
    pub(super) lattice: Lattice,
    /// In pixels.
    pub(super) crown: f64,
    pub(super) pieces: Vec<Piece>,
    /// The labels on imaged ground.
    pub(super) trees: Vec<Tree>,
    pub(super) labels: Index,
    folds: BTreeMap<[i64; 3], usize>,
}

impl Terrain {
    pub fn new(lattice: Lattice, crown: f64, pieces: Vec<Piece>, labels: &[Label]) -> Result<Self> {
        let tree = |&Label { raster, pixel, class }: &Label| {
            let shows = |piece: &Piece| {
                piece.raster == raster
                    && piece.own(lattice.cell_at(pixel)).is_some_and(|cell| piece.imaged[cell])
            };
            Some(Tree { spot: Spot { piece: pieces.iter().position(shows)?, pixel }, class })
        };
        let trees = labels.iter().filter_map(tree).collect();
        let labels = Index::of(labels.iter().map(|label| place(label.raster, label.pixel)));
        let mut terrain = Self { lattice, crown, pieces, trees, labels, folds: BTreeMap::new() };
        terrain.deal_folds();
        let is_judged = |fold| !terrain.truth(|own| own == fold).is_empty();
        (0..FOLDS).all(is_judged).then_some(terrain).ok_or(Error::TooFewTrees)
    }

    /// The fullest squares go first, each to the fold that has the fewest trees.
    fn deal_folds(&mut self) {
        let mut squares = BTreeMap::<_, usize>::new();
        self.trees
            .iter()
            .for_each(|tree| *squares.entry(self.square(self.place(tree.spot))).or_default() += 1);
        let (mut squares, mut sizes) = (Vec::from_iter(squares), [0; FOLDS]);
        squares.sort_by_key(|&(_, trees)| std::cmp::Reverse(trees));
        for (square, trees) in squares {
            let fold = (0..FOLDS).min_by_key(|&fold| sizes[fold]).unwrap_or(0);
            sizes[fold] += trees;
            self.folds.insert(square, fold);
        }
    }

    fn square(&self, place: Place) -> [i64; 3] {
        place.map(|along| (along / (SQUARE_CROWNS * self.crown)).floor() as i64)
    }

    pub(super) fn fold(&self, spot: Spot) -> usize {
        let square @ [across, down, _] = self.square(self.place(spot));
        self.folds.get(&square).copied().unwrap_or((across + 2 * down).rem_euclid(FOLDS as i64) as usize)
    }

    pub(super) fn place(&self, spot: Spot) -> Place {
        place(self.pieces[spot.piece].raster, spot.pixel)
    }

    pub(super) fn is_labelled(&self, Spot { piece, pixel }: Spot) -> bool {
        let piece = &self.pieces[piece];
        piece.own(self.lattice.cell_at(pixel)).is_some_and(|cell| piece.labelled[cell])
    }

    /// The labels that a detector is judged by: those on labelled ground, in the folds that are `wanted`.
    pub(super) fn truth(&self, wanted: impl Fn(usize) -> bool) -> Vec<(Place, Option<u32>)> {
        let judged =
            self.trees.iter().filter(|tree| self.is_labelled(tree.spot) && wanted(self.fold(tree.spot)));
        judged.map(|tree| (self.place(tree.spot), Some(tree.class))).collect()
    }

    pub fn bytes(&self) -> usize {
        self.pieces.iter().map(|piece| size_of::<f32>() * piece.pixels.len() + 2 * piece.imaged.len()).sum()
    }
}

fn place(raster: usize, [x, y]: [f64; 2]) -> Place {
    [x, y, raster as f64 * RASTER_GAP]
}
