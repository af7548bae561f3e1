//! What a column's name and cells say about it.

use std::collections::HashSet;

use super::{Grid, header, strays};
use crate::number::{is_gap, parse_number, parse_whole};

/// Fewer whole numbers than this may count up by chance.
const FEWEST_COUNTED: usize = 5;

#[derive(Clone, Copy)]
pub(super) struct Column<'a> {
    grid: &'a Grid,
    pub(super) index: usize,
}

impl<'a> Column<'a> {
    pub(super) fn all(grid: &'a Grid) -> Vec<Self> {
        (0..grid.width).map(|index| Self { grid, index }).collect()
    }

    pub(super) fn name(self) -> Option<&'a str> {
        self.grid.name(self.index)
    }

    pub(super) fn describe(self) -> String {
        self.grid.describe(self.index)
    }

    pub(super) fn cells(self) -> impl Iterator<Item = &'a str> {
        self.grid.rows.iter().map(move |row| row.cell(self.index))
    }

    /// Named like `t12` or `450nm`, as the points of a series are.
    pub(super) fn is_numbered(self) -> bool {
        self.name()
            .is_some_and(|name| name.contains(|c: char| c.is_ascii_digit()) && !header::is_id_name(name))
    }

    /// A name like `t12`, as its word and its number.
    pub(super) fn position(self) -> Option<(&'a str, usize)> {
        let name = self.name()?;
        let word = name.trim_end_matches(|letter: char| letter.is_ascii_digit());
        Some((word, name[word.len()..].parse().ok()?))
    }

    pub(super) fn has_label_name(self) -> bool {
        self.name().is_some_and(header::is_label_name)
    }

    pub(super) fn has_id_name(self) -> bool {
        self.name().is_some_and(|name| header::is_id_name(name) || (name.is_empty() && self.index == 0))
    }

    /// Only `id` is taken at its word: a `name` or `class_id` that repeats may be the label.
    pub(super) fn is_named_id(self) -> bool {
        self.has_id_name()
            && (self.name().is_some_and(|name| name.eq_ignore_ascii_case("id")) || !self.repeats())
    }

    pub(super) fn distinct(self) -> usize {
        self.cells().collect::<HashSet<_>>().len()
    }

    pub(super) fn repeats(self) -> bool {
        self.distinct() < self.grid.rows.len()
    }

    /// Neither constant nor different in every row.
    pub(super) fn groups_rows(self) -> bool {
        (2..self.grid.rows.len()).contains(&self.distinct())
    }

    /// Mostly not numbers. One bad cell leaves a column numeric, so that the cell gets reported.
    pub(super) fn is_text(self) -> bool {
        let texts = self.cells().filter(|cell| !is_gap(cell) && parse_number(cell).is_none());
        texts.count() * 2 > self.grid.rows.len()
    }

    /// Words throughout, unlike numbers with units.
    pub(super) fn is_words(self) -> bool {
        let is_word = |cell: &str| cell.starts_with(char::is_alphabetic) && !is_gap(cell);
        self.cells().all(|cell| cell.is_empty() || is_word(cell))
    }

    /// Distinct codes such as `s01`, or a count of the rows. These seldom name classes.
    pub(super) fn looks_like_ids(self) -> bool {
        let codes = self.is_text() && self.cells().all(|cell| cell.contains(|c: char| c.is_ascii_digit()));
        let numbers: Option<Vec<_>> = self.cells().map(parse_whole).collect();
        let counts_up = numbers.is_some_and(|numbers| {
            numbers.len() >= FEWEST_COUNTED && numbers.windows(2).all(|pair| pair[1] == pair[0] + 1)
        });
        (codes && !self.repeats())
            || (counts_up && (!self.is_numbered() || self.grid.rows.len() >= strays::FEWEST_ROWS))
    }

    pub(super) fn is_whole(self) -> bool {
        self.cells().all(|cell| parse_whole(cell).is_some())
    }

    /// Whether the cells could name the rows of a table whose other columns are `rest`.
    pub(super) fn could_be_ids(self, rest: &[Self]) -> bool {
        let unnamed_among_several = self.name().is_none() && self.grid.rows.len() > 1;
        let whole_among_fractions = || unnamed_among_several && self.is_whole() && have_fractions(rest);
        self.looks_like_ids() || (!self.repeats() && (self.is_text() || whole_among_fractions()))
    }
}

pub(super) fn have_fractions(columns: &[Column]) -> bool {
    columns
        .iter()
        .flat_map(|column| column.cells())
        .filter_map(parse_number)
        .any(|number| number.fract() != 0.0)
}
