//! `--report`: the results as one page.

mod charts;

use arbora_learn::Seed;
use arbora_learn::metrics::ClassScore;
use arbora_page::{Cell, Page, code, columns, details, facts, figure, headlines, notes, table};
use arbora_proto::Blobs;
use arbora_tasks::Result;
use maud::{Markup, html};

use super::findings::{self, Entry, Failure, METRICS, Model, Study, by_set, entries, plus_minus};
use super::standings::{Standings, Test};
use super::tables::{self, Score};

/// With more data sets than this, all details start folded.
const OPEN_SETS: usize = 3;

pub struct Report<'a> {
    pub studies: &'a [Study<'a>],
    pub standings: &'a Standings,
    pub failures: &'a [Failure],
    pub models: &'a [Model],
    pub command: &'a str,
    pub seed: Seed,
}

impl Report<'_> {
    pub async fn render(&self, blobs: &Blobs) -> Result<String> {
        let models: Vec<_> = self.models.iter().map(|model| model.name.as_str()).collect();
        let subject = match &self.standings.rows[..] {
            [(only, _)] => only.clone(),
            several => format!("{} data sets", several.len()),
        };
        let mut page = Page::new(
            format!("Cross-validation on {subject}"),
            format!("{}, with seed {}", models.join(", "), self.seed.0),
        );

        let problems =
            self.failures.iter().map(|failure| &failure.fault.message).chain(&self.standings.notes);
        let problems: Vec<_> = problems.collect();
        if !problems.is_empty() {
            page.section("Left out", notes(problems));
        }
        if self.standings.rows.len() > 1 || self.standings.has_saved {
            page.section("Comparison", self.comparison());
        }
        for studies in by_set(self.studies) {
            page.section(
                &studies[0].set.name,
                self.dataset(studies, &studies[0].set.rows.download(blobs).await?),
            );
        }
        Ok(page.section("Reproducing this", self.settings()).render())
    }

    fn comparison(&self) -> Markup {
        let cell = |score: Option<Score>| match score {
            Some(Score { value, is_best: true }) => Cell::Best(plus_minus(value, 3)),
            Some(Score { value, .. }) => Cell::Number(plus_minus(value, 3)),
            None => Cell::Number("–".to_owned()),
        };
        let row = |(name, scores): tables::Row| {
            [Cell::Text(name)].into_iter().chain(scores.into_iter().map(cell)).collect()
        };
        html! {
            p { "Accuracy on the same test rows, with the best in bold. Rank 1 is the best." }
            (table(&tables::header(self.standings), tables::rows(self.standings).into_iter().map(row)))
        }
    }

    fn dataset(&self, studies: &[Study], rows: &[(String, u32)]) -> Markup {
        let set = studies[0].set;
        let Some(best) = most_accurate(entries(studies)) else { return html! {} };
        let figures =
            [METRICS[0], METRICS[3]].map(|(name, metric)| (name, format!("{:.3}", best.spread(metric).mean)));
        let tests: Vec<_> = self.standings.tests.iter().filter(|test| test.dataset == set.name).collect();
        html! {
            (headlines(figures.into_iter().chain([("most accurate", best.method()), ("classes", set.classes.len().to_string())])))
            p { "Mean and standard deviation over " (set.protocol.description) ". Precision, recall and F1 are averaged over the classes." }
            (scores(studies, best))
            (notes(findings::notes(studies)))
            (columns(charts::sweeps(studies)))
            @if !tests.is_empty() { (details("Is the best really better?", significance(&tests))) }
            @for study in studies {
                details open[std::ptr::eq(study, best.study) && self.standings.rows.len() <= OPEN_SETS] {
                    summary { (study.name()) " in detail" }
                    (detail(study, rows))
                }
            }
        }
    }

    fn settings(&self) -> Markup {
        html! {
            p { "The same files, command and version give the same results on any number of like workers." }
            (code(self.command))
            (facts([("seed", self.seed.0.to_string()), ("version", env!("CARGO_PKG_VERSION").to_owned())]))
            @for Model { name, candidate, choices } in self.models {
                (details(format!("The recipe of {name}"), html! {
                    @if choices.len() > 1 { p { "Each fold chose among: " (choices.join("; ")) ". This is the first." } }
                    @if let Some(recipe) = candidate.variants.first() { (code(&recipe.to_toml())) }
                }))
            }
        }
    }
}

fn most_accurate<'a>(entries: impl Iterator<Item = Entry<'a>>) -> Option<Entry<'a>> {
    entries.min_by(|a, b| b.accuracy().mean.total_cmp(&a.accuracy().mean))
}

fn scores(studies: &[Study], best: Entry) -> Markup {
    let has_choices = entries(studies).any(|entry| entry.choices().is_some());
    let mut header = vec!["method"];
    header.extend(METRICS.map(|(name, _)| name).into_iter().chain(has_choices.then_some("chosen")));
    let row = |entry: Entry| {
        let number = if std::ptr::eq(entry.scores, best.scores) { Cell::Best } else { Cell::Number };
        let mut cells = vec![Cell::Text(entry.method())];
        cells.extend(METRICS.map(|(_, metric)| number(plus_minus(entry.spread(metric), 3))));
        cells.extend(has_choices.then(|| Cell::Text(entry.choices().unwrap_or_default())));
        cells
    };
    table(&header, entries(studies).map(row))
}

fn significance(tests: &[&Test]) -> Markup {
    let row = |test: &&Test| {
        let [names, numbers] = test.cells();
        names.into_iter().skip(1).map(Cell::Text).chain(numbers.map(Cell::Number)).collect()
    };
    html! {
        p { "The corrected resampled t-test of accuracy. p is two-sided, and is not adjusted for the number of comparisons." }
        (table(&Test::HEADER[1..], tests.iter().map(row)))
    }
}

fn detail(study: &Study, rows: &[(String, u32)]) -> Markup {
    let Some(best) = most_accurate(study.entries()) else { return html! {} };
    let learned = |entry| {
        let charts: Vec<_> = charts::features(entry, rows).into_iter().chain(charts::curves(entry)).collect();
        html! { @if !charts.is_empty() { h3 { "What was learned" } (columns(charts)) } }
    };
    html! {
        h3 { "Classes, with the " (best.scores.head) " head" }
        (classes(best))
        (learned(best))
        @for other in study.entries().filter(|entry| entry.scores.head != best.scores.head) {
            (details(format!("With the {} head", other.scores.head), html! {
                (classes(other))
                // Heads may share one network.
                @if other.scores.map != best.scores.map { (learned(other)) }
            }))
        }
    }
}

fn classes(entry: Entry) -> Markup {
    let row = |(name, ClassScore { precision, recall, f1, rows }): (&str, _)| {
        vec![
            Cell::Text(name.to_owned()),
            Cell::Share(precision),
            Cell::Share(recall),
            Cell::Share(f1),
            Cell::Number(rows.to_string()),
        ]
    };
    let scores =
        table(&["class", "precision", "recall", "F1", "tested"], entry.per_class().into_iter().map(row));
    columns(
        [figure(scores, "Over the test rows of all folds together.")]
            .into_iter()
            .chain(charts::confusion(entry)),
    )
}
