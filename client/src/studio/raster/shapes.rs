//! Trees, areas and strokes, in the files that `train` reads. An edit names shapes, so edits from two tabs add up.

use std::path::{Path, PathBuf};

use arbora_geo::{Coord, Feature, Frame, Parts, read_layer};
use arbora_tasks::maps::{CLASS_FIELDS, Drawing};
use arbora_tasks::{Error, Result};
use geo::{Geometry, LineString};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::output::note;
use crate::studio::save;

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Tree,
    Area,
    /// The ground around a false detection: an area without a tree.
    Rejection,
    Stroke,
}

impl Kind {
    fn file_name(self) -> &'static str {
        match self {
            Self::Tree => "labels.geojson",
            Self::Area | Self::Rejection => "area.geojson",
            Self::Stroke => "strokes.geojson",
        }
    }
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Shape {
    kind: Kind,
    class: Option<String>,
    /// A point, a line, or a polygon's closed rings. In tenths of a pixel, so that a shape equals itself once saved.
    paths: Vec<Vec<[i64; 2]>>,
}

#[derive(Deserialize)]
pub struct Edit {
    add: Vec<Shape>,
    remove: Vec<Shape>,
}

pub struct Shapes {
    folder: PathBuf,
    frame: Frame,
    all: Vec<Shape>,
}

impl Shapes {
    pub fn open(folder: &Path, frame: Frame) -> Result<Self> {
        let mut shapes = Self { folder: folder.to_owned(), frame, all: Vec::new() };
        for kind in [Kind::Tree, Kind::Area, Kind::Stroke] {
            shapes.all.extend(shapes.read(kind)?);
        }
        Ok(shapes)
    }

    pub fn all(&self) -> &[Shape] {
        &self.all
    }

    pub fn has(&self, kind: Kind) -> bool {
        self.all.iter().any(|shape| shape.kind == kind)
    }

    pub fn file(&self, kind: Kind) -> PathBuf {
        self.folder.join(kind.file_name())
    }

    /// Only into a new file, or else what the user has erased would come back at each start.
    pub fn import(&mut self, kind: Kind, drawing: Drawing, raster: &Path) -> Result<()> {
        if self.file(kind).exists() {
            note(format!("going on from {}, and not from {}", self.file(kind).display(), drawing.name()));
            return Ok(());
        }
        let add = self.in_pixels(kind, &drawing.placed_on(&raster.to_string_lossy(), &self.frame)?);
        self.apply(Edit { add, remove: Vec::new() })
    }

    pub fn apply(&mut self, Edit { add, remove }: Edit) -> Result<()> {
        for kind in [Kind::Tree, Kind::Area, Kind::Stroke] {
            let is_here = |shape: &&Shape| shape.kind.file_name() == kind.file_name();
            if add.iter().chain(&remove).any(|shape| is_here(&shape)) {
                // From the file, which a GIS may have changed. Adding a shape twice adds it once.
                let mut shapes = self.read(kind)?;
                shapes.retain(|shape| !remove.contains(shape) && !add.contains(shape));
                shapes.extend(add.iter().filter(is_here).cloned());
                self.write(kind, &shapes)?;
                self.all.retain(|shape| !is_here(&shape));
                self.all.extend(shapes);
            }
        }
        Ok(())
    }

    fn read(&self, kind: Kind) -> Result<Vec<Shape>> {
        let path = self.file(kind);
        Ok(if path.exists() {
            self.in_pixels(kind, &read_layer(&path)?.placed(&[&self.frame], false)?)
        } else {
            Vec::new()
        })
    }

    fn in_pixels(&self, kind: Kind, features: &[Feature]) -> Vec<Shape> {
        let tenths = |&world: &Coord| {
            self.frame.to_pixel(world).map(|at| [at.x, at.y].map(|along| (along * 10.0).round() as i64))
        };
        let mut shapes = Vec::new();
        for feature in features {
            let Parts { points, polygons, .. } = Parts::of([&feature.geometry]);
            let points =
                points.into_iter().filter(|_| kind == Kind::Tree).map(|point| vec![LineString(vec![point])]);
            let rings = polygons
                .into_iter()
                .map(|polygon| [std::slice::from_ref(polygon.exterior()), polygon.interiors()].concat());
            let parts: Vec<_> = match (kind, &feature.geometry) {
                (Kind::Stroke, Geometry::LineString(line)) => vec![vec![line.clone()]],
                (Kind::Stroke, Geometry::MultiLineString(lines)) => {
                    lines.iter().map(|line| vec![line.clone()]).collect()
                }
                _ => points.chain(rings).collect(),
            };
            let is_rejection =
                kind == Kind::Area && feature.text(&["rejected"]).is_some_and(|it| it == "true");
            let (kind, class) =
                (if is_rejection { Kind::Rejection } else { kind }, feature.text(&CLASS_FIELDS));
            shapes.extend(parts.iter().filter_map(|part| {
                let paths =
                    part.iter().map(|path| path.coords().map(tenths).collect()).collect::<Option<_>>()?;
                Some(Shape { kind, class: class.clone(), paths })
            }));
        }
        shapes
    }

    fn write(&self, kind: Kind, shapes: &[Shape]) -> Result<()> {
        let features = shapes.iter().map(|shape| self.feature(shape).map(|feature| feature.to_string()));
        let features = features
            .collect::<Option<Vec<_>>>()
            .ok_or_else(|| Error::input("that shape cannot be placed"))?;
        let text =
            format!("{{\"type\":\"FeatureCollection\",\"features\":[\n{}\n]}}\n", features.join(",\n"));
        save(&self.file(kind), text.as_bytes())
    }

    fn feature(&self, Shape { kind, class, paths }: &Shape) -> Option<Value> {
        let world = |&[x, y]: &[i64; 2]| {
            self.frame.to_world(Coord { x: x as f64, y: y as f64 } / 10.0).map(|at| [at.x, at.y])
        };
        let paths: Vec<Vec<_>> =
            paths.iter().map(|path| path.iter().map(world).collect()).collect::<Option<_>>()?;
        let is_ring = |path: &Vec<[f64; 2]>| path.len() >= 4 && path.first() == path.last();
        let geometry = match (kind, &paths[..]) {
            (Kind::Tree, [point]) if point.len() == 1 => json!({"type": "Point", "coordinates": point[0]}),
            (Kind::Stroke, [line]) if line.len() > 1 => json!({"type": "LineString", "coordinates": line}),
            (Kind::Stroke, _) | (_, []) => return None,
            (_, rings) => {
                rings.iter().all(is_ring).then(|| json!({"type": "Polygon", "coordinates": rings}))?
            }
        };
        let properties =
            if *kind == Kind::Rejection { json!({"rejected": true}) } else { json!({"class": class}) };
        Some(json!({"type": "Feature", "properties": properties, "geometry": geometry}))
    }
}
