//! Each target reads any bytes as one kind of file. It may refuse them, but what it accepts must be sound.

use std::io::Write;

use arbora_formats::{
    LabelColumn, ModelFile, ReadOptions, Rows, encode_markers, file_kind, read_dataset, read_marker_file,
};
use arbora_learn::detection::{Lattice, Slider};
use arbora_learn::flim::{self, Classifier};
use arbora_learn::series::Learner;
use arbora_learn::{Arrays, Description, Input, Kernels, Recipe, Result};
use ndarray::{Array, Array2, Dimension, ShapeBuilder, array};
use tempfile::NamedTempFile;

/// A model may rightly ask for larger rows than this, but they would take the fuzzer's time.
const MOST_ROW_VALUES: usize = 1 << 15;

/// Says whether the file was accepted.
pub type Target = fn(&[u8]) -> bool;

pub fn named(name: &str) -> Option<Target> {
    Some(match name {
        "series" => series,
        "markers" => markers,
        "recipe" => recipe,
        "model" => model,
        _ => return None,
    })
}

fn saved(bytes: &[u8]) -> NamedTempFile {
    let mut file = NamedTempFile::new().unwrap();
    file.write_all(bytes).unwrap();
    file
}

fn series(bytes: &[u8]) -> bool {
    // Each option costs another reading, so a file gets just one of them.
    let options = match bytes.len() % 3 {
        0 => ReadOptions { label: Some(LabelColumn::First), ..ReadOptions::default() },
        1 => ReadOptions { label: Some(LabelColumn::None), ..ReadOptions::default() },
        _ => ReadOptions { model_shape: Some((1, 3)), ..ReadOptions::default() },
    };
    series_with(bytes, &options);
    series_with(bytes, &ReadOptions::default())
}

/// Every row has an id and a label, and Windows' line ends change nothing.
fn series_with(bytes: &[u8], options: &ReadOptions) -> bool {
    let read = |bytes: &[u8]| {
        let dataset = read_dataset(saved(bytes).path(), options).ok()?;
        let Rows::Series(series) = dataset.rows else { return None };
        assert!(!series.is_empty() && series.is_standard_layout());
        assert!(!series.iter().any(|value| value.is_infinite()));
        let labels = dataset.labels.map(|labels| Vec::from_iter(labels.names().map(str::to_owned)));
        assert_eq!(dataset.ids.len(), series.dim().0);
        assert!(labels.iter().all(|labels| labels.len() == series.dim().0));
        Some((dataset.ids, labels, series.mapv(f32::to_bits)))
    };
    let Some(content) = read(bytes) else { return false };
    if !bytes.contains(&b'\r') {
        let lines: Vec<_> = bytes.split(|&byte| byte == b'\n').collect();
        assert_eq!(read(&lines.join(&b"\r\n"[..])), Some(content));
    }
    true
}

/// Marks lie on their image, and are the same once written and read again.
fn markers(bytes: &[u8]) -> bool {
    let file = saved(bytes);
    file_kind(file.path()).unwrap();
    let Ok(read) = read_marker_file(file.path()) else { return false };
    assert!(read.marks.iter().all(|mark| mark.x < read.width && mark.y < read.height));
    assert_eq!(read_marker_file(saved(encode_markers(&read).as_bytes()).path()).unwrap(), read);
    true
}

/// In any dialect, it survives the TOML that `inspect` prints and the JSON of a model file.
fn recipe(bytes: &[u8]) -> bool {
    let Ok(text) = str::from_utf8(bytes) else { return false };
    let architecture = flim::Recipe::from_architecture(text).map(|(recipe, _)| Recipe::Flim(recipe));
    let Ok(recipe) = architecture.or_else(|_| Recipe::from_toml(text)) else { return false };
    assert_eq!(Recipe::from_toml(&recipe.to_toml()).unwrap(), recipe);
    assert_eq!(serde_json::from_str::<Recipe>(&serde_json::to_string(&recipe).unwrap()).unwrap(), recipe);
    if let Recipe::Flim(recipe) = recipe {
        assert!(recipe.cells(90, 64).ok() != Some(0));
    }
    true
}

/// It is the same once written and read again, and gives a row a finite score for each class.
fn model(bytes: &[u8]) -> bool {
    let Ok(file) = ModelFile::<Description>::decode("model", bytes) else { return false };
    if file.description.check().is_err() {
        return false;
    }
    assert_eq!(ModelFile::decode("model", &file.encode().unwrap()).unwrap(), file);
    let Ok(Some(scores)) = scores_of_a_row(&file.description, &Arrays(file.arrays)) else { return false };
    assert_eq!(scores.dim(), (1, file.description.classes.len()));
    assert!(scores.iter().all(|score| score.is_finite()));
    true
}

/// As `predict` finds them. A model of images then scores a window as `map` does.
fn scores_of_a_row(description: &Description, arrays: &Arrays) -> Result<Option<Array2<f32>>> {
    let kernels = &Kernels::cpu();
    match description.input {
        Input::Series { channels, length, .. } if channels * length <= MOST_ROW_VALUES => {
            let row = ripples((1, channels, length));
            Ok(Learner::of(kernels, description)?.scores(arrays, &[description.head], &row)?.pop())
        }
        Input::Images { height, width, bands } if height * width * bands <= MOST_ROW_VALUES => {
            let (layers, head) = flim::load(description, arrays)?;
            let scores =
                Classifier::new(kernels, &layers, &head)?.scores(ripples((1, height, width, bands)))?;
            let slider = Slider::new(kernels, Lattice::of(description)?, &layers, &head)?;
            let scene = |_, [width, height]: [usize; 2]| ripples((height, width, bands)).into();
            slider.field(&scene, [0, 0], &array![[true]], &[1], &|| false)?;
            Ok(Some(scores))
        }
        _ => Ok(None),
    }
}

fn ripples<D: Dimension>(shape: impl ShapeBuilder<Dim = D>) -> Array<f32, D> {
    let mut values = (0..7u8).cycle();
    Array::from_shape_simple_fn(shape, || f32::from(values.next().unwrap()) / 7.0)
}
