//! A recipe's parts as layers that learn by backpropagation, and the way back from their parameters.

use arbora_kernels::{SlidingWindow, Stencil};
use ndarray::{Array1, Ix1, Ix2};

use super::{Layer, LayerRecipe, Mlp, Pooling};
use crate::heads::Linear;
use crate::network::Builder;
use crate::network::layers::{Conv2d, Dense, Dropout, Pool2d, Relu, Rescale, Sequence};
use crate::{Arrays, Result, Scaling};

/// The rows, columns and bands of a map.
pub type MapShape = ([usize; 2], usize);

/// A convolutional layer that is still to be trained.
pub struct Stage {
    pub name: String,
    pub recipe: LayerRecipe,
    /// A fixed standardisation of its input.
    pub scaling: Option<Scaling>,
}

impl Stage {
    /// Moves `shape` on to the stage's output. The `first` stage gives its input no gradient.
    pub fn build(&self, builder: &mut Builder, shape: &mut MapShape, first: bool) -> Result<Sequence> {
        let (recipe, (sides, bands)) = (self.recipe, *shape);
        let (mut responses, mut pool) = (recipe.convolved(sides), recipe.pool_window());
        *shape = (recipe.pooled(sides), recipe.filters);
        let stencil = if pool.stride > pool.size && recipe.pool_padding == 0 {
            // The pool skips some responses, which so need not be computed.
            let read = |pools| {
                (0..pools * pool.size).map(|at| at / pool.size * pool.stride + at % pool.size).collect()
            };
            let stencil = Stencil::at(&shape.0.map(read), sides, recipe.window(), recipe.padding);
            (responses, pool) =
                (shape.0.map(|pools| pools * pool.size), SlidingWindow { stride: pool.size, ..pool });
            stencil
        } else {
            Stencil::new(sides, recipe.window(), recipe.padding)
        };

        let conv = Conv2d::new(builder, &self.name, stencil, bands, recipe.filters)?;
        let conv = if first { conv } else { conv.with_input_gradient(builder)? };
        let mut layers = match &self.scaling {
            Some(scaling) => Sequence::of(Rescale::new(builder, sides[0] * sides[1], scaling)?).then(conv),
            None => Sequence::of(conv),
        };
        let rectified = |builder: &mut Builder, layers: Sequence, wanted: bool| -> Result<_> {
            let features = layers.feature_count()?;
            Ok(if wanted && recipe.relu { layers.then(Relu::new(builder, features)?) } else { layers })
        };
        // A maximum and a rectifier commute, and there is less to rectify after the pool.
        layers = rectified(builder, layers, recipe.pooling == Pooling::Average)?;
        if pool.size > 1 {
            let stencil = Stencil::new(responses, pool, recipe.pool_padding);
            layers = layers.then(Pool2d::new(builder, stencil, recipe.filters, recipe.pooling)?);
        }
        rectified(builder, layers, recipe.pooling == Pooling::Max)
    }

    /// The trained layer, with its standardisation folded in.
    pub fn into_layer(self, parameters: &mut Arrays) -> Result<Layer> {
        let Linear { weights, biases } = take_linear(&self.name, parameters)?;
        let LayerRecipe { filters, kernel, .. } = self.recipe;
        let bands = weights.ncols() / (kernel * kernel);
        let identity = || Scaling { centre: Array1::zeros(bands), scale: Array1::ones(bands) };
        let weights = weights.into_shape_with_order((filters, kernel, kernel, bands))?;
        Ok(Layer::folding(self.recipe, self.scaling.unwrap_or_else(identity), weights, biases))
    }
}

pub fn dense_name(number: usize) -> String {
    format!("dense{number}")
}

/// The hidden layers on top of `layers`, which get a gradient if they `learn`.
pub fn with_hidden(builder: &mut Builder, mut layers: Sequence, mlp: &Mlp, learn: bool) -> Result<Sequence> {
    for (number, &width) in (1..).zip(&mlp.hidden) {
        let (name, inputs) = (&dense_name(number), layers.feature_count()?);
        layers = layers
            .then(Dense::new(builder, name, inputs, if learn || number > 1 { inputs } else { 0 }, width)?)
            .then(Relu::new(builder, width)?)
            .then(Dropout::new(builder, name, width, mlp.dropout)?);
    }
    Ok(layers)
}

pub fn take_linear(name: &str, parameters: &mut Arrays) -> Result<Linear> {
    let weights = parameters.take::<Ix2>(&format!("{name}.weight"))?;
    Ok(Linear { weights, biases: parameters.take::<Ix1>(&format!("{name}.bias"))? })
}
