//! What image models learn by backpropagation: a head on fixed layers, or a whole network.

use arbora_kernels::Kernels;

use super::architecture::{MapShape, Stage, dense_name, take_linear, with_hidden};
use super::loader::{DataLoader, InputKind};
use super::{
    Extractor, FittedHead, ImageDataset, Layer, LayerRecipe, Origin, Recipe, feature_statistics, pretrained,
};
use crate::heads::Linear;
use crate::network::layers::{BatchNorm, Dense, Rescale, Sequence};
use crate::network::{self, Builder, Network, TrainingInput};
use crate::{Arrays, Epoch, Error, Moments, Result, Scaling, Seed, Training};

/// A standardisation is estimated from at most this many images, evenly spread, and this many at a time.
const SAMPLED: usize = 512;
const SAMPLED_TOGETHER: usize = 32;

pub struct Learner<'a> {
    pub kernels: &'a Kernels,
    pub recipe: &'a Recipe,
    pub dataset: &'a dyn ImageDataset,
    /// One for each picture.
    pub labels: &'a [u32],
    pub classes: usize,
    pub seed: Seed,
    pub is_cancelled: &'a dyn Fn() -> bool,
}

pub struct Fitted {
    pub head: FittedHead,
    pub curve: Vec<Epoch>,
}

