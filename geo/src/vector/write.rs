//! Writes features one at a time, as GeoJSON, a GeoPackage or CSV. The file appears whole or not at all.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;

use arbora_formats::{Draft, extension, kept_as_text};
use geo::orient::Direction;
use geo::{Coord, MultiPolygon, Orient};
use serde_json::{Map, Value, json};

use super::geopackage;
use crate::error::{Locate, unwritable};
use crate::{Problem, Result};

#[derive(Clone, Copy)]
pub enum Column {
    Text(&'static str),
    Whole(&'static str),
    Real(&'static str),
}

impl Column {
    pub fn name(self) -> &'static str {
        let (Self::Text(name) | Self::Whole(name) | Self::Real(name)) = self;
        name
    }
}

#[derive(Clone, Copy)]
pub(super) enum Shape<'a> {
    Point(Coord),
    Polygons(&'a MultiPolygon),
}

pub struct LayerWriter {
    name: String,
    columns: Vec<Column>,
    sink: Sink,
    draft: Draft,
}

enum Sink {
    GeoJson { file: BufWriter<File>, separator: &'static str },
    GeoPackage(geopackage::Writer),
    Csv(Box<csv::Writer<File>>),
}

pub fn check_vector_name(path: &Path) -> Result<()> {
    match extension(path).as_str() {
        "geojson" | "json" | "gpkg" | "csv" => Ok(()),
        _ => Err(Problem::UnknownExtension(".geojson, .gpkg or .csv")).at(path.display()),
    }
}

impl LayerWriter {
    /// Coordinates are longitude and latitude where the layer is `on_earth`.
    pub fn of_points(path: &Path, columns: &[Column], on_earth: bool) -> Result<Self> {
        let axes: &[&str] = if on_earth { &["lon", "lat"] } else { &["x", "y"] };
        Self::create(path, ("trees", "POINT", axes), columns, on_earth).at(path.display())
    }

    /// CSV keeps only their columns.
    pub fn of_polygons(path: &Path, columns: &[Column], on_earth: bool) -> Result<Self> {
        Self::create(path, ("areas", "MULTIPOLYGON", &[]), columns, on_earth).at(path.display())
    }

    fn create(
        path: &Path,
        (layer, shape, axes): (&str, &str, &[&str]),
        columns: &[Column],
        on_earth: bool,
    ) -> Result<Self> {
        check_vector_name(path)?;
        let draft = Draft::of(path)?;
        let sink = match extension(path).as_str() {
            "gpkg" => {
                let writer = geopackage::Writer::create(draft.path(), layer, shape, columns, on_earth);
                Sink::GeoPackage(writer.map_err(unwritable)?)
            }
            "csv" => {
                let mut table = csv::Writer::from_path(draft.path()).map_err(unwritable)?;
                let names = axes.iter().copied().chain(columns.iter().map(|column| column.name()));
                table.write_record(names).map_err(unwritable)?;
                Sink::Csv(Box::new(table))
            }
            _ => {
                let mut file = BufWriter::new(File::create(draft.path()).map_err(unwritable)?);
                write!(file, r#"{{"type":"FeatureCollection","features":["#).map_err(unwritable)?;
                Sink::GeoJson { file, separator: "" }
            }
        };
        Ok(Self { name: path.display().to_string(), columns: columns.to_vec(), sink, draft })
    }

    /// `values` has one for each column.
    pub fn point(&mut self, place: Coord, values: &[Value]) -> Result<()> {
        // A hundred-millionth of a degree is a millimetre.
        let [x, y] = [place.x, place.y].map(|along| (along * 1e8).round() / 1e8);
        self.write(Shape::Point(Coord { x, y }), values).at(&self.name)
    }

    pub fn polygons(&mut self, polygons: &MultiPolygon, values: &[Value]) -> Result<()> {
        self.write(Shape::Polygons(&polygons.orient(Direction::Default)), values).at(&self.name)
    }

    fn write(&mut self, shape: Shape, values: &[Value]) -> Result<()> {
        match &mut self.sink {
            Sink::GeoPackage(writer) => writer.write(shape, values).map_err(unwritable),
            Sink::Csv(table) => {
                let place = if let Shape::Point(place) = shape {
                    vec![place.x.into(), place.y.into()]
                } else {
                    vec![]
                };
                let cell = |value: &Value| match value {
                    Value::String(text) => kept_as_text(text.clone()),
                    Value::Null => String::new(),
                    number => number.to_string(),
                };
                table.write_record(place.iter().chain(values).map(cell)).map_err(unwritable)
            }
            Sink::GeoJson { file, separator } => {
                let geometry = match shape {
                    Shape::Point(place) => geojson::Geometry::new_point([place.x, place.y]),
                    Shape::Polygons(polygons) => geojson::Geometry::new(polygons.into()),
                };
                let names = self.columns.iter().map(|column| column.name().to_owned());
                let properties: Map<_, _> = names.zip(values.iter().cloned()).collect();
                let feature = json!({"type": "Feature", "properties": properties, "geometry": geometry});
                write!(file, "{}\n{feature}", std::mem::replace(separator, ",")).map_err(unwritable)
            }
        }
    }

    pub fn finish(self) -> Result<()> {
        let finished = match self.sink {
            Sink::GeoPackage(writer) => writer.finish().map_err(unwritable),
            Sink::Csv(mut table) => table.flush().map_err(unwritable),
            Sink::GeoJson { mut file, .. } => {
                writeln!(file, "\n]}}").and_then(|()| file.flush()).map_err(unwritable)
            }
        };
        finished.at(&self.name)?;
        Ok(self.draft.publish()?)
    }
}
