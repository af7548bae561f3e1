//! Cross-validation: a study of every model on every data set, each of which may fail alone.

mod evaluation;
mod images;
mod study;

use arbora_learn::design::{Design, Inner};
use arbora_learn::flim::Origin;
use arbora_learn::{Head, Recipe, Seed};
use arbora_tasks::series::LabelledSeries;
use arbora_tasks::{Blob, Error, Result};
use serde::{Deserialize, Serialize};

pub use evaluation::{Evaluation, FoldScore, HeadScores};
pub use images::ImageSet;
use study::Study;

use crate::cluster::all;
use crate::outlines::TrainingSeries;
use crate::{Cluster, Plan};

/// Inner folds count too.
const MAX_FOLDS_IN_A_JOB: usize = 1_000_000;
/// How many fits all studies together have under way: enough to fill a large cluster.
const FITS_AT_ONCE: usize = 1 << 14;

#[derive(Serialize, Deserialize)]
pub struct CrossValidate {
    pub datasets: Vec<Dataset>,
    pub models: Vec<Candidate>,
    pub sizes: Vec<Size>,
    /// The cuts of a fold's training side on which a model's variants compete.
    pub inner: Vec<Inner>,
    pub seed: Seed,
    pub keeps_scores: bool,
    /// Learning curves and maps of the features.
    pub keeps_charts: bool,
}

#[derive(Serialize, Deserialize)]
pub struct Dataset {
    /// Each of these two is here if some model reads it.
    pub series: Option<TrainingSeries>,
    pub images: Option<ImageSet>,
    pub design: Blob<Design>,
    pub folds: usize,
    pub repeats: usize,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Candidate {
    /// With several, each fold chooses one for each head.
    pub variants: Vec<Recipe>,
    pub heads: Vec<Head>,
}

impl Candidate {
    pub fn takes_series(&self) -> bool {
        self.variants.iter().any(Recipe::takes_series)
    }

    fn takes_markers(&self) -> bool {
        let takes = |recipe: &Recipe| matches!(recipe, Recipe::Flim(recipe) if recipe.base.origin() == Origin::Markers);
        self.variants.iter().any(takes)
    }
}

/// One point of a sweep over how much there is to learn from.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Size {
    pub train_rows: Option<usize>,
    pub marked_images: Option<usize>,
}

/// What a study is of. The numbers are places in the plan's lists.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Subject {
    pub dataset: usize,
    pub model: usize,
    pub size: Size,
}

/// Why a study has no results.
#[derive(Clone, Serialize, Deserialize)]
pub struct Fault {
    pub message: String,
    pub hint: Option<String>,
    pub is_bad_input: bool,
}

impl From<Error> for Fault {
    fn from(Error(failure): Error) -> Self {
        let is_bad_input = failure.kind == arbora_proto::FailureKind::Input;
        Self { message: failure.message, hint: failure.hint, is_bad_input }
    }
}

impl From<Fault> for Error {
    fn from(Fault { message, hint, is_bad_input }: Fault) -> Self {
        let Self(failure) = if is_bad_input { Self::input(message) } else { Self::failed(message) };
        Self(arbora_proto::Failure { hint, ..failure })
    }
}

impl Plan for CrossValidate {
    /// Evaluations wait in the store, so that the coordinator holds only those under way.
    type Report = Vec<(Subject, Result<Blob<Evaluation>, Fault>)>;

    async fn run(self, cluster: &Cluster) -> Result<Self::Report> {
        let mut series = Vec::new();
        for (number, data) in self.datasets.iter().enumerate() {
            series.push(alone(match &data.series {
                Some(series) => series.prepare(&cluster.within(&format!("data set {number}"))).await,
                None => Err(Error::failed("the job holds no series")),
            })?);
        }
        let studies = self.studies(&series);
        let fits = studies.iter().map(Study::fits).fold(0, usize::saturating_add);
        if fits > MAX_FOLDS_IN_A_JOB {
            return Err(Error::input(format!(
                "the job has {fits} folds, and the limit is {MAX_FOLDS_IN_A_JOB}"
            )));
        }
        cluster.begin_stage("folds", fits);

        let (fits_at_once, mut work) = (FITS_AT_ONCE / studies.len().max(1), Vec::new());
        for (number, study) in studies.iter().enumerate() {
            work.push(async move {
                let evaluation = async {
                    let evaluation =
                        study.run(&cluster.within(&format!("study {number}")), fits_at_once).await?;
                    Blob::upload(cluster.blobs(), &evaluation).await
                };
                Ok((study.subject, alone(evaluation.await)?))
            });
        }
        all(work).await
    }
}

/// An error costs only its own part of the job, unless the cluster is at fault: then the job can be resumed.
fn alone<T>(outcome: Result<T>) -> Result<Result<T, Fault>> {
    match outcome {
        Err(error) if error.0.is_transient() => Err(error),
        outcome => Ok(outcome.map_err(Fault::from)),
    }
}

impl CrossValidate {
    fn studies<'a>(&'a self, series: &'a [Result<LabelledSeries, Fault>]) -> Vec<Study<'a>> {
        let mut studies = Vec::new();
        for (dataset, (data, series)) in self.datasets.iter().zip(series).enumerate() {
            for (model, candidate) in self.models.iter().enumerate() {
                let study = |size| Study {
                    plan: self,
                    data,
                    series,
                    candidate,
                    subject: Subject { dataset, model, size },
                };
                let mut sizes = self.sizes.clone();
                if !candidate.takes_markers() {
                    sizes.iter_mut().for_each(|size| size.marked_images = None);
                    sizes.dedup();
                }
                studies.extend(sizes.into_iter().map(study));
            }
        }
        studies
    }
}
