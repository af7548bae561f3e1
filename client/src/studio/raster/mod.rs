//! The studio on a raster. The page works in the raster's pixels, and the files in longitude and latitude.

mod pyramid;
mod shapes;

use std::sync::{Arc, Mutex};

use arbora_formats::read_text;
use arbora_geo::{Frame, Raster, read_layer};
use arbora_learn::detection::PALM_CROWN_METRES;
use arbora_tasks::{Error, Result};
use axum::extract::{Path, State};
use axum::response::Response;
use axum::routing::{get, post};
use axum::{Json, Router};
use geo::Geometry;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::sync::Semaphore;

use self::pyramid::Pyramid;
use self::shapes::{Edit, Kind, Shapes};
use super::errand::{Errand, Line};
use super::server::{Reply, Server, download, page, picture};
use super::workspace::Workspace;
use super::{Studio, aside, at, lock, save};
use crate::models::read_model;

const SETTINGS: &str = "settings.json";
const MODEL: &str = "detector.safetensors";
const TREES: &str = "trees.geojson";
/// The largest view whose trees are found at once.
const MOST_VIEW_PIXELS: u64 = 40_000_000;
const QUICK: &str = "least_images_seen=1500";

struct Site {
    workspace: Arc<Workspace>,
    pyramid: Arc<Pyramid>,
    frame: Frame,
    resolution: Option<f64>,
    work: Mutex<(Shapes, Settings)>,
    training: Arc<Errand>,
    mapping: Arc<Errand>,
    /// Views are searched one at a time.
    turn: Arc<Semaphore>,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Settings {
    /// In metres. Without it, `train` chooses.
    crown: Option<f64>,
    quick: bool,
}

pub async fn run(studio: &Studio, server: Server) -> Result<()> {
    let raster = Raster::open_file(&studio.path)?;
    let (frame, resolution) = (raster.layout().frame.clone(), studio.ground.resolution);
    let metres = frame
        .pixel_metres()
        .map(|[across, down]| (across * down).sqrt())
        .or(resolution)
        .ok_or_else(|| {
            at("it does not say how large its pixels are", &studio.path).with_hint("pass --resolution METRES")
        })?;
    let workspace = Arc::new(studio.workspace()?);
    let mut shapes = Shapes::open(&workspace.folder, frame.clone())?;
    for (kind, path) in [(Kind::Tree, &studio.labels), (Kind::Area, &studio.area)] {
        path.iter().try_for_each(|path| shapes.import(kind, studio.ground.read(path)?, &studio.path))?;
    }
    let settings = match workspace.file(SETTINGS) {
        path if path.exists() => {
            serde_json::from_str(&read_text(&path)?).map_err(|error| at(error, &path))?
        }
        _ => Settings::default(),
    };
    let pyramid = Arc::new(Pyramid::new(raster));
    let description = json!({
        "name": workspace.subject.file_name().unwrap_or_default().to_string_lossy(),
        "width": frame.width, "height": frame.height, "pixelMetres": metres, "usualCrown": PALM_CROWN_METRES,
        "levels": pyramid.levels(), "firstLevel": pyramid.first_level(), "mostViewPixels": MOST_VIEW_PIXELS,
    });
    let site = Arc::new(Site {
        training: Errand::new("training", &workspace),
        mapping: Errand::new("mapping", &workspace),
        workspace: workspace.clone(),
        pyramid,
        frame,
        resolution,
        work: Mutex::new((shapes, settings)),
        turn: Arc::new(Semaphore::new(1)),
    });
    site.publish(&lock(&site.work));
    site.publish_detector();

    let stop = |errand: &Arc<Errand>| {
        let errand = errand.clone();
        post(async move || -> Reply { Ok(aside(move || errand.stop()).await?) })
    };
    let api = Router::new()
        .route("/raster", get(Json(description)))
        .route("/tile/{level}/{x}/{y}", get(tile))
        .route("/shapes", post(edit))
        .route("/settings", post(set))
        .route("/training", post(train))
        .route("/training/stop", stop(&site.training))
        .route("/detections/{x}/{y}/{width}/{height}", get(detect))
        .route("/mapping", post(map))
        .route("/mapping/stop", stop(&site.mapping))
        .route("/model", download(workspace.file(MODEL)))
        .route("/trees", download(workspace.file(TREES)))
        .with_state(site);
    let leaflet = include_str!("../../../studio/page/leaflet.html");
    server
        .serve(page("raster", leaflet, include_str!("../../../studio/page/raster.html")), api, &workspace)
        .await
}

impl Site {
    fn publish(&self, work @ (shapes, settings): &(Shapes, Settings)) {
        let content = json!({
            "shapes": shapes.all(), "settings": settings, "command": self.training(work).shown(),
            "folder": self.workspace.folder.to_string_lossy(),
        });
        self.workspace.board.post("raster", content);
    }

