//! The studio on a folder of tiles.

mod collection;
mod learner;
mod markers;
mod views;

use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use arbora_formats::{read_text, write_whole};
use arbora_learn::flim::{self, Base, LayerRecipe};
use arbora_learn::{Head, Recipe};
use arbora_tasks::{Error, Result};
use axum::extract::{Path, State};
use axum::response::Response;
use axum::routing::{get, post};
use axum::{Json, Router};
use serde::Deserialize;
use serde_json::{Value, json};

use self::collection::Collection;
use self::markers::{Markers, Touch};
use self::views::Lens;
use super::errand::{Errand, Line};
use super::server::{Reply, Server, download, page, picture};
use super::workspace::Workspace;
use super::{Studio, aside, at, lock, save, unsaved};
use crate::relabelling::Relabelling;
use crate::session::Session;

const RECIPE: &str = "recipe.toml";
const RELABELLED: &str = "relabelled.json";
const MODEL: &str = "model.safetensors";

struct Tiles {
    workspace: Arc<Workspace>,
    collection: Collection,
    resolution: Option<f64>,
    work: Mutex<Work>,
    /// The latest network.
    lens: Mutex<Option<Arc<Lens>>>,
    wants_map: AtomicBool,
    /// Has the learner go again although nothing was edited.
    nudge: tokio::sync::Notify,
    export: Arc<Errand>,
}

/// What the user has done, as it is saved.
struct Work {
    markers: Markers,
    recipe: flim::Recipe,
    relabelled: Relabelling,
}

pub async fn run(studio: &Studio, server: Server) -> Result<()> {
    let mut collection = Collection::read(&studio.path)?;
    // Nobody will resume the job of a stroke.
    let session = Session::open_on(&studio.place, arbora_store::Store::in_memory).await?;
    let workspace = Arc::new(studio.workspace()?);
    let folder = studio.markers.clone().unwrap_or_else(|| workspace.file("markers"));
    let (markers, relabelled) = (Markers::open(&folder, &mut collection)?, workspace.file(RELABELLED));
    let relabelled =
        if relabelled.exists() { Relabelling::read(&relabelled)? } else { Relabelling::default() };
    let work = Work { markers, recipe: read_recipe(workspace.file(RECIPE))?, relabelled };
    let tiles = Arc::new(Tiles {
        export: Errand::new("export", &workspace),
        workspace: workspace.clone(),
        collection,
        resolution: studio.ground.resolution,
        work: Mutex::new(work),
        lens: Mutex::default(),
        wants_map: AtomicBool::new(false),
        nudge: tokio::sync::Notify::new(),
    });
    tiles.publish(&lock(&tiles.work));

    let api = Router::new()
        .route("/collection", get(async |State(tiles): Shared| Json(tiles.collection.describe())))
        .route("/image/{row}/{side}", get(image))
        .route("/activations/{row}/{layer}", get(activations))
        .route("/marks/{row}", get(marks).post(mark))
        .route("/class/{row}", post(relabel))
        .route("/network", post(rebuild))
        .route("/learn", post(learn))
        .route("/export", post(export))
        .route(
            "/export/stop",
            post(async |State(tiles): Shared| -> Reply { Ok(aside(move || tiles.export.stop()).await?) }),
        )
        .route("/model", download(workspace.file(MODEL)))
        .with_state(tiles.clone());
    let page = page("tiles", "", include_str!("../../../studio/page/tiles.html"));
    tokio::select! {
        biased;
        ended = server.serve(page, api, &workspace) => ended,
        () = learner::run(&tiles, session) => Ok(()),
    }
}

fn read_recipe(path: PathBuf) -> Result<flim::Recipe> {
    if !path.exists() {
        write_whole(&path, Recipe::Flim(Base::Flim.recipe()).to_toml().as_bytes())?;
    }
    match Recipe::from_toml(&read_text(&path)?).map_err(|error| at(error, &path))? {
        Recipe::Flim(recipe @ flim::Recipe { base: Base::Flim, .. }) => Ok(recipe),
        _ => Err(at("the studio's model is `flim`", &path)),
    }
}

