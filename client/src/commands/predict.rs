use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use arbora_formats::{Dataset, Rows, encode_csv, encode_npy, write_whole};
use arbora_learn::Input;
use arbora_learn::metrics::{Quality, best_classes};
use arbora_plans::predict::{self, Part, series_in_a_shard};
use arbora_proto::Blobs;
use arbora_tasks::predict::{Predicted, Rows as Shard};
use arbora_tasks::{Blob, Error, Result, in_order};
use clap::Args;
use ndarray::{Array2, Axis};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::delivery::{Delivery, Destination};
use crate::inputs::{Reading, check_outputs, series_for};
use crate::models::read_model;
use crate::output::{Output, facts, floats, note, table};
use crate::rasters::refuse_raster;
use crate::session::{ExecutionArgs, Session};

#[derive(Args)]
pub struct Predict {
    /// A file that `arbora train` wrote
    model: PathBuf,
    /// Series files, images, or folders of them, with labels or without
    #[arg(required = true)]
    data: Vec<PathBuf>,
    /// Write each row's id, label and scores here instead of listing them
    #[arg(long, value_name = "FILE.csv")]
    out: Option<PathBuf>,
    /// Also save the features that the model learned, as a matrix with a row for each prediction
    #[arg(long, value_name = "FILE.npy")]
    features: Option<PathBuf>,
    #[command(flatten)]
    reading: Reading,
    #[command(flatten)]
    place: ExecutionArgs,
}

struct Prediction<'a> {
    id: String,
    label: &'a str,
    truth: Option<String>,
    scores: &'a [f32],
}

impl Predict {
    pub async fn run(self) -> Result<Output> {
        let inputs = self.data.iter().chain([&self.model]);
        check_outputs([("--out", &self.out), ("--features", &self.features)], inputs)?;
        let model = read_model(&self.model)?;
        let (classes, input) = (&model.description.classes, model.description.input);

        let session = Session::open(&self.place).await?;
        let (mut parts, mut rows) = (Vec::new(), Vec::new());
        for path in &self.data {
            let dataset = self.reading.read_for(path, input)?;
            refuse_raster(&dataset, &model.description)?;
            rows.extend(self.ids_and_truths(path, &dataset));
            parts.extend(upload(&session, path, dataset, input).await?);
        }
        let plan = predict::Predict {
            model: Blob::upload(&session.blobs, &model).await?,
            parts,
            keeps_features: self.features.is_some(),
        };
        let delivery =
            PredictDelivery { rows, classes: classes.clone(), out: self.out, features: self.features };
        session.run(&format!("predict with {}", self.model.display()), plan, delivery).await
    }

    /// With several data sets, ids begin with their data set's path, so that they stay distinct.
    fn ids_and_truths(&self, path: &Path, dataset: &Dataset) -> Vec<(String, Option<String>)> {
        let id = |id: &String| match &dataset.rows {
            _ if self.data.len() == 1 => id.clone(),
            Rows::Images(_) if path.is_file() => path.display().to_string(),
            Rows::Images(_) => path.join(id).display().to_string(),
            Rows::Series(_) => format!("{}:{id}", path.display()),
        };
        let mut truths = dataset.labels.iter().flat_map(|labels| labels.names()).map(str::to_owned);
        dataset.ids.iter().map(|own| (id(own), truths.next())).collect()
    }
}

#[derive(Serialize, Deserialize)]
pub struct PredictDelivery {
    /// Each row's id, and its label if it has one.
    rows: Vec<(String, Option<String>)>,
    classes: Vec<String>,
    out: Option<PathBuf>,
    features: Option<PathBuf>,
}

impl Delivery for PredictDelivery {
    type Report = Vec<Predicted>;

    async fn deliver(self, shards: Self::Report, to: &Destination) -> Result<Output> {
        let scores = in_order(shards.iter().map(|shard| shard.scores.download(&to.blobs))).await?;
        let classes = &self.classes;
        let predictions = predictions(self.rows, &scores, classes)?;

        let mut json = json!({"classes": classes, "predictions": predictions.iter().map(Prediction::json).collect::<Value>()});
        let mut parts = vec![match &self.out.map(|out| to.path(&out)) {
            Some(out) => {
                write_csv(out, &predictions, classes)?;
                format!("saved {} predictions in {}", predictions.len(), out.display())
            }
            None => table(
                &["id", "label"],
                predictions.iter().map(|row| vec![row.id.clone(), row.label.to_owned()]),
            ),
        }];
        if let Some(path) = &self.features {
            parts.push(write_features(&to.path(path), &shards, &to.blobs).await?);
        }
        if let Some(Quality { accuracy, macro_f1 }) = quality(&predictions, classes) {
            (json["accuracy"], json["macro_f1"]) = (accuracy.into(), macro_f1.into());
            parts.push(facts([
                ("accuracy", format!("{accuracy:.4}")),
                ("macro-F1", format!("{macro_f1:.4}")),
            ]));
        }
        Ok(Output { text: parts.join("\n\n"), json })
    }
}

