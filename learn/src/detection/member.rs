//! One `conv` head, trained without one fold of the ground, in rounds that mine its false positives.

use std::f64::consts::TAU;

use arbora_kernels::Kernels;
use ndarray::{Axis, concatenate};
use rand::RngExt;
use rand::seq::IndexedRandom;
use serde::{Deserialize, Serialize};

use super::calibration::labelled_share;
use super::matching::Index;
use super::terrain::{Spot, Terrain};
use super::windows::Windows;
use super::{Place, Slider, TOLERANCE, matches, unrivalled};
use crate::flim::{FittedHead, Layer, Learner, Recipe};
use crate::heads::Linear;
use crate::{Error, Result, Seed};

/// Each round's share of the windows.
const ROUNDS: [f64; 3] = [0.15, 0.25, 0.6];
/// The shares of the windows that show trees, the ground beside trees, and false positives.
const TREES: f64 = 0.3;
const BESIDE: f64 = 0.15;
const MINED: f64 = 0.3;
const MINED_FOR_A_TREE: usize = 3;
/// In crowns: how far a window strays from its place, and how far background stays from any tree.
const JITTER: f64 = 0.08;
const CLEARANCE: f64 = 0.33;
/// Weaker peaks are neither mined nor offered for calibration.
const LEAST_STRENGTH: f32 = -3.0;

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Sighting {
    pub(super) place: Place,
    pub(super) strength: f32,
    pub(super) class: u32,
}

pub struct Member<'a> {
    pub kernels: &'a Kernels,
    pub terrain: &'a Terrain,
    pub recipe: &'a Recipe,
    pub layers: &'a [Layer],
    /// With the background.
    pub classes: usize,
    pub fold: usize,
    pub seed: Seed,
    pub is_cancelled: &'a dyn Fn() -> bool,
}

/// What a head got wrong on its training ground.
#[derive(Default)]
struct Mistakes {
    false_positives: Vec<Spot>,
    /// The peaks without a label that are most likely trees all the same.
    unclicked: Vec<Place>,
}

impl Member<'_> {
    /// The head, and what it finds on the fold that it has not seen.
    pub fn fit(&self) -> Result<(FittedHead, Vec<Sighting>)> {
        let Self { kernels, terrain, classes, is_cancelled, .. } = *self;
        let mut recipe = self.recipe.clone();
        let conv = &self.recipe.conv;
        let total = conv.least_images_seen.max(conv.training.epochs.saturating_mul(terrain.trees.len()));
        recipe.set_epochs(1);
        let (mut head, mut mistakes) = (None, Mistakes::default());
        for (round, share) in ROUNDS.into_iter().enumerate() {
            if let Some(head) = &head {
                mistakes = self.mistakes(head)?;
            }
            let seed = self.seed.numbered(round);
            let count = ((total as f64 * share) as usize).max(conv.training.batch);
            let (spots, labels) = self.examples(count, &mistakes, seed.named("examples"))?;
            let dataset = &Windows { terrain, spots, seed: seed.named("windows") };
            let learner =
                Learner { kernels, recipe: &recipe, dataset, labels: &labels, classes, seed, is_cancelled };
            head = Some(learner.refit_conv(self.layers, head.as_ref())?.head);
        }
        let head = head.ok_or(Error::OneClass)?;
        let held_out =
            self.sightings(&head)?.into_iter().filter(|&(spot, _)| terrain.fold(spot) == self.fold);
        Ok((head, held_out.map(|(_, sighting)| sighting).collect()))
    }

    /// Trees, and background from three places: beside trees, anywhere, and where the last round was wrong.
    fn examples(&self, count: usize, mistakes: &Mistakes, seed: Seed) -> Result<(Vec<Spot>, Vec<u32>)> {
        let (terrain, crown, mut rng) = (self.terrain, self.terrain.crown, seed.rng());
        let trees: Vec<_> =
            terrain.trees.iter().filter(|tree| terrain.fold(tree.spot) != self.fold).collect();
        let mut open = Vec::new();
        for (number, piece) in terrain.pieces.iter().enumerate() {
            let cells = piece.labelled.indexed_iter().filter(|&(_, &is_labelled)| is_labelled);
            open.extend(cells.map(|((row, column), _)| (number as u32, row as u16, column as u16)));
        }
        let unclicked = Index::of(mistakes.unclicked.iter().copied());
        let is_background = |&spot: &Spot| {
            terrain.is_labelled(spot)
                && terrain.fold(spot) != self.fold
                && [&terrain.labels, &unclicked]
                    .iter()
                    .all(|trees| !trees.any_near(terrain.place(spot), CLEARANCE * crown))
        };
        let mut draw = || {
            let (kind, tree) = (rng.random::<f64>(), *trees.choose(&mut rng)?);
            let (way, reach) = (rng.random_range(0.0..TAU), rng.random::<f64>());
            let moved = |Spot { piece, pixel: [x, y] }, crowns: f64| Spot {
                piece,
                pixel: [x + crowns * crown * way.cos(), y + crowns * crown * way.sin()],
            };
            let spot = match mistakes.false_positives.choose(&mut rng) {
                _ if kind < TREES => return Some((moved(tree.spot, JITTER * reach), tree.class)),
                _ if kind < TREES + BESIDE => moved(tree.spot, CLEARANCE * (1.0 + reach)),
                Some(&mistake) if kind > 1.0 - MINED => moved(mistake, JITTER * reach),
                _ => {
                    let &(piece, row, column) = open.choose(&mut rng)?;
                    let [left, top] = terrain.pieces[piece as usize].first;
                    let cell = [left + column as isize, top + row as isize];
                    Spot { piece: piece as usize, pixel: terrain.lattice.centre(cell) }
                }
            };
            Some(spot).filter(is_background).map(|spot| (spot, 0))
        };
        let (spots, labels): (_, Vec<_>) = (0..4 * count).filter_map(|_| draw()).take(count).unzip();
        let has_background = 10 * labels.iter().filter(|&&label| label == 0).count() > count;
        has_background.then_some((spots, labels)).ok_or(Error::TooLittleGround)
    }

    /// The strongest of the peaks without a label are spared: as many as there seem to be unclicked trees.
    fn mistakes(&self, head: &FittedHead) -> Result<Mistakes> {
        let (terrain, mut seen) = (self.terrain, self.sightings(head)?);
        seen.retain(|&(spot, _)| terrain.fold(spot) != self.fold);
        let (truth, reach) = (terrain.truth(|fold| fold != self.fold), TOLERANCE * terrain.crown);
        let classless: Vec<_> = truth.iter().map(|&(place, _)| (place, None)).collect();
        let hits = matches(&Vec::from_iter(seen.iter().map(|(_, seen)| (seen.place, 0))), &classless, reach);
        let unlabelled = labelled_share(&hits, truth.len()).recip() - 1.0;
        let spared = (unlabelled * truth.len() as f64).round() as usize;
        let mut wrong = seen.into_iter().filter(|(_, seen)| !terrain.labels.any_near(seen.place, reach));
        let unclicked = wrong.by_ref().take(spared).map(|(_, seen)| seen.place).collect();
        Ok(Mistakes {
            unclicked,
            false_positives: wrong.map(|(spot, _)| spot).take(MINED_FOR_A_TREE * truth.len()).collect(),
        })
    }

    /// The trees that a head finds on labelled ground, the strongest first.
    fn sightings(&self, head: &FittedHead) -> Result<Vec<(Spot, Sighting)>> {
        let (terrain, classes) = (self.terrain, Vec::from_iter(1..self.classes));
        let (slider, mut seen) = (Slider::new(self.kernels, terrain.lattice, self.layers, head)?, Vec::new());
        for (number, piece) in terrain.pieces.iter().enumerate() {
            let (rows, columns) = piece.imaged.dim();
            let wanted = ndarray::Array2::from_shape_fn((rows + 2, columns + 2), |(row, column)| {
                piece.imaged[(row.clamp(1, rows) - 1, column.clamp(1, columns) - 1)]
            });
            let (scene, first) =
                (|corner, size| piece.cut(corner, size).into(), piece.first.map(|along| along - 1));
            for peak in
                slider.field(&scene, first, &wanted, &classes, self.is_cancelled)?.peaks(LEAST_STRENGTH)
            {
                let spot = Spot { piece: number, pixel: terrain.lattice.centre(peak.cell) };
                seen.push((
                    spot,
                    Sighting { place: terrain.place(spot), strength: peak.strength, class: peak.class },
                ));
            }
        }
        let mut seen = settled(seen, |(_, sighting)| sighting, terrain.lattice.spacing);
        seen.retain(|&(spot, _)| terrain.is_labelled(spot));
        Ok(seen)
    }
}

