//! One fold of a model of images, which takes many tasks.

use std::collections::{BTreeMap, HashMap};

use arbora_learn::Seed;
use arbora_learn::flim::{Depth, Origin, Recipe};
use arbora_tasks::fold::{Outcome, Scored, Sides, Spot, Trial, Verdict};
use arbora_tasks::markers::MarkedImage;
use arbora_tasks::source::Location;
use arbora_tasks::{Blob, Result};
use serde::{Deserialize, Serialize};

use crate::Cluster;
use crate::cluster::{all, compute};
use crate::flim::{Fitted, LabelledImages, Method};

/// A data set as models of images learn from it.
#[derive(Serialize, Deserialize)]
pub struct ImageSet {
    pub examples: LabelledImages,
    pub markers: Vec<MarkedImage>,
    /// The file that each recipe's `weights` names.
    pub weights: BTreeMap<String, Location>,
    pub shard_rows: Option<usize>,
}

impl ImageSet {
    /// With `marked_images`, the filters come from only so many.
    pub(super) async fn fold(
        &self,
        cluster: &Cluster,
        recipe: &Recipe,
        marked_images: Option<usize>,
        trial: &Trial,
    ) -> Result<Outcome> {
        let (split, keep, seed) = (trial.split, trial.keep, trial.method.seed);
        // All folds of a repeat have the same filters, since no marked image is ever tested.
        let filter_seed = split.seed.numbered(split.repeat).named("filters");
        let method = Method {
            recipe: recipe.clone(),
            heads: trial.method.heads.clone(),
            markers: match recipe.base.origin() {
                Origin::Markers => some_of(&self.markers, marked_images, filter_seed),
                _ => Vec::new(),
            },
            weights: recipe.weights.as_ref().and_then(|name| self.weights.get(name)).cloned(),
            shard_rows: self.shard_rows,
        };
        let filters = method.shared_filters(cluster, self.examples.images.size, filter_seed).await?;

        let design = trial.design.download(cluster.blobs()).await?;
        let (rows, design) = compute(move || Ok((design.partition(split)?, design))).await?;
        let fitted = method.fit(cluster, &filters, &self.examples.select(&rows.kept), seed, true).await?;

        let images = |rows: &[usize]| self.examples.images.select(rows.iter().copied());
        let (tested, rows, design, images) = (&images(&rows.held_out), &rows, &design, &images);
        let verdict = |fitted: Fitted| async move {
            let scores = fitted.score(cluster, tested).await?;
            let (scored, mut map) = (Scored { rows: rows.held_out.clone(), scores }, Vec::new());
            if keep.map {
                let shown = Spot::rows(rows, seed);
                let places = fitted.map(cluster, &images(&shown), Depth::Hidden, seed).await?;
                map = Spot::all(rows, shown, places);
            }
            Ok(Verdict {
                confusion: scored.confusion(design)?,
                scored: if keep.scores { Some(Blob::upload(cluster.blobs(), &scored).await?) } else { None },
                curve: if keep.curve { fitted.curve } else { Vec::new() },
                map,
            })
        };
        let verdicts = all(fitted.into_iter().map(verdict).collect()).await?;
        Ok(Outcome { sides: Sides::of(design, rows)?, verdicts, notes: filters.notes })
    }
}

/// A random `count` of the marked images, in their own order. A larger count contains a smaller one's, and
/// the labels that images mark most take turns, so that few images cover all of them.
fn some_of(markers: &[MarkedImage], count: Option<usize>, seed: Seed) -> Vec<MarkedImage> {
    let (mut places, mut turns) = (Vec::from_iter(0..markers.len()), HashMap::<_, usize>::new());
    places.sort_by_cached_key(|&place| seed.numbered(place).0);
    let in_turn = |place: usize| {
        let main_label =
            markers[place].labels.iter().max_by_key(|(.., pixels)| pixels).map(|&(label, ..)| label);
        (*turns.entry(main_label).and_modify(|turn| *turn += 1).or_default(), place)
    };
    let mut places: Vec<_> = places.into_iter().map(in_turn).collect();
    places.sort_by_key(|&(turn, _)| turn);
    places.truncate(count.unwrap_or(usize::MAX));
    places.sort_by_key(|&(_, place)| place);
    places.into_iter().map(|(_, place)| markers[place].clone()).collect()
}
