//! From the options that say how to split, to a data set's design.

use std::collections::HashSet;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use arbora_formats::{Dataset, Labels, read_folds, read_groups};
use arbora_learn::Seed;
use arbora_learn::design::{Design, Inner, Row, Scheme, Split};
use arbora_learn::folds::class_sizes;
use arbora_tasks::{Error, Result};
use clap::{Args, value_parser};
use serde::{Deserialize, Serialize};

use super::copies::Copies;
use crate::inputs::note_lookalikes;
use crate::output::note;

const FOLDS: usize = 10;

#[derive(Args)]
#[command(next_help_heading = "Splitting")]
pub struct Designing {
    /// How many stratified folds [default: 10, or one for each row or group if there are fewer]
    #[arg(long, value_name = "K", group = "scheme", value_parser = value_parser!(u32).range(2..))]
    folds: Option<u32>,
    /// How often to repeat, with other folds and seeds
    #[arg(long, default_value = "1", value_name = "N")]
    repeats: NonZeroUsize,
    /// Keep the rows of a site, plant or patient in one fold: a column of DATA, FILE, or FILE:COLUMN
    #[arg(long, value_name = "COLUMN|FILE")]
    groups: Option<String>,
    /// Your own folds: a table with each row's fold, or with `train` or `test`
    #[arg(long, value_name = "FILE", group = "scheme")]
    folds_file: Option<PathBuf>,
    /// Train on each data set's own TRAIN part and test on its TEST part
    #[arg(long, group = "scheme")]
    given_split: bool,
    /// Train on all of DATA and test on this
    #[arg(long, value_name = "DATA", group = "scheme")]
    pub test: Option<PathBuf>,
    /// Train on so many random rows, with a result for each number. Without other options, test on the rest
    #[arg(long, value_name = "N", value_delimiter = ',', value_parser = value_parser!(u32).range(2..))]
    train_rows: Vec<u32>,
    /// Keep so many rows out of training and testing, and choose among --set's values on them
    #[arg(long, value_name = "N", default_value_t = 0, conflicts_with = "groups")]
    validation_rows: u32,
    /// Without validation rows, choose among --set's values on so many folds of the training rows
    #[arg(long, value_name = "K", default_value_t = 3, value_parser = value_parser!(u32).range(2..=1000))]
    inner_folds: u32,
}

/// What results must say about the design.
#[derive(Serialize, Deserialize)]
pub struct Protocol {
    pub description: String,
    pub is_given_split: bool,
    /// How many of the folds, over all repeats, differ in their rows and not only in their seed.
    pub distinct_splits: usize,
}

impl Designing {
    pub fn files(&self) -> impl Iterator<Item = PathBuf> {
        let groups = self.groups_file().map(|(path, _)| path.to_owned());
        [groups, self.folds_file.clone(), self.test.clone()].into_iter().flatten()
    }

    fn groups_file(&self) -> Option<(&Path, Option<&str>)> {
        let groups = self.groups.as_deref()?;
        let with_column = groups.rsplit_once(':').map(|(path, column)| (Path::new(path), Some(column)));
        [(Path::new(groups), None)].into_iter().chain(with_column).find(|(path, _)| path.is_file())
    }

    pub fn group_column(&self) -> Option<&str> {
        self.groups.as_deref().filter(|_| self.groups_file().is_none())
    }

    /// The points of the sweep, in rising order. Without one, there is a single point that takes all rows.
    pub fn train_rows(&self) -> Vec<Option<usize>> {
        super::sweep(&self.train_rows)
    }

    pub fn inner(&self) -> Vec<Inner> {
        match (self.validation_rows, self.inner_folds as usize) {
            (0, folds) => (0..folds).map(|fold| Inner::Fold { fold, folds }).collect(),
            _ => vec![Inner::Validation],
        }
    }

    pub fn repeats(&self, scheme: &Scheme) -> usize {
        self.repeats.get().saturating_mul(scheme.distinct_repeats().unwrap_or(1))
    }

