use serde::{Deserialize, Serialize};

use super::{Augmentation, Base, LayerRecipe};
use crate::recipe::{MAX_VALUES, within};
use crate::{Error, Head, Result, Training};

/// Any model of images. The defaults are those of [`Base::Flim`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Recipe {
    /// The built-in model that this one changes.
    pub base: Base,
    /// The head to fit unless another is asked for.
    pub head: Head,
    /// Where pretrained weights are: a model on Hugging Face, or a safetensors file.
    pub weights: Option<String>,
    pub layers: Vec<LayerRecipe>,
    pub svm: Svm,
    pub mlp: Mlp,
    pub conv: Conv,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Svm {
    pub cost: f64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Mlp {
    pub hidden: Vec<usize>,
    pub dropout: f32,
    pub augmentation: Augmentation,
    pub training: Training,
}

/// A learned convolution, a rectifier and a linear layer.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Conv {
    pub filters: usize,
    pub kernel: usize,
    /// A small data set gets more epochs, until they show it this many images.
    pub least_images_seen: usize,
    pub augmentation: Augmentation,
    pub training: Training,
}

impl Recipe {
    pub(crate) fn check(&self) -> Result<()> {
        let Self { layers, svm, mlp, conv, .. } = self;
        within("the number of layers", layers.len(), 1..=32)?;
        layers.iter().try_for_each(|layer| layer.check())?;
        within("cost", svm.cost, 1e-9..=1e6)?;
        within("the number of hidden layers", mlp.hidden.len(), 1..=64)?;
        mlp.hidden.iter().try_for_each(|&width| within("hidden", width, 1..=16_384))?;
        within("dropout", mlp.dropout, 0.0..=0.99)?;
        within("least_images_seen", conv.least_images_seen, 0..=1_000_000)?;
        LayerRecipe::unpooled(conv.filters, conv.kernel).check()?;
        [mlp.augmentation, conv.augmentation].iter().try_for_each(Augmentation::check)?;
        [&mlp.training, &conv.training].into_iter().try_for_each(Training::check)?;
        if !self.base.heads().contains(&self.head) {
            return Err(Error::UnsupportedHead { model: self.base.name(), head: self.head });
        }
        if self.weights.is_some() != (self.base.origin() == super::Origin::Pretrained) {
            return Err(Error::MisplacedWeights { model: self.base.name() });
        }
        Ok(())
    }

    /// Trains every head that has epochs for exactly this many.
    pub fn set_epochs(&mut self, epochs: usize) {
        (self.mlp.training.epochs, self.conv.training.epochs) = (epochs, epochs);
        self.conv.least_images_seen = 0;
    }

    /// The rows and columns of the last layer's map, for an image of this size. It is an error if it has none.
    pub fn map_sides(&self, height: usize, width: usize) -> Result<[usize; 2]> {
        self.check()?;
        let mut sides = [height, width];
        for (number, layer) in (1..).zip(&self.layers) {
            let padded = sides.map(|side| side.saturating_add(2 * layer.padding));
            sides = layer.pooled(sides);
            // A padded map exists whole, however little of it the pool keeps.
            let [rows, columns] = if layer.padding > 0 && !sides.contains(&0) { padded } else { sides };
            let values = rows.saturating_mul(columns).saturating_mul(layer.filters);
            match values {
                0 => return Err(Error::ImagesTooSmall { layer: number, width, height }),
                1..=MAX_VALUES => {}
                _ => return Err(Error::TooLarge { values, limit: MAX_VALUES }),
            }
        }
        Ok(sides)
    }

    /// How many cells that map has.
    pub fn cells(&self, height: usize, width: usize) -> Result<usize> {
        self.map_sides(height, width).map(|[rows, columns]| rows * columns)
    }
}
