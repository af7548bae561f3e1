//! `--set KEY=A,B`: changing any setting of any recipe, through the form that it is stored in.

use std::str::FromStr;

use arbora_learn::Recipe;
use arbora_tasks::{Error, Result};
use serde::Deserialize;
use serde_json::Value;

const MOST_VARIANTS: usize = 1000;

#[derive(Clone)]
pub struct Setting {
    /// The end of a setting's path: `rate`, `training.rate` or `layers.2.filters`.
    key: String,
    /// At least one.
    values: Vec<Value>,
}

/// A recipe, and the values that set it apart from its rivals.
#[derive(Clone)]
pub struct Variant {
    pub recipe: Recipe,
    pub choices: Vec<String>,
}

impl FromStr for Setting {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (key, list) = text.split_once('=').ok_or("expected KEY=VALUE or KEY=A,B")?;
        // Lists and tables have commas of their own. Anything else is a word or a number.
        let loosely = |word: &str| {
            let number = word.parse::<f64>().ok().filter(|number| number.is_finite()).map(Value::from);
            serde_json::from_str(word).ok().or(number).unwrap_or_else(|| word.into())
        };
        let as_toml = || Vec::deserialize(format!("[{list}]").parse::<toml::Value>().ok()?).ok();
        let values: Vec<_> = (serde_json::from_str(&format!("[{list}]")).ok())
            .or_else(|| list.contains('{').then(as_toml).flatten())
            .unwrap_or_else(|| list.split(',').map(|word| loosely(word.trim())).collect());
        if key.trim().is_empty() || values.is_empty() {
            return Err("expected KEY=VALUE or KEY=A,B");
        }
        Ok(Self { key: key.trim().to_lowercase().replace('-', "_"), values })
    }
}

impl Setting {
    /// The settings of `recipe` that the key could mean, or the one that it spells out in full.
    fn matches(&self, recipe: &Recipe) -> Result<Vec<Place>> {
        let mut places = places(recipe)?;
        places.retain(|place| format!(".{}", place.path).ends_with(&format!(".{}", self.key)));
        if let Some(exact) = places.iter().position(|place| place.own_path() == self.key) {
            places = vec![places.swap_remove(exact)];
        }
        Ok(places)
    }

    /// A setting may be for only some of the models, but not for none.
    pub fn check_applies(&self, recipes: &[Recipe]) -> Result<()> {
        let mut known = Vec::new();
        for recipe in recipes {
            if !self.matches(recipe)?.is_empty() {
                return Ok(());
            }
            known.extend(
                places(recipe)?.iter().filter(|place| place.is_leaf).map(|place| place.own_path().to_owned()),
            );
        }
        Err(Error::input(format!("--set: there is no setting `{}`", self.key))
            .with_hint(format!("name one of {}", known.join(", "))))
    }

    fn applied(&self, to: &Variant, place: &Place, value: &Value) -> Result<Variant> {
        let mut document = serde_json::to_value(&to.recipe).map_err(Error::failed)?;
        let slot = document.pointer_mut(&place.pointer);
        *slot.ok_or_else(|| Error::input(format!("an earlier --set removed `{}`", place.own_path())))? =
            value.clone();
        let choice =
            format!("{}={}", self.key, value.as_str().map_or_else(|| value.to_string(), str::to_owned));
        let recipe = serde_json::from_value(document)
            .map_err(|error| Error::input(error).at(format!("--set {choice}")))?;
        let choices = to.choices.iter().cloned().chain((self.values.len() > 1).then_some(choice)).collect();
        Ok(Variant { recipe, choices })
    }
}

/// The recipe with every combination of the values, the first setting varying slowest.
pub fn variants(recipe: &Recipe, settings: &[Setting]) -> Result<Vec<Variant>> {
    let mut variants = vec![Variant { recipe: recipe.clone(), choices: Vec::new() }];
    for setting in settings {
        let place = match &setting.matches(&variants[0].recipe)?[..] {
            [] => continue,
            [place] => place.clone(),
            several => {
                let paths: Vec<_> = several.iter().map(Place::own_path).collect();
                return Err(Error::input(format!("--set: `{}` could mean several settings", setting.key))
                    .with_hint(format!("name one of {}", paths.join(", "))));
            }
        };
        if variants.len() * setting.values.len() > MOST_VARIANTS {
            return Err(Error::input(format!(
                "--set gives more than the limit of {MOST_VARIANTS} combinations"
            )));
        }
        let combinations =
            variants.iter().flat_map(|variant| setting.values.iter().map(move |value| (variant, value)));
        variants = combinations
            .map(|(variant, value)| setting.applied(variant, &place, value))
            .collect::<Result<_>>()?;
    }
    variants.iter().try_for_each(|variant| variant.recipe.check())?;
    Ok(variants)
}

#[derive(Clone)]
struct Place {
    /// As people write it, with lists counted from 1: `flim.layers.1.kernel`.
    path: String,
    pointer: String,
    is_leaf: bool,
}

impl Place {
    /// Without the model's name.
    fn own_path(&self) -> &str {
        self.path.split_once('.').map_or("", |(_, rest)| rest)
    }
}

fn places(recipe: &Recipe) -> Result<Vec<Place>> {
    fn walk(value: &Value, path: &str, pointer: &str, places: &mut Vec<Place>) {
        let children: Vec<_> = match value {
            Value::Object(fields) => {
                fields.iter().map(|(name, value)| (name.clone(), name.clone(), value)).collect()
            }
            Value::Array(items) => items
                .iter()
                .enumerate()
                .map(|(at, value)| ((at + 1).to_string(), at.to_string(), value))
                .collect(),
            _ => Vec::new(),
        };
        if let Some(path) = path.strip_prefix('.').filter(|path| path.contains('.')) {
            places.push(Place {
                path: path.to_owned(),
                pointer: pointer.to_owned(),
                is_leaf: children.is_empty(),
            });
        }
        for (name, step, value) in children {
            walk(value, &format!("{path}.{name}"), &format!("{pointer}/{step}"), places);
        }
    }
    let mut places = Vec::new();
    walk(&serde_json::to_value(recipe).map_err(Error::failed)?, "", "", &mut places);
    Ok(places)
}
