//! Files of series. Each format has a module that returns a [`Dataset`].

mod arff;
mod join;
mod numpy;
mod table;
mod ts;

use std::path::Path;

use ndarray::{Array3, ArrayView1, s};

use crate::dataset::row_numbers;
use crate::error::{Locate, expect_count};
use crate::labels::class_name;
use crate::number::parse_value;
use crate::{Dataset, Labels, Problem, ReadOptions, Result, Rows, files, limits};

pub use join::join;
pub(crate) use numpy::is_label_array;
pub(crate) use table::Row;
pub use table::{Table, read_table};

pub(crate) fn read(path: &Path, options: &ReadOptions) -> Result<Dataset> {
    let dataset = match files::extension(path).as_str() {
        "npy" => numpy::read_npy(path, options),
        "npz" => numpy::read_npz(path, options),
        _ => read_text(path, options),
    }
    .in_file(path)?;
    if dataset.labels.is_none() && options.needs_labels() {
        return Err(Problem::NoLabels.in_file(path));
    }
    Ok(Dataset { name: files::stem(path).into_owned(), ..dataset })
}

/// Whether a file is named as in the UCR archive: `NAME_TRAIN` or `NAME_TEST`.
pub(crate) fn is_archive_part(path: &Path) -> bool {
    let stem = files::stem(path);
    stem.ends_with("_TRAIN") || stem.ends_with("_TEST")
}

fn read_text(path: &Path, options: &ReadOptions) -> Result<Dataset> {
    let text = files::read_text(path)?;
    let first_line = statements(&text).next().map(|(_, line)| line.to_lowercase());
    match first_line {
        Some(line) if line.starts_with("@relation") => arff::parse(&text, options),
        Some(line) if line.starts_with('@') => ts::parse(&text, options),
        _ => table::parse(&text, is_archive_part(path), options),
    }
}

/// The numbered lines of a `.ts` or `.arff` file that are not comments.
fn statements(text: &str) -> impl Iterator<Item = (usize, &str)> {
    files::filled_lines(text).filter(|(_, line)| !line.starts_with(['#', '%']))
}

/// The class that a label names. "NA" and "null" are fine names, but these mean that there is none.
fn class_of(label: &str) -> Result<String, Problem> {
    match label.trim() {
        "" | "?" | "NaN" | "nan" => Err(Problem::MissingLabel),
        label => Ok(class_name(label)),
    }
}

fn parse_channel<'a>(values: impl Iterator<Item = &'a str>) -> Result<Vec<f32>, Problem> {
    let parse = |(position, text): (usize, &str)| {
        parse_value(text.trim()).ok_or_else(|| Problem::not_a_number(format!("value {position}"), text))
    };
    (1..).zip(values).map(parse).collect()
}

/// Gathers rows of channels, which may differ in length, from the lines of a text file.
#[derive(Default)]
struct SeriesRows {
    rows: Vec<Vec<Vec<f32>>>,
    longest: usize,
}

impl SeriesRows {
    fn push(&mut self, channels: Vec<Vec<f32>>) -> Result<(), Problem> {
        expect_count(channels.len(), self.rows.first().unwrap_or(&channels).len(), "channels")?;
        if channels.iter().flatten().all(|value| value.is_nan()) {
            return Err(Problem::EmptyRow(self.rows.len() + 1));
        }
        self.longest = channels.iter().map(Vec::len).fold(self.longest, usize::max);
        limits::VALUES.check(&[self.rows.len() + 1, channels.len(), self.longest])?;
        self.rows.push(channels);
        Ok(())
    }

    fn padded(self) -> Result<Array3<f32>, Problem> {
        let channels = self.rows.first().ok_or(Problem::Empty)?.len();
        let mut series = Array3::from_elem((self.rows.len(), channels, self.longest), f32::NAN);
        for (mut padded, channel) in series.rows_mut().into_iter().zip(self.rows.iter().flatten()) {
            padded.slice_mut(s![..channel.len()]).assign(&ArrayView1::from(channel));
        }
        Ok(series)
    }
}

/// A data set with numbered rows, which [`read`] goes on to name.
fn dataset(series: Array3<f32>, labels: Option<Labels>) -> Dataset {
    let ids = row_numbers(series.dim().0);
    Dataset {
        name: String::new(),
        ids,
        labels,
        groups: None,
        given_train_rows: None,
        rows: Rows::Series(series),
    }
}