    pub fn design(&self, dataset: &Dataset, labels: &Labels, copies: &Copies) -> Result<(Design, Protocol)> {
        let (mut listed, mut groups) = (self.listed(dataset)?, self.groups(dataset)?);
        let folds = self.folds.map_or(FOLDS, |folds| folds as usize);
        if let Some(Scheme::Listed { lists, .. }) = &mut listed {
            copies.withhold(&dataset.name, labels, lists)?;
        } else if groups.is_none() {
            groups = copies.groups(&dataset.name, labels, folds);
        }
        let groups = groups.unwrap_or_else(|| (0..).take(labels.of_row.len()).collect());
        let row = |((&label, group), &is_seen)| Row { label, group, is_seen };
        let rows = labels.of_row.iter().zip(groups).zip(&copies.is_marked).map(row).collect();

        let validation_rows = self.validation_rows as usize;
        let most_rows = self.train_rows().pop().flatten();
        let mut design = Design { rows, scheme: Scheme::Folds(folds), validation_rows };
        design.scheme = match (listed, self.folds, &self.groups, most_rows) {
            (Some(listed), ..) => listed,
            (None, None, None, Some(rows)) => Scheme::Draw(rows + validation_rows),
            (None, None, ..) => Scheme::Folds(design.testable_groups().clamp(2, FOLDS)),
            _ => Scheme::Folds(folds),
        };
        // A design that cannot work fails now, before anything is uploaded.
        for train_rows in self.train_rows().into_iter().rev() {
            let rows =
                design.partition(Split { seed: Seed(0), repeat: 0, fold: 0, train_rows, inner: None })?;
            if train_rows.is_some() {
                note_untrained_classes(&dataset.name, &design.labels(&rows.kept), labels.classes.len());
            }
        }
        if let Scheme::Folds(folds) = design.scheme {
            note_small_classes(&dataset.name, &design, folds);
        }
        let protocol = self.protocol(&design);
        Ok((design, protocol))
    }

    fn groups(&self, dataset: &Dataset) -> Result<Option<Vec<u32>>> {
        let Some(name) = &self.groups else { return Ok(None) };
        let groups = match self.groups_file() {
            Some((path, column)) => read_groups(path, column, &dataset.ids)?,
            None => dataset.groups.clone().ok_or_else(|| {
                Error::input(format!("--groups {name} is neither a file nor a column"))
                    .with_hint("name a table of each row's id and group")
            })?,
        };
        note_lookalikes(dataset, &groups, "groups");
        if groups.classes.len() == groups.of_row.len() {
            note(format!("{}: --groups {name} gives every row a group of its own", dataset.name));
        }
        Ok(Some(groups.of_row))
    }

    fn listed(&self, dataset: &Dataset) -> Result<Option<Scheme>> {
        if let Some(path) = &self.folds_file {
            let folds = read_folds(path, &dataset.ids)?;
            return Ok(Some(Scheme::Listed { folds: folds.count, lists: folds.lists }));
        }
        match dataset.given_train_rows {
            _ if !self.is_given_split() => Ok(None),
            Some(train_rows) => Ok(Some(Scheme::given(train_rows, dataset.ids.len()))),
            None => Err(Error::input("it has no given split")
                .with_hint("name a folder with TRAIN and TEST parts, or pass --test")),
        }
    }

    fn is_given_split(&self) -> bool {
        self.given_split || self.test.is_some()
    }

    fn protocol(&self, Design { rows, scheme, validation_rows }: &Design) -> Protocol {
        let (folds, repeats) = (scheme.folds(), self.repeats(scheme));
        let mut parts = vec![match scheme {
            Scheme::Folds(_) if self.groups.is_some() => format!("{folds} folds by group"),
            Scheme::Folds(_) => format!("{folds} stratified folds"),
            Scheme::Listed { folds: 1, .. } => "the given split".to_owned(),
            Scheme::Listed { .. } => format!("{folds} given folds"),
            Scheme::Draw(_) => "a stratified random split".to_owned(),
        }];
        parts[0] += &format!(" of {} rows", rows.len());
        parts.extend((*validation_rows > 0).then(|| format!("{validation_rows} of them for validation")));
        parts.extend((repeats > 1).then(|| format!("{repeats} repeats")));
        let distinct_splits = folds.saturating_mul(scheme.distinct_repeats().unwrap_or(repeats));
        Protocol { description: parts.join(", "), is_given_split: self.is_given_split(), distinct_splits }
    }
}

fn note_untrained_classes(name: &str, trained: &[u32], classes: usize) {
    if let untrained @ 1.. = classes - HashSet::<_>::from_iter(trained).len() {
        note(format!(
            "{name}: {} training rows leave {untrained} of the {classes} classes untrained, whose test rows count as mistakes",
            trained.len()
        ));
    }
}

fn note_small_classes(name: &str, design: &Design, folds: usize) {
    let pairs: HashSet<_> = design.rows.iter().map(|row| (row.label, row.group)).collect();
    let sizes = class_sizes(&pairs.into_iter().map(|(label, _)| label).collect::<Vec<_>>());
    let count = |least: usize| sizes.iter().filter(|&&size| size < least).count();
    let (small, lone) = (count(folds), count(2));
    if small > 0 {
        note(format!(
            "{name}: some folds cannot test {small} of the classes, which have fewer than {folds} rows or groups"
        ));
    }
    if lone > 0 {
        note(format!(
            "{name}: {lone} of the classes have a single row or group, so they are unknown when it is tested"
        ));
    }
}
