//! The page for a model of images: its filters, their activations, its worst mistakes, and t-SNE at three depths.

use std::collections::BTreeMap;
use std::path::PathBuf;

use arbora_formats::{Picture, encode_png, write_whole};
use arbora_learn::flim::{self, Depth};
use arbora_learn::metrics::best_classes;
use arbora_learn::{Description, Head, Model};
use arbora_page::{Chart, Colour, Page, Series, details, figure, gallery, image};
use arbora_plans::flim::{ExplainImages, Explanation};
use arbora_tasks::images::Images;
use arbora_tasks::networks::Network;
use arbora_tasks::views::{LayerView, Views};
use arbora_tasks::{Blob, Error, Result};
use maud::{Markup, html};
use ndarray::{Array2, Array3, ArrayRef4, Axis, s};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::Subject;
use crate::delivery::{Delivery, Destination};
use crate::output::{Output, floats};
use crate::session::Session;

const TILES_ACROSS: usize = 16;

/// The subject has every row, and `chosen` are those whose activations are shown.
pub async fn explain(
    session: Session,
    Model { description, arrays }: Model,
    paths: &[PathBuf],
    size: [usize; 3],
    chosen: Vec<usize>,
    subject: Subject,
) -> Result<Output> {
    let (layers, head) = flim::load(&description, &arrays)?;
    let known = |truth: &String| description.classes.iter().position(|class| class == truth);
    // An SVM reads the extractor's output itself.
    let last = if description.head == Head::Svm { Depth::Scores } else { Depth::Hidden };
    let plan = ExplainImages {
        network: Network {
            layers: Blob::upload(&session.blobs, &layers).await?,
            head: Blob::upload(&session.blobs, &head).await?,
        },
        images: Images::of(&session.upload_images(&subject.dataset, paths, size).await?),
        truths: subject.rows.iter().map(|(_, truth)| Some(known(truth.as_ref()?)? as u32)).collect(),
        chosen,
        depths: vec![Depth::Input, Depth::Extractor, last],
        seed: description.seed,
    };
    let title = format!("explain {}", subject.model);
    session.run(&title, plan, ImagesDelivery { description, subject }).await
}

#[derive(Serialize, Deserialize)]
pub struct ImagesDelivery {
    description: Description,
    subject: Subject,
}

impl Delivery for ImagesDelivery {
    type Report = Explanation;

    async fn deliver(self, explanation: Explanation, to: &Destination) -> Result<Output> {
        let (scores, views) =
            (explanation.scores.download(&to.blobs).await?, explanation.views.download(&to.blobs).await?);
        let findings = Findings { of: &self, labels: best_classes(&scores), scores, views, explanation };
        let out = to.path(&self.subject.out);
        write_whole(&out, findings.page()?.as_bytes())?;
        let rows = |rows: &[usize]| rows.iter().map(|&row| findings.json(row)).collect::<Value>();
        let Explanation { chosen, mistakes, .. } = &findings.explanation;
        Ok(Output {
            text: format!("explained {} images in {}", self.subject.rows.len(), out.display()),
            json: json!({"out": out.to_string_lossy(), "rows": rows(chosen), "mistakes": rows(mistakes)}),
        })
    }
}

struct Findings<'a> {
    of: &'a ImagesDelivery,
    scores: Array2<f32>,
    labels: Vec<u32>,
    views: Views,
    explanation: Explanation,
}

