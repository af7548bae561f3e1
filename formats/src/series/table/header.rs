//! What stands above a table's data: titles, notes and column names.

use super::Row;
use crate::number::{is_gap, parse_number};
use crate::{LabelColumn, Problem, ReadOptions, Result};

const LABEL_NAMES: [&str; 8] =
    ["label", "labels", "class", "classes", "class_label", "target", "species", "category"];
const ID_NAMES: [&str; 10] =
    ["id", "index", "unnamed: 0", "row", "name", "file", "filename", "path", "sample", "specimen"];
/// Ids too, but these are also common classes, so they do not show that a row is the header.
const SUBJECT_NAMES: [&str; 9] =
    ["no", "no.", "nr", "number", "subject", "patient", "plant", "site", "group"];

/// Titles and export notes end within this many rows.
const MOST_NOTES: usize = 50;
/// Fewer evenly spaced numbers than this may well be data.
const FEWEST_POSITIONS: usize = 5;

pub(super) fn is_label_name(name: &str) -> bool {
    LABEL_NAMES.iter().any(|known| name.eq_ignore_ascii_case(known))
}

pub(super) fn is_id_name(name: &str) -> bool {
    let lower = name.to_lowercase();
    ID_NAMES.iter().chain(&SUBJECT_NAMES).any(|known| lower == *known)
        || name.ends_with("Id")
        || lower.rsplit([' ', '_', '-', '.']).next() == Some("id")
}

/// Removes all that precedes the data, and returns the column names if they were among it.
pub(super) fn take(rows: &mut Vec<Row>, width: usize, options: &ReadOptions) -> Result<Option<Vec<String>>> {
    for index in 0..rows.len().min(MOST_NOTES) {
        let row = &rows[index];
        if is_header(row, &rows[index + 1..], width, options) {
            row.check_width(width)?;
            let names = (0..width).map(|column| row.cell(column).to_owned()).collect();
            rows.drain(..=index);
            return Ok(Some(names));
        }
        // A note such as `Rows, 50` has a number too, but little else.
        if has_values(row) && row.filled_cells().count() >= width.min(3) {
            break;
        }
    }
    match (rows.iter().position(has_values), rows.first()) {
        (Some(titles), _) => drop(rows.drain(..titles)),
        (None, Some(row)) => {
            return Err(Problem::malformed("table", "no row holds numbers").at_line(row.line));
        }
        (None, None) => {}
    }
    Ok(None)
}

fn has_values(row: &Row) -> bool {
    row.filled_cells().any(|cell| parse_number(cell).is_some() || is_gap(cell))
}

fn is_header(row: &Row, below: &[Row], width: usize, options: &ReadOptions) -> bool {
    // The name of an index column is often left empty.
    if row.filled_cells().count() < width.saturating_sub(1).max(width.min(2)) {
        return false;
    }
    // Columns may be named by numbers. One known name then tells, unless it recurs as a class does.
    let has_known_name = |column| {
        let name = row.cell(column);
        let asked_for = matches!(&options.label, Some(LabelColumn::Named(asked)) if asked == name)
            || options.group.as_deref() == Some(name);
        (asked_for || is_label_name(name) || ID_NAMES.contains(&name.to_lowercase().as_str()))
            && below.iter().all(|row| row.cell(column) != name)
    };
    !has_values(row)
        || (0..width).any(has_known_name)
        || (counts_positions(row) && !below.is_empty() && !below.iter().any(counts_positions))
}

/// Whether a row's numbers rise in equal steps, as `0, 1, 2, ...` from pandas and wavelengths do.
fn counts_positions(row: &Row) -> bool {
    let numbers: Vec<f64> = row.filled_cells().filter_map(parse_number).collect();
    let [first, second, ..] = numbers[..] else { return false };
    let step = second - first;
    numbers.len() >= FEWEST_POSITIONS
        && numbers.windows(2).all(|pair| (pair[1] - pair[0] - step).abs() < step * 1e-3)
}
