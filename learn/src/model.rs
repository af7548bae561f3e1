//! A trained model, with all that prediction needs.

use std::fmt::{self, Display};

use serde::{Deserialize, Serialize};

use crate::contour::{Sampling, Tracing};
use crate::detection::Ground;
use crate::recipe::{MAX_VALUES, within};
use crate::series::Shape;
use crate::{Arrays, Head, Recipe, Result, Seed};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Model {
    pub description: Description,
    pub arrays: Arrays,
}

/// Model files hold this as JSON, so a change to it, or to a recipe's fields, is a change of format.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Description {
    pub recipe: Recipe,
    pub head: Head,
    pub seed: Seed,
    pub classes: Vec<String>,
    pub input: Input,
    /// For images, if their pixels have a known size.
    #[serde(default)]
    pub ground: Option<Ground>,
}

impl Description {
    pub fn check(&self) -> Result<()> {
        let dims = match self.input {
            Input::Series { channels, length, .. } => [channels, length, 1],
            Input::Images { height, width, bands } => [height, width, bands],
        };
        within("the size of the input", dims.into_iter().fold(1, usize::saturating_mul), 1..=MAX_VALUES)?;
        within("the number of classes", self.classes.len(), 2..=MAX_VALUES)?;
        self.ground.iter().try_for_each(Ground::check)?;
        self.recipe.check()?;
        self.recipe.check_head(self.head)
    }
}

/// What one row looks like.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Input {
    /// Where the training series were `uneven` in length, later ones may have any length too.
    Series {
        channels: usize,
        length: usize,
        uneven: bool,
        /// How the series come from images, if they do.
        #[serde(default)]
        tracing: Option<Tracing>,
    },
    Images {
        height: usize,
        width: usize,
        bands: usize,
    },
}

impl Input {
    pub fn outlines(tracing: Tracing) -> Self {
        Self::Series { channels: 1, length: tracing.points, uneven: false, tracing: Some(tracing) }
    }

    /// Height, width and bands.
    pub fn image_size(self) -> Option<[usize; 3]> {
        let Self::Images { height, width, bands } = self else { return None };
        Some([height, width, bands])
    }

    pub fn series(self) -> Option<Shape> {
        let Self::Series { channels, length, tracing, .. } = self else { return None };
        Some(Shape { channels, length, closed: tracing.is_some() })
    }
}

impl Display for Input {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let plural = |count: usize| if count == 1 { "" } else { "s" };
        match *self {
            Self::Series { tracing: Some(Tracing { points, sampling, keep_size }), .. } => {
                let sampling = if sampling == Sampling::Angle { "by angle" } else { "along them" };
                let size = if keep_size { "kept" } else { "removed" };
                write!(
                    formatter,
                    "outlines of images, as {points} distances spaced {sampling}, with size {size}"
                )
            }
            Self::Series { channels, length, uneven, .. } => {
                let bound = if uneven { "up to " } else { "" };
                write!(
                    formatter,
                    "series of length {bound}{length} with {channels} channel{}",
                    plural(channels)
                )
            }
            Self::Images { height, width, bands } => {
                write!(formatter, "images of {width} × {height} pixels with {bands} band{}", plural(bands))
            }
        }
    }
}
