//! The design of an evaluation: which rows train and which are tested, in every fold.

mod dealing;
#[cfg(test)]
mod tests;

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

use crate::folds::Partition;
use crate::{Error, Result, Seed};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Design {
    pub rows: Vec<Row>,
    pub scheme: Scheme,
    /// So many rows of the training side are set aside, to choose settings on.
    pub validation_rows: usize,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Row {
    pub label: u32,
    /// Rows of one group are dealt to one fold.
    pub group: u32,
    /// A model has seen it already, as it has a marked image. It is never tested.
    pub is_seen: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Scheme {
    /// So many stratified folds, dealt anew in each repeat.
    Folds(usize),
    /// Each list names the fold that tests each row, if one does. Repeats take the lists in turn.
    Listed { folds: usize, lists: Vec<Vec<Option<u32>>> },
    /// A stratified draw of so many rows is the training side, and the rest are tested.
    Draw(usize),
}

/// One way to cut the rows in two.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Split {
    pub seed: Seed,
    pub repeat: usize,
    pub fold: usize,
    /// Train on only so many rows. A smaller number gives a subset of a larger one's rows.
    pub train_rows: Option<usize>,
    /// Leave the test rows alone, and cut the training side instead.
    pub inner: Option<Inner>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum Inner {
    Validation,
    Fold { fold: usize, folds: usize },
}

impl Scheme {
    pub fn given(train_rows: usize, rows: usize) -> Self {
        Self::Listed {
            folds: 1,
            lists: vec![(0..rows).map(|row| (row >= train_rows).then_some(0)).collect()],
        }
    }

    pub fn folds(&self) -> usize {
        match *self {
            Self::Folds(folds) | Self::Listed { folds, .. } => folds,
            Self::Draw(_) => 1,
        }
    }

    /// How many repeats have splits of their own, if later ones only vary the seed.
    pub fn distinct_repeats(&self) -> Option<usize> {
        match self {
            Self::Listed { lists, .. } => Some(lists.len()),
            Self::Folds(_) | Self::Draw(_) => None,
        }
    }
}

impl Split {
    /// For the model. It depends on the split's place alone, so a result does not change with what else is
    /// in the job.
    pub fn training_seed(&self) -> Seed {
        self.seed.numbered(self.repeat).numbered(self.fold)
    }

    fn dealing_seed(&self, purpose: &str) -> Seed {
        self.seed.numbered(self.repeat).named(purpose)
    }
}

impl Design {
    pub fn labels(&self, rows: &[usize]) -> Vec<u32> {
        rows.iter().map(|&row| self.rows[row].label).collect()
    }

    /// How many groups can be tested.
    pub fn testable_groups(&self) -> usize {
        self.groups(&Vec::from_iter(0..self.rows.len())).len()
    }

    pub fn partition(&self, split: Split) -> Result<Partition> {
        let Partition { kept, held_out: tested } = self.outer(split)?;
        let Partition { kept, held_out: validation } = self.thinned(kept, split)?;
        let partition = match split.inner {
            None => Partition { kept, held_out: tested },
            Some(Inner::Validation) => Partition { kept, held_out: validation },
            Some(Inner::Fold { fold, folds }) => {
                let groups = self.groups(&kept).len();
                let folds = folds.min(groups).max(1);
                self.deal(&kept, fold % folds, folds, split.dealing_seed("inner folds"))
            }
        };
        match partition {
            Partition { held_out, .. } if held_out.is_empty() => Err(Error::NothingToTest),
            Partition { kept, .. } if kept.is_empty() => Err(Error::OneClass),
            partition => Ok(partition),
        }
    }

    fn outer(&self, split: Split) -> Result<Partition> {
        let (all, seed) = (Vec::from_iter(0..self.rows.len()), split.dealing_seed("folds"));
        match &self.scheme {
            &Scheme::Folds(folds) => match self.testable_groups() {
                rows if rows < folds && rows == all.len() => Err(Error::TooFewRows { rows, folds }),
                groups if groups < folds => Err(Error::TooFewGroups { groups, folds }),
                _ => Ok(self.deal(&all, split.fold, folds, seed)),
            },
            Scheme::Listed { lists, .. } => {
                let list = split.repeat.checked_rem(lists.len()).map_or(&[][..], |turn| &lists[turn]);
                let is_tested = |row: usize| list.get(row) == Some(&Some(split.fold as u32));
                let (held_out, kept) =
                    all.iter().partition(|&&row| is_tested(row) && !self.rows[row].is_seen);
                Ok(Partition { kept, held_out })
            }
            &Scheme::Draw(wanted) => {
                let Partition { kept, mut held_out } = self.draw(all, wanted, seed)?;
                let drawn: HashSet<_> = kept.iter().map(|&row| self.rows[row].group).collect();
                held_out.retain(|&row| !self.rows[row].is_seen && !drawn.contains(&self.rows[row].group));
                Ok(Partition { kept, held_out })
            }
        }
    }

    /// Of the training side, the rows that train and those for validation.
    fn thinned(&self, side: Vec<usize>, split: Split) -> Result<Partition> {
        let (seed, available) = (split.dealing_seed("training rows"), side.len());
        let wanted = split.train_rows.unwrap_or(1).saturating_add(self.validation_rows);
        if wanted > available && (split.train_rows.is_some() || self.validation_rows > 0) {
            return Err(Error::TooFewToDraw { wanted, available });
        }
        let Partition { kept, mut held_out } = self.draw(side, available - self.validation_rows, seed)?;
        held_out.retain(|&row| !self.rows[row].is_seen);
        let count = split.train_rows.unwrap_or(kept.len());
        Ok(Partition { kept: self.draw(kept, count, seed)?.kept, held_out })
    }
}
