use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use arbora_formats::{Dataset, FileKind, Mark, Rows, file_kind, read_marker_file, read_markers};
use arbora_geo::{Frame, Raster, is_raster};
use arbora_learn::folds::class_sizes;
use arbora_learn::{Input, Model};
use arbora_tasks::Result;
use clap::Args;
use serde_json::{Map, Value, json};

use crate::inputs::{Reading, input_of, parts, refuse_url};
use crate::models::read_model;
use crate::output::{Output, facts};

#[derive(Args)]
pub struct Inspect {
    /// A data set, a raster, a marker file or a folder of them, or a model
    file: PathBuf,
    #[command(flatten)]
    reading: Reading,
}

impl Inspect {
    pub fn run(self) -> Result<Output> {
        refuse_url(&self.file)?;
        let json = match file_kind(parts(&self.file)[0])? {
            FileKind::Data if self.file.is_file() && is_raster(&self.file) => raster(&self.file)?,
            FileKind::Data => dataset(&self.reading.read(&self.file)?)?,
            FileKind::Markers => markers(&self.file)?,
            FileKind::Model => model(&read_model(&self.file)?),
        };
        let fields = json.as_object().into_iter().flatten();
        Ok(Output { text: facts(fields.map(|(name, value)| (name.as_str(), plainly(value)))), json })
    }
}

/// An object gets a line for each field.
fn plainly(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Object(fields) => {
            fields.iter().map(|(name, value)| format!("{name}: {value}")).collect::<Vec<_>>().join("\n")
        }
        other => other.to_string(),
    }
}

fn dataset(dataset: &Dataset) -> Result<Value> {
    let (name, rows) = (&dataset.name, dataset.ids.len());
    let mut json = match input_of(&dataset.rows)? {
        Input::Series { channels, length, .. } => {
            json!({"kind": "series", "name": name, "rows": rows, "channels": channels, "length": length})
        }
        Input::Images { height, width, bands } => {
            json!({"kind": "images", "name": name, "rows": rows, "width": width, "height": height, "bands": bands})
        }
    };
    if let Rows::Series(series) = &dataset.rows {
        json["missing_values"] = series.iter().filter(|value| value.is_nan()).count().into();
    }
    if let Some(train_rows) = dataset.given_train_rows {
        json["given_split"] = json!({"train": train_rows, "test": rows - train_rows});
    }
    let classes = dataset
        .labels
        .iter()
        .flat_map(|labels| labels.classes.iter().cloned().zip(class_sizes(&labels.of_row)));
    json["classes"] = classes.map(|(name, size)| (name, size.into())).collect::<Map<_, _>>().into();
    Ok(json)
}

fn raster(path: &Path) -> Result<Value> {
    let raster = Raster::open_file(path)?;
    let (layout, statistics) = (raster.layout(), raster.statistics()?);
    let frame @ Frame { width, height, transform, crs } = &layout.frame;
    let system = crs.as_ref().map(ToString::to_string).or(layout.crs_problem.clone());
    Ok(json!({
        "kind": "raster",
        "width": width,
        "height": height,
        "bands": layout.bands.len(),
        "band_roles": layout.bands,
        "dtype": layout.samples,
        "nodata": layout.nodata,
        "epsg": crs.as_ref().and_then(|crs| crs.epsg()),
        "crs": system,
        "geotransform": transform,
        "pixel_metres": frame.pixel_metres(),
        "block": layout.chunk,
        "overviews": raster.overviews(),
        "valid_pixels": statistics.valid_pixels,
        "band_means": statistics.band_means,
    }))
}

fn markers(path: &Path) -> Result<Value> {
    let files: Vec<Vec<Mark>> = if path.is_dir() {
        read_markers(path, &[])?.into_iter().map(|marked| marked.marks).collect()
    } else {
        vec![read_marker_file(path)?.marks]
    };
    let mut labels = BTreeMap::<_, usize>::new();
    files.iter().flatten().for_each(|mark| *labels.entry(mark.label).or_default() += 1);
    Ok(
        json!({"kind": "markers", "images": files.len(), "pixels": labels.values().sum::<usize>(), "labels": labels}),
    )
}

fn model(Model { description, arrays }: &Model) -> Value {
    json!({
        "kind": "model",
        "model": description.recipe.name(),
        "head": description.head,
        "input": description.input.to_string(),
        "classes": description.classes,
        "ground": description.ground,
        "values": arrays.0.values().map(|array| array.len()).sum::<usize>(),
        "seed": description.seed,
        "recipe": description.recipe.to_toml(),
    })
}