async fn upload(session: &Session, path: &Path, dataset: Dataset, model: Input) -> Result<Vec<Part>> {
    let shards: Vec<_> = match (dataset.rows, model) {
        (Rows::Images(paths), Input::Series { tracing: Some(tracing), .. }) => {
            return Ok(vec![Part::Outlines(session.upload_outlines(&dataset.name, &paths, tracing).await?)]);
        }
        (Rows::Images(paths), Input::Images { height, width, bands }) => {
            let packs = session.upload_images(&dataset.name, &paths, [height, width, bands]).await?;
            packs.into_iter().map(Shard::Images).collect()
        }
        (rows, _) => {
            let series = series_for(model, rows, &path.display().to_string())?;
            let rows = series_in_a_shard(series.dim().1 * series.dim().2);
            session.upload_rows(&dataset.name, series, rows).await?.into_iter().map(Shard::Series).collect()
        }
    };
    Ok(shards.into_iter().map(Part::Shard).collect())
}

async fn write_features(path: &Path, shards: &[Predicted], blobs: &Blobs) -> Result<String> {
    let mut features = None::<Array2<f32>>;
    for shard in shards.iter().filter_map(|shard| shard.features.as_ref()) {
        let rows: Array2<f32> = shard.download(blobs).await?;
        features.get_or_insert_with(|| Array2::zeros((0, rows.ncols()))).append(Axis(0), rows.view())?;
    }
    let features = features.unwrap_or_default();
    write_whole(path, &encode_npy(features.view())?)?;
    Ok(format!("saved {} features of each row in {}", features.ncols(), path.display()))
}

fn predictions<'a>(
    rows: Vec<(String, Option<String>)>,
    scores: &'a [Array2<f32>],
    classes: &'a [String],
) -> Result<Vec<Prediction<'a>>> {
    let expected = rows.len();
    let scored = scores.iter().flat_map(|shard| best_classes(shard).into_iter().zip(shard.rows()));
    let prediction = |((id, truth), (best, scores)): (_, (u32, ndarray::ArrayView1<'a, f32>))| {
        Some(Prediction { id, label: classes.get(best as usize)?, truth, scores: scores.to_slice()? })
    };
    let predictions: Vec<_> = rows.into_iter().zip(scored).filter_map(prediction).collect();
    (predictions.len() == expected)
        .then_some(predictions)
        .ok_or_else(|| Error::failed("some rows came back without scores"))
}

impl Prediction<'_> {
    fn json(&self) -> Value {
        json!({"id": self.id, "label": self.label, "scores": floats(self.scores)})
    }
}

/// Over the rows that have labels. One that the model does not know counts as a mistake.
fn quality(predictions: &[Prediction], classes: &[String]) -> Option<Quality> {
    let (truth, predicted): (Vec<_>, Vec<_>) =
        predictions.iter().filter_map(|row| Some((row.truth.as_deref()?, row.label))).unzip();
    let mut unknown: BTreeSet<_> = truth.iter().copied().collect();
    classes.iter().for_each(|class| _ = unknown.remove(class.as_str()));
    if !unknown.is_empty() {
        let some: Vec<_> = unknown.iter().copied().take(10).collect();
        note(format!(
            "the model does not know {} of the labels, whose rows count as mistakes: {}",
            unknown.len(),
            some.join(", ")
        ));
    }
    (!truth.is_empty()).then(|| Quality::of(&truth, &predicted))
}

fn write_csv(path: &Path, predictions: &[Prediction], classes: &[String]) -> Result<()> {
    let header: Vec<_> = ["id", "label"]
        .map(str::to_owned)
        .into_iter()
        .chain(classes.iter().map(|class| format!("score_{class}")))
        .collect();
    let cells = |row: &Prediction| {
        [row.id.clone(), row.label.to_owned()]
            .into_iter()
            .chain(row.scores.iter().map(f32::to_string))
            .collect()
    };
    Ok(write_whole(path, &encode_csv(&header, predictions.iter().map(cells))?)?)
}
