//! What the user can say to settle a doubt about a file.

use std::str::FromStr;

use crate::{Error, Problem, Result};

#[derive(Debug, Default, Clone)]
pub struct ReadOptions {
    pub label: Option<LabelColumn>,
    pub layout: Option<Layout>,
    /// The name of a table's column of sites, plants or patients, which is then no part of the series.
    pub group: Option<String>,
    /// The channels and length of the model that will predict these rows. Labels are then optional,
    /// and the shape settles the axes of an array and whether a table has a label column.
    pub model_shape: Option<(usize, usize)>,
}

impl ReadOptions {
    pub(crate) fn ignores_labels(&self) -> bool {
        self.label == Some(LabelColumn::None)
    }

    pub(crate) fn needs_labels(&self) -> bool {
        !self.ignores_labels() && self.model_shape.is_none()
    }
}

/// Where a table keeps its labels. `First` and `Last` do not count an id column.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum LabelColumn {
    First,
    Last,
    Named(String),
    None,
}

impl FromStr for LabelColumn {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text.trim() {
            "" => Err(Problem::BadOption("first, last, none or a column's name").into()),
            "first" => Ok(Self::First),
            "last" => Ok(Self::Last),
            "none" => Ok(Self::None),
            name => Ok(Self::Named(name.to_owned())),
        }
    }
}

/// The order of a 3-D array's axes after the rows.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Layout {
    ChannelsFirst,
    ChannelsLast,
}

impl FromStr for Layout {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text {
            "channels-first" => Ok(Self::ChannelsFirst),
            "channels-last" => Ok(Self::ChannelsLast),
            _ => Err(Problem::BadOption("channels-first or channels-last").into()),
        }
    }
}
