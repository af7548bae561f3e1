//! The images, and the sample of them on which each stroke is judged.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use arbora_formats::{Labels, Picture, ReadOptions, Rows, decode_image, read_dataset, read_file};
use arbora_learn::Seed;
use arbora_learn::folds::class_sizes;
use arbora_tasks::{Error, Result};
use rand::seq::SliceRandom;
use serde_json::{Value, json};

use crate::inputs::{input_of, training_labels};
use crate::relabelling::Relabelling;
use crate::studio::at;

/// As much as two cores can learn from within a second.
const SAMPLE_PIXELS: usize = 5_000_000;
const SAMPLE_ROWS: [usize; 2] = [120, 600];
const LEAST_OF_A_CLASS: usize = 8;
const HELD_OUT_ONE_IN: usize = 4;

pub struct Collection {
    name: String,
    /// The data set's rows, and then marked images that are none of them.
    pub paths: Vec<PathBuf>,
    pub ids: Vec<String>,
    /// Of the data set's rows, as their folders have them.
    pub labels: Labels,
    pub size: [usize; 3],
    /// Rows, in rising order.
    pub sample: Vec<usize>,
    /// For each of those. It depends on no edit, so that scores can be compared.
    pub is_held_out: Vec<bool>,
    /// The folders whose images may be shown.
    pub roots: Vec<PathBuf>,
}

impl Collection {
    pub fn read(folder: &Path) -> Result<Self> {
        let root = folder.canonicalize().map_err(|error| at(error, folder))?;
        let dataset = read_dataset(&root, &ReadOptions::default())?;
        let (labels, size) = (training_labels(&dataset)?, input_of(&dataset.rows)?.image_size());
        let (Rows::Images(paths), Some(size)) = (dataset.rows, size) else {
            return Err(at("it holds series, and the studio is for images", folder));
        };
        let (sample, is_held_out): (_, Vec<_>) = sample(&labels.of_row, size).into_iter().unzip();
        if !is_held_out.contains(&true) {
            return Err(at("no class has a second image, to score the model on", folder));
        }
        Ok(Self {
            name: dataset.name,
            paths,
            ids: dataset.ids,
            labels,
            size,
            sample,
            is_held_out,
            roots: vec![root],
        })
    }

    pub fn describe(&self) -> Value {
        json!({
            "name": self.name, "ids": self.ids, "classes": self.labels.classes, "classOf": self.labels.of_row,
            "sample": self.sample, "isHeldOut": self.is_held_out,
        })
    }

    /// Each relabelled row, with its class.
    pub fn changes<'a>(&'a self, relabelled: &'a Relabelling) -> impl Iterator<Item = (usize, u32)> + 'a {
        let numbers: HashMap<_, _> = self.labels.classes.iter().zip(0..).collect();
        let ids =
            self.ids.iter().take(if relabelled.classes.is_empty() { 0 } else { self.labels.of_row.len() });
        ids.enumerate().filter_map(move |(row, id)| Some((row, *numbers.get(relabelled.classes.get(id)?)?)))
    }

    pub fn path(&self, row: usize) -> Result<&Path> {
        Ok(self.paths.get(row).ok_or_else(|| Error::input("there is no such image"))?)
    }

    /// For the page, which is shown nothing that a link brings in from elsewhere.
    pub fn picture(&self, row: usize) -> Result<Picture> {
        let path = self.path(row)?;
        let real = path.canonicalize().map_err(|error| at(error, path))?;
        if !self.roots.iter().any(|root| real.starts_with(root)) {
            return Err(at("it lies outside the studio's folders, so it is not shown", path));
        }
        decode(path)
    }
}

pub fn decode(path: &Path) -> Result<Picture> {
    Ok(decode_image(&path.display().to_string(), &read_file(path)?)?)
}

/// Rows in the classes' proportions, each with whether it is held out.
fn sample(labels: &[u32], [height, width, _]: [usize; 3]) -> Vec<(usize, bool)> {
    let most = (SAMPLE_PIXELS / (height * width).max(1)).clamp(SAMPLE_ROWS[0], SAMPLE_ROWS[1]);
    let (sizes, mut rows) = (class_sizes(labels), Vec::from_iter(0..labels.len()));
    rows.shuffle(&mut Seed(0).named("studio").rng());
    let (mut taken, mut sample) = (vec![0; sizes.len()], Vec::new());
    for row in rows {
        let class = labels[row] as usize;
        if taken[class] < (sizes[class] * most / labels.len()).max(LEAST_OF_A_CLASS) {
            sample.push((row, taken[class] % HELD_OUT_ONE_IN == 1));
            taken[class] += 1;
        }
    }
    sample.sort_unstable();
    sample
}
