//! Tables that say something about each row of a data set, such as its group or its fold.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use csv::ReaderBuilder;

use crate::error::{Locate, excerpt};
use crate::labels::class_name;
use crate::series::Row;
use crate::{Labels, Problem, Result, files};

const COLUMN_NAMES: [&str; 6] = ["group", "groups", "fold", "folds", "split", "set"];

/// A column of the table, in the order of the data set's rows.
struct Annotation {
    name: String,
    values: Labels,
}

/// For each repeat, the fold that tests each row, if one does.
#[derive(Debug, PartialEq)]
pub struct Folds {
    pub count: usize,
    pub lists: Vec<Vec<Option<u32>>>,
}

/// The group of each of the rows with these `ids`, from the only column or the named one.
pub fn read_groups(path: &Path, column: Option<&str>, ids: &[String]) -> Result<Labels> {
    let mut columns = read(path, ids).in_file(path)?;
    let is_named = |annotation: &Annotation, name: &str| annotation.name.eq_ignore_ascii_case(name);
    let place = match column {
        None if columns.len() == 1 => Ok(0),
        None => (columns.iter().position(|column| is_named(column, "group")))
            .ok_or(Problem::AmbiguousGroups(columns.len())),
        Some(name) => (columns.iter().position(|column| is_named(column, name)))
            .ok_or_else(|| Problem::NoGroupColumn(name.to_owned())),
    };
    Ok(columns.swap_remove(place.in_file(path)?).values)
}

/// A repeat from each column, or from those that are named as folds if any is.
pub fn read_folds(path: &Path, ids: &[String]) -> Result<Folds> {
    let mut columns = read(path, ids).in_file(path)?;
    let names_folds = |column: &Annotation| {
        ["fold", "split", "repeat"].iter().any(|word| column.name.to_lowercase().contains(word))
    };
    if columns.iter().any(names_folds) {
        columns.retain(names_folds);
    }
    let lists =
        columns.iter().map(|column| folds(&column.values)).collect::<Result<Vec<_>, _>>().in_file(path)?;
    let count = |list: &Vec<Option<u32>>| list.iter().flatten().max().map_or(0, |&last| last as usize + 1);
    match lists.first().map(count) {
        Some(first) if first > 0 && lists.iter().all(|list| count(list) == first) => {
            Ok(Folds { count: first, lists })
        }
        _ => Err(Problem::malformed("list of folds", "its columns must test rows in equally many folds")
            .in_file(path)),
    }
}

fn folds(Labels { classes: names, of_row }: &Labels) -> Result<Vec<Option<u32>>, Problem> {
    let is = |name: &str, words: &[&str]| words.iter().any(|word| name.eq_ignore_ascii_case(word));
    let only_trains = |name: &str| is(name, &["train", "training", "-1"]);
    let tests = |name: &str| is(name, &["test", "testing"]);
    let tested: Vec<_> = names.iter().filter(|name| !only_trains(name)).collect();
    if !tested.iter().any(|name| tests(name)) {
        let fold = |name| tested.iter().position(|tested| *tested == name).map(|fold| fold as u32);
        let folds: Vec<_> = names.iter().map(fold).collect();
        return Ok(of_row.iter().map(|&name| folds[name as usize]).collect());
    }
    match tested.iter().find(|name| !tests(name)) {
        Some(other) => Err(Problem::malformed(
            "list of folds",
            format!("{:?} is neither train nor test", excerpt(other)),
        )),
        None => Ok(of_row.iter().map(|&name| tests(&names[name as usize]).then_some(0)).collect()),
    }
}

