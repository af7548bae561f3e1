use arbora_learn::flim::{self, Classifier};
use arbora_learn::series::Learner;
use arbora_learn::{Input, Model, Recipe, to_tensor};
use ndarray::{Array2, Ix3};
use serde::{Deserialize, Serialize};

use crate::codec::digest;
use crate::images::Pack;
use crate::{Blob, Error, Result, Site, Task, Values};

#[derive(Clone, Serialize, Deserialize)]
pub enum Rows {
    Series(Values),
    Images(Pack),
}

impl Rows {
    pub fn count(&self) -> usize {
        match self {
            Self::Series(series) => series.rows(),
            Self::Images(pack) => pack.rows(),
        }
    }
}

/// Gives each row a score for each class.
#[derive(Serialize, Deserialize)]
pub struct Score {
    pub model: Blob<Model>,
    pub rows: Rows,
    pub keeps_features: bool,
}

#[derive(Serialize, Deserialize)]
pub struct Predicted {
    pub scores: Blob<Array2<f32>>,
    /// What the model's head reads of each row.
    pub features: Option<Values>,
}

impl Task for Score {
    type Output = Predicted;
    const BRIEF: bool = true;

    fn run(self, site: &Site) -> Result<Self::Output> {
        let Model { description, arrays } = &*self.model.keep(site)?;
        let (scores, features) = match (&description.recipe, description.input, self.rows) {
            (_, Input::Series { .. }, Rows::Series(series)) => {
                let (learner, series) = (Learner::of(site.kernels, description)?, series.read::<Ix3>(site)?);
                let features = || to_tensor(site.kernels, &learner.features(arrays, &series)?);
                let features = self.keeps_features.then(features).transpose()?;
                (learner.scores(arrays, &[description.head], &series)?.remove(0), features)
            }
            (Recipe::Flim(_), _, Rows::Images(pack)) => {
                let classifier = site.cached(digest(&self.model)?, || {
                    let (layers, head) = flim::load(description, arrays)?;
                    let classifier = Classifier::new(site.kernels, &layers, &head)?;
                    let bytes = classifier.values() * size_of::<f32>();
                    Ok((classifier, bytes))
                })?;
                let (images, size) = (pack.decode(site)?, [pack.shape[1], pack.shape[2]]);
                let (features, scores) =
                    classifier.classify(&classifier.extractor.features(images)?, size)?;
                (scores, self.keeps_features.then_some(features))
            }
            _ => return Err(Error::input("the model does not take this kind of data")),
        };
        let features = features.map(|features| Values::write(site, &features)).transpose()?;
        Ok(Predicted { scores: Blob::write(site, &scores)?, features })
    }
}
