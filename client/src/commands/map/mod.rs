mod counts;
mod delivery;
mod overview;
mod report;
mod scores;

use std::path::{Path, PathBuf};

use arbora_geo::{Window, check_vector_name, is_raster_name};
use arbora_learn::detection::{Lattice, score_of};
use arbora_learn::{Description, Head};
use arbora_plans::map::{self, MapOptions};
use arbora_store::{is_url, without_secrets};
use arbora_tasks::{Blob, Error, Result};
use clap::Args;
pub use delivery::MapDelivery;
use serde::{Deserialize, Serialize};

use crate::inputs::check_output;
use crate::models::read_model;
use crate::output::Output;
use crate::rasters::{GroundOptions, expand, metres};
use crate::session::{ExecutionArgs, Session};

#[derive(Args)]
pub struct Map {
    /// A detector, or any model of images, from `arbora train`
    model: PathBuf,
    /// GeoTIFFs, folders of them, or s3:// and https:// URLs. Where they overlap, the earlier one counts
    #[arg(required = true, value_name = "RASTER")]
    rasters: Vec<PathBuf>,
    #[command(flatten)]
    files: Files,
    /// Count the trees in each of these polygons
    #[arg(long, value_name = "POLYGONS")]
    plots: Option<PathBuf>,
    /// Score the map against these labelled trees
    #[arg(long, value_name = "POINTS")]
    truth: Option<PathBuf>,
    /// How far from its label a tree counts as found
    #[arg(long, default_value_t = 2.5, value_name = "METRES", value_parser = metres, requires = "truth")]
    within: f64,
    /// The score that a tree exceeds [default: the model's own]
    #[arg(long, value_name = "X", allow_negative_numbers = true)]
    threshold: Option<f32>,
    /// The classes to report [default: all of a detector's, or a tile classifier's last]
    #[arg(long, value_name = "NAME[,NAME]", value_delimiter = ',')]
    class: Vec<String>,
    /// Map only these pixels of each raster
    #[arg(long, value_name = "X,Y,WIDTH,HEIGHT", value_parser = window)]
    window: Option<Window>,
    /// List the rasters and blocks that cannot be read as missing, and map the rest
    #[arg(long)]
    skip_unreadable: bool,
    /// About the side of a block, which changes no result [default: 2048]
    #[arg(long, value_name = "PIXELS", value_parser = clap::value_parser!(u16).range(64..=8192))]
    block: Option<u16>,
    #[command(flatten)]
    ground: GroundOptions,
    #[command(flatten)]
    place: ExecutionArgs,
}

#[derive(Args, Serialize, Deserialize)]
struct Files {
    /// Where to save the trees, as longitude and latitude
    #[arg(long, value_name = "FILE.geojson|gpkg|csv")]
    out: PathBuf,
    /// Save every window's score as a GeoTIFF, or as one for each raster in a folder
    #[arg(long, value_name = "FILE.tif|DIR")]
    scores: Option<PathBuf>,
    /// Save each plot's count here instead of listing them
    #[arg(long, value_name = "FILE.csv|geojson|gpkg", requires = "plots")]
    counts: Option<PathBuf>,
    /// Save a page with the figures and a picture of each raster
    #[arg(long, value_name = "FILE.html")]
    report: Option<PathBuf>,
}

fn window(text: &str) -> Result<Window, &'static str> {
    let numbers: Result<Vec<u32>, _> = text.split(',').map(|number| number.trim().parse()).collect();
    match numbers.unwrap_or_default()[..] {
        [x, y, width @ (1..), height @ (1..)] => {
            Ok(Window { x: x as isize, y: y as isize, width: width as usize, height: height as usize })
        }
        _ => Err("expected four whole numbers, such as 0,0,4000,3000"),
    }
}

