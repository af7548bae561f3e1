//! Tables that describe the same specimens, joined as the channels of one data set.

use std::collections::{HashMap, HashSet};

use ndarray::{Array3, Axis, s};

use crate::dataset::row_numbers;
use crate::{Dataset, Labels, Problem, Result, Rows, limits};

/// Which specimen a row describes: an id, or a class and a place among that class's rows.
type Key<'a> = (&'a str, usize);

/// Rows are matched by id if every table has ids, and otherwise by class and then in order: never by their
/// place in the file. Returns the rows that all tables have, and the id or class of each one left out.
pub fn join(tables: &[Dataset]) -> Result<(Dataset, Vec<String>)> {
    let first = tables.first().ok_or(Problem::Empty)?;
    let by_id = tables.iter().all(|table| table.ids != row_numbers(table.ids.len()));
    let keys = tables.iter().map(|table| keys(table, by_id)).collect::<Result<Vec<_>>>()?;
    let places: Vec<HashMap<Key, usize>> =
        keys.iter().map(|keys| keys.iter().copied().zip(0..).collect()).collect();
    let is_shared = |key: &&Key| places.iter().all(|places| places.contains_key(key));
    let shared: Vec<_> = keys[0].iter().filter(is_shared).collect();
    if shared.is_empty() {
        return Err(Problem::Unjoinable("no id or class is in all of the tables").in_file(&first.name));
    }
    let picks: Vec<Vec<_>> =
        places.iter().map(|places| shared.iter().map(|key| places[key]).collect()).collect();

    let mut labels =
        tables.iter().zip(&picks).filter_map(|(table, rows)| Some(picked(table.labels.as_ref()?, rows)));
    let first_labels = labels.next();
    if labels.any(|labels| Some(labels) != first_labels) {
        return Err(Problem::Unjoinable("the tables give one id different classes").in_file(&first.name));
    }
    let dataset = Dataset {
        name: tables.iter().map(|table| table.name.as_str()).collect::<Vec<_>>().join("+"),
        ids: picks[0].iter().map(|&row| first.ids[row].clone()).collect(),
        labels: first_labels,
        groups: tables
            .iter()
            .zip(&picks)
            .find_map(|(table, rows)| Some(picked(table.groups.as_ref()?, rows))),
        given_train_rows: None,
        rows: Rows::Series(channels(tables, &picks)?),
    };
    let mut reported = HashSet::new();
    let left_out = keys.iter().flatten().filter(|key| !is_shared(key) && reported.insert(**key));
    Ok((dataset, left_out.map(|(name, _)| (*name).to_owned()).collect()))
}

fn keys(table: &Dataset, by_id: bool) -> Result<Vec<Key<'_>>> {
    let refuse = |why| Err(Problem::Unjoinable(why).in_file(&table.name));
    let names: Vec<&str> = match &table.labels {
        _ if table.given_train_rows.is_some() => return refuse("it has a split: join its parts one by one"),
        _ if by_id => table.ids.iter().map(String::as_str).collect(),
        Some(labels) => labels.names().collect(),
        None => return refuse("rows are matched by id or by class, and it has neither"),
    };
    let mut counts = HashMap::new();
    Ok(names
        .into_iter()
        .map(|name| (name, *counts.entry(name).and_modify(|count| *count += 1).or_insert(0)))
        .collect())
}

fn picked(labels: &Labels, rows: &[usize]) -> Labels {
    Labels::from_names(
        &rows.iter().map(|&row| &labels.classes[labels.of_row[row] as usize]).collect::<Vec<_>>(),
    )
}

fn channels(tables: &[Dataset], picks: &[Vec<usize>]) -> Result<Array3<f32>> {
    let series = tables.iter().map(|table| match &table.rows {
        Rows::Series(series) => Ok(series),
        Rows::Images(_) => Err(Problem::Unjoinable("it holds pictures").in_file(&table.name)),
    });
    let series = series.collect::<Result<Vec<_>>>()?;
    let length = series.iter().map(|series| series.dim().2).max().unwrap_or(0);
    let shape = [picks[0].len(), series.iter().map(|series| series.dim().1).sum(), length];
    limits::VALUES.check(&shape)?;
    let (mut joined, mut first) = (Array3::from_elem(shape, f32::NAN), 0);
    for (series, rows) in series.into_iter().zip(picks) {
        let (_, channels, length) = series.dim();
        joined.slice_mut(s![.., first..first + channels, ..length]).assign(&series.select(Axis(0), rows));
        first += channels;
    }
    Ok(joined)
}
