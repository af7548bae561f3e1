//! Fitted heads, what a model file keeps of a network, and its scores.

use arbora_kernels::Kernels;
use candle_core::{Module, Tensor};
use ndarray::{Array1, Array2, Array4, Ix4, array};
use serde::{Deserialize, Serialize};

use super::architecture::dense_name;
use super::{Extractor, Layer, LayerRecipe, Recipe};
use crate::heads::{Linear, softmax};
use crate::{Arrays, Description, Error, Head, Input, Result, to_matrix, to_tensor};

/// Every head reads the last layer's map as it comes: any normalisation is folded into its weights. A
/// [`Linear`] reads a map row by row, with the band varying fastest.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum FittedHead {
    Svm(Linear),
    /// Dense layers with rectifiers between them. The last gives each class's logit.
    Mlp(Vec<Linear>),
    /// One more layer, unpadded and unpooled, and each class's logit from its map.
    Conv {
        layer: Box<Layer>,
        linear: Linear,
    },
}

/// What a model file keeps of a trained network.
pub fn store(layers: Vec<Layer>, head: FittedHead) -> Arrays {
    let mut arrays = Arrays::default();
    for (number, layer) in (1..).zip(layers) {
        layer.store(&format!("layer{number}"), &mut arrays);
    }
    match head {
        FittedHead::Svm(linear) => linear.store("svm", &mut arrays),
        FittedHead::Mlp(dense) => {
            (1..).zip(dense).for_each(|(at, linear)| linear.store(&dense_name(at), &mut arrays))
        }
        FittedHead::Conv { layer, linear } => {
            layer.store("conv", &mut arrays);
            linear.store(&dense_name(1), &mut arrays);
        }
    }
    arrays
}

/// The inverse of [`store`].
pub fn load(description: &Description, arrays: &Arrays) -> Result<(Vec<Layer>, FittedHead)> {
    description.check()?;
    let (crate::Recipe::Flim(recipe), Input::Images { height, width, mut bands }) =
        (&description.recipe, description.input)
    else {
        return Err(Error::NotForImages { model: description.recipe.name() });
    };
    let (mut layers, sides) = (Vec::new(), recipe.map_sides(height, width)?);
    for (number, &own) in (1..).zip(&recipe.layers) {
        let layer = Layer::load(&format!("layer{number}"), own, bands, arrays)?;
        bands = layer.filter_count();
        layers.push(Layer { reads_lab: !recipe.base.is_vgg(), ..layer });
    }
    Ok((layers, load_head(recipe, description.head, arrays, (sides, bands), description.classes.len())?))
}

fn load_head(
    recipe: &Recipe,
    head: Head,
    arrays: &Arrays,
    (sides, bands): ([usize; 2], usize),
    classes: usize,
) -> Result<FittedHead> {
    let features = sides[0] * sides[1] * bands;
    Ok(match head {
        Head::Mlp => {
            let widths: Vec<_> = [&[features], &recipe.mlp.hidden[..], &[classes]].concat();
            let dense = |at: usize| Linear::load(&dense_name(at), [widths[at], widths[at - 1]], arrays);
            FittedHead::Mlp((1..widths.len()).map(dense).collect::<Result<_>>()?)
        }
        Head::Conv => {
            let (filters, kernel, ..) = arrays.get::<Ix4>("conv.filters", &[None; 4])?.dim();
            let layer = Box::new(Layer::load("conv", LayerRecipe::unpooled(filters, kernel), bands, arrays)?);
            let [rows, columns] = layer.recipe.pooled(sides);
            FittedHead::Conv {
                layer,
                linear: Linear::load(&dense_name(1), [classes, rows * columns * filters], arrays)?,
            }
        }
        _ => {
            FittedHead::Svm(Linear::load("svm", [if classes == 2 { 1 } else { classes }, features], arrays)?)
        }
    })
}

/// A trained network with its head, on a device.
pub struct Classifier {
    pub extractor: Extractor,
    pub(super) conv: Option<Extractor>,
    /// Weights and biases.
    dense: Vec<(Tensor, Array1<f32>)>,
    gives_chances: bool,
}

impl Classifier {
    pub fn new(kernels: &Kernels, layers: &[Layer], head: &FittedHead) -> Result<Self> {
        let (conv, dense) = match head {
            FittedHead::Svm(linear) => (None, std::slice::from_ref(linear)),
            FittedHead::Mlp(dense) => (None, &dense[..]),
            FittedHead::Conv { layer, linear } => {
                (Some(Extractor::new(kernels, std::slice::from_ref(layer))?), std::slice::from_ref(linear))
            }
        };
        let load = |Linear { weights, biases }: &Linear| Ok((to_tensor(kernels, weights)?, biases.clone()));
        Ok(Self {
            extractor: Extractor::new(kernels, layers)?,
            conv,
            dense: dense.iter().map(load).collect::<Result<_>>()?,
            gives_chances: !matches!(head, FittedHead::Svm(_)),
        })
    }

    /// How many weights it holds.
    pub fn values(&self) -> usize {
        let layers = self.conv.iter().chain([&self.extractor]).flat_map(|extractor| &extractor.layers);
        layers
            .map(|layer| &layer.filters)
            .chain(self.dense.iter().map(|(weights, _)| weights))
            .map(Tensor::elem_count)
            .sum()
    }

    /// Each image's score for each class.
    pub fn scores(&self, images: Array4<f32>) -> Result<Array2<f32>> {
        let (_, height, width, _) = images.dim();
        Ok(self.classify(&self.extractor.features(images)?, [height, width])?.1)
    }

    /// From the extractor's features of images of this size: what the last dense layer reads, and the scores.
    pub fn classify(&self, features: &Tensor, size: [usize; 2]) -> Result<(Tensor, Array2<f32>)> {
        let mut hidden = features.clone();
        if let Some(conv) = &self.conv {
            let [rows, columns] =
                self.extractor.layers.iter().fold(size, |sides, layer| layer.recipe.pooled(sides));
            hidden = conv.forward(&hidden.reshape((hidden.dim(0)?, rows, columns, ()))?)?.flatten_from(1)?;
        }
        let kernels = &self.extractor.kernels;
        let Some(((weights, biases), hidden_layers)) = self.dense.split_last() else {
            return Err(Error::Malformed(dense_name(1)));
        };
        for (weights, biases) in hidden_layers {
            hidden = kernels
                .compute_inner_products(&hidden, weights)?
                .broadcast_add(&to_tensor(kernels, biases)?)?
                .relu()?;
        }
        let outputs = to_matrix(&kernels.compute_inner_products(&hidden, weights)?)?;
        let outputs = outputs + biases.to_shape((1, weights.dim(0)?))?;
        let scores = match outputs.ncols() {
            _ if self.gives_chances => softmax(outputs),
            // Of two classes, only the second has a decision function.
            1 => outputs.dot(&array![[-1.0, 1.0]]),
            _ => outputs,
        };
        scores.iter().all(|score| score.is_finite()).then_some((hidden, scores)).ok_or(Error::Overflow)
    }
}
