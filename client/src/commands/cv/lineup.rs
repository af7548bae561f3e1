//! From the options that name models and heads, to the models that are compared.

use arbora_learn::{Head, Recipe};
use arbora_plans::cv::Candidate;
use arbora_tasks::{Error, Result};
use clap::Args;

use super::findings::Model;
use super::is_same_name;
use crate::models::{Tuning, without_head};

#[derive(Args)]
pub struct Lineup {
    /// Built-in models or recipe files [default: convnet for series, flim with --markers]
    #[arg(long, value_name = "NAME|FILE", value_delimiter = ',')]
    pub model: Vec<String>,
    /// Each model gets those of these heads that it has [default: all for series, the model's own for images]
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    head: Vec<Head>,
}

impl Lineup {
    pub fn models(&self, tuning: &Tuning, has_markers: bool) -> Result<Vec<Model>> {
        let default = [if has_markers { "flim" } else { "convnet" }.to_owned()];
        let names = if self.model.is_empty() { &default } else { &self.model[..] };
        let variants = tuning.variants(names)?;
        let recipes: Vec<&Recipe> = variants.iter().map(|variants| &variants[0].recipe).collect();
        for head in &self.head {
            if !recipes.iter().any(|recipe| recipe.heads().contains(head)) {
                recipes[0].check_head(*head)?;
            }
        }
        let mut models = Vec::<Model>::new();
        for (name, variants) in names.iter().zip(variants) {
            let (name, heads) = match without_head(name) {
                Some(name) => (name, vec![variants[0].recipe.default_head()]),
                None => (name.as_str(), self.heads(&variants[0].recipe)?),
            };
            if let Some(earlier) = models.iter_mut().find(|model| is_same_name(&model.name, name)) {
                let is_other_head = earlier.name.eq_ignore_ascii_case(name)
                    && heads.iter().all(|head| !earlier.candidate.heads.contains(head));
                if !is_other_head {
                    return Err(Error::input(format!("the model `{name}` is named twice")));
                }
                earlier.candidate.heads.extend(heads);
                continue;
            }
            let choices = variants.iter().map(|variant| variant.choices.join(" ")).collect();
            let variants = variants.into_iter().map(|variant| variant.recipe).collect();
            models.push(Model { name: name.to_owned(), choices, candidate: Candidate { variants, heads } });
        }
        Ok(models)
    }

    fn heads(&self, recipe: &Recipe) -> Result<Vec<Head>> {
        let Some(&first) = self.head.first() else {
            // One network serves all the heads of a model of series, but a head of images is trained on its own.
            return Ok(if recipe.takes_series() {
                recipe.heads().to_vec()
            } else {
                vec![recipe.default_head()]
            });
        };
        let mut heads = Vec::new();
        for &head in &self.head {
            if recipe.heads().contains(&head) && !heads.contains(&head) {
                heads.push(head);
            }
        }
        if heads.is_empty() {
            recipe.check_head(first)?;
        }
        Ok(heads)
    }
}
