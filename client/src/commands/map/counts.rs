//! Trees in each plot.

use std::path::Path;

use arbora_geo::{Column, LayerWriter};
use arbora_tasks::Result;
use arbora_tasks::maps::{Plot, PlotCount};
use serde_json::{Map, Value};

use crate::output::table;

pub const COLUMNS: [Column; 6] = [
    Column::Text("plot"),
    Column::Text("class"),
    Column::Whole("trees"),
    Column::Real("hectares"),
    Column::Real("imaged_share"),
    Column::Real("trees_per_imaged_hectare"),
];
pub const HECTARE: f64 = 1e4;

pub struct Counts {
    plots: Vec<Plot>,
    classes: Vec<(u32, String)>,
    /// For each plot: its imaged square metres, and its trees of each class.
    sums: Vec<(f64, Vec<usize>)>,
}

impl Counts {
    pub fn new(plots: Vec<Plot>, classes: Vec<(u32, String)>) -> Self {
        Self { sums: vec![(0.0, vec![0; classes.len()]); plots.len()], plots, classes }
    }

    pub fn add(&mut self, parts: &[PlotCount]) {
        for part in parts {
            let Some((imaged, trees)) = self.sums.get_mut(part.plot) else { continue };
            *imaged += part.imaged_square_metres;
            for (count, (class, _)) in trees.iter_mut().zip(&self.classes) {
                *count += part.trees.iter().filter(|&own| own == class).count();
            }
        }
    }

    /// One for each plot and class, with a value for each of the [`COLUMNS`].
    fn rows(&self) -> impl Iterator<Item = (&Plot, [Value; 6])> {
        let rounded =
            |value: f64, decimals| Value::from((value * 10f64.powi(decimals)).round() / 10f64.powi(decimals));
        self.plots.iter().zip(&self.sums).flat_map(move |(plot, &(imaged, ref trees))| {
            let imaged = imaged.min(plot.square_metres);
            self.classes.iter().zip(trees).map(move |((_, class), &trees)| {
                let (name, class) = (plot.name.as_str().into(), class.as_str().into());
                let (hectares, share) =
                    (rounded(plot.square_metres / HECTARE, 4), rounded(imaged / plot.square_metres, 3));
                // Where nothing was imaged this is not a number, and so is left empty.
                (
                    plot,
                    [name, class, trees.into(), hectares, share, rounded(trees as f64 * HECTARE / imaged, 1)],
                )
            })
        })
    }

    pub fn write(&self, path: &Path, is_on_earth: bool) -> Result<()> {
        let mut writer = LayerWriter::of_polygons(path, &COLUMNS, is_on_earth)?;
        self.rows().try_for_each(|(plot, values)| writer.polygons(&plot.polygons, &values))?;
        Ok(writer.finish()?)
    }

    pub fn json(&self) -> Value {
        let names = COLUMNS.map(|column| column.name().to_owned());
        self.rows().map(|(_, values)| Map::from_iter(names.clone().into_iter().zip(values))).collect()
    }

    pub fn cells(&self) -> impl Iterator<Item = Vec<String>> {
        let cell = |value| match value {
            Value::String(text) => text,
            Value::Null => String::new(),
            number => number.to_string(),
        };
        self.rows().map(move |(_, values)| values.map(cell).to_vec())
    }

    pub fn text(&self) -> String {
        table(&COLUMNS.map(Column::name), self.cells())
    }
}
