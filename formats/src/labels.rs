//! Class names, and the class of each row.

use std::cmp::Ordering;
use std::collections::{HashMap, HashSet};

use unicode_normalization::UnicodeNormalization;

use crate::Problem;
use crate::number::{parse_number, parse_whole};
use crate::spreadsheet::without_guard;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Labels {
    /// In natural order: -1, 2, 10, leaf2, leaf10.
    pub classes: Vec<String>,
    /// Each row's index into `classes`.
    pub of_row: Vec<u32>,
}

impl Labels {
    /// Labels from the class name of each row.
    pub fn from_names(names: &[impl AsRef<str>]) -> Self {
        let distinct: HashSet<&str> = names.iter().map(AsRef::as_ref).collect();
        let mut classes: Vec<&str> = distinct.into_iter().collect();
        classes.sort_by(|a, b| natural_order(a, b));
        let index: HashMap<&str, u32> = classes.iter().copied().zip(0..).collect();
        Self {
            of_row: names.iter().map(|name| index[name.as_ref()]).collect(),
            classes: classes.into_iter().map(str::to_owned).collect(),
        }
    }

    /// The class name of each row.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.of_row.iter().map(|&class| self.classes[class as usize].as_str())
    }

    /// Two names that differ only in case, width or stray marks, so that one is probably a slip.
    pub fn lookalikes(&self) -> Option<[&str; 2]> {
        let mut seen = HashMap::new();
        self.classes.iter().filter(|name| parse_number(name).is_none()).find_map(|name| {
            let letters = name.nfkc().filter(|letter| letter.is_alphanumeric() || *letter == '+');
            Some([
                seen.insert(letters.flat_map(char::to_lowercase).collect::<String>(), name.as_str())?,
                name,
            ])
        })
    }

    pub(crate) fn followed_by(&self, more: &Self) -> Self {
        Self::from_names(&self.names().chain(more.names()).collect::<Vec<_>>())
    }

    /// Refuses numbers that have fractions and seldom repeat: they are measurements.
    pub(crate) fn unless_regression(self) -> Result<Self, Problem> {
        let numeric = self.classes.iter().all(|class| parse_number(class).is_some());
        let fractional = self.classes.iter().any(|class| parse_whole(class).is_none());
        let seldom_repeat = self.classes.len() * 2 > self.of_row.len() || self.classes.len() > 20;
        if numeric && fractional && seldom_repeat { Err(Problem::Regression) } else { Ok(self) }
    }
}

/// A label as typed, except that a whole number printed as a float (`2.0e+00`) is that number, and
/// that accents have one spelling, since macOS stores them apart from their letters.
pub(crate) fn class_name(label: &str) -> String {
    let printed_as_float = label.contains(['.', ',']) || label.contains("e+") || label.contains("E+");
    match parse_whole(label) {
        Some(whole) if printed_as_float => whole.to_string(),
        _ => without_guard(label).nfc().collect(),
    }
}

fn natural_order(a: &str, b: &str) -> Ordering {
    let value = |name| parse_number(name).unwrap_or(f64::INFINITY);
    value(a).total_cmp(&value(b)).then_with(|| alphanumeric_sort::compare_str(a, b)).then_with(|| a.cmp(b))
}