impl Tiles {
    /// Saves a change, and tells every tab and the learner.
    async fn edit(
        self: Arc<Self>,
        change: impl FnOnce(&Self, &mut Work) -> Result<()> + Send + 'static,
    ) -> Reply {
        let edit = move || {
            let mut work = lock(&self.work);
            change(&self, &mut work)?;
            self.publish(&work);
            self.workspace.edited();
            Ok(())
        };
        Ok(aside(edit).await?)
    }

    fn publish(&self, work: &Work) {
        let relabelled: Vec<_> = self.collection.changes(&work.relabelled).collect();
        let content = json!({
            "marked": work.markers.describe(), "relabelled": relabelled,
            "network": {"layers": work.recipe.layers, "head": work.recipe.head},
            "command": self.training(work).shown(), "folder": self.workspace.folder.to_string_lossy(),
        });
        self.workspace.board.post("work", content);
    }

    fn training(&self, work: &Work) -> Line {
        let Workspace { subject, folder, .. } = &*self.workspace;
        Line::of("train")
            .word(subject)
            .option("--markers", &work.markers.folder)
            .option("--model", folder.join(RECIPE))
            .optional("--relabel", (!work.relabelled.classes.is_empty()).then(|| folder.join(RELABELLED)))
            .optional("--resolution", self.resolution.map(|metres| metres.to_string()))
            .option("--out", folder.join(MODEL))
    }
}

type Shared = State<Arc<Tiles>>;

/// At most `side` pixels long, or as it is for 0.
async fn image(State(tiles): Shared, Path((row, side)): Path<(usize, usize)>) -> Reply<Response> {
    Ok(picture(aside(move || views::portrait(tiles.collection.picture(row)?, side)).await?))
}

async fn activations(State(tiles): Shared, Path((row, layer)): Path<(usize, usize)>) -> Reply<Json<Value>> {
    let lens = lock(&tiles.lens).clone().ok_or_else(|| Error::input("nothing is learned yet"))?;
    Ok(Json(aside(move || lens.activations(tiles.collection.picture(row)?, layer)).await?))
}

async fn marks(State(tiles): Shared, Path(row): Path<usize>) -> Reply<Json<Vec<Touch>>> {
    Ok(Json(aside(move || lock(&tiles.work).markers.read(row)).await?))
}

async fn mark(State(tiles): Shared, Path(row): Path<usize>, Json(touches): Json<Vec<Touch>>) -> Reply {
    tiles.edit(move |tiles, work| work.markers.apply(&tiles.collection, row, &touches)).await
}

async fn relabel(State(tiles): Shared, Path(row): Path<usize>, Json(class): Json<usize>) -> Reply {
    let change = move |tiles: &Tiles, work: &mut Work| {
        let Collection { ids, labels, .. } = &tiles.collection;
        let ((id, &own), name) = (ids.iter().zip(&labels.of_row).nth(row).zip(labels.classes.get(class)))
            .ok_or_else(|| Error::input("there is no such image or class"))?;
        let mut relabelled = work.relabelled.clone();
        if own as usize == class {
            relabelled.classes.remove(id);
        } else {
            relabelled.classes.insert(id.clone(), name.clone());
        }
        relabelled.write(&tiles.workspace.file(RELABELLED)).map_err(|Error(failure)| unsaved(failure))?;
        work.relabelled = relabelled;
        Ok(())
    };
    tiles.edit(change).await
}

#[derive(Deserialize)]
struct Network {
    layers: Vec<LayerRecipe>,
    head: Head,
}

async fn rebuild(State(tiles): Shared, Json(Network { layers, head }): Json<Network>) -> Reply {
    let change = move |tiles: &Tiles, work: &mut Work| {
        let (recipe, [height, width, _]) =
            (flim::Recipe { layers, head, ..work.recipe.clone() }, tiles.collection.size);
        recipe.cells(height, width)?;
        save(&tiles.workspace.file(RECIPE), Recipe::Flim(recipe.clone()).to_toml().as_bytes())?;
        work.recipe = recipe;
        Ok(())
    };
    tiles.edit(change).await
}

async fn learn(State(tiles): Shared, Json(with_map): Json<bool>) {
    tiles.wants_map.fetch_or(with_map, Ordering::Relaxed);
    tiles.nudge.notify_one();
}

async fn export(State(tiles): Shared) -> Reply {
    Ok(aside(move || tiles.export.start(tiles.training(&lock(&tiles.work)), || ())).await?)
}
