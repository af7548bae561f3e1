mod detector;

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use arbora_formats::{Dataset, Rows, read_markers};
use arbora_learn::detection::Ground;
use arbora_learn::flim::Origin;
use arbora_learn::{Description, Head, Input, Model, Recipe};
use arbora_plans::flim::TrainFlim;
use arbora_plans::train::TrainSeries;
use arbora_tasks::series::Method;
use arbora_tasks::{Error, Result, Trained};
use clap::Args;
pub use detector::DetectorDelivery;
use detector::DetectorOptions;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::delivery::{Delivery, Destination};
use crate::inputs::{Reading, check_output, images_need_a_model, input_of, training_labels};
use crate::models::{Tuning, write_model};
use crate::outlines::TracingOptions;
use crate::output::{Output, note};
use crate::rasters::GroundOptions;
use crate::session::{ExecutionArgs, Session};

#[derive(Args)]
pub struct Train {
    /// A series file, or a folder of images or of TRAIN and TEST files; or a raster, with --labels
    data: PathBuf,
    #[command(flatten)]
    detector: DetectorOptions,
    /// Where to save the model
    #[arg(long, value_name = "MODEL")]
    out: PathBuf,
    /// convnet, convnet-archive, flim1d, flim, flim-ft, cl, vgg, vgg-ft, vgg-fe, or a recipe or architecture file [default: convnet for series, flim with --markers]
    #[arg(long, value_name = "NAME|FILE")]
    model: Option<String>,
    /// softmax, svm, knn or ridge for series; conv (recommended), mlp or svm for images [default: the model's own]
    #[arg(long, value_name = "NAME")]
    head: Option<Head>,
    /// A marker file or label image, or a folder of them, for flim and flim-ft. On rasters, also a vector file of lines
    #[arg(long, value_name = "PATH")]
    markers: Option<PathBuf>,
    /// How many patches make a shard [default: about 16 MB of them]
    #[arg(long, value_name = "N")]
    shard_rows: Option<NonZeroUsize>,
    #[command(flatten)]
    tuning: Tuning,
    #[command(flatten)]
    tracing: TracingOptions,
    #[command(flatten)]
    reading: Reading,
    #[command(flatten)]
    ground: GroundOptions,
    #[command(flatten)]
    place: ExecutionArgs,
}

impl Train {
    pub async fn run(self) -> Result<Output> {
        if !self.detector.labels.is_empty() {
            return self.train_detector().await;
        } else if arbora_geo::is_raster_name(&self.data) {
            return Err(Error::input("a raster needs --labels")
                .with_hint("name a file of the trees' points or boxes"));
        }
        let recipe_file = self.model.as_ref().map(PathBuf::from);
        check_output(&self.out, [&self.data].into_iter().chain(&self.markers).chain(&recipe_file))?;
        let dataset = self.reading.read(&self.data)?;
        let (labels, recipe, tracing) =
            (training_labels(&dataset)?, self.recipe(&dataset)?, self.tracing.tracing()?);
        let input = match &dataset.rows {
            Rows::Images(_) if recipe.takes_series() => Input::outlines(tracing),
            rows => input_of(rows)?,
        };
        let head = self.head.unwrap_or(recipe.default_head());
        recipe.check_head(head)?;
        self.tuning.check_use(&recipe, head)?;
        if dataset.given_train_rows.is_some() {
            note(format!("{}: training on both its TRAIN and its TEST part", dataset.name));
        }

        let session = Session::open(&self.place).await?;
        let (name, seed, rows) = (&dataset.name, self.tuning.seed(), labels.of_row.len());
        let title = format!("train {} on {name}", recipe.name());
        let ground = self.ground.resolution.map(Ground::of_images);
        let description = Description {
            recipe: recipe.clone(),
            head,
            seed,
            classes: labels.classes.clone(),
            input,
            ground,
        };
        let delivery = TrainDelivery { description, rows, out: self.out.clone() };
        match (recipe.clone(), dataset.rows, input, self.markers.as_deref()) {
            (recipe, rows, _, None) if recipe.takes_series() => {
                let data = session.upload_training_series(name, rows, &labels, tracing).await?;
                let method = Method { recipe, heads: vec![head], seed };
                session.run(&title, TrainSeries { data, method }, delivery).await
            }
            (Recipe::Flim(recipe), Rows::Images(paths), Input::Images { height, width, bands }, markers) => {
                let marked =
                    markers.map(|markers| read_markers(markers, &paths)).transpose()?.unwrap_or_default();
                if markers.is_some() && recipe.base.origin() != Origin::Markers {
                    note(format!("`{}` does not use markers", recipe.base.name()));
                }
                let (markers, shard_rows) =
                    (session.upload_markers(&marked).await?, self.shard_rows.map(NonZeroUsize::get));
                drop(marked);
                let plan = TrainFlim {
                    method: session.image_method(recipe, vec![head], &markers, shard_rows).await?,
                    examples: session
                        .upload_labelled_images(name, &paths, [height, width, bands], &labels)
                        .await?,
                    seed,
                };
                session.run(&title, plan, delivery).await
            }
            _ => Err(mismatch(&recipe, &self.data, input)),
        }
    }

    fn recipe(&self, dataset: &Dataset) -> Result<Recipe> {
        let name = match (&self.model, &dataset.rows, &self.markers) {
            (Some(name), ..) => name,
            (None, Rows::Series(_), _) => "convnet",
            (None, Rows::Images(_), Some(_)) => "flim",
            (None, Rows::Images(_), None) => return Err(images_need_a_model(dataset)),
        };
        self.tuning.recipe(name)
    }
}

#[derive(Serialize, Deserialize)]
pub struct TrainDelivery {
    description: Description,
    rows: usize,
    out: PathBuf,
}

impl Delivery for TrainDelivery {
    type Report = Trained;

    async fn deliver(self, trained: Trained, to: &Destination) -> Result<Output> {
        trained.notes.iter().for_each(note);
        let (description, rows, out) = (self.description, self.rows, to.path(&self.out));
        let (model, head, classes) = (description.recipe.name(), description.head, &description.classes);
        let text = format!(
            "saved {}: {model} with the {head} head, from {rows} rows of {} classes",
            out.display(),
            classes.len()
        );
        let json = json!({"out": out.to_string_lossy(), "model": model, "head": head, "rows": rows, "classes": classes, "notes": trained.notes});
        write_model(&out, Model { description, arrays: trained.arrays.download(&to.blobs).await? })?;
        Ok(Output { text, json })
    }
}

fn mismatch(recipe: &Recipe, data: &Path, input: Input) -> Error {
    let needs = match recipe {
        Recipe::Convnet(_) | Recipe::Flim1d(_) => "series or outlines, without --markers",
        Recipe::Flim(_) => "images",
    };
    Error::input(format!("`{}` learns from {needs}; {} holds {input}", recipe.name(), data.display()))
}
