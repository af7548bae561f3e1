//! A recipe is a model's architecture and training settings, as one document.

use std::fmt::{self, Display};
use std::ops::RangeInclusive;
use std::str::FromStr;

use serde::de::IntoDeserializer;
use serde::{Deserialize, Serialize};

use crate::{Error, Result, convnet, flim, flim1d};

/// The most values that a model, or one row's features, may hold: 1 GiB of them.
pub(crate) const MAX_VALUES: usize = 1 << 28;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Recipe {
    Convnet(convnet::Recipe),
    Flim(flim::Recipe),
    Flim1d(flim1d::Recipe),
}

impl Recipe {
    /// The papers' models, which are what a recipe gives when it changes nothing.
    pub fn built_in() -> Vec<Self> {
        let of_series = [
            Self::Convnet(convnet::Recipe::default()),
            Self::Convnet(convnet::Recipe::archive()),
            Self::Flim1d(flim1d::Recipe::default()),
        ];
        of_series.into_iter().chain(flim::Base::ALL.map(|base| Self::Flim(base.recipe()))).collect()
    }

    pub fn from_toml(text: &str) -> Result<Self> {
        let mut recipe: Self = toml::from_str(text)?;
        // A type has one default, but each model of images has its own. Reading twice keeps errors' lines.
        if let Self::Flim(changed) = recipe {
            let mut whole = toml::from_str(&Self::Flim(changed.base.recipe()).to_toml())?;
            overlay(&mut whole, toml::from_str(text)?);
            recipe = whole.try_into()?;
        }
        recipe.check()?;
        Ok(recipe)
    }

    pub fn to_toml(&self) -> String {
        toml::to_string(self).unwrap_or_default()
    }

    pub fn check(&self) -> Result<()> {
        match self {
            Self::Convnet(recipe) => recipe.check(),
            Self::Flim(recipe) => recipe.check(),
            Self::Flim1d(recipe) => recipe.check(),
        }
    }

    pub fn name(&self) -> &'static str {
        match self {
            Self::Convnet(recipe) if *recipe == convnet::Recipe::archive() => "convnet-archive",
            Self::Convnet(_) => "convnet",
            Self::Flim(recipe) => recipe.base.name(),
            Self::Flim1d(_) => "flim1d",
        }
    }

    /// Whether it is for a [`crate::series::Learner`].
    pub fn takes_series(&self) -> bool {
        matches!(self, Self::Convnet(_) | Self::Flim1d(_))
    }

    pub fn heads(&self) -> &'static [Head] {
        match self {
            Self::Convnet(_) => &[Head::Softmax, Head::Svm, Head::Knn],
            Self::Flim(recipe) => recipe.base.heads(),
            Self::Flim1d(_) => &[Head::Ridge],
        }
    }

    pub fn default_head(&self) -> Head {
        match self {
            Self::Convnet(_) => Head::Svm,
            Self::Flim(recipe) => recipe.head,
            Self::Flim1d(_) => Head::Ridge,
        }
    }

    pub fn check_head(&self, head: Head) -> Result<()> {
        self.heads().contains(&head).then_some(()).ok_or(Error::UnsupportedHead { model: self.name(), head })
    }
}

/// Tables merge, and any other value is replaced.
fn overlay(base: &mut toml::Table, changes: toml::Table) {
    for (key, change) in changes {
        match (base.get_mut(&key), change) {
            (Some(toml::Value::Table(base)), toml::Value::Table(changes)) => overlay(base, changes),
            (_, change) => _ = base.insert(key, change),
        }
    }
}

/// What turns a model's features into classes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Head {
    Softmax,
    Svm,
    Knn,
    Ridge,
    Mlp,
    Conv,
}

impl Display for Head {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.serialize(formatter)
    }
}

impl FromStr for Head {
    type Err = serde::de::value::Error;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        Self::deserialize(name.trim().to_lowercase().into_deserializer())
    }
}

pub(crate) fn within<T: PartialOrd + Display>(
    setting: &'static str,
    value: T,
    range: RangeInclusive<T>,
) -> Result<()> {
    if range.contains(&value) {
        return Ok(());
    }
    let (least, most) = (range.start().to_string(), range.end().to_string());
    Err(Error::SettingOutOfRange { setting, value: value.to_string(), least, most })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_recipe_changes_only_what_it_names() -> Result<()> {
        let mut expected = convnet::Recipe::default();
        expected.training.epochs = 3;
        assert_eq!(Recipe::from_toml("[convnet.training]\nepochs = 3")?, Recipe::Convnet(expected));
        assert_eq!(Recipe::from_toml("[flim]")?, Recipe::Flim(flim::Recipe::default()));
        let mut expected = flim::Base::VggFt.recipe();
        expected.mlp.training.batch = 8;
        assert_eq!(
            Recipe::from_toml("[flim]\nbase = 'vgg-ft'\nmlp.training.batch = 8")?,
            Recipe::Flim(expected)
        );
        Ok(())
    }

    #[test]
    fn mistakes_are_named() {
        for (text, words) in [
            ("[convnet]\n\ndropuot = 0.1", ["line 3", "dropuot"]),
            ("[resnet]", ["resnet", "convnet"]),
            ("[convnet]\ndropout = nan", ["dropout", "NaN"]),
            ("[[flim.layers]]\nkernel = 0", ["kernel", "from 1"]),
            ("[flim]\nlayers = []", ["layers", "from 1"]),
        ] {
            let message = Recipe::from_toml(text).unwrap_err().to_string();
            assert!(words.iter().all(|word| message.contains(word)), "{message}");
        }
    }
}
