//! Ids and second labels that no name gives away, at either end of what would be the values.

use std::collections::HashSet;

use super::column::{Column, have_fractions};
use crate::number::parse_number;

/// With fewer rows, true values could fit these patterns by chance.
pub(super) const FEWEST_ROWS: usize = 10;

/// Removes them from the `values`, but leaves `fewest_values`. Returns those that are ids.
pub(super) fn remove<'a>(
    values: &mut Vec<Column<'a>>,
    label: Option<Column>,
    fewest_values: usize,
) -> Vec<Column<'a>> {
    let mut ids = Vec::new();
    while values.len() > fewest_values.max(2) && values[0].cells().count() >= FEWEST_ROWS {
        let last = values.len() - 1;
        let ends = [(0, &values[1..], values[1]), (last, &values[..last], values[last - 1])];
        if let Some(&(at, ..)) = ends.iter().find(|&&(at, others, _)| names_rows(values[at], others)) {
            ids.push(values.remove(at));
        } else if let Some(label) = label
            && let Some(&(at, ..)) = ends.iter().find(|&&(at, _, beside)| restates(values[at], label, beside))
        {
            values.remove(at);
        } else {
            break;
        }
    }
    ids
}

fn names_rows(column: Column, others: &[Column]) -> bool {
    let towers = || {
        let least = column.cells().filter_map(parse_number).fold(f64::INFINITY, f64::min);
        others.iter().flat_map(|other| other.cells()).filter_map(parse_number).all(|value| value < least)
    };
    let numbers_rows = !column.is_numbered() && column.is_whole() && !column.repeats();
    column.looks_like_ids() || (numbers_rows && (have_fractions(others) || towers()))
}

/// Whether it is the label again, as a number.
fn restates(column: Column, label: Column, beside: Column) -> bool {
    let pairs = || column.cells().zip(label.cells()).collect::<HashSet<_>>().len();
    let classes = label.distinct();
    let stands_out = !column.is_numbered() && column.is_whole() && beside.distinct() > 2 * classes;
    stands_out && column.distinct() == classes && pairs() == classes
}