/// At least one column.
fn read(path: &Path, ids: &[String]) -> Result<Vec<Annotation>> {
    let text = files::read_text(path)?;
    let last_line = files::filled_lines(&text).last().map_or("", |(_, line)| line);
    let delimiter = b"\t;,".iter().copied().find(|mark| last_line.as_bytes().contains(mark)).unwrap_or(b'\t');
    let mut lines = Row::split(&text, 0, ReaderBuilder::new().delimiter(delimiter))?;
    let width = lines.iter().map(Row::filled_width).max().ok_or(Problem::Empty)?;
    let titles = lines.iter().take_while(|line| line.filled_width() < width.min(2)).count();
    let lines = lines.split_off(titles);

    // Among several columns, one that never repeats can only say which row a line is about.
    let is_distinct = |&column: &usize| {
        lines.iter().map(|line| line.cell(column)).collect::<HashSet<_>>().len() == lines.len()
    };
    let keys: Vec<_> = (0..width).filter(is_distinct).take(width - 1).collect();
    let counts_lines = |column: usize| {
        let cells = lines.iter().skip(lines.len().saturating_sub(ids.len())).map(|line| line.cell(column));
        cells.eq((0..ids.len()).map(|number| number.to_string()))
    };
    let order = match keys.iter().map(|&key| by_id(&lines, key, ids)).reduce(Result::or) {
        Some(Ok(order)) => order,
        Some(Err(error)) if !keys.iter().all(|&key| counts_lines(key)) => return Err(error.into()),
        _ => by_position(&lines, ids.len())?,
    };

    let header = lines.first().filter(|_| !order.contains(&0));
    let annotation = |column: usize| {
        let value = |&at: &usize| lines[at].name_in(column);
        let values = Labels::from_names(&order.iter().map(value).collect::<Result<Vec<_>>>()?);
        Ok(Annotation { name: header.map_or("", |header| header.cell(column)).to_owned(), values })
    };
    (0..width).filter(|column| !keys.contains(column)).map(annotation).collect()
}

/// Each row's line, when the lines follow the rows.
fn by_position(lines: &[Row], rows: usize) -> Result<Vec<usize>, Problem> {
    let is_name = |cell: &str| COLUMN_NAMES.iter().any(|name| cell.eq_ignore_ascii_case(name));
    // A header's names do not recur below it. Otherwise a list that is one too long would shift every row.
    let has_header = lines.split_first().is_some_and(|(first, rest)| {
        let is_word = |cell: &str| cell.parse::<f64>().is_err();
        let is_unique = |cell: &str| !rest.iter().any(|line| line.filled_cells().any(|other| other == cell));
        first
            .filled_cells()
            .any(|cell| is_unique(cell) && (is_name(cell) || (is_word(cell) && rest.len() == rows)))
    });
    let first = usize::from(has_header);
    match lines.len() - first {
        found if found == rows => Ok((first..lines.len()).collect()),
        found => Err(Problem::WrongCount { found, expected: rows, unit: "lines, one for each row," }),
    }
}

/// Each row's line, by its id in the `key` column. A picture's file name or stem will do if it is unique.
fn by_id(lines: &[Row], key: usize, ids: &[String]) -> Result<Vec<usize>, Problem> {
    let spellings: [fn(&str) -> String; 3] = [
        |id| id.to_owned(),
        |id| files::name(Path::new(id)).into_owned(),
        |id| files::stem(Path::new(id)).into_owned(),
    ];
    let attempt = |spell: fn(&str) -> String| {
        let cells = lines.iter().map(|line| spell(&class_name(&line.cell(key).replace('\\', "/"))));
        let mut places: HashMap<_, _> = cells.zip(0..).collect();
        let is_unambiguous = places.len() == lines.len();
        ids.iter()
            .map(|id| places.remove(&spell(&class_name(id))).filter(|_| is_unambiguous))
            .collect::<Vec<_>>()
    };
    let best = spellings
        .into_iter()
        .map(attempt)
        .min_by_key(|order| order.iter().filter(|line| line.is_none()).count());
    best.into_iter()
        .flatten()
        .zip(ids)
        .map(|(line, id)| line.ok_or_else(|| Problem::UnlistedRow(excerpt(id))))
        .collect()
}
