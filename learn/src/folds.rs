//! Classes' sizes, and holding rows out of training.

use rand::seq::SliceRandom;

use crate::{Error, Result, Seed};

/// Row numbers, each list in rising order.
#[derive(Debug, PartialEq)]
pub struct Partition {
    pub kept: Vec<usize>,
    pub held_out: Vec<usize>,
}

impl Partition {
    fn new(is_held_out: &[bool]) -> Self {
        let (held_out, kept) = (0..is_held_out.len()).partition(|&row| is_held_out[row]);
        Self { kept, held_out }
    }
}

/// Holds out a stratified share of the rows, but never the last row of a class.
pub(crate) fn hold_out(labels: &[u32], share: f64, seed: Seed) -> Partition {
    let mut is_held_out = vec![false; labels.len()];
    let mut owed = 0.0;
    for class in shuffled_by_class(labels, seed).chunk_by(|&a, &b| labels[a] == labels[b]) {
        owed += share * class.len() as f64;
        let count = (owed.round() as usize).min(class.len() - 1);
        owed = (owed - count as f64).min(0.5);
        class[..count].iter().for_each(|&row| is_held_out[row] = true);
    }
    Partition::new(&is_held_out)
}

fn shuffled_by_class(labels: &[u32], seed: Seed) -> Vec<usize> {
    let mut rows: Vec<_> = (0..labels.len()).collect();
    rows.shuffle(&mut seed.rng());
    rows.sort_by_key(|&row| labels[row]);
    rows
}

/// How many rows each class has, up to the last class that has any.
pub fn class_sizes(labels: &[u32]) -> Vec<usize> {
    let mut sizes = vec![0; labels.iter().max().map_or(0, |&last| last as usize + 1)];
    labels.iter().for_each(|&label| sizes[label as usize] += 1);
    sizes
}

/// How many classes have rows. It is an error if there is nothing to tell apart.
pub fn classes_present(labels: &[u32]) -> Result<usize> {
    let present = class_sizes(labels).into_iter().filter(|&size| size > 0).count();
    if present < 2 { Err(Error::OneClass) } else { Ok(present) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_hold_out_takes_its_share_of_each_class_but_no_lone_row() {
        let labels = [[0; 1].as_slice(), &[1; 10], &[2; 20]].concat();
        let held: Vec<_> = hold_out(&labels, 0.2, Seed(1)).held_out.iter().map(|&row| labels[row]).collect();
        assert_eq!(class_sizes(&held), [0, 2, 4]);
    }
}
