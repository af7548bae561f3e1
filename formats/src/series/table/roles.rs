//! Decides which columns are the id, the label and the values: by the user's option, else by the
//! header, else by the model's shape and the cells.

use super::column::{Column, have_fractions};
use super::{Grid, strays};
use crate::{LabelColumn, Problem, ReadOptions};

pub(super) struct Roles {
    pub(super) id: Option<usize>,
    pub(super) label: Option<usize>,
    pub(super) group: Option<usize>,
    pub(super) values: Vec<usize>,
}

impl Roles {
    pub(super) fn assign(grid: &Grid, from_archive: bool, options: &ReadOptions) -> Result<Self, Problem> {
        let mut all = Column::all(grid);
        let find_group =
            |name: &String| find_named(&all, name).map_err(|_| Problem::NoGroupColumn(name.clone()));
        let group = options.group.as_ref().map(find_group).transpose()?.map(|column| column.index);
        all.retain(|column| Some(column.index) != group);
        let (mut ids, rest): (Vec<_>, Vec<_>) = all.iter().partition(|column: &&Column| column.is_named_id());
        let (asides, mut values) = split_asides(&rest);
        let spare =
            |values: &[Column]| options.model_shape.and_then(|(_, length)| values.len().checked_sub(length));

        let label = match &options.label {
            Some(LabelColumn::None) => None,
            Some(LabelColumn::Named(name)) => Some(find_named(&all, name)?),
            Some(LabelColumn::Last) => rest.last().copied(),
            Some(LabelColumn::First) => {
                rest.get(usize::from(ids.is_empty() && id_precedes_label(&rest))).copied()
            }
            None => match label_by_header(&asides)? {
                None if spare(&values) == Some(0) => None,
                None => label_by_cells(&values, from_archive)?,
                named => named,
            },
        };
        let (label_column, label) = (label, label.map(|column| column.index));
        values.retain(|column| Some(column.index) != label);

        if let [first, others @ ..] = values.as_slice() {
            let leads = first.index == 0;
            let is_id = match spare(&values) {
                Some(0) => false,
                Some(1) if first.is_whole() && !first.repeats() => leads,
                _ => leads && first.could_be_ids(others),
            };
            if is_id {
                ids.push(values.remove(0));
            }
        }
        if !from_archive {
            ids.extend(strays::remove(
                &mut values,
                label_column,
                options.model_shape.map_or(0, |(_, length)| length),
            ));
        }
        put_in_order(&mut values);
        // An index that a program added gives way to an id that the user named.
        ids.sort_by_key(|column| column.name() == Some(""));
        ids.extend(asides.iter().filter(|column| column.index == 0 && !column.repeats()));
        let id = ids.iter().map(|column| column.index).find(|&column| Some(column) != label);
        Ok(Self { id, label, group, values: values.iter().map(|column| column.index).collect() })
    }
}

/// Columns that count the series' positions go in that order, though a program sorted them as `t1, t10, t2`.
fn put_in_order(values: &mut [Column]) {
    let Some(mut positions) = values.iter().map(|column| column.position()).collect::<Option<Vec<_>>>()
    else {
        return;
    };
    positions.sort_unstable();
    if let Some(&(word, first @ 0..=2)) = positions.first()
        && positions.into_iter().eq((first..first + values.len()).map(|number| (word, number)))
    {
        values.sort_by_key(|column| column.position());
    }
}

/// The columns that the header shows are no part of the series, and the others.
fn split_asides<'a>(columns: &[Column<'a>]) -> (Vec<Column<'a>>, Vec<Column<'a>>) {
    let count = |test: fn(Column<'a>) -> bool| columns.iter().filter(|&&column| test(column)).count();
    let unexplained = count(|column| !column.is_numbered() && !column.has_label_name() && !column.is_words());
    let series_is_numbered = count(Column::is_numbered) >= 2 * unexplained;
    columns.iter().partition(|column: &&Column| {
        column.name().is_some()
            && !column.is_numbered()
            && (series_is_numbered || column.has_label_name() || column.has_id_name() || column.is_words())
    })
}

fn find_named<'a>(columns: &[Column<'a>], name: &str) -> Result<Column<'a>, Problem> {
    let exact = columns.iter().find(|column| column.name() == Some(name));
    let folded =
        || columns.iter().find(|column| column.name().is_some_and(|own| own.eq_ignore_ascii_case(name)));
    exact.or_else(folded).copied().ok_or_else(|| Problem::NoSuchColumn(name.to_owned()))
}

fn label_by_header<'a>(asides: &[Column<'a>]) -> Result<Option<Column<'a>>, Problem> {
    let mut candidates = asides.to_vec();
    prefer(&mut candidates, Column::has_label_name);
    prefer(&mut candidates, Column::repeats);
    candidates.retain(|column| column.has_label_name() || !column.looks_like_ids());
    only(&candidates)
}

/// Looks for the label at both ends of the table.
fn label_by_cells<'a>(columns: &[Column<'a>], from_archive: bool) -> Result<Option<Column<'a>>, Problem> {
    let Some(&start) = columns.first() else { return Ok(None) };
    // An archive set with one row a class has labels that count up, as ids do.
    let starts_with_id = id_precedes_label(columns) || (start.looks_like_ids() && !from_archive);
    let columns = &columns[usize::from(starts_with_id)..];
    let ends_with_id =
        matches!(columns, [first, _, .., last] if first.groups_rows() && last.looks_like_ids());
    let columns = &columns[..columns.len() - usize::from(ends_with_id)];
    let &[first, ref inner @ .., last] = columns else { return Ok(None) };

    let mut ends = vec![first, last];
    ends.retain(|end| end.is_text() || end.is_whole());
    let among_fractions = have_fractions(inner);
    let last_is_clear = last.is_text() || (among_fractions && last.is_whole());
    if last_is_clear && last.groups_rows() && first.could_be_ids(inner) {
        return Ok(Some(last));
    }
    prefer(&mut ends, Column::is_text);
    if !among_fractions {
        // Among counts, labels stand out only by having far fewer values than the column beside them.
        let beside = |end: Column| columns[if end.index == first.index { 1 } else { columns.len() - 2 }];
        prefer(&mut ends, |end| end.distinct() > 1 && end.distinct() * 2 <= beside(end).distinct());
    }
    // A constant, such as a series' final zero, tells no classes apart.
    prefer(&mut ends, |end| end.distinct() > 1);
    prefer(&mut ends, |end| from_archive && end.index == first.index);
    only(&ends)
}

/// Whether a table starts with an id column and then a label column.
fn id_precedes_label(columns: &[Column]) -> bool {
    let [first, second, values @ ..] = columns else { return false };
    let numbers_classes = || second.is_whole() && second.groups_rows() && have_fractions(values);
    (second.is_text() || numbers_classes()) && first.could_be_ids(values)
}

/// Keeps the candidates that have `evidence` for them, unless none has.
fn prefer<'a>(candidates: &mut Vec<Column<'a>>, evidence: impl Fn(Column<'a>) -> bool) {
    if candidates.iter().any(|&column| evidence(column)) {
        candidates.retain(|&column| evidence(column));
    }
}

fn only<'a>(candidates: &[Column<'a>]) -> Result<Option<Column<'a>>, Problem> {
    match candidates {
        [] | [_] => Ok(candidates.first().copied()),
        _ => {
            Err(Problem::AmbiguousLabel(candidates.iter().take(5).map(|column| column.describe()).collect()))
        }
    }
}
