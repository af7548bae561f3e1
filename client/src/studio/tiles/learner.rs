//! Trains after every edit. The sample is uploaded once, and a newer edit cancels the job before it.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use arbora_learn::Seed;
use arbora_plans::Plan;
use arbora_plans::flim::{LabelledImages, MapRows, Review, Reviewed};
use arbora_proto::{Change, Connection, JobId, Submission};
use arbora_tasks::images::Images;
use arbora_tasks::tsne::Embed;
use arbora_tasks::{Error, Result, Values, codec};
use serde_json::{Value, json};

use super::markers::Markers;
use super::views::{self, Lens};
use super::{Tiles, aside, lock};
use crate::session::Session;
use crate::studio::board::Board;
use crate::studio::server::trouble;

/// The seed of `train`, so that the filters shown are those exported.
const SEED: Seed = Seed(0);
const KEPT_SCORES: usize = 40;

struct Learner<'a> {
    tiles: &'a Arc<Tiles>,
    board: &'a Board,
    session: &'a Session,
    uploaded: Option<Images>,
    /// Each round's macro-F1, and the number of edits at the last.
    scores: (Vec<f64>, Option<u64>),
}

pub async fn run(tiles: &Arc<Tiles>, session: Session) {
    let board = &tiles.workspace.board;
    let first_map = async {
        let posted = match map_pixels(tiles, &session).await {
            Ok(places) => json!({"places": places, "of": "pixels"}),
            Err(error) => json!({"trouble": trouble(&error)}),
        };
        board.post("atlas", posted);
    };
    let learner = Learner { tiles, board, session: &session, uploaded: None, scores: Default::default() };
    tokio::join!(first_map, learner.follow_edits());
}

async fn map_pixels(tiles: &Arc<Tiles>, session: &Session) -> Result<Vec<[f32; 2]>> {
    let own = tiles.clone();
    let features =
        Values::upload(&session.blobs, aside(move || views::miniatures(&own.collection)).await?).await?;
    let plan = MapRows(Embed { features: vec![features], seed: SEED });
    Ok(Job::run(session, "studio: map the images", plan, |_| ()).await?.1)
}

impl Learner<'_> {
    async fn follow_edits(mut self) {
        let (tiles, mut edits) = (self.tiles, self.tiles.workspace.edits.subscribe());
        loop {
            let round = *edits.borrow_and_update();
            let work = async {
                let status = self.review(round).await.unwrap_or_else(|error| {
                    // The cluster may have lost the uploads.
                    self.uploaded = None;
                    json!({"state": "failed", "trouble": trouble(&error)})
                });
                self.board.post("learning", status);
                std::future::pending().await
            };
            tokio::select! {
                () = work => {}
                _ = edits.changed() => {}
                () = tiles.nudge.notified() => {}
            }
        }
    }

    async fn review(&mut self, edits: u64) -> Result<Value> {
        let (tiles, board) = (self.tiles, self.board);
        let show = |text: &str| board.post("learning", json!({"state": "running", "text": text}));
        show("reading the markers");
        let Some(plan) = self.plan().await? else {
            board.post("review", Value::Null);
            return Ok(json!({"state": "idle"}));
        };
        let (recipe, held_out) = (plan.method.recipe.clone(), plan.held_out.clone());
        let (job, Reviewed { network, accuracy, macro_f1, predicted, mistakes, views, map, notes }) =
            Job::run(self.session, "studio: review the markers", plan, show).await?;

        let blobs = job.connection.blobs(job.id);
        let (layers, head, views) = futures::try_join!(
            network.layers.download(&blobs),
            network.head.download(&blobs),
            views.download(&blobs)
        )?;
        let filters: Vec<_> = views.layers.iter().take(layers.len()).map(views::filters).collect();
        let bands = tiles.collection.size[2];
        *lock(&tiles.lens) =
            Some(Arc::new(aside(move || Lens::new(&layers, &head, recipe.layers, bands)).await?));
        if let Some(places) = map {
            tiles.wants_map.store(false, Ordering::Relaxed);
            board.post("atlas", json!({"places": places, "of": "features"}));
        }
        let (scores, scored_edits) = &mut self.scores;
        if scored_edits.replace(edits) != Some(edits) {
            scores.push(macro_f1);
            scores.drain(..scores.len().saturating_sub(KEPT_SCORES));
        }
        let rows: Vec<_> = held_out.iter().map(|&place| tiles.collection.sample[place]).collect();
        let review = json!({
            "edits": edits, "scores": scores, "accuracy": accuracy, "rows": rows, "predicted": predicted,
            "mistakes": mistakes, "layers": filters, "notes": notes,
        });
        board.post("review", review);
        Ok(json!({"state": "idle"}))
    }

    /// There is none until something is marked.
    async fn plan(&mut self) -> Result<Option<Review>> {
        let (tiles, session, collection) = (self.tiles.clone(), self.session, &self.tiles.collection);
        let images = match &self.uploaded {
            Some(images) => images.clone(),
            None => {
                let paths: Vec<_> =
                    collection.sample.iter().map(|&row| collection.paths[row].clone()).collect();
                let packs = session.upload_images("the sample", &paths, collection.size).await?;
                self.uploaded.insert(Images::of(&packs)).clone()
            }
        };
        let saved = move || {
            let (work, mut labels) = (lock(&tiles.work), tiles.collection.labels.of_row.clone());
            tiles.collection.changes(&work.relabelled).for_each(|(row, class)| labels[row] = class);
            Ok((Markers::load(&work.markers.folder, &tiles.collection)?, work.recipe.clone(), labels))
        };
        let (marked, recipe, labels) = aside(saved).await?;
        if marked.iter().all(|image| image.marks.is_empty()) {
            return Ok(None);
        }
        let (heads, markers) = (vec![recipe.head], session.upload_markers(&marked).await?);
        let labels = collection.sample.iter().map(|&row| labels[row]).collect();
        let (held_out, kept) = (0..collection.sample.len()).partition(|&place| collection.is_held_out[place]);
        Ok(Some(Review {
            method: session.image_method(recipe, heads, &markers, None).await?,
            examples: LabelledImages { images, labels, classes: collection.labels.classes.len() },
            kept,
            held_out,
            with_map: self.tiles.wants_map.load(Ordering::Relaxed),
            seed: SEED,
        }))
    }
}

/// A job on the session's uploads. Dropping it cancels it and frees all that it made.
struct Job {
    connection: Connection,
    id: JobId,
}

impl Job {
    async fn run<P: Plan>(
        session: &Session,
        title: &str,
        plan: P,
        show: impl Fn(&str),
    ) -> Result<(Self, P::Report)> {
        let job = Self { connection: session.connection().clone(), id: JobId::random() };
        let submission = Submission::new(job.id, title, codec::encode(&plan.into())?);
        // On a task of its own, so that a job which is dropped meanwhile is cancelled after it has begun.
        let submitted = tokio::spawn(async move { job.connection.submit(submission).await.map(|()| job) });
        let job = submitted.await.map_err(Error::failed)??;
        let report = job.connection.wait(job.id, |news| match news {
            Ok(progress) => show(progress.waiting.as_ref().unwrap_or(&progress.stage)),
            Err(_) => show("waiting for the cluster"),
        });
        let report = codec::decode(&report.await?)?;
        Ok((job, report))
    }
}

impl Drop for Job {
    fn drop(&mut self) {
        let (connection, id) = (self.connection.clone(), self.id);
        tokio::spawn(async move {
            connection.alter(id, Change::Cancel).await?;
            connection.alter(id, Change::Remove).await
        });
    }
}
