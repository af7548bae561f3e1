//! Weka's ARFF format: a table with declared columns. A relational column holds a row's channels.

use super::table::{self, Grid, Row};
use super::{SeriesRows, dataset, parse_channel, statements};
use crate::error::Locate;
use crate::{Dataset, LabelColumn, Problem, ReadOptions, Result};

struct Attribute<'a> {
    name: &'a str,
    kind: Kind,
}

#[derive(PartialEq)]
enum Kind {
    Nominal,
    Relational,
    Other,
}

pub(super) fn parse(text: &str, options: &ReadOptions) -> Result<Dataset> {
    let (attributes, data_line) = parse_header(text)?;
    let data_start: usize = text.split_inclusive('\n').take(data_line).map(str::len).sum();
    let data = &text[data_start..];
    let first_quote = statements(data).find_map(|(_, row)| row.bytes().find(|byte| b"'\"".contains(byte)));
    let mut dialect = csv::ReaderBuilder::new();
    dialect.quote(first_quote.unwrap_or(b'\'')).comment(Some(b'%'));

    let names = attributes.iter().map(|attribute| attribute.name.to_owned()).collect();
    let rows = Row::split(data, data_line, &mut dialect)?;
    let grid = Grid::new(Some(names), rows, attributes.len(), b',')?;

    let nominal = attributes.iter().rposition(|attribute| attribute.kind == Kind::Nominal);
    // Weka takes the last attribute as the target, so one that is not nominal is a quantity.
    if nominal.is_none() && options.label.is_none() && options.needs_labels() {
        return Err(Problem::Regression.into());
    }
    let Some(relational) = attributes.iter().position(|attribute| attribute.kind == Kind::Relational) else {
        let declared = nominal.map(|column| LabelColumn::Named(attributes[column].name.to_owned()));
        let options = ReadOptions { label: options.label.clone().or(declared), ..options.clone() };
        return table::to_dataset(&grid, false, &options);
    };

    let mut series = SeriesRows::default();
    for row in &grid.rows {
        let channels = row.cell(relational).split("\\n").map(|channel| parse_channel(channel.split(',')));
        channels.collect::<Result<_, _>>().and_then(|channels| series.push(channels)).at_line(row.line)?;
    }
    let labels = nominal.filter(|_| !options.ignores_labels()).map(|column| table::labels(&grid, column));
    Ok(dataset(series.padded()?, labels.transpose()?))
}

/// The outer attributes, and the line of `@data`.
fn parse_header(text: &str) -> Result<(Vec<Attribute<'_>>, usize)> {
    let mut attributes = Vec::new();
    let mut inside_relation = false;
    for (number, line) in statements(text) {
        let (keyword, rest) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
        match keyword.to_lowercase().as_str() {
            "@data" => return Ok((attributes, number)),
            "@end" => inside_relation = false,
            "@attribute" if !inside_relation => {
                let attribute = parse_attribute(rest.trim());
                inside_relation = attribute.kind == Kind::Relational;
                attributes.push(attribute);
            }
            "@attribute" | "@relation" => {}
            _ => return Err(Problem::malformed("ARFF file", "expected @attribute or @data").at_line(number)),
        }
    }
    Err(Problem::Empty.into())
}

fn parse_attribute(declaration: &str) -> Attribute<'_> {
    let (name, kind) = match declaration.split_once('{') {
        Some((name, _)) => (name, Kind::Nominal),
        None => match declaration.rsplit_once(char::is_whitespace) {
            Some((name, kind)) if kind.eq_ignore_ascii_case("relational") => (name, Kind::Relational),
            Some((name, _)) => (name, Kind::Other),
            None => (declaration, Kind::Other),
        },
    };
    Attribute { name: name.trim().trim_matches(['\'', '"']), kind }
}
