//! One fold of a cross-validation: fitting on some rows, and judging the scores of others.

use arbora_learn::design::{Design, Split};
use arbora_learn::folds::Partition;
use arbora_learn::metrics::{Confusion, best_classes};
use arbora_learn::series::{Examples, Fitted, Learner};
use arbora_learn::{Epoch, Recipe, Seed, tsne};
use arbora_store::Digest;
use ndarray::{Array2, ArrayRef3, Axis, Ix3};
use serde::{Deserialize, Serialize};

use crate::codec::digest;
use crate::series::{LabelledSeries, Method};
use crate::{Blob, Error, Result, Site, Task};

/// A map of fewer test rows than this shows too little, so training rows join them.
const FEWEST_MAPPED: usize = 300;

/// What any family of models is asked.
#[derive(Clone, Serialize, Deserialize)]
pub struct Trial {
    pub design: Blob<Design>,
    pub split: Split,
    pub method: Method,
    pub keep: Keep,
}

/// What is wanted beyond the counts of hits and misses.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Keep {
    pub scores: bool,
    pub curve: bool,
    pub map: bool,
}

/// What any family of models answers.
#[derive(Serialize, Deserialize)]
pub struct Outcome {
    pub sides: Sides,
    /// One for each head.
    pub verdicts: Vec<Verdict>,
    pub notes: Vec<String>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Sides {
    pub train_rows: usize,
    pub test_rows: usize,
    /// Equal in two runs only if they tested the same rows.
    pub fingerprint: u64,
}

#[derive(Serialize, Deserialize)]
pub struct Verdict {
    pub confusion: Confusion,
    pub scored: Option<Blob<Scored>>,
    pub curve: Vec<Epoch>,
    pub map: Vec<Spot>,
}

/// The test rows, and each one's score for each class.
#[derive(Serialize, Deserialize)]
pub struct Scored {
    pub rows: Vec<usize>,
    pub scores: Array2<f32>,
}

/// Where t-SNE puts a row's features.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Spot {
    pub row: usize,
    pub is_tested: bool,
    pub place: [f32; 2],
}

impl Sides {
    pub fn of(design: &Design, Partition { kept, held_out }: &Partition) -> Result<Self> {
        let fingerprint = digest(&(design.rows.len(), held_out, design.labels(held_out)))?.prefix();
        Ok(Self { train_rows: kept.len(), test_rows: held_out.len(), fingerprint })
    }
}

impl Scored {
    pub fn confusion(&self, design: &Design) -> Result<Confusion> {
        if self.scores.nrows() != self.rows.len() {
            return Err(Error::failed("some rows came back without scores"));
        }
        Ok(Confusion::of(design.labels(&self.rows), best_classes(&self.scores)))
    }
}

impl Spot {
    /// The rows that a fold's map shows, in rising order.
    pub fn rows(rows: &Partition, seed: Seed) -> Vec<usize> {
        let mut shown = rows.held_out.clone();
        if shown.len() < FEWEST_MAPPED {
            shown.extend(&rows.kept);
            shown.sort_unstable();
        }
        tsne::sample(shown.len(), seed).into_iter().map(|at| shown[at]).collect()
    }

    pub fn all(rows: &Partition, shown: Vec<usize>, places: Vec<[f32; 2]>) -> Vec<Self> {
        let spot = |(row, place)| Self { row, is_tested: rows.held_out.binary_search(&row).is_ok(), place };
        shown.into_iter().zip(places).map(spot).collect()
    }
}

/// A whole trial of a model of series.
#[derive(Serialize, Deserialize)]
pub struct SeriesFold {
    pub data: LabelledSeries,
    pub trial: Trial,
}

impl Task for SeriesFold {
    type Output = Outcome;

    fn slots(&self) -> usize {
        self.trial.method.slots()
    }

    fn lane(&self) -> Result<Option<(Digest, u64)>> {
        let Method { recipe: Recipe::Convnet(recipe), heads, .. } = &self.trial.method else {
            return Ok(None);
        };
        let bytes = recipe.bytes_in_a_lane(self.data.series.rows(), self.data.shape()?);
        Ok(Some((digest(&(&self.data, self.trial.design, recipe, heads))?, bytes)))
    }

    fn run(self, site: &Site) -> Result<Outcome> {
        Self::run_together(&[self], site)?.pop().ok_or_else(|| Error::failed("training gave no model"))
    }
}

impl SeriesFold {
    /// Trains folds of one [`Task::lane`] in lockstep.
    pub(crate) fn run_together(folds: &[Self], site: &Site) -> Result<Vec<Outcome>> {
        let Some(Self { data, trial: Trial { design, method, .. } }) = folds.first() else {
            return Ok(Vec::new());
        };
        let (series, design) = (data.series.keep::<Ix3>(site)?, design.keep(site)?);
        if series.dim().0 != design.rows.len() {
            return Err(arbora_learn::Error::Malformed("labels".to_owned()).into());
        }
        let partitions =
            folds.iter().map(|fold| design.partition(fold.trial.split)).collect::<Result<Vec<_>, _>>()?;
        let training = |rows: &Partition| (series.select(Axis(0), &rows.kept), design.labels(&rows.kept));
        let training = site.kernels.parallel_map(partitions.iter(), training);
        let lanes: Vec<_> = (training.iter().zip(folds))
            .map(|((series, labels), fold)| Examples {
                series: series.view(),
                labels,
                seed: fold.trial.method.seed,
            })
            .collect();
        let learner = method.learner(site, data)?;
        let models = learner.fit(&lanes, &method.heads, &|| site.context.is_cancelled())?;
        let tested: Vec<_> = partitions.iter().map(|rows| series.select(Axis(0), &rows.held_out)).collect();
        let lanes: Vec<_> =
            models.iter().zip(&tested).map(|(model, series)| (&model.arrays, series.view())).collect();
        let scores = learner.score_lanes(&lanes, &method.heads)?;
        let mut outcomes = Vec::new();
        for (((fold, rows), fitted), scores) in folds.iter().zip(partitions).zip(models).zip(scores) {
            outcomes.push(fold.evaluate(site, &learner, (fitted, scores), &series, &design, rows)?);
        }
        Ok(outcomes)
    }

    /// `scores` has each head's scores of the held-out rows.
    fn evaluate(
        &self,
        site: &Site,
        learner: &Learner,
        (fitted, scores): (Fitted, Vec<Array2<f32>>),
        series: &ArrayRef3<f32>,
        design: &Design,
        rows: Partition,
    ) -> Result<Outcome> {
        let (Trial { method, keep, .. }, take) = (&self.trial, |rows: &[usize]| series.select(Axis(0), rows));
        let curve = if keep.curve { fitted.curve } else { Vec::new() };
        let mut map = Vec::new();
        if keep.map {
            let shown = Spot::rows(&rows, method.seed);
            let places =
                tsne::embed(site.kernels, &learner.features(&fitted.arrays, &take(&shown))?, method.seed)?;
            map = Spot::all(&rows, shown, places);
        }
        let verdict = |scores| {
            let scored = Scored { rows: rows.held_out.clone(), scores };
            let (confusion, curve, map) = (scored.confusion(design)?, curve.clone(), map.clone());
            Ok(Verdict {
                confusion,
                scored: keep.scores.then(|| Blob::write(site, &scored)).transpose()?,
                curve,
                map,
            })
        };

        let verdicts = scores.into_iter().map(verdict).collect::<Result<_>>()?;
        Ok(Outcome { sides: Sides::of(design, &rows)?, verdicts, notes: fitted.notes })
    }
}
