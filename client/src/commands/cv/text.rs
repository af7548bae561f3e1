//! The results for a terminal.

use arbora_learn::metrics::ClassScore;

use super::findings::{Entry, METRICS, Study, entries, plus_minus};
use super::standings::{Standings, Test};
use super::tables::{self, Score};
use crate::output::table;

/// In a larger job, folds and classes would bury the summary. The JSON and the report have them.
const MOST_DETAILED_STUDIES: usize = 3;
const MOST_DETAILED_LINES: usize = 30;

pub fn describe(studies: &[Study], standings: &Standings) -> String {
    let detailed =
        studies.iter().filter(|_| standings.rows.len() == 1 && studies.len() <= MOST_DETAILED_STUDIES);
    let mut parts: Vec<_> = detailed.flat_map(|study| [folds(study), classes(study)]).flatten().collect();
    parts.push(summary(studies));
    if !standings.tests.is_empty() {
        let tests = table(&Test::HEADER, standings.tests.iter().map(|test| test.cells().concat()));
        parts.push(format!("corrected resampled t-test of accuracy\n{tests}"));
    }
    if standings.has_saved || (standings.rows.len() > 1 && standings.methods.len() > 1) {
        parts.push(comparison(standings));
    }
    parts.join("\n\n")
}

fn summary(studies: &[Study]) -> String {
    let mut header = vec!["data set", "model", "head"];
    header.extend(METRICS.map(|(name, _)| name));
    header.extend(entries(studies).any(|entry| entry.choices().is_some()).then_some("chosen"));
    let row = |entry: Entry| {
        let names = [entry.study.set.name.clone(), entry.study.name(), entry.scores.head.to_string()];
        let scores = METRICS.map(|(_, metric)| plus_minus(entry.spread(metric), 4));
        names.into_iter().chain(scores).chain(entry.choices()).collect()
    };
    table(&header, entries(studies).map(row))
}

fn folds(study: &Study) -> Option<String> {
    let lines = study
        .entries()
        .next()?
        .scores
        .folds
        .iter()
        .map(|fold| vec![fold.repeat.to_string(), fold.fold.to_string()]);
    let cells = |entry: Entry| {
        entry
            .scores
            .folds
            .iter()
            .map(|fold| format!("{:.4} / {:.4}", fold.accuracy, fold.macro_average.f1))
            .collect()
    };
    by_head(study, "accuracy / macro-F1", &["repeat", "fold"], lines.collect(), cells)
}

fn classes(study: &Study) -> Option<String> {
    let lines = study.set.classes.iter().map(|class| vec![class.clone()]);
    let cell = |(_, ClassScore { precision, recall, f1, .. }): (&str, _)| {
        format!("{precision:.3} / {recall:.3} / {f1:.3}")
    };
    let cells = |entry: Entry| entry.per_class().into_iter().map(cell).collect();
    by_head(study, "precision / recall / F1", &["class"], lines.collect(), cells)
}

/// Adds a column for each head to the `lines`, unless they are too few or too many to be worth a table.
fn by_head(
    study: &Study,
    title: &str,
    header: &[&str],
    mut lines: Vec<Vec<String>>,
    cells: impl Fn(Entry) -> Vec<String>,
) -> Option<String> {
    let heads: Vec<_> = study.entries().map(|entry| entry.scores.head.to_string()).collect();
    let header: Vec<_> = header.iter().copied().chain(heads.iter().map(String::as_str)).collect();
    for entry in study.entries() {
        lines.iter_mut().zip(cells(entry)).for_each(|(line, cell)| line.push(cell));
    }
    let is_worth_it = (2..=MOST_DETAILED_LINES).contains(&lines.len());
    is_worth_it.then(|| format!("{}, {}: {title}\n{}", study.set.name, study.name(), table(&header, lines)))
}

fn comparison(standings: &Standings) -> String {
    let cell =
        |score: Option<Score>| score.map_or("-".to_owned(), |score| format!("{:.4}", score.value.mean));
    let row = |(name, scores): tables::Row| [name].into_iter().chain(scores.into_iter().map(cell)).collect();
    let header = tables::header(standings);
    let header: Vec<_> = header.iter().map(String::as_str).collect();
    format!("accuracy\n{}", table(&header, tables::rows(standings).into_iter().map(row)))
}
