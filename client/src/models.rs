//! Choosing recipes, and reading and writing model files.

use std::num::NonZeroUsize;
use std::path::Path;

use arbora_formats::{ModelFile, read_file, write_whole};
use arbora_learn::{Arrays, Head, Model, Recipe, Seed, flim};
use arbora_tasks::{Error, Result};
use clap::Args;

use crate::inputs::refuse_url;
use crate::output::note;
use crate::settings::{Setting, Variant, variants};

const MAX_RECIPE_BYTES: u64 = 1 << 20;

#[derive(Args)]
pub struct Tuning {
    /// Train for this many epochs instead of the recipe's
    #[arg(long, value_name = "N")]
    epochs: Option<NonZeroUsize>,
    /// Change a setting of the recipe, such as rate=0.01. In `cv`, each fold chooses from a list on its training rows
    #[arg(long, value_name = "KEY=A,B")]
    set: Vec<Setting>,
    /// For vgg-ft and vgg-fe: a model on Hugging Face, or a safetensors file [default: timm/vgg16.tv_in1k]
    #[arg(long, value_name = "NAME|FILE")]
    weights: Option<String>,
    /// Where all randomness comes from
    #[arg(long, default_value_t = 0, value_name = "N")]
    seed: u64,
}

impl Tuning {
    pub fn seed(&self) -> Seed {
        Seed(self.seed)
    }

    /// The built-in recipe or the recipe file that `name` names, with the command line's changes.
    pub fn recipe(&self, name: &str) -> Result<Recipe> {
        self.changed(named(name)?)
    }

    pub fn changed(&self, recipe: Recipe) -> Result<Recipe> {
        match &self.variants_of(vec![recipe])?.concat()[..] {
            [only] => Ok(only.recipe.clone()),
            _ => {
                Err(Error::input("--set takes a single value here")
                    .with_hint("choose among several with `cv`"))
            }
        }
    }

    /// Like [`Self::recipe`] for each name, with every combination of the values of --set.
    pub fn variants(&self, names: &[String]) -> Result<Vec<Vec<Variant>>> {
        self.variants_of(names.iter().map(|name| named(name)).collect::<Result<_>>()?)
    }

    fn variants_of(&self, recipes: Vec<Recipe>) -> Result<Vec<Vec<Variant>>> {
        let recipes =
            recipes.into_iter().map(|recipe| self.with_options(recipe)).collect::<Result<Vec<_>>>()?;
        if self.epochs.is_some() && recipes.iter().all(|recipe| matches!(recipe, Recipe::Flim1d(_))) {
            return Err(Error::input("`flim1d` has no epochs").with_hint("leave out --epochs"));
        }
        self.set.iter().try_for_each(|setting| setting.check_applies(&recipes))?;
        recipes.iter().map(|recipe| variants(recipe, &self.set)).collect()
    }

    fn with_options(&self, mut recipe: Recipe) -> Result<Recipe> {
        if let (Recipe::Flim(flim::Recipe { weights: Some(own), .. }), Some(weights)) =
            (&mut recipe, &self.weights)
        {
            own.clone_from(weights);
        }
        match (&mut recipe, self.epochs) {
            (_, None) => {}
            (Recipe::Convnet(recipe), Some(epochs)) => recipe.training.epochs = epochs.get(),
            (Recipe::Flim(recipe), Some(epochs)) => recipe.set_epochs(epochs.get()),
            (Recipe::Flim1d(_), Some(_)) => {}
        }
        recipe.check()?;
        Ok(recipe)
    }

    /// Refuses an option that would have no effect on the one model that is to be trained.
    pub fn check_use(&self, recipe: &Recipe, head: Head) -> Result<()> {
        let name = recipe.name();
        if self.weights.is_some() && !matches!(recipe, Recipe::Flim(flim::Recipe { weights: Some(_), .. })) {
            return Err(arbora_learn::Error::MisplacedWeights { model: name }.into());
        }
        match recipe {
            Recipe::Flim(recipe)
                if self.epochs.is_some() && head == Head::Svm && !recipe.base.trains_filters() =>
            {
                Err(Error::input(format!("`{name}` has no epochs with the svm head"))
                    .with_hint("leave out --epochs"))
            }
            _ => Ok(()),
        }
    }
}

fn named(name: &str) -> Result<Recipe> {
    built_in(name).map_or_else(|| read_recipe(Path::new(name)), Ok)
}

/// A model of images may be named with its head, as in the paper: `FLIM+MLP`.
fn built_in(name: &str) -> Option<Recipe> {
    let (name, head) = name.split_once('+').map_or((name, None), |(name, head)| (name, Some(head)));
    match (Recipe::built_in().into_iter().find(|recipe| recipe.name().eq_ignore_ascii_case(name))?, head) {
        (recipe, None) => Some(recipe),
        (Recipe::Flim(recipe), Some(head)) => {
            Some(Recipe::Flim(flim::Recipe { head: head.parse().ok()?, ..recipe }))
        }
        _ => None,
    }
}

/// The model in a name such as `flim+mlp`.
pub fn without_head(name: &str) -> Option<&str> {
    built_in(name).and(name.split_once('+')).map(|(model, _)| model)
}

fn read_recipe(path: &Path) -> Result<Recipe> {
    let Ok(file) = path.metadata() else {
        let names = Recipe::built_in().iter().map(Recipe::name).collect::<Vec<_>>().join(", ");
        return Err(Error::input(format!("`{}` is neither a built-in model nor a file", path.display()))
            .with_hint(format!("name one of {names}, a recipe in TOML, or an architecture in JSON")));
    };
    let read = || {
        if file.len() > MAX_RECIPE_BYTES {
            return Err(Error::input(format!("a recipe may have at most {MAX_RECIPE_BYTES} bytes")));
        }
        let text = std::fs::read_to_string(path).map_err(Error::input)?;
        let text = text.trim_start_matches('\u{feff}');
        if !text.trim_start().starts_with('{') {
            return Ok(Recipe::from_toml(text)?);
        }
        let (recipe, notes) = flim::Recipe::from_architecture(text)?;
        notes.iter().for_each(|text| note(format!("{}: {text}", path.display())));
        Ok(Recipe::Flim(recipe))
    };
    read().map_err(|error| error.at(path.display()))
}

pub fn read_model(path: &Path) -> Result<Model> {
    refuse_url(path)?;
    let ModelFile { description, arrays } =
        ModelFile::decode(&path.display().to_string(), &read_file(path)?)?;
    let model = Model { description, arrays: Arrays(arrays) };
    model.description.check().map_err(|error| Error::from(error).at(path.display()))?;
    Ok(model)
}

pub fn write_model(path: &Path, Model { description, arrays }: Model) -> Result<()> {
    Ok(write_whole(path, &ModelFile { description, arrays: arrays.0 }.encode()?)?)
}