impl Learner<'_> {
    /// The `conv` head on layers that stay as they are.
    pub fn fit_conv(&self, layers: &[Layer]) -> Result<Fitted> {
        self.refit_conv(layers, None)
    }

    /// Goes on from an `earlier` head of this recipe's, if there is one.
    pub(crate) fn refit_conv(&self, layers: &[Layer], earlier: Option<&FittedHead>) -> Result<Fitted> {
        let (conv, extractor) = (&self.recipe.conv, Extractor::new(self.kernels, layers)?);
        let loader = DataLoader {
            dataset: self.dataset,
            input_kind: InputKind::Features(&extractor),
            augmentation: conv.augmentation,
        };
        let mut shape @ ([rows, columns], bands) = self.map_shape(&extractor)?;
        let recipe = LayerRecipe::unpooled(conv.filters, conv.kernel.min(rows).min(columns));
        let mut start = Arrays::default();
        let scaling = match earlier {
            Some(FittedHead::Conv { layer, linear }) => {
                start.put("conv.weight", &layer.filters / &layer.scale);
                start.put("conv.bias", layer.bias.clone());
                start.put(&format!("{}.weight", dense_name(1)), linear.weights.clone());
                start.put(&format!("{}.bias", dense_name(1)), linear.biases.clone());
                Scaling { centre: layer.centre.clone(), scale: layer.scale.clone() }
            }
            _ => self.statistics(&loader, bands)?,
        };
        let stage = Stage { name: "conv".to_owned(), recipe, scaling: Some(scaling) };

        let epochs = conv.training.epochs.max(conv.least_images_seen.div_ceil(self.labels.len()));
        let training = Training { epochs, ..conv.training.clone() };
        let mut builder = Builder::new(self.kernels, 1, training.batch, Some(training.optimizer));
        let body = stage.build(&mut builder, &mut shape, true)?;
        let network = self.topped(builder, rows * columns * bands, body, 1)?;
        let (mut parameters, curve) = self.train(network, &loader, &training, start)?;
        let linear = take_linear(&dense_name(1), &mut parameters)?;
        Ok(Fitted {
            head: FittedHead::Conv { layer: Box::new(stage.into_layer(&mut parameters)?), linear },
            curve,
        })
    }

    /// The `mlp` head on layers that stay as they are.
    pub fn fit_mlp(&self, layers: &[Layer]) -> Result<Fitted> {
        let (mlp, extractor) = (&self.recipe.mlp, Extractor::new(self.kernels, layers)?);
        let loader = DataLoader {
            dataset: self.dataset,
            input_kind: InputKind::Features(&extractor),
            augmentation: mlp.augmentation,
        };
        let ([rows, columns], bands) = self.map_shape(&extractor)?;
        let scaling = self.statistics(&loader, bands)?;

        let mut builder = Builder::new(self.kernels, 1, mlp.training.batch, Some(mlp.training.optimizer));
        let standardised = Sequence::of(Rescale::new(&mut builder, rows * columns, &scaling)?);
        let body = with_hidden(&mut builder, standardised, mlp, false)?;
        let network = self.topped(builder, rows * columns * bands, body, mlp.hidden.len() + 1)?;
        let (mut parameters, curve) = self.train(network, &loader, &mlp.training, Arrays::default())?;
        Ok(Fitted { head: self.perceptron(&mut parameters, |first| first.absorbing(&scaling))?, curve })
    }

    /// The layers and the `mlp` head together. They start from the recipe's [`Origin`]: the layers learned
    /// from `markers`, or `weights`, the bytes of a safetensors file, or at random.
    pub fn fit_whole(&self, markers: &[Layer], weights: &[u8]) -> Result<(Vec<Layer>, Fitted)> {
        let (mlp, is_vgg, [_, height, width, bands]) =
            (&self.recipe.mlp, self.recipe.base.is_vgg(), self.shape()?);
        let loader = DataLoader {
            dataset: self.dataset,
            input_kind: InputKind::Pixels { lab: !is_vgg },
            augmentation: mlp.augmentation,
        };
        let (stages, start) = self.start(&loader, markers, weights)?;

        let (mut builder, mut shape) = (
            Builder::new(self.kernels, 1, mlp.training.batch, Some(mlp.training.optimizer)),
            ([height, width], bands),
        );
        let built =
            stages.iter().enumerate().map(|(place, stage)| stage.build(&mut builder, &mut shape, place == 0));
        let body = built.collect::<Result<Vec<_>>>()?.into_iter().reduce(Sequence::then);
        let mut body = body.ok_or_else(|| Error::Malformed("layers".to_owned()))?;
        if !is_vgg {
            body = body.then(BatchNorm::new(&mut builder, "norm", shape.0[0] * shape.0[1], shape.1)?);
        }
        let body = with_hidden(&mut builder, body, mlp, true)?;
        let network = self.topped(builder, height * width * bands, body, mlp.hidden.len() + 1)?;
        let (mut parameters, curve) = self.train(network, &loader, &mlp.training, start)?;

        let norm = (!is_vgg).then(|| BatchNorm::load_affine("norm", &parameters)).transpose()?;
        let head = self.perceptron(&mut parameters, |first| match &norm {
            Some((scaling, shift)) => first.after_shift(shift).absorbing(scaling),
            None => first,
        })?;
        let layer = |stage: Stage| Ok(Layer { reads_lab: !is_vgg, ..stage.into_layer(&mut parameters)? });
        Ok((stages.into_iter().map(layer).collect::<Result<_>>()?, Fitted { head, curve }))
    }

    /// The convolutional layers, and those parameters that do not start at random.
    fn start(&self, loader: &DataLoader, markers: &[Layer], weights: &[u8]) -> Result<(Vec<Stage>, Arrays)> {
        let [_, height, width, bands] = self.shape()?;
        let stage = |(number, &recipe)| Stage { name: format!("layer{number}"), recipe, scaling: None };
        let mut stages: Vec<_> = (1..).zip(&self.recipe.layers).map(stage).collect();
        let (sides, mut start) = (self.recipe.map_sides(height, width)?, Arrays::default());
        match self.recipe.base.origin() {
            Origin::Markers => {
                for (stage, layer) in stages.iter_mut().zip(markers) {
                    stage.recipe.filters = layer.filter_count();
                    stage.scaling =
                        Some(Scaling { centre: layer.centre.clone(), scale: layer.scale.clone() });
                    start.put(&format!("{}.weight", stage.name), &layer.filters / &layer.scale);
                }
            }
            Origin::Random => stages[0].scaling = Some(self.statistics(loader, bands)?),
            Origin::Pretrained => {
                stages[0].scaling = Some(pretrained::imagenet_scaling(bands));
                start = pretrained::parameters(self.kernels, weights, self.recipe, bands, sides)?;
            }
        }
        Ok((stages, start))
    }

    fn shape(&self) -> Result<[usize; 4]> {
        let shape = self.dataset.shape();
        let fits =
            shape[0] == self.labels.len() && self.labels.iter().all(|&label| (label as usize) < self.classes);
        crate::folds::classes_present(self.labels)?;
        fits.then_some(shape).ok_or_else(|| Error::Malformed("labels".to_owned()))
    }

    fn map_shape(&self, extractor: &Extractor) -> Result<MapShape> {
        let [_, height, width, bands] = self.shape()?;
        Ok((self.recipe.map_sides(height, width)?, extractor.bands(bands)?))
    }

    fn statistics(&self, loader: &DataLoader, bands: usize) -> Result<Scaling> {
        let rows: Vec<_> = (0..self.labels.len()).step_by(self.labels.len().div_ceil(SAMPLED)).collect();
        let mut moments = Moments::default();
        for rows in rows.chunks(SAMPLED_TOGETHER) {
            moments = moments.merged(Moments::of(
                self.kernels,
                &loader.read_table(self.kernels, rows, None)?,
                bands,
            )?);
        }
        Ok(feature_statistics(&moments))
    }

    /// `body`, under the dense layer of this `number`, which gives the logits.
    fn topped(&self, mut builder: Builder, inputs: usize, body: Sequence, number: usize) -> Result<Network> {
        let features = body.feature_count()?;
        let top = Dense::new(&mut builder, &dense_name(number), features, features, self.classes)?;
        Network::new(builder, inputs, body, Sequence::of(top))
    }

    fn train(
        &self,
        network: Network,
        loader: &DataLoader,
        training: &Training,
        start: Arrays,
    ) -> Result<(Arrays, Vec<Epoch>)> {
        let input = TrainingInput::new(self.labels, self.seed, training)?.with_initial_parameters(start);
        let source = loader.create_source(self.kernels, network.input_count()?)?;
        let curves = network::train(&network, &*source, &[input], training, self.is_cancelled)?;
        Ok((network.parameters.save(1)?.remove(0), curves.concat()))
    }

    /// The dense layers, with `fold` applied to the first.
    fn perceptron(&self, parameters: &mut Arrays, fold: impl Fn(Linear) -> Linear) -> Result<FittedHead> {
        let dense = |number| {
            let linear = take_linear(&dense_name(number), parameters)?;
            Ok(if number == 1 { fold(linear) } else { linear })
        };
        Ok(FittedHead::Mlp((1..=self.recipe.mlp.hidden.len() + 1).map(dense).collect::<Result<_>>()?))
    }
}
