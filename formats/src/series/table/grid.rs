//! Cuts text into a rectangle of cells.

use std::collections::BTreeMap;

use csv::{ReaderBuilder, StringRecord};

use super::header;
use crate::error::excerpt;
use crate::labels::class_name;
use crate::{Problem, ReadOptions, Result};

pub(crate) struct Grid {
    pub(crate) names: Option<Vec<String>>,
    /// At least one.
    pub(crate) rows: Vec<Row>,
    pub(crate) width: usize,
    pub(crate) delimiter: u8,
}

pub(crate) struct Row {
    pub(crate) line: usize,
    cells: StringRecord,
}

impl Grid {
    pub(super) fn parse(text: &str, options: &ReadOptions) -> Result<Self> {
        let delimiter = delimiter(text);
        let mut rows = Row::split(text, 0, ReaderBuilder::new().delimiter(delimiter))?;
        if delimiter == b' ' {
            // Columns are aligned with runs of spaces.
            for row in &mut rows {
                row.cells = row.cells.iter().filter(|cell| !cell.is_empty()).collect();
            }
        }
        // A separator at the end of every line adds no column.
        let width = usual_width(&rows).min(rows.iter().map(Row::filled_width).max().unwrap_or(0));
        let names = header::take(&mut rows, width, options)?;
        if let Some((last, others)) = rows.split_last()
            && last.is_totals()
            && !others.iter().any(Row::is_totals)
        {
            return Err(Problem::TotalsRow.at_line(last.line));
        }
        Self::new(names, rows, width, delimiter)
    }

    pub(crate) fn new(
        names: Option<Vec<String>>,
        rows: Vec<Row>,
        width: usize,
        delimiter: u8,
    ) -> Result<Self> {
        if rows.is_empty() {
            return Err(Problem::Empty.into());
        }
        rows.iter().try_for_each(|row| row.check_width(width))?;
        Ok(Self { names, rows, width, delimiter })
    }

    pub(super) fn name(&self, column: usize) -> Option<&str> {
        self.names.as_ref()?.get(column).map(String::as_str)
    }

    /// A column as messages name it.
    pub(super) fn describe(&self, column: usize) -> String {
        match self.name(column) {
            Some(name) => format!("column {} ({:?})", column + 1, excerpt(name)),
            None => format!("column {}", column + 1),
        }
    }
}

impl Row {
    /// The rows that hold anything, from text that comes after `lines_before` lines of its file.
    pub(crate) fn split(text: &str, lines_before: usize, dialect: &mut ReaderBuilder) -> Result<Vec<Self>> {
        let mut reader = dialect.has_headers(false).flexible(true).from_reader(text.as_bytes());
        let (mut rows, mut cells) = (Vec::new(), StringRecord::new());
        while reader.read_record(&mut cells).map_err(|cause| Problem::malformed("table", cause))? {
            // A record's own position precedes the blank lines above it, so count back from its end.
            let line = lines_before + reader.position().line() as usize - 1;
            let row = Self { line, cells: cells.clone() };
            if row.filled_width() > 0 {
                rows.push(row);
            }
        }
        Ok(rows)
    }

    pub(crate) fn cell(&self, column: usize) -> &str {
        self.cells.get(column).unwrap_or_default().trim()
    }

    /// A cell that names a group or a fold, spelled as a class would be.
    pub(crate) fn name_in(&self, column: usize) -> Result<String> {
        match self.cell(column) {
            "" => Err(Problem::EmptyCell(column + 1).at_line(self.line)),
            name => Ok(class_name(name)),
        }
    }

    pub(crate) fn filled_cells(&self) -> impl Iterator<Item = &str> {
        self.cells.iter().map(str::trim).filter(|cell| !cell.is_empty())
    }

    pub(super) fn check_width(&self, width: usize) -> Result<()> {
        if (self.filled_width()..=self.cells.len()).contains(&width) {
            return Ok(());
        }
        Err(Problem::WrongCount { found: self.cells.len(), expected: width, unit: "cells" }
            .at_line(self.line))
    }

    /// The width without empty cells at the end.
    pub(crate) fn filled_width(&self) -> usize {
        (0..self.cells.len()).rfind(|&column| !self.cell(column).is_empty()).map_or(0, |column| column + 1)
    }

    fn is_totals(&self) -> bool {
        ["total", "totals", "sum"].iter().any(|word| self.cell(0).eq_ignore_ascii_case(word))
    }
}

/// The separator in most of the last lines, which are clear of titles. Commas come last because they
/// also occur within numbers.
fn delimiter(text: &str) -> u8 {
    let has_digit = |line: &&str| line.contains(|c: char| c.is_ascii_digit());
    let sample: Vec<&str> = text.lines().rev().filter(has_digit).take(20).collect();
    let separates = |mark: &u8| {
        let outside_quotes =
            |line: &&&str| line.split('"').step_by(2).any(|part| part.as_bytes().contains(mark));
        sample.iter().filter(outside_quotes).count() * 2 >= sample.len()
    };
    b"\t;,".iter().copied().find(separates).unwrap_or(b' ')
}

/// The width of the rows that hold the most cells between them.
fn usual_width(rows: &[Row]) -> usize {
    let mut cells_by_width = BTreeMap::new();
    for width in rows.iter().map(|row| row.cells.len()) {
        *cells_by_width.entry(width).or_insert(0) += width;
    }
    cells_by_width.into_iter().max_by_key(|&(_, cells)| cells).map_or(0, |(width, _)| width)
}