impl Findings<'_> {
    /// A row's id, its true class if that is known, and its predicted one.
    fn row(&self, row: usize) -> (&str, Option<&str>, &str) {
        let (id, truth) = &self.of.subject.rows[row];
        (id, truth.as_deref(), &self.of.description.classes[self.labels[row] as usize])
    }

    fn json(&self, row: usize) -> Value {
        let (id, truth, label) = self.row(row);
        json!({"id": id, "truth": truth, "label": label, "scores": floats(&self.scores.row(row).to_vec())})
    }

    fn page(&self) -> Result<String> {
        let ImagesDelivery { description: Description { recipe, head, .. }, subject } = self.of;
        let summary = format!(
            "{} with the {head} head, on {} images of {}",
            recipe.name(),
            subject.rows.len(),
            subject.dataset
        );
        let mut page = Page::new(format!("Inside {}", subject.model), summary);
        page.section("Filters", self.filters()?).section("Activations", self.activations()?);
        if subject.rows.iter().any(|(_, truth)| truth.is_some()) {
            page.section("Worst mistakes", self.mistakes());
        }
        Ok(page.section("t-SNE", self.maps()).render())
    }

    fn layer_name(&self, place: usize) -> String {
        let LayerView { width, filters } = &self.views.layers[place];
        let is_heads = self.of.description.head == Head::Conv && place + 1 == self.views.layers.len();
        let name = if is_heads { "The head's layer".to_owned() } else { format!("Layer {}", place + 1) };
        let (shown, kernel, ..) = filters.dim();
        let count = if shown < *width { format!("the first {shown} of {width}") } else { width.to_string() };
        format!("{name}: {count} filters of {kernel} × {kernel}")
    }

    fn filters(&self) -> Result<Markup> {
        Ok(html! {
            p {
                "Each filter of the first layer is drawn as the patch that it looks for. A later one is drawn by "
                "its weights on the band that it weighs most, light where they are positive."
            }
            @for (place, layer) in self.views.layers.iter().enumerate() {
                (figure(mosaic(&layer.filters, "filters")?, self.layer_name(place)))
            }
        })
    }

    fn activations(&self) -> Result<Markup> {
        let layer = |own: &Array3<f32>, place: usize| {
            let peak = |filter| {
                let maps = self
                    .views
                    .activations
                    .iter()
                    .flat_map(|layers| layers[place].index_axis(Axis(0), filter));
                maps.fold(f32::MIN_POSITIVE, |peak, &value| peak.max(value))
            };
            let (filters, rows, columns) = own.dim();
            let peaks: Vec<_> = (0..filters).map(peak).collect();
            let colours = own
                .indexed_iter()
                .flat_map(|((filter, ..), value)| Colour::heat((value / peaks[filter]).into()).0);
            let tiles = ndarray::Array4::from_shape_vec(
                (filters, rows, columns, 3),
                colours.map(|level| f32::from(level) / 255.0).collect(),
            )?;
            Ok::<_, Error>(figure(mosaic(&tiles, "activations")?, self.layer_name(place)))
        };
        let images = self.explanation.chosen.iter().zip(&self.views.pictures).zip(&self.views.activations);
        Ok(html! {
            p { "Each layer's output, with the filters in the order above. Yellow is a filter's strongest response to any of these images." }
            @for ((&row, png), layers) in images {
                div style="display:grid;grid-template-columns:1fr 5fr;gap:16px;margin-top:22px" {
                    (self.portrait(row, png))
                    div {
                        @for (place, maps) in layers.iter().enumerate() {
                            @if place == 0 || place + 1 == layers.len() { (layer(maps, place)?) }
                            @else { (details(self.layer_name(place), layer(maps, place)?)) }
                        }
                    }
                }
            }
        })
    }

    fn portrait(&self, row: usize, png: &[u8]) -> Markup {
        let (id, truth, label) = self.row(row);
        let caption = html! {
            strong { (label) } (format!(" ({:.2}) for ", self.scores[(row, self.labels[row] as usize)])) (id)
            @if let Some(truth) = truth.filter(|&truth| truth != label) { ", which is in fact " strong { (truth) } }
        };
        figure(image(png, id), caption)
    }

    fn mistakes(&self) -> Markup {
        let Explanation { chosen, mistakes, .. } = &self.explanation;
        let judged = (0..self.labels.len())
            .map(|row| self.row(row))
            .filter_map(|(_, truth, label)| Some(truth? != label));
        let (wrong, labelled) = (judged.clone().filter(|&is_wrong| is_wrong).count(), judged.count());
        let pictures = mistakes.iter().zip(self.views.pictures.iter().skip(chosen.len()));
        html! {
            p {
                (wrong) " of " (labelled) " images get the wrong class."
                @if !mistakes.is_empty() { " In these, the true class trails by most. Check their labels, or draw markers on them." }
            }
            (gallery(150, pictures.map(|(&row, png)| self.portrait(row, png))))
        }
    }

    fn maps(&self) -> Markup {
        let Explanation { mapped, maps, .. } = &self.explanation;
        let map = |(depth, places): &(Depth, Vec<[f32; 2]>)| {
            let mut classes = BTreeMap::<_, Vec<_>>::new();
            for (&row, place) in mapped.iter().zip(places) {
                let (id, truth, label) = self.row(row);
                let spot = (place.map(f64::from), format!("{id}: predicted {label}"));
                classes.entry(truth.unwrap_or(label)).or_default().push(spot);
            }
            let dots = classes
                .into_iter()
                .enumerate()
                .map(|(category, (class, spots))| Series::dots(class, category, spots));
            let caption = match depth {
                Depth::Input => "The input's pixels",
                Depth::Extractor => "The extractor's output",
                Depth::Hidden => "The last hidden layer",
                Depth::Scores => "The scores, since an SVM has no hidden layer",
            };
            figure(Chart::plane(dots).sized(350, 350), caption)
        };
        html! {
            p { (mapped.len()) " images, each near those that are like it, in the colour of its label or else of its prediction." }
            (gallery(300, maps.iter().map(map)))
        }
    }
}

/// `[tiles, rows, columns, 1 or 3]` side by side on white.
fn mosaic(tiles: &ArrayRef4<f32>, description: &str) -> Result<Markup> {
    let (count, rows, columns, bands) = tiles.dim();
    let gap = rows.max(columns).div_ceil(24);
    let [down, across] = [rows + gap, columns + gap];
    let mut pixels = Array3::ones((count.div_ceil(TILES_ACROSS) * down, TILES_ACROSS * across, bands));
    for (place, tile) in tiles.axis_iter(Axis(0)).enumerate() {
        let [y, x] = [place / TILES_ACROSS * down, place % TILES_ACROSS * across];
        pixels.slice_mut(s![y..y + rows, x..x + columns, ..]).assign(&tile);
    }
    Ok(image(&encode_png(&Picture { pixels })?, description))
}
