//! `features` and `classifier`, whose `layers` are PyTorch's operations in the order of their keys.

use serde::Deserialize;
use serde_json::{Map, Value};

use super::{Side, parse, refusal};
use crate::flim::{Clustering, LayerRecipe, Mlp, Pooling, Recipe, Reduction};
use crate::{Head, Result};

/// Settings for refining filters by backpropagation, layer by layer.
const REFINEMENT: [&str; 3] = ["epochs", "lr", "wd"];

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Document {
    features: Module,
    classifier: Option<Module>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Module {
    r#type: Option<String>,
    #[serde(default)]
    params: Map<String, Value>,
    layers: Map<String, Value>,
}

/// One of a module's layers, with the parameters that are still to be understood.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Step {
    #[serde(skip)]
    name: String,
    operation: String,
    #[serde(default)]
    params: Map<String, Value>,
}

impl Module {
    fn steps(&self, name: &str) -> Result<Vec<Step>> {
        let sequential = |name: &str, kind: Option<&str>| match kind {
            None | Some("sequential") => Ok(()),
            Some(other) => Err(refusal(name, format!("a module of type `{other}` is not supported"))),
        };
        sequential(name, self.r#type.as_deref())?;
        if let Some(unknown) = self.params.keys().find(|key| !REFINEMENT.contains(&key.as_str())) {
            return Err(refusal(name, format!("the parameter `{unknown}` is not supported")));
        }
        let mut steps = Vec::new();
        for (name, layer) in &self.layers {
            if layer.get("layers").is_some() {
                steps.extend(parse::<Self>(name, layer)?.steps(name)?);
            } else {
                steps.push(Step { name: name.clone(), ..parse(name, layer)? });
            }
        }
        Ok(steps)
    }
}

impl Step {
    fn take<T: serde::de::DeserializeOwned>(&mut self, parameter: &str) -> Result<Option<T>> {
        parse(&format!("{}.{parameter}", self.name), &self.params.remove(parameter).unwrap_or_default())
    }

    fn side(&mut self, parameter: &str) -> Result<Option<usize>> {
        Ok(self.take(parameter)?.map(|Side(side)| side))
    }

    fn needed(&mut self, parameter: &str) -> Result<usize> {
        self.side(parameter)?.ok_or_else(|| refusal(&self.name, format!("`{parameter}` is missing")))
    }

    /// Refuses any parameter that is left, but for those that make no difference.
    fn finish(&self, idle: &[&str]) -> Result<()> {
        let is_default = |key: &str, value: &Value| match key {
            "dilation" | "groups" => value == 1,
            "ceil_mode" | "use_random_kernels" => value == false,
            "padding_mode" => value == "zeros",
            _ => key == "inplace",
        };
        match self.params.iter().find(|(key, value)| !idle.contains(&key.as_str()) && !is_default(key, value))
        {
            Some((key, value)) => Err(refusal(&self.name, format!("`{key}` = {value} is not supported"))),
            None => Ok(()),
        }
    }

