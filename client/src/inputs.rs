//! Reading data sets, and what their rows look like to a model.

use std::path::{Path, PathBuf};

use arbora_formats::{
    Dataset, LabelColumn, Labels, Layout, ReadOptions, Rows, join, picture_shape, read_dataset, read_file,
};
use arbora_learn::Input;
use arbora_learn::folds::classes_present;
use arbora_store::{is_url, without_secrets};
use arbora_tasks::{Error, Result};
use clap::Args;
use ndarray::Array3;

use crate::output::note;
use crate::relabelling::Relabelling;

#[derive(Args)]
#[command(next_help_heading = "Reading")]
pub struct Reading {
    /// Which column holds the labels: first, last, a name from the header, or none
    #[arg(long, value_name = "COLUMN")]
    label: Option<LabelColumn>,
    /// The axes of a 3-D array: channels-first or channels-last
    #[arg(long)]
    layout: Option<Layout>,
    /// Give some rows other classes, from a file that the studio saves
    #[arg(long, value_name = "FILE.json")]
    relabel: Option<PathBuf>,
}

impl Reading {
    pub fn read(&self, path: &Path) -> Result<Dataset> {
        self.read_with(path, ReadOptions::default())
    }

    /// With the column that holds each row's group, if one does.
    pub fn read_grouped(&self, path: &Path, column: Option<&str>) -> Result<Dataset> {
        self.read_with(path, ReadOptions { group: column.map(str::to_owned), ..ReadOptions::default() })
    }

    /// Labels are optional here, and the model settles doubts.
    pub fn read_for(&self, path: &Path, model: Input) -> Result<Dataset> {
        let shape = match model {
            Input::Series { channels, length, .. } => (channels, length),
            Input::Images { height, width, bands } => (bands, height.saturating_mul(width)),
        };
        self.read_with(path, ReadOptions { model_shape: Some(shape), ..ReadOptions::default() })
    }

    fn read_with(&self, path: &Path, options: ReadOptions) -> Result<Dataset> {
        let dataset = self.read_as_saved(path, options)?;
        Ok(match &self.relabel {
            Some(file) => Relabelling::read(file)?.apply(dataset),
            None => dataset,
        })
    }

    fn read_as_saved(&self, path: &Path, options: ReadOptions) -> Result<Dataset> {
        refuse_url(path)?;
        let options = ReadOptions { label: self.label.clone(), layout: self.layout, ..options };
        let parts = parts(path);
        if let [whole] = parts[..] {
            return Ok(read_dataset(whole, &options)?);
        }
        let tables =
            parts.into_iter().map(|part| read_dataset(part, &options)).collect::<Result<Vec<_>, _>>()?;
        let (dataset, left_out) = join(&tables)?;
        if let Some(first) = left_out.first() {
            let (name, count) = (&dataset.name, left_out.len());
            note(format!(
                "{name}: {count} of the rows are not in every table and are left out, such as one of {first}"
            ));
        }
        Ok(dataset)
    }
}

/// For a file that is read on this machine, where a URL would seem to be a file that is missing.
pub fn refuse_url(path: &Path) -> Result<()> {
    let Some(url) = path.to_str().filter(|text| is_url(text)) else { return Ok(()) };
    Err(Error::input("it is a URL, and this must be a local file")
        .at(without_secrets(url))
        .with_hint("give its path, after downloading it if need be"))
}

/// The tables that `a.csv+b.csv` joins, or else the path itself.
pub fn parts(path: &Path) -> Vec<&Path> {
    let parts = path.to_str().filter(|_| !path.exists()).map(|text| text.split('+').map(Path::new).collect());
    parts.filter(|parts: &Vec<&Path>| parts[0].is_file()).unwrap_or_else(|| vec![path])
}

/// The labels of a data set that is to be learned from.
pub fn training_labels(dataset: &Dataset) -> Result<Labels> {
    let labels = dataset.labels.clone().ok_or_else(|| {
        Error::input("it has no class labels")
            .with_hint("put images in a folder for each class, or give a table a label column")
    });
    let labels = labels.and_then(|labels| Ok(classes_present(&labels.of_row).map(|_| labels)?));
    labels
        .inspect(|labels| note_lookalikes(dataset, labels, "classes"))
        .map_err(|error| error.at(&dataset.name))
}

