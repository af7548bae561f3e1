//! Tables as people save them, one series a row: find the cells, then each column's role.

mod column;
mod grid;
mod header;
mod named;
mod roles;
mod strays;

use super::{SeriesRows, class_of, dataset};
use crate::error::Locate;
use crate::number::{DecimalMarks, parse_value};
use crate::{Dataset, Labels, Problem, ReadOptions, Result};

pub(super) use grid::Grid;
pub(crate) use grid::Row;
pub use named::{Table, read_table};
use roles::Roles;

/// `from_archive` says that the file is named as in the UCR archive, which puts labels first.
pub(super) fn parse(text: &str, from_archive: bool, options: &ReadOptions) -> Result<Dataset> {
    to_dataset(&Grid::parse(text, options)?, from_archive, options)
}

pub(super) fn to_dataset(grid: &Grid, from_archive: bool, options: &ReadOptions) -> Result<Dataset> {
    let roles = Roles::assign(grid, from_archive, options)?;
    // A bad value comes first: it may be the reason that no labels were recognised.
    let series = values(grid, &roles.values)?.padded()?;
    if roles.label.is_none() && options.needs_labels() {
        return Err(Problem::NoLabelColumn.into());
    }
    let mut dataset = dataset(series, roles.label.map(|column| labels(grid, column)).transpose()?);
    if let Some(column) = roles.id {
        dataset.ids = grid.rows.iter().map(|row| row.cell(column).to_owned()).collect();
    }
    if let Some(column) = roles.group {
        let groups = grid.rows.iter().map(|row| row.name_in(column));
        dataset.groups = Some(Labels::from_names(&groups.collect::<Result<Vec<_>>>()?));
    }
    Ok(dataset)
}

pub(super) fn labels(grid: &Grid, column: usize) -> Result<Labels> {
    let classes = grid.rows.iter().map(|row| class_of(row.cell(column)).at_line(row.line));
    Ok(Labels::from_names(&classes.collect::<Result<Vec<_>>>()?).unless_regression()?)
}

fn values(grid: &Grid, columns: &[usize]) -> Result<SeriesRows> {
    let mut series = SeriesRows::default();
    let mut marks = DecimalMarks::default();
    for row in &grid.rows {
        let mut values = Vec::with_capacity(columns.len());
        for &column in columns {
            let cell = row.cell(column);
            let value = parse_value(cell).ok_or_else(|| Problem::not_a_number(grid.describe(column), cell));
            values.push(value.at_line(row.line)?);
            marks.watch(row.line, cell);
        }
        series.push(vec![values]).at_line(row.line)?;
    }
    match marks.doubt(grid.delimiter) {
        Some((line, number)) => Err(Problem::AmbiguousComma(number.to_owned()).at_line(line)),
        None => Ok(series),
    }
}
