//! A data set in memory, whatever files it came from.

use std::fs;
use std::path::{Path, PathBuf};

use ndarray::{Array3, s};

use crate::error::Locate;
use crate::{Labels, Problem, ReadOptions, Result, folder, limits, picture_list, picture_set, series};

#[derive(Debug, Clone)]
pub struct Dataset {
    pub name: String,
    /// For each row: its relative path, its cell in the id column, or its number from 1.
    pub ids: Vec<String>,
    pub labels: Option<Labels>,
    /// From the column that [`ReadOptions::group`] names.
    pub groups: Option<Labels>,
    /// With a given split, this many rows are the training set and the rest are the test set.
    pub given_train_rows: Option<usize>,
    pub rows: Rows,
}

#[derive(Debug, Clone)]
pub enum Rows {
    /// Rows, channels and length, in standard layout. Gaps and the tails of shorter series are NaN,
    /// and no value is infinite.
    Series(Array3<f32>),
    Images(Vec<PathBuf>),
}

/// Reads a series file, a picture, a folder of either, or a list of pictures.
pub fn read_dataset(path: &Path, options: &ReadOptions) -> Result<Dataset> {
    let mut dataset = if fs::metadata(path).in_file(path)?.is_dir() {
        folder::read(path, options)
    } else if picture_set::is_picture(path)? {
        Ok(picture_set::single(path))
    } else if picture_list::is_list(path)? {
        picture_list::read(path, options)
    } else {
        series::read(path, options)
    }
    .in_file(path)?;
    if options.ignores_labels() {
        dataset.labels = None;
    }
    Ok(dataset)
}

impl Dataset {
    /// Appends `test` as the given test split, matching classes by name.
    pub fn with_test(self, test: Dataset) -> Result<Dataset> {
        let train_rows = self.ids.len();
        let labels = match (&self.labels, &test.labels) {
            (Some(train), Some(test)) => Some(train.followed_by(test)),
            (None, None) => None,
            _ => return Err(mismatch("only one of them has labels").in_file(&test.name)),
        };
        let groups = self.groups.zip(test.groups).map(|(train, test)| train.followed_by(&test));
        let rows = match (self.rows, test.rows) {
            (Rows::Series(train), Rows::Series(test)) => stack(&train, &test).map(Rows::Series),
            (Rows::Images(train), Rows::Images(test)) => Ok(Rows::Images([train, test].concat())),
            _ => Err(mismatch("one holds series and the other pictures")),
        }
        .in_file(&test.name)?;
        let ids = if [&self.ids, &test.ids].into_iter().all(|ids| *ids == row_numbers(ids.len())) {
            row_numbers(train_rows + test.ids.len())
        } else {
            [self.ids, test.ids].concat()
        };
        Ok(Dataset { name: self.name, ids, labels, groups, given_train_rows: Some(train_rows), rows })
    }
}

pub(crate) fn row_numbers(rows: usize) -> Vec<String> {
    (1..=rows).map(|number| number.to_string()).collect()
}

fn stack(train: &Array3<f32>, test: &Array3<f32>) -> Result<Array3<f32>, Problem> {
    let (train_rows, channels, train_length) = train.dim();
    let (test_rows, test_channels, test_length) = test.dim();
    if channels != test_channels {
        return Err(mismatch(format!("it has {test_channels} channels instead of {channels}")));
    }
    // Where lengths vary anyway, the longest series of the two sets need not agree.
    let lengths_vary =
        |set: &Array3<f32>| set.rows().into_iter().any(|row| row.last().is_some_and(|end| end.is_nan()));
    if train_length != test_length && !lengths_vary(train) && !lengths_vary(test) {
        return Err(mismatch(format!("its series have length {test_length} instead of {train_length}")));
    }
    let shape = [train_rows + test_rows, channels, train_length.max(test_length)];
    limits::VALUES.check(&shape)?;
    let mut both = Array3::from_elem(shape, f32::NAN);
    both.slice_mut(s![..train_rows, .., ..train_length]).assign(train);
    both.slice_mut(s![train_rows.., .., ..test_length]).assign(test);
    Ok(both)
}

fn mismatch(how: impl Into<String>) -> Problem {
    Problem::MismatchedTest(how.into())
}
