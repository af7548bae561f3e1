//! A table that is not of series, whose reader finds its columns by name.

use std::path::Path;

use super::{Grid, Row};
use crate::error::Locate;
use crate::{ReadOptions, Result, files};

pub struct Table {
    /// None, if there is no header.
    pub names: Vec<String>,
    /// Each row's line, and a cell for each column.
    pub rows: Vec<(usize, Vec<String>)>,
}

pub fn read_table(path: &Path) -> Result<Table> {
    let grid = Grid::parse(&files::read_text(path)?, &ReadOptions::default()).in_file(path)?;
    let cells = |row: &Row| (row.line, (0..grid.width).map(|column| row.cell(column).to_owned()).collect());
    Ok(Table { rows: grid.rows.iter().map(cells).collect(), names: grid.names.unwrap_or_default() })
}
