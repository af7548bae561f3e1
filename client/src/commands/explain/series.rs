//! The page for a model of series: Grad-CAM on each curve and outline, and each class's ideal series.

use arbora_formats::{Rows, write_whole};
use arbora_learn::series::{Ideal, Relevance};
use arbora_learn::{Description, Input, Model, Recipe};
use arbora_page::{Chart, Colour, Page, Series, columns, gallery, titled};
use arbora_plans::explain::{ExplainSeries, Explanation, Shown};
use arbora_tasks::outlines::Traced;
use arbora_tasks::{Blob, Result, Values};
use maud::{Markup, html};
use ndarray::{Array1, ArrayRef1, ArrayRef2, Axis};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::Subject;
use crate::delivery::{Delivery, Destination};
use crate::inputs::series_for;
use crate::outlines::sketch;
use crate::output::{Output, floats};
use crate::session::Session;

/// A chart has room for no more points and channels than these.
const MOST_POINTS: usize = 400;
const MOST_CHANNELS: usize = 6;

pub async fn explain(session: Session, model: Model, rows: Rows, subject: Subject) -> Result<Output> {
    let rows = match (rows, model.description.input) {
        (Rows::Images(paths), Input::Series { tracing: Some(tracing), .. }) => {
            Shown::Outlines(session.upload_outlines(&subject.dataset, &paths, tracing).await?)
        }
        (rows, input) => {
            Shown::Series(Values::upload(&session.blobs, series_for(input, rows, &subject.dataset)?).await?)
        }
    };
    let classes = model.description.classes.len();
    let plan = ExplainSeries { model: Blob::upload(&session.blobs, &model).await?, classes, rows };
    let title = format!("explain {}", subject.model);
    session.run(&title, plan, SeriesDelivery { description: model.description, subject }).await
}

#[derive(Serialize, Deserialize)]
pub struct SeriesDelivery {
    description: Description,
    subject: Subject,
}

impl Delivery for SeriesDelivery {
    type Report = Blob<Explanation>;

    async fn deliver(self, report: Self::Report, to: &Destination) -> Result<Output> {
        let (explanation, out) = (report.download(&to.blobs).await?, to.path(&self.subject.out));
        write_whole(&out, self.page(&explanation).as_bytes())?;
        let row = |((id, truth), relevance): (&(String, _), &Relevance)| {
            let total = floats(&relevance.total().to_vec());
            json!({"id": id, "truth": truth, "label": self.class(relevance.class), "relevance": total})
        };
        let ideal = |(class, Ideal { series, scores, .. }): (&String, &Ideal)| {
            let channels: Vec<_> = series.rows().into_iter().map(|values| floats(&values.to_vec())).collect();
            json!({"class": class, "series": channels, "scores": floats(scores)})
        };
        let Explanation { rows, ideals, .. } = &explanation;
        Ok(Output {
            text: format!("explained {} rows and {} classes in {}", rows.len(), ideals.len(), out.display()),
            json: json!({
                "out": out.to_string_lossy(),
                "rows": self.subject.rows.iter().zip(rows).map(row).collect::<Value>(),
                "ideals": self.description.classes.iter().zip(ideals).map(ideal).collect::<Value>(),
            }),
        })
    }
}

impl SeriesDelivery {
    fn class(&self, class: u32) -> &str {
        self.description.classes.get(class as usize).map_or("", String::as_str)
    }

    fn page(&self, Explanation { series, traced, rows, ideals }: &Explanation) -> String {
        let (Subject { model, dataset, .. }, Description { recipe, head, .. }) =
            (&self.subject, &self.description);
        let cards = self.subject.rows.iter().zip(rows).zip(series.outer_iter()).enumerate();
        let cards = cards.map(|(at, (((id, truth), relevance), series))| {
            let label = self.class(relevance.class);
            let caption = html! {
                strong { (label) } " for " (id)
                @if let Some(truth) = truth.as_ref().filter(|&truth| truth != label) { ", which is in fact " strong { (truth) } }
            };
            titled(caption, card(&series, relevance, traced.get(at)))
        });
        let start = match recipe {
            Recipe::Convnet(_) => "the mean training series",
            Recipe::Flim1d(_) | Recipe::Flim(_) => "the row above that scores highest for it",
        };
        let ideals = self
            .description
            .classes
            .iter()
            .zip(ideals)
            .map(|(class, ideal)| titled(class, ideal_chart(ideal)));
        let summary = format!("{model}: {} with the {head} head, on {} rows", recipe.name(), rows.len());
        Page::new(format!("What the model sees in {dataset}"), summary)
            .section("Grad-CAM", html! {
                p {
                    "Yellow marks the places that speak most for the predicted class, and dark blue those that do not. "
                    "The lower chart splits this among the model's parts, and falls below zero where one speaks against it."
                }
                (columns(cards))
            })
            .section("Activation maximisation", html! {
                p { "For each class, " (start) " (dashed) is bent smoothly so as to raise the class's score. "
                    "The result shows what the model rewards, and need not look like any real row." }
                (gallery(330, ideals))
            })
            .render()
    }
}

fn card(series: &ArrayRef2<f32>, relevance: &Relevance, traced: Option<&Traced>) -> Markup {
    let total = relevance.total();
    let peak = total.fold(f32::MIN_POSITIVE, |peak, &value| peak.max(value));
    let levels = total.mapv(|value| value.max(0.0) / peak);
    let heated = channels(series).map(|points| {
        Series::heat(points.into_iter().map(|point| (point, f64::from(levels[point[0] as usize]))))
    });
    let parts = relevance.parts.iter().enumerate();
    let parts = parts.map(|(number, (name, values))| Series::line(name, number, points(values)));
    let leaf = traced.and_then(|traced| heated_outline(traced, &levels));
    let width = if leaf.is_some() { 340 } else { 520 };
    let charts = html! {
        (Chart::new("", "value", heated).sized(width, 150))
        (Chart::new("position", "relevance", parts).sized(width, 130))
    };
    html! { @if let Some(leaf) = leaf { .beside { (leaf) div { (charts) } } } @else { (charts) } }
}

fn heated_outline(Traced { outline, thumbnail, .. }: &Traced, levels: &Array1<f32>) -> Option<Markup> {
    let points = &outline.as_ref().ok()?.points;
    let edges = points.iter().zip(points.iter().cycle().skip(1)).zip(levels);
    Some(sketch(
        thumbnail.as_ref()?,
        html! {
            @for (([x, y], [to_x, to_y]), &level) in edges {
                path.heat d=(format!("M{x:.0} {y:.0}L{to_x:.0} {to_y:.0}")) stroke=(Colour::heat(level.into())) {}
            }
        },
    ))
}

fn ideal_chart(Ideal { start, series, .. }: &Ideal) -> Chart {
    let pairs = channels(start).zip(channels(series)).enumerate();
    let lines = pairs.flat_map(|(channel, (start, ideal))| {
        [
            Series::dashed("", if series.nrows() == 1 { 1 } else { channel }, start),
            Series::line("", channel, ideal),
        ]
    });
    Chart::new("position", "value", lines).sized(340, 190)
}

fn channels(series: &ArrayRef2<f32>) -> impl Iterator<Item = Vec<[f64; 2]>> {
    series.axis_iter(Axis(0)).take(MOST_CHANNELS).map(|values| points(&values))
}

fn points(values: &ArrayRef1<f32>) -> Vec<[f64; 2]> {
    let points = values.iter().enumerate().step_by(values.len().div_ceil(MOST_POINTS).max(1));
    points.map(|(at, &value)| [at as f64, value.into()]).collect()
}
