use std::collections::BTreeMap;

use arbora_learn::metrics::Spread;
use arbora_learn::{Epoch, Fit};
use arbora_page::{Chart, Grid, Series, figure};
use arbora_plans::cv::Size;
use maud::{Markup, html};
use ndarray::Array2;

use crate::commands::cv::findings::{Entry, Study, entries};

/// A matrix of more classes than this cannot be read.
const MOST_CLASSES: usize = 250;

pub fn confusion(entry: Entry) -> Option<Markup> {
    let (names, totals) = (&entry.study.set.classes, entry.per_class());
    let cell = |(truth, predicted): (usize, usize)| match entry
        .scores
        .confusion
        .0
        .get(&(truth as u32, predicted as u32))
    {
        Some(&count) => (count as f64 / totals[truth].1.rows as f64, count.to_string()),
        None => (0.0, String::new()),
    };
    let cells =
        (names.len() <= MOST_CLASSES).then(|| Array2::from_shape_fn((names.len(), names.len()), cell))?;
    let grid = Grid { rows: ("true class", names), columns: ("predicted class", names), cells };
    Some(figure(grid, "Confusion matrix, shaded by each true class's share."))
}

pub fn features(Entry { study, scores }: Entry, rows: &[(String, u32)]) -> Option<Markup> {
    let (map, mut classes) = (&scores.map, BTreeMap::<_, Vec<_>>::new());
    for spot in map {
        let (id, class) = rows.get(spot.row)?;
        let name = study.set.classes.get(*class as usize)?;
        let title = format!("{id}: {name}, {}", if spot.is_tested { "tested" } else { "trained on" });
        classes.entry((*class as usize, name)).or_default().push((spot.place.map(f64::from), title));
    }
    let tested = map.iter().filter(|spot| spot.is_tested).count();
    let caption = match map.len() - tested {
        0 => format!("t-SNE of the features that the first fold's model gives {tested} test rows."),
        trained => format!(
            "t-SNE of the features that the first fold's model gives {tested} test rows and {trained} rows that it was trained on, which may look tidier than new ones."
        ),
    };
    let dots = classes.into_iter().map(|((class, name), spots)| Series::dots(name, class, spots));
    (!map.is_empty()).then(|| figure(Chart::plane(dots), caption))
}

pub fn curves(entry: Entry) -> Option<Markup> {
    let curves = &entry.scores.curves;
    let epochs = curves.iter().map(Vec::len).max()?;
    let chart = |name: &str, measure: fn(Fit) -> f32| {
        let band = |name: &str, category, side: fn(&Epoch) -> Option<Fit>| {
            let point = |epoch: usize| {
                let values = curves
                    .iter()
                    .filter_map(|curve| side(curve.get(epoch)?))
                    .map(|fit| f64::from(measure(fit)));
                let Spread { mean, std } = Spread::of(values.clone());
                (values.count() > 0).then_some(([(epoch + 1) as f64, mean], std))
            };
            let points: Vec<_> = (0..epochs).filter_map(point).collect();
            (!points.is_empty()).then(|| Series::band(name, category, points))
        };
        let sides =
            [band("training", 0, |epoch| Some(epoch.training)), band("held out", 1, |epoch| epoch.held_out)];
        Chart::new("epoch", name, sides.into_iter().flatten()).sized(520, 215)
    };
    let caption = format!(
        "Learning curves: mean and deviation over {} of the folds. Held-out rows come from the training side.",
        curves.len()
    );
    Some(figure(html! { (chart("loss", |fit| fit.loss)) (chart("accuracy", |fit| fit.accuracy)) }, caption))
}

/// Macro-F1 against each part of the size that varies.
pub fn sweeps(studies: &[Study]) -> Vec<Markup> {
    type Part = fn(Size) -> Option<usize>;
    let parts: [(&str, Part); 2] =
        [("training rows", |size| size.train_rows), ("marked images", |size| size.marked_images)];
    let sweep = |(name, part): (&str, Part), (other_name, other): (&str, Part)| {
        let mut lines = BTreeMap::<_, Vec<_>>::new();
        for entry in entries(studies) {
            let (size, Spread { mean, std }) = (entry.study.size, entry.spread(|fold| fold.macro_average.f1));
            let point = part(size).map(|count| ([count as f64, mean], std));
            lines.entry((entry.classifier(), other(size))).or_default().extend(point);
        }
        let is_swept = lines.values().any(|points| points.len() > 1);
        let lines = lines.into_iter().enumerate().map(|(category, ((method, count), points))| {
            let name =
                count.map_or_else(|| method.clone(), |count| format!("{method}, {count} {other_name}"));
            Series::band(name, category, points)
        });
        is_swept.then(|| {
            figure(
                Chart::new(name, "macro-F1", lines),
                format!("The effect of more {name}, on the same test rows."),
            )
        })
    };
    [sweep(parts[0], parts[1]), sweep(parts[1], parts[0])].into_iter().flatten().collect()
}