pub fn images_need_a_model(dataset: &Dataset) -> Error {
    Error::input("images need --markers or --model")
        .at(&dataset.name)
        .with_hint("pass --markers PATH to train flim, or --model flim1d to learn from outlines")
}

/// The rows of the data set `name`, if they are series that a model with this input takes.
pub fn series_for(model: Input, rows: Rows, name: &str) -> Result<Array3<f32>> {
    match (rows, model) {
        (Rows::Series(series), Input::Series { channels, length, uneven, .. })
            if series.dim().1 == channels && (uneven || series.dim().2 == length) =>
        {
            if series.dim().2 > length {
                note(format!("{name}: some series are longer than any that the model learned from"));
            }
            Ok(series)
        }
        (rows, _) => {
            let error = Error::input(format!("it holds {}, but the model takes {model}", input_of(&rows)?));
            Err(match (rows, model) {
                (Rows::Images(_), Input::Series { channels: 1, .. }) => error.at(name).with_hint(
                    "if it learned from a table of outlines, trace these with `arbora contour` and the same options",
                ),
                _ => error.at(name),
            })
        }
    }
}

pub fn note_lookalikes(dataset: &Dataset, names: &Labels, what: &str) {
    if let Some([one, other]) = names.lookalikes() {
        note(format!("{}: {one:?} and {other:?} look alike, but count as two {what}", dataset.name));
    }
}

/// Images take the commonest size, and the most bands, of an even sample of them.
pub fn input_of(rows: &Rows) -> Result<Input> {
    match rows {
        Rows::Series(series) => {
            let (_, channels, length) = series.dim();
            let uneven =
                series.rows().into_iter().any(|values| values.last().is_some_and(|last| last.is_nan()));
            Ok(Input::Series { channels, length, uneven, tracing: None })
        }
        Rows::Images(paths) => {
            const SAMPLE: usize = 64;
            let shape = |path: &PathBuf| picture_shape(&path.display().to_string(), &read_file(path)?);
            let sample = paths.iter().step_by(paths.len().div_ceil(SAMPLE).max(1));
            let mut shapes = sample.map(shape).collect::<Result<Vec<_>, _>>()?;
            shapes.sort_unstable_by_key(|&[height, width, _]| (height * width, height));
            // Of sizes that are as common, the middle one in area is nearest to the others.
            let sizes: Vec<_> = shapes.chunk_by(|a, b| a[..2] == b[..2]).collect();
            let most = sizes
                .iter()
                .map(|alike| alike.len())
                .max()
                .ok_or_else(|| Error::input("there are no images"))?;
            let commonest: Vec<_> = sizes.into_iter().filter(|alike| alike.len() == most).collect();
            let [height, width, _] = commonest[commonest.len() / 2][0];
            let bands = shapes.iter().fold(1, |bands, shape| shape[2].max(bands));
            Ok(Input::Images { height, width, bands })
        }
    }
}

/// Fails early, before a long job, unless `output` can be written without destroying one of the `inputs`.
pub fn check_output<'a>(output: &Path, inputs: impl IntoIterator<Item = &'a PathBuf>) -> Result<()> {
    if let Ok(existing) = output.canonicalize()
        && inputs
            .into_iter()
            .flat_map(|input| parts(input))
            .any(|input| input.canonicalize().is_ok_and(|input| input == existing))
    {
        return Err(Error::input("it is also an input")
            .at(output.display())
            .with_hint("choose another name for the output"));
    }
    Ok(arbora_formats::check_writable(output)?)
}

/// Like [`check_output`], for two options that may each name a file.
pub fn check_outputs<'a>(
    [(option, path), (other_option, other_path)]: [(&str, &Option<PathBuf>); 2],
    inputs: impl IntoIterator<Item = &'a PathBuf> + Clone,
) -> Result<()> {
    if path.is_some() && path == other_path {
        return Err(Error::input(format!("{option} and {other_option} name the same file")));
    }
    path.iter().chain(other_path).try_for_each(|output| check_output(output, inputs.clone()))
}