impl Map {
    pub async fn run(self) -> Result<Output> {
        let (model, rasters) = (read_model(&self.model)?, expand(&self.rasters)?);
        let description = model.description.clone();
        Lattice::of(&description).map_err(|error| Error::from(error).at(self.model.display()))?;
        let (classes, threshold) = (self.classes(&description)?, self.threshold(&description)?);
        self.check_outputs(&rasters)?;
        let read = |path: &Option<PathBuf>| path.as_deref().map(|path| self.ground.read(path)).transpose();
        let (plots, truth) = (read(&self.plots)?, read(&self.truth)?);

        let session = Session::open(&self.place).await?;
        let upload = async |drawing: Option<_>| match drawing {
            Some(drawing) => Blob::upload(&session.blobs, &drawing).await.map(Some),
            None => Ok(None),
        };
        let options = MapOptions {
            window: self.window,
            stated_metres: self.ground.resolution,
            block_side: self.block.map(usize::from),
            plots: upload(plots).await?,
            truth: upload(truth).await?,
            with_scores: self.files.scores.is_some(),
            with_overviews: self.files.report.is_some(),
            skip_unreadable: self.skip_unreadable,
        };
        let plan = map::Map {
            model: Blob::upload(&session.blobs, &model).await?,
            description: description.clone(),
            rasters: session.locate_rasters(&rasters).await?,
            classes: classes.clone(),
            threshold,
            options,
        };
        let (model, first) =
            (self.model.display().to_string(), without_secrets(&self.rasters[0].to_string_lossy()));
        let title = format!("map {first} with {model}");
        let delivery =
            MapDelivery { files: self.files, model, description, classes, threshold, within: self.within };
        session.run(&title, plan, delivery).await
    }

    fn classes(&self, Description { classes, ground, .. }: &Description) -> Result<Vec<usize>> {
        // A detector's first class is the background, and all others are trees.
        let is_detector = ground.is_some_and(|ground| ground.detector.is_some());
        let offered = usize::from(is_detector)..classes.len();
        if self.class.is_empty() {
            return Ok(if is_detector { offered.collect() } else { vec![classes.len() - 1] });
        }
        let number = |name: &String| {
            let alike =
                || offered.clone().find(|&at| classes[at].to_lowercase() == name.trim().to_lowercase());
            offered.clone().find(|&at| &classes[at] == name).or_else(alike).ok_or_else(|| {
                Error::input(format!("the model maps no class {name:?}"))
                    .with_hint(format!("name one of {}", classes[offered.clone()].join(", ")))
            })
        };
        let mut numbers = self.class.iter().map(number).collect::<Result<Vec<_>>>()?;
        numbers.sort_unstable();
        numbers.dedup();
        Ok(numbers)
    }

    fn threshold(&self, &Description { head, ground, .. }: &Description) -> Result<f32> {
        match self.threshold.or(ground.and_then(|ground| Some(ground.detector?.threshold))) {
            None => Ok(score_of(head, 0.0)),
            Some(score) if score.is_finite() && (head == Head::Svm || (0.0..1.0).contains(&score)) => {
                Ok(score)
            }
            Some(score) => {
                Err(Error::input(format!("no score exceeds a threshold of {score} in a useful way"))
                    .with_hint("this model's scores lie between 0 and 1"))
            }
        }
    }

    fn check_outputs(&self, rasters: &[PathBuf]) -> Result<()> {
        let Files { out, scores, counts, report } = &self.files;
        let inputs = || rasters.iter().chain([&self.model]).chain(&self.plots).chain(&self.truth);
        [out].into_iter().chain(counts).try_for_each(|path| check_vector_name(path))?;
        let score_file = scores.iter().filter(|path| is_raster_name(path));
        let files: Vec<_> = [out].into_iter().chain(counts).chain(report).chain(score_file).collect();
        for (place, path) in files.iter().enumerate() {
            check_output(path, inputs())?;
            if files[..place]
                .iter()
                .any(|earlier| std::path::absolute(earlier).ok() == std::path::absolute(path).ok())
            {
                return Err(Error::input("it is named as two outputs").at(path.display()));
            }
        }
        let may_be_several = rasters.len() > 1 || rasters.iter().any(|path| is_prefix(path));
        match scores {
            Some(file) if is_raster_name(file) && may_be_several => {
                Err(Error::input("one file cannot hold the scores of several rasters, or of a prefix's")
                    .with_hint("give --scores a folder"))
            }
            Some(folder) if !is_raster_name(folder) && !folder.is_dir() => {
                check_output(&folder.components().collect::<PathBuf>(), inputs())
            }
            _ => Ok(()),
        }
    }
}

fn is_prefix(argument: &Path) -> bool {
    argument
        .to_str()
        .is_some_and(|text| is_url(text) && !text.starts_with("http") && !is_raster_name(argument))
}
