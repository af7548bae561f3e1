//! One model on one data set, fold by fold.

use arbora_learn::design::Split;
use arbora_learn::metrics::Confusion;
use arbora_learn::{Head, Recipe};
use arbora_tasks::fold::{Keep, Outcome, SeriesFold, Trial};
use arbora_tasks::series::{LabelledSeries, Method};
use arbora_tasks::{Error, Result};
use futures::{StreamExt, TryStreamExt, stream};

use super::evaluation::{Evaluation, Finalist};
use super::{Candidate, CrossValidate, Dataset, Fault, Subject};
use crate::Cluster;
use crate::cluster::all;

/// More learning curves than this only clutter a chart.
const CURVES: usize = 10;
const ROWS_AT_ONCE: usize = 1 << 20;

pub(super) struct Study<'a> {
    pub plan: &'a CrossValidate,
    pub data: &'a Dataset,
    /// The data set's series, or why its images gave none.
    pub series: &'a Result<LabelledSeries, Fault>,
    pub candidate: &'a Candidate,
    pub subject: Subject,
}

impl Study<'_> {
    pub fn fits(&self) -> usize {
        self.folds().saturating_mul(self.fits_in_a_fold())
    }

    fn folds(&self) -> usize {
        self.data.folds.saturating_mul(self.data.repeats)
    }

    fn fits_in_a_fold(&self) -> usize {
        match self.candidate.variants.len() {
            1 => 1,
            variants => variants.saturating_mul(self.plan.inner.len()).saturating_add(1),
        }
    }

    pub async fn run(&self, cluster: &Cluster, fits_at_once: usize) -> Result<Evaluation> {
        if self.candidate.takes_series() {
            self.series.as_ref().map_err(Fault::clone)?;
        } else if let (None, Some(recipe)) = (&self.data.images, self.candidate.variants.first()) {
            return Err(Error::input(format!("`{}` learns from images, not from series", recipe.name())));
        }
        // The coordinator holds a list of rows for each fold of images that is under way.
        let rows = self.data.images.as_ref().map_or(1, |images| images.examples.labels.len());
        let fits_at_once = fits_at_once.min(ROWS_AT_ONCE / rows.max(1));
        let folds = stream::iter(0..self.folds()).map(|number| self.fold(cluster, number));
        let mut folds = folds.buffered((fits_at_once / self.fits_in_a_fold()).max(1));
        let mut evaluation = Evaluation::new(&self.candidate.heads);
        while let Some((split, finalists)) = folds.try_next().await? {
            evaluation.add(split, finalists);
        }
        Ok(evaluation)
    }

    async fn fold(&self, cluster: &Cluster, number: usize) -> Result<(Split, Vec<Finalist>)> {
        let (repeat, fold) = (number / self.data.folds, number % self.data.folds);
        let split = Split {
            seed: self.plan.seed,
            repeat,
            fold,
            train_rows: self.subject.size.train_rows,
            inner: None,
        };
        let (scores, charts) = (self.plan.keeps_scores, self.plan.keeps_charts);
        let keep = Keep { scores, curve: charts && number < CURVES, map: charts && number == 0 };
        let finalists = self.finalists(&cluster.within(&format!("fold {number}")), split, keep).await;
        let finalists =
            finalists.map_err(|error| error.at(format!("repeat {}, fold {}", repeat + 1, fold + 1)))?;
        cluster.advance(1);
        Ok((split, finalists))
    }

    /// Tests each variant that some head chose, once for all of those heads.
    async fn finalists(&self, cluster: &Cluster, split: Split, keep: Keep) -> Result<Vec<Finalist>> {
        let (choices, mut trials) = (self.choose(cluster, split).await?, Vec::new());
        for (variant, recipe) in self.candidate.variants.iter().enumerate() {
            let heads = self.candidate.heads.iter().zip(&choices).filter(|(_, choice)| **choice == variant);
            let heads: Vec<_> = heads.map(|(&head, _)| head).collect();
            if !heads.is_empty() {
                let trial = self.trial(split, recipe, &heads, keep);
                trials.push(async move {
                    Ok(Finalist {
                        variant,
                        heads,
                        outcome: self.ask(cluster, format!("{variant}"), trial).await?,
                    })
                });
            }
        }
        all(trials).await
    }

    /// Each head's most accurate variant on the training side, the first on a tie. No test row has a say.
    async fn choose(&self, cluster: &Cluster, split: Split) -> Result<Vec<usize>> {
        let Candidate { variants, heads } = self.candidate;
        if variants.len() == 1 {
            return Ok(vec![0; heads.len()]);
        }
        let mut contests = Vec::new();
        for (variant, recipe) in variants.iter().enumerate() {
            let mut trials = Vec::new();
            for (cut, &inner) in self.plan.inner.iter().enumerate() {
                let trial = self.trial(Split { inner: Some(inner), ..split }, recipe, heads, Keep::default());
                trials.push(cluster.step(self.ask(cluster, format!("{variant}, inner {cut}"), trial)));
            }
            contests.push(all(trials));
        }
        let contests = all(contests).await.map_err(|error| error.at("choosing the settings"))?;
        let choice = |head: usize| {
            let accuracy = |outcomes: &Vec<Outcome>| {
                let mut pooled = Confusion::default();
                outcomes
                    .iter()
                    .filter_map(|outcome| outcome.verdicts.get(head))
                    .for_each(|verdict| pooled.add(&verdict.confusion));
                pooled.accuracy()
            };
            let accuracies = contests.iter().map(accuracy).enumerate();
            accuracies
                .reduce(|best, next| if next.1 > best.1 { next } else { best })
                .map_or(0, |(variant, _)| variant)
        };
        Ok((0..heads.len()).map(choice).collect())
    }

    fn trial(&self, split: Split, recipe: &Recipe, heads: &[Head], keep: Keep) -> Trial {
        let method = Method { recipe: recipe.clone(), heads: heads.to_vec(), seed: split.training_seed() };
        Trial { design: self.data.design, split, method, keep }
    }

    /// The one place that knows the families of models.
    async fn ask(&self, cluster: &Cluster, name: String, trial: Trial) -> Result<Outcome> {
        match (&trial.method.recipe, &self.data.images) {
            (Recipe::Flim(recipe), Some(images)) => {
                let fold = images.fold(cluster, recipe, self.subject.size.marked_images, &trial);
                cluster.stored(&name, Box::pin(fold)).await
            }
            _ => cluster.stored(&name, cluster.run(SeriesFold { data: self.series.clone()?, trial })).await,
        }
    }
}