    fn refused(&self, known: &[&str]) -> crate::Error {
        let place = if known.contains(&self.operation.as_str()) { " in this place" } else { "" };
        refusal(&self.name, format!("the operation `{}` is not supported{place}", self.operation))
    }
}

pub fn recipe(document: &Value) -> Result<(Recipe, Vec<String>)> {
    let Document { features, classifier } = parse("", document)?;
    let steps = features.steps("features")?;
    let refines = |params: &Map<_, _>| REFINEMENT.iter().any(|&key| params.contains_key(key));
    let refines = refines(&features.params) || steps.iter().any(|step| refines(&step.params));
    let note = refines
        .then(|| "`epochs`, `lr` and `wd` have no effect: filters come from the markers alone".to_owned());
    let mut recipe = Recipe { layers: layers(steps)?, ..Recipe::default() };
    if let Some(classifier) = classifier {
        (recipe.head, recipe.mlp) = (Head::Mlp, perceptron(classifier.steps("classifier")?)?);
    }
    Ok((recipe, note.into_iter().collect()))
}

/// Each layer standardises its input, and so does each head. That is all that a normalisation between
/// layers can ask for.
fn layers(steps: Vec<Step>) -> Result<Vec<LayerRecipe>> {
    const KNOWN: [&str; 5] = ["relu", "max_pool2d", "avg_pool2d", "batch_norm2d", "marker_based_norm"];
    let (mut layers, mut is_open, mut is_pooled) = (Vec::<LayerRecipe>::new(), false, false);
    for mut step in steps {
        match (step.operation.as_str(), layers.last_mut().filter(|_| is_open)) {
            ("conv2d", _) => {
                layers.push(convolution(&mut step)?);
                (is_open, is_pooled) = (true, false);
                step.finish(&[&REFINEMENT[..], &["bias", "in_channels"]].concat())?;
            }
            // A rectifier commutes with a maximum, but not with an average.
            ("relu", Some(layer)) if layer.pooling == Pooling::Max => {
                layer.relu = true;
                step.finish(&[])?;
            }
            (operation @ ("max_pool2d" | "avg_pool2d"), Some(layer)) if !is_pooled => {
                layer.pooling = if operation == "max_pool2d" { Pooling::Max } else { Pooling::Average };
                layer.pool = step.needed("kernel_size")?;
                layer.pool_stride = step.side("stride")?.unwrap_or(layer.pool);
                (layer.pool_padding, is_pooled) = (step.side("padding")?.unwrap_or(0), true);
                step.finish(&[])?;
            }
            ("batch_norm2d" | "marker_based_norm" | "m_norm2d", _) => {
                is_open = false;
                step.finish(&["kernel_size", "dilation", "in_channels", "num_features", "eps", "momentum"])?;
            }
            _ => return Err(step.refused(&KNOWN)),
        }
    }
    Ok(layers)
}

fn convolution(step: &mut Step) -> Result<LayerRecipe> {
    let candidates = step.side("number_of_kernels_per_marker")?;
    Ok(LayerRecipe {
        stride: step.side("stride")?.unwrap_or(1),
        dilation: step.side("dilation")?.unwrap_or(1),
        padding: step.side("padding")?.unwrap_or(0),
        relu: false,
        clustering: if candidates.is_some() { Clustering::Stroke } else { Clustering::Label },
        candidates,
        reduction: if step.take("use_pca")? == Some(true) { Reduction::Pca } else { Reduction::Kmeans },
        ..LayerRecipe::unpooled(step.needed("out_channels")?, step.needed("kernel_size")?)
    })
}

/// Pairs of `linear` and `relu`, each with one and the same `dropout` or with none, and then a last `linear`.
fn perceptron(steps: Vec<Step>) -> Result<Mlp> {
    let (mut widths, mut dropouts, mut before) = (Vec::new(), Vec::new(), String::new());
    for mut step in steps {
        match (before.as_str(), step.operation.as_str()) {
            ("" | "relu" | "dropout", "linear") => widths.push(step.needed("out_features")?),
            ("linear", "relu") => dropouts.push(0.0),
            ("relu", "dropout") => {
                dropouts.pop();
                dropouts.push(step.take("p")?.unwrap_or(0.5));
            }
            _ => return Err(step.refused(&["linear", "relu", "dropout"])),
        }
        step.finish(&["in_features"])?;
        before = step.operation;
    }
    // The last layer has an output for each class of the data set, whatever the file says.
    widths.pop();
    match dropouts[..] {
        [dropout, ..] if before == "linear" && dropouts.iter().all(|&other| other == dropout) => {
            Ok(Mlp { hidden: widths, dropout, ..Mlp::default() })
        }
        _ => {
            Err(refusal("classifier", "it needs hidden layers that share one `dropout`, and a last `linear`"))
        }
    }
}
