//! The two kinds of architecture file that the FLIM authors' tools read.

mod numbered;
mod operations;
#[cfg(test)]
mod tests;

use serde::de::DeserializeOwned;
use serde_json::Value;

use super::Recipe;
use crate::{Error, Result};

impl Recipe {
    /// The recipe that an architecture file describes, and notes on settings that have no effect here.
    pub fn from_architecture(json: &str) -> Result<(Self, Vec<String>)> {
        let document: Value = serde_json::from_str(json).map_err(|error| refusal("", error))?;
        let (recipe, notes) = match (document.get("nlayers"), document.get("features")) {
            (Some(_), _) => (numbered::recipe(&document)?, Vec::new()),
            (_, Some(_)) => operations::recipe(&document)?,
            _ => return Err(refusal("", "an architecture has `features` or `nlayers`")),
        };
        recipe.check()?;
        Ok((recipe, notes))
    }
}

fn refusal(place: &str, cause: impl std::fmt::Display) -> Error {
    Error::Architecture(if place.is_empty() { cause.to_string() } else { format!("`{place}`: {cause}") })
}

fn parse<T: DeserializeOwned>(place: &str, value: &Value) -> Result<T> {
    T::deserialize(value).map_err(|error| refusal(place, error))
}

/// A length along both axes of an image: one number, or a list whose third is a depth that images lack.
#[derive(Clone, Copy, serde::Deserialize)]
#[serde(try_from = "Value")]
struct Side(usize);

impl TryFrom<Value> for Side {
    type Error = String;

    fn try_from(value: Value) -> Result<Self, String> {
        let listed = value.as_array().map_or(std::slice::from_ref(&value), Vec::as_slice);
        match listed
            .iter()
            .map(|length| length.as_u64().filter(|&length| length <= 1 << 16))
            .collect::<Vec<_>>()[..]
        {
            [Some(side)] => Ok(Self(side as usize)),
            [Some(side), Some(other)] | [Some(side), Some(other), Some(0 | 1)] if side == other => {
                Ok(Self(side as usize))
            }
            _ => Err(format!("{value} is not supported: windows are flat and square")),
        }
    }
}