/// Those without a stronger rival, the strongest first.
pub(super) fn settled<T>(mut all: Vec<T>, sighting: impl Fn(&T) -> &Sighting, spacing: f64) -> Vec<T> {
    all.sort_by(|one, other| sighting(other).strength.total_cmp(&sighting(one).strength));
    let peaks: Vec<_> = all.iter().map(&sighting).map(|seen| (seen.place, seen.strength)).collect();
    all.into_iter()
        .zip(unrivalled(&peaks, spacing))
        .filter_map(|(seen, stands)| stands.then_some(seen))
        .collect()
}

/// One wider head, whose logits are the mean of the members'.
pub fn join(members: &[FittedHead]) -> Result<FittedHead> {
    let malformed = || Error::Malformed("members".to_owned());
    let parts = members.iter().map(|member| match member {
        FittedHead::Conv { layer, linear } => Ok((&**layer, linear)),
        _ => Err(malformed()),
    });
    let parts = parts.collect::<Result<Vec<_>>>()?;
    let (mut layer, share) = (parts.first().ok_or_else(malformed)?.0.clone(), (parts.len() as f32).recip());
    let (mut biases, mut weights) = (Vec::new(), Vec::new());
    for (own, linear) in &parts {
        // Each member takes its own centre from the features.
        let moved = &own.filters * &(&layer.centre - &own.centre);
        biases.extend(moved.outer_iter().zip(&own.bias).map(|(moved, bias)| bias + moved.sum()));
        let (classes, features) = linear.weights.dim();
        weights.push(linear.weights.to_shape((
            classes,
            features / own.filter_count(),
            own.filter_count(),
        ))?);
    }
    layer.filters = concatenate(Axis(0), &Vec::from_iter(parts.iter().map(|(own, _)| own.filters.view())))?;
    (layer.recipe.filters, layer.bias) = (biases.len(), biases.into());
    let weights =
        concatenate(Axis(2), &Vec::from_iter(weights.iter().map(|weights| weights.view())))? * share;
    let (classes, cells, filters) = weights.dim();
    let biases = parts.iter().map(|(_, linear)| &linear.biases * share).reduce(|sum, part| sum + part);
    let weights = weights.to_shape((classes, cells * filters))?.as_standard_layout().into_owned();
    Ok(FittedHead::Conv {
        layer: Box::new(layer),
        linear: Linear { weights, biases: biases.ok_or_else(malformed)? },
    })
}
