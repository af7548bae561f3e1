//! The paper's models, and their settings.

use serde::{Deserialize, Serialize};

use super::{Augmentation, Conv, LayerRecipe, Mlp, Recipe, Svm};
use crate::{Head, Optimizer, Schedule, Steps, Training};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Base {
    /// Filters from markers, which then stay as they are.
    Flim,
    /// Filters from markers, fine-tuned with the MLP.
    FlimFt,
    /// FLIM's architecture, trained from random filters.
    Cl,
    Vgg,
    /// VGG-16, fine-tuned from ImageNet.
    VggFt,
    /// The fine-tuned VGG-16, as a feature extractor for the SVM.
    VggFe,
}

/// Where a model's filters start.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    Markers,
    Random,
    Pretrained,
}

impl Base {
    pub const ALL: [Self; 6] = [Self::Flim, Self::FlimFt, Self::Cl, Self::Vgg, Self::VggFt, Self::VggFe];

    pub fn name(self) -> &'static str {
        match self {
            Self::Flim => "flim",
            Self::FlimFt => "flim-ft",
            Self::Cl => "cl",
            Self::Vgg => "vgg",
            Self::VggFt => "vgg-ft",
            Self::VggFe => "vgg-fe",
        }
    }

    pub fn origin(self) -> Origin {
        match self {
            Self::Flim | Self::FlimFt => Origin::Markers,
            Self::Cl | Self::Vgg => Origin::Random,
            Self::VggFt | Self::VggFe => Origin::Pretrained,
        }
    }

    /// Whether backpropagation changes the filters, which then depend on the training images.
    pub fn trains_filters(self) -> bool {
        self != Self::Flim
    }

    /// FLIM's architecture reads L*a*b* and ends in batch normalisation. VGG reads RGB and has none.
    pub(super) fn is_vgg(self) -> bool {
        matches!(self, Self::Vgg | Self::VggFt | Self::VggFe)
    }

    pub fn heads(self) -> &'static [Head] {
        match self {
            Self::Flim => &[Head::Svm, Head::Mlp, Head::Conv],
            Self::FlimFt | Self::Cl | Self::Vgg | Self::VggFt => &[Head::Mlp, Head::Svm],
            Self::VggFe => &[Head::Svm],
        }
    }

    pub fn recipe(self) -> Recipe {
        let (layers, mut mlp) =
            if self.is_vgg() { vgg16() } else { (vec![LayerRecipe::default()], Mlp::default()) };
        if matches!(self, Self::FlimFt | Self::Cl) {
            mlp.training.epochs = 60;
        }
        let weights = (self.origin() == Origin::Pretrained).then(|| "timm/vgg16.tv_in1k".to_owned());
        Recipe {
            base: self,
            head: self.heads()[0],
            weights,
            layers,
            svm: Svm::default(),
            mlp,
            conv: Conv::default(),
        }
    }
}

fn vgg16() -> (Vec<LayerRecipe>, Mlp) {
    let mut layers = Vec::new();
    for (filters, count) in [(64, 2), (128, 2), (256, 3), (512, 3), (512, 3)] {
        let layer = LayerRecipe { padding: 1, ..LayerRecipe::unpooled(filters, 3) };
        layers.extend(std::iter::repeat_n(layer, count - 1));
        layers.push(LayerRecipe { pool: 2, pool_stride: 2, ..layer });
    }
    let training = Training {
        epochs: 95,
        optimizer: Optimizer::Nesterov,
        rate: 1e-3,
        schedule: Schedule::Steps(Steps { after: 0, accuracy: 0.95, ..Steps::default() }),
        ..Mlp::default().training
    };
    (layers, Mlp { hidden: vec![4096, 4096], training, ..Mlp::default() })
}

impl Default for Recipe {
    fn default() -> Self {
        Base::Flim.recipe()
    }
}

impl Default for Svm {
    fn default() -> Self {
        Self { cost: 0.01 }
    }
}

impl Default for Mlp {
    fn default() -> Self {
        let training = Training {
            epochs: 40,
            batch: 64,
            optimizer: Optimizer::Adam,
            rate: 1e-4,
            rate_decay: 0.0,
            momentum: 0.9,
            weight_decay: 1e-3,
            norm_momentum: 0.9,
            hold_out: 0.0,
            schedule: Schedule::Steps(Steps::default()),
        };
        Self { hidden: vec![512, 512], dropout: 0.5, augmentation: Augmentation::default(), training }
    }
}

impl Default for Conv {
    fn default() -> Self {
        let training = Training {
            epochs: 10,
            batch: 32,
            optimizer: Optimizer::AdamW,
            rate: 2e-3,
            weight_decay: 0.05,
            schedule: Schedule::OneCycle,
            ..Mlp::default().training
        };
        let augmentation = Augmentation { turns: true, flips: true, shift: 2, colour: 0.2 };
        Self { filters: 16, kernel: 3, least_images_seen: 12_000, augmentation, training }
    }
}
