//! A map as a page.

use arbora_page::{Cell, Page, facts, figure, gallery, headlines, image, notes, table};
use arbora_tasks::Result;
use maud::html;

use super::MapDelivery;
use super::counts::HECTARE;
use super::delivery::{RasterSummary, Summary};

const MOST_PLOTS: usize = 2000;

pub(super) fn page(map: &MapDelivery, summary: &Summary) -> Result<String> {
    let (trees, hectares) = (summary.trees(), summary.square_metres() / HECTARE);
    let mut figures = vec![("Trees", trees.to_string())];
    if hectares > 0.0 {
        figures.extend([
            ("Imaged hectares", format!("{hectares:.2}")),
            ("Trees a hectare", format!("{:.1}", trees as f64 / hectares)),
        ]);
    }
    if let Some(tally) = summary.tally {
        let scores = [("Precision", tally.precision()), ("Recall", tally.recall()), ("F1", tally.f1())];
        figures.extend(scores.map(|(name, score)| (name, format!("{score:.3}"))));
    }
    let missing = summary.missing.iter().map(|missing| format!("Missing from the count: {missing}"));
    let mut page = Page::new(format!("Map of {}", map.mapped_classes()), format!("Found by {}.", map.model));
    page.section(
        "Summary",
        html! { (headlines(figures)) (notes(missing.chain(summary.notes.iter().cloned()))) },
    );

    let picture = |raster: &RasterSummary| {
        let caption = format!("{}: {} trees", raster.name, raster.trees);
        raster.overview.as_ref().map(|overview| Ok(figure(image(&overview.png()?, &caption), &caption)))
    };
    let pictures = summary.rasters.iter().filter_map(picture).collect::<Result<Vec<_>>>()?;
    page.section("Overview", gallery((720 / pictures.len().isqrt().max(1) as u32).max(140), pictures));

    if let Some(counts) = &summary.counts {
        let cell = |(column, text)| if column < 2 { Cell::Text(text) } else { Cell::Number(text) };
        let rows = counts.cells().take(MOST_PLOTS).map(|row| row.into_iter().enumerate().map(cell).collect());
        let header = ["Plot", "Class", "Trees", "Hectares", "Imaged share", "Trees an imaged hectare"];
        let cut =
            counts.cells().nth(MOST_PLOTS).map(|_| format!("Only the first {MOST_PLOTS} rows are shown."));
        page.section("Plots", html! { (table(&header, rows)) (notes(cut)) });
    }
    let row = |raster: &RasterSummary| {
        let hectares = format!("{:.2}", raster.square_metres / HECTARE);
        vec![Cell::Text(raster.name.clone()), Cell::Number(raster.trees.to_string()), Cell::Number(hectares)]
    };
    let rasters = table(&["Raster", "Trees", "Imaged hectares"], summary.rasters.iter().map(row));
    page.section(
        "Rasters",
        html! { (rasters) p { "Ground that several rasters show counts for the first of them." } },
    );

    let mut method =
        vec![("Model", format!("{} with the {} head", map.description.recipe.name(), map.description.head))];
    method.push(("Threshold", format!("{:.3}", map.threshold)));
    method.extend(
        map.description.ground.map(|ground| ("Pixel", format!("{:.1} cm", 100.0 * ground.pixel_metres))),
    );
    if let Some(detector) = map.description.ground.and_then(|ground| ground.detector) {
        method.push(("Crown", format!("{:.1} m", detector.crown_metres)));
        method.push(("F1 on held-out training ground", format!("{:.3}", detector.expected_f1)));
    }
    method.extend(summary.tally.map(|tally| {
        ("Truth", format!("{} trees, each found within {} m or not", tally.labelled, map.within))
    }));
    Ok(page.section("Method", facts(method)).render())
}
