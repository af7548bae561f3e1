//! Random cuts that keep each class's share of the rows.

use std::cmp::Reverse;
use std::collections::HashMap;

use rand::seq::SliceRandom;

use super::Design;
use crate::folds::{Partition, class_sizes};
use crate::{Error, Result, Seed};

impl Design {
    /// The rows of each group that can be tested, in order of appearance.
    pub(super) fn groups(&self, rows: &[usize]) -> Vec<Vec<usize>> {
        let (mut groups, mut places) = (Vec::<Vec<usize>>::new(), HashMap::new());
        for &row in rows {
            let place = *places.entry(self.rows[row].group).or_insert(groups.len());
            groups.resize(groups.len().max(place + 1), Vec::new());
            groups[place].push(row);
        }
        groups.retain(|group| group.iter().all(|&row| !self.rows[row].is_seen));
        groups
    }

    /// Holds out one of `folds` folds. The largest groups go first, each to the fold that has least of its
    /// classes, and then to the smallest. For single rows that is dealing them like cards, class after class.
    pub(super) fn deal(&self, rows: &[usize], fold: usize, folds: usize, seed: Seed) -> Partition {
        let label = |row: usize| self.rows[row].label as usize;
        let mut groups = self.groups(rows);
        groups.shuffle(&mut seed.rng());
        groups.sort_by_key(|group| (Reverse(group.len()), label(group[0])));

        let class_sizes = class_sizes(&self.labels(rows));
        let (mut counts, mut sizes) = (vec![vec![0; folds]; class_sizes.len()], vec![0; folds]);
        let mut is_held_out = vec![false; self.rows.len()];
        for group in groups {
            let crowding = |fold: usize| -> f64 {
                group
                    .iter()
                    .map(|&row| counts[label(row)][fold] as f64 / class_sizes[label(row)] as f64)
                    .sum()
            };
            let options = (0..folds).map(|fold| (crowding(fold), sizes[fold], fold));
            let Some((.., chosen)) = options.min_by(|a, b| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1))) else {
                break;
            };
            sizes[chosen] += group.len();
            for row in group {
                counts[label(row)][chosen] += 1;
                is_held_out[row] = chosen == fold;
            }
        }
        let (held_out, kept) = rows.iter().partition(|&&row| is_held_out[row]);
        Partition { kept, held_out }
    }

    /// Keeps `wanted` rows: those already seen, one of every class, and then each class in proportion.
    pub(super) fn draw(&self, mut rows: Vec<usize>, wanted: usize, seed: Seed) -> Result<Partition> {
        if wanted > rows.len() {
            return Err(Error::TooFewToDraw { wanted, available: rows.len() });
        }
        rows.shuffle(&mut seed.rng());
        rows.sort_by_key(|&row| !self.rows[row].is_seen);
        let class_sizes = class_sizes(&self.labels(&rows));
        let (mut drawn, mut turns) = (vec![0; class_sizes.len()], vec![0.0; self.rows.len()]);
        for &row in &rows {
            let label = self.rows[row].label as usize;
            turns[row] = if self.rows[row].is_seen {
                -1.0
            } else {
                f64::from(drawn[label]) / class_sizes[label] as f64
            };
            drawn[label] += 1;
        }
        rows.sort_by(|&a, &b| turns[a].total_cmp(&turns[b]));
        let mut held_out = rows.split_off(wanted);
        rows.sort_unstable();
        held_out.sort_unstable();
        Ok(Partition { kept: rows, held_out })
    }
}
