//! Rows that are known by their content: copies of each other, and of marked images.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;

use arbora_formats::{Labels, Rows, read_file, shows_any_of};
use arbora_learn::folds::class_sizes;
use arbora_store::Digest;
use arbora_tasks::{Error, Result};

use crate::output::note;

/// Up to this share of a given split's test rows may be copies. Published splits have a few, and their results can
/// be compared only on the same rows.
const TOLERATED_SHARE: f64 = 0.02;

pub struct Copies {
    contents: Vec<Digest>,
    pub is_marked: Vec<bool>,
}

impl Copies {
    pub fn find(rows: &Rows, marked: &[PathBuf]) -> Result<Self> {
        Ok(match rows {
            Rows::Series(series) => Self {
                contents: series.outer_iter().map(|row| of_values(row.iter())).collect(),
                is_marked: vec![false; series.dim().0],
            },
            Rows::Images(paths) => Self {
                contents: paths
                    .iter()
                    .map(|path| Ok(Digest::of(&read_file(path)?)))
                    .collect::<Result<_>>()?,
                is_marked: shows_any_of(paths, marked)?,
            },
        })
    }

    /// For each row, the first that has its content and its class.
    fn originals(&self, labels: &Labels) -> Vec<u32> {
        let mut firsts = HashMap::new();
        let rows = (0..).zip(self.contents.iter().zip(&labels.of_row));
        rows.map(|(row, key)| *firsts.entry(key).or_insert(row)).collect()
    }

    /// A group for each row, which its copies share: testing on a copy of a training row proves nothing.
    /// That cannot be done for a class whose rows are all alike, nor if too few rows differ to deal `folds`.
    pub fn groups(&self, name: &str, labels: &Labels, folds: usize) -> Option<Vec<u32>> {
        let mut groups = self.originals(labels);
        let rows = || (0..).zip(&labels.of_row);
        let distinct = rows().zip(&groups).filter(|&((row, _), &group)| row == group);
        let distinct: Vec<_> = distinct.map(|((_, &label), _)| label).collect();
        let (copies, distinct_in_class) = (groups.len() - distinct.len(), class_sizes(&distinct));
        let mut parted = 0;
        for ((row, &label), group) in rows().zip(&mut groups) {
            if *group != row && distinct_in_class[label as usize] == 1 {
                (*group, parted) = (row, parted + 1);
            }
        }
        let can_deal = folds <= distinct.len() + parted;
        let parted = if can_deal { parted } else { copies };
        let effects = [
            (copies - parted, "and share their folds"),
            (parted, "which flatters the score, as they are split up"),
        ];
        for (count, effect) in effects.into_iter().filter(|&(count, _)| count > 0) {
            note(format!("{name}: {count} of the rows are copies of others, {effect}"));
        }
        can_deal.then_some(groups)
    }

    /// Takes the copies of training rows out of the tests of given folds. Each list has the fold that tests each row.
    pub fn withhold(&self, name: &str, labels: &Labels, lists: &mut [Vec<Option<u32>>]) -> Result<()> {
        let originals = self.originals(labels);
        let leaks: Vec<_> = lists.iter().map(|list| leaks(&originals, list)).collect();
        let (copies, tested) = (leaks.iter().flatten().count(), lists.iter().flatten().flatten().count());
        let finding = format!("{copies} of the {tested} test rows are copies of training rows");
        if copies == 0 {
            return Ok(());
        }
        if copies as f64 <= TOLERATED_SHARE * tested as f64 {
            note(format!("{name}: {finding}"));
            return Ok(());
        }
        for (list, leaks) in lists.iter_mut().zip(leaks) {
            let folds = |list: &[Option<u32>]| list.iter().flatten().collect::<HashSet<_>>().len();
            let given_folds = folds(list);
            leaks.into_iter().for_each(|row| list[row] = None);
            if folds(list) < given_folds {
                return Err(Error::input(format!("{finding}, which leaves a fold with nothing to test"))
                    .with_hint("test on rows that the model has not seen, or let --folds deal them"));
            }
        }
        note(format!("{name}: {finding}, and are not tested"));
        Ok(())
    }
}

/// The tested rows that have a copy outside their own fold.
fn leaks(originals: &[u32], list: &[Option<u32>]) -> Vec<usize> {
    let parted = originals.iter().zip(list).filter(|&(&original, fold)| list[original as usize] != *fold);
    let parted: HashSet<_> = parted.map(|(original, _)| original).collect();
    (0..list.len()).filter(|&row| list[row].is_some() && parted.contains(&originals[row])).collect()
}

fn of_values<'a>(values: impl Iterator<Item = &'a f32>) -> Digest {
    Digest::of(values.map(|value| value.to_le_bytes()).collect::<Vec<_>>().as_flattened())
}
