//! Series in NumPy files: an `X` array of values and a `y` array of labels.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use ndarray::{Array3, ArrayD, Axis, s};
use zip::ZipArchive;

use super::{class_of, dataset};
use crate::error::{Locate, expect_count};
use crate::npy::Npy;
use crate::{Dataset, LabelColumn, Labels, Layout, Problem, ReadOptions, Result, files};

/// Without other evidence, an axis is the channels if the other is at least this many times longer.
const CLEAR_RATIO: usize = 4;

pub(super) fn read_npy(path: &Path, options: &ReadOptions) -> Result<Dataset> {
    let values = read_values(Npy::open(path)?)?;
    let labels = label_file(path)
        .filter(|_| !options.ignores_labels())
        .map(|path| Npy::open(&path).and_then(|array| read_labels(array, &values)).in_file(&path));
    Ok(assemble(values, labels.transpose()?, options)?)
}

/// `NAME_y.npy` for `NAME_X.npy`, and `y_train.npy` for `X_train.npy`.
fn label_file(values: &Path) -> Option<PathBuf> {
    let name = files::name(values);
    let (position, _) =
        name.rmatch_indices(['X', 'x']).find(|&(position, _)| stands_alone(&name, position))?;
    let with = |letter| values.with_file_name([&name[..position], letter, &name[position + 1..]].concat());
    ["y", "Y"].into_iter().map(with).find(|path| path.exists())
}

pub(crate) fn is_label_array(path: &Path) -> bool {
    let name = files::name(path);
    let mut letters = name.match_indices(['Y', 'y']);
    files::extension(path) == "npy" && letters.any(|(position, _)| stands_alone(&name, position))
}

/// Whether the ASCII letter at `position` is a word of its own.
fn stands_alone(name: &str, position: usize) -> bool {
    !name[..position].ends_with(char::is_alphanumeric)
        && !name[position + 1..].starts_with(char::is_alphanumeric)
}

pub(super) fn read_npz(path: &Path, options: &ReadOptions) -> Result<Dataset> {
    let mut archive = ZipArchive::new(File::open(path)?).map_err(unreadable)?;
    let names: Vec<String> = archive
        .file_names()
        .map(|name| name.map(String::from))
        .collect::<Result<_, _>>()
        .map_err(unreadable)?;
    let find = |keys: &[&str]| {
        let has_key =
            |name: &&String| keys.iter().any(|key| name.eq_ignore_ascii_case(&format!("{key}.npy")));
        names.iter().find(has_key)
    };
    let mut part = |values: &str, label_keys: &[&str]| -> Result<Dataset, Problem> {
        let values = read_values(member(&mut archive, values)?)?;
        let labels = find(label_keys)
            .filter(|_| !options.ignores_labels())
            .map(|name| read_labels(member(&mut archive, name)?, &values));
        assemble(values, labels.transpose()?, options)
    };

    let only = names.first().filter(|_| names.len() == 1);
    match (find(&["x_train"]), find(&["x_test"]), find(&["x", "data", "arr_0"]).or(only)) {
        (Some(train), Some(test), _) => {
            let test = Dataset { name: path.display().to_string(), ..part(test, &["y_test"])? };
            part(train, &["y_train"])?.with_test(test)
        }
        (Some(train), None, _) => Ok(part(train, &["y_train"])?),
        (None, Some(test), _) => Ok(part(test, &["y_test"])?),
        (None, None, Some(all)) => Ok(part(all, &["y", "labels", "target", "arr_1"])?),
        (None, None, None) => {
            Err(unreadable(format!("expected X and y, or X_train, y_train, X_test and y_test, in {names:?}"))
                .into())
        }
    }
}

fn member(archive: &mut ZipArchive<File>, name: &str) -> Result<Npy<impl Read>, Problem> {
    let member = archive.by_name(name).map_err(unreadable)?;
    let size = member.size();
    Npy::new(member, size)
}

fn unreadable(cause: impl ToString) -> Problem {
    Problem::malformed("NumPy archive", cause)
}

fn read_values(array: Npy<impl Read>) -> Result<ArrayD<f32>, Problem> {
    if !matches!(array.shape().len(), 2 | 3) {
        return Err(array.wrong_shape("(rows, length) or (rows, channels, length)"));
    }
    array.values(|value| !value.is_infinite())
}

fn read_labels(array: Npy<impl Read>, values: &ArrayD<f32>) -> Result<Labels, Problem> {
    let (&[count] | &[count, 1]) = array.shape() else { return Err(array.wrong_shape("one label a row")) };
    expect_count(count, values.len_of(Axis(0)), "labels")?;
    to_labels(array.texts()?)
}

fn to_labels(texts: impl IntoIterator<Item = String>) -> Result<Labels, Problem> {
    let classes: Vec<_> = texts.into_iter().map(|label| class_of(&label)).collect::<Result<_, _>>()?;
    Labels::from_names(&classes).unless_regression()
}

fn assemble(
    values: ArrayD<f32>,
    mut labels: Option<Labels>,
    options: &ReadOptions,
) -> Result<Dataset, Problem> {
    let is_table = values.ndim() == 2;
    let values = if is_table { values.insert_axis(Axis(1)) } else { values };
    let mut series: Array3<f32> = values.into_dimensionality().map_err(unreadable)?;
    if !is_table && layout(series.shape(), options)? == Layout::ChannelsLast {
        series.swap_axes(1, 2);
    }
    let label_and_values = match options.label {
        Some(LabelColumn::First) => Some((0, s![.., .., 1..])),
        Some(LabelColumn::Last) => Some((-1, s![.., .., ..-1])),
        _ => None,
    };
    if let Some((column, rest)) = label_and_values.filter(|_| is_table && labels.is_none()) {
        labels = Some(to_labels(series.slice(s![.., 0, column]).iter().map(f32::to_string))?);
        series.slice_collapse(rest);
        series = series.to_owned();
    }
    if let Some(row) = series.outer_iter().position(|row| row.iter().all(|value| value.is_nan())) {
        return Err(Problem::EmptyRow(row + 1));
    }
    if !series.is_standard_layout() {
        series = series.as_standard_layout().into_owned();
    }
    Ok(dataset(series, labels))
}

fn layout(shape: &[usize], options: &ReadOptions) -> Result<Layout, Problem> {
    let (middle, last) = (shape[1], shape[2]);
    match (options.layout, options.model_shape) {
        (Some(layout), _) => Ok(layout),
        (_, Some((channels, _))) if middle == channels && last != channels => Ok(Layout::ChannelsFirst),
        (_, Some((channels, _))) if last == channels && middle != channels => Ok(Layout::ChannelsLast),
        _ if middle == 1 || middle * CLEAR_RATIO <= last => Ok(Layout::ChannelsFirst),
        _ if last == 1 || last * CLEAR_RATIO <= middle => Ok(Layout::ChannelsLast),
        _ => Err(Problem::AmbiguousLayout(shape.to_vec())),
    }
}