    fn publish_detector(&self) {
        let Ok(model) = read_model(&self.workspace.file(MODEL)) else { return };
        let Some(detector) = model.description.ground.and_then(|ground| ground.detector) else { return };
        let command = self.whole_map().shown();
        let content = json!({"f1": detector.expected_f1, "crown": detector.crown_metres, "command": command});
        self.workspace.board.post("detector", content);
    }

    fn on_raster(&self, line: Line) -> Line {
        line.word(&self.workspace.subject)
            .optional("--resolution", self.resolution.map(|metres| metres.to_string()))
    }

    fn training(&self, (shapes, Settings { crown, quick }): &(Shapes, Settings)) -> Line {
        let file = |kind| shapes.has(kind).then(|| shapes.file(kind));
        self.on_raster(Line::of("train"))
            .option("--labels", shapes.file(Kind::Tree))
            .optional("--area", file(Kind::Area))
            .optional("--markers", file(Kind::Stroke))
            .optional("--crown", crown.map(|metres| metres.to_string()))
            .optional("--set", quick.then_some(QUICK))
            .option("--out", self.workspace.file(MODEL))
    }

    fn mapping(&self) -> Line {
        self.on_raster(Line::of("map").word(self.workspace.file(MODEL)))
    }

    fn whole_map(&self) -> Line {
        self.mapping().option("--out", self.workspace.file(TREES))
    }

    fn trees_in(&self, [x, y, width, height]: [u32; 4]) -> Result<Value> {
        if u64::from(width) * u64::from(height) > MOST_VIEW_PIXELS {
            return Err(Error::input("the view is too large to search at once").with_hint("zoom in"));
        }
        let scratch = tempfile::tempdir().map_err(Error::failed)?;
        let out = scratch.path().join(TREES);
        self.mapping()
            .option("--window", format!("{x},{y},{width},{height}"))
            .option("--out", &out)
            .run_here()?;
        let trees = read_layer(&out)?.features.into_iter().filter_map(|tree| {
            let Geometry::Point(place) = tree.geometry else { return None };
            let (pixel, score) = (self.frame.to_pixel(place.0)?, tree.properties.get("score"));
            Some(json!({"at": [pixel.x, pixel.y], "class": tree.text(&["class"]), "score": score}))
        });
        Ok(trees.collect())
    }

    async fn edit(
        self: Arc<Self>,
        change: impl FnOnce(&mut (Shapes, Settings)) -> Result<()> + Send + 'static,
    ) -> Reply {
        let edit = move || {
            let mut work = lock(&self.work);
            let outcome = change(&mut work);
            // One file may have been saved before another failed.
            self.publish(&work);
            self.workspace.edited();
            outcome
        };
        Ok(aside(edit).await?)
    }
}

type Shared = State<Arc<Site>>;

async fn tile(State(site): Shared, Path(place): Path<(u32, u32, u32)>) -> Reply<Response> {
    Ok(picture(site.pyramid.tile(place).await?))
}

async fn edit(State(site): Shared, Json(edit): Json<Edit>) -> Reply {
    site.edit(|(shapes, _)| shapes.apply(edit)).await
}

async fn set(State(site): Shared, Json(settings): Json<Settings>) -> Reply {
    let path = site.workspace.file(SETTINGS);
    let change = move |(_, own): &mut (Shapes, Settings)| {
        save(&path, json!(settings).to_string().as_bytes())?;
        *own = settings;
        Ok(())
    };
    site.edit(change).await
}

async fn train(State(site): Shared) -> Reply {
    let start = move || {
        let (line, own) = (site.training(&lock(&site.work)), site.clone());
        site.training.start(line, move || own.publish_detector())
    };
    Ok(aside(start).await?)
}

async fn map(State(site): Shared) -> Reply {
    Ok(aside(move || site.mapping.start(site.whole_map(), || ())).await?)
}

async fn detect(State(site): Shared, Path(window): Path<[u32; 4]>) -> Reply<Json<Value>> {
    let turn = site.turn.clone().acquire_owned().await.map_err(Error::failed)?;
    Ok(Json(aside(move || site.trees_in(window).inspect(|_| drop(turn))).await?))
}
