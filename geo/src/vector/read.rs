//! Chooses a reader by a file's name. GeoJSON and shapefiles need little more than their libraries.

use std::path::Path;

use arbora_formats::{extension, read_text};
use geo::{CoordsIter, Geometry, HasDimensions};
use geojson::{FeatureCollection, GeoJson};
use serde_json::Value;
use shapefile::Shape;
use shapefile::dbase::FieldValue;

use super::{Feature, Layer, geopackage, table};
use crate::error::{Locate, malformed};
use crate::{Crs, Problem, Result};

/// A coordinate system, if the file states one, and its features.
pub(super) type Contents = (Option<Crs>, Vec<Feature>);

/// Features without a geometry are left out. `FILE.gpkg:LAYER` names one layer of several.
pub fn read_layer(path: &Path) -> Result<Layer> {
    let name = path.display().to_string();
    let contents = match (name.rsplit_once(".gpkg:"), extension(path).as_str()) {
        (Some((stem, layer)), _) => geopackage::read(Path::new(&format!("{stem}.gpkg")), Some(layer)),
        (_, "gpkg") => geopackage::read(path, None),
        (_, "geojson" | "json") => read_geojson(path),
        (_, "shp") => read_shapefile(path),
        (_, "csv" | "tsv" | "txt") => table::read(path),
        _ => Err(Problem::UnknownExtension(".geojson, .gpkg, .shp or .csv").into()),
    };
    let (crs, mut features) = contents.at(&name)?;
    features.retain(|Feature { geometry, .. }| {
        !geometry.is_empty() && geometry.coords_iter().all(|place| !place.x.is_nan() && !place.y.is_nan())
    });
    Ok(Layer { name, crs, features })
}

/// The coordinate system in the `.prj` file beside `path`.
pub(super) fn crs_beside(path: &Path) -> Result<Option<Crs>> {
    let found =
        ["prj", "PRJ"].map(|ending| path.with_extension(ending)).into_iter().find(|file| file.is_file());
    found.map(|file| Crs::from_wkt(&read_text(&file)?).at(file.display())).transpose()
}

fn read_geojson(path: &Path) -> Result<Contents> {
    let collection = match serde_json::from_str(&read_text(path)?).map_err(malformed("GeoJSON file"))? {
        GeoJson::FeatureCollection(collection) => collection,
        GeoJson::Feature(feature) => FeatureCollection::new([feature]),
        GeoJson::Geometry(geometry) => FeatureCollection::new([geometry.into()]),
    };
    let mut features = Vec::new();
    for feature in collection.features {
        let Some(geometry) = feature.geometry else { continue };
        if !has_pairs(&serde_json::to_value(&geometry).map_err(malformed("GeoJSON file"))?) {
            return Err(malformed("GeoJSON file")("a position has fewer than two numbers"));
        }
        let geometry = Geometry::try_from(geometry).map_err(malformed("GeoJSON file"))?;
        features.push(Feature { geometry, properties: feature.properties.unwrap_or_default() });
    }
    // The standard allows only longitude and latitude, but GIS programs write other systems, named or not.
    let named = collection
        .foreign_members
        .as_ref()
        .and_then(|members| members.get("crs")?.pointer("/properties/name"));
    let mut places = features.iter().flat_map(|feature| feature.geometry.coords_iter());
    let crs = match named.and_then(Value::as_str) {
        Some(name) => Some(name.parse()?),
        None if places.all(|place| place.x.abs() <= 360.0 && place.y.abs() <= 90.0) => {
            Some(Crs::from_epsg(Crs::WORLD_EPSG)?)
        }
        None => None,
    };
    drop(places);
    Ok((crs, features))
}

/// The library indexes a position without looking at its length.
fn has_pairs(geometry: &Value) -> bool {
    match geometry {
        Value::Array(position) if position.iter().all(Value::is_number) => position.len() >= 2,
        Value::Array(parts) => parts.iter().all(has_pairs),
        Value::Object(members) => {
            ["coordinates", "geometries"].iter().filter_map(|&key| members.get(key)).all(has_pairs)
        }
        _ => true,
    }
}

fn read_shapefile(path: &Path) -> Result<Contents> {
    path.metadata()?;
    let mut features = Vec::new();
    for (shape, record) in shapefile::read(path).map_err(malformed("shapefile"))? {
        if !matches!(shape, Shape::NullShape) {
            let geometry = Geometry::try_from(shape).map_err(malformed("shapefile"))?;
            let mut fields: Vec<_> =
                record.into_iter().map(|(name, field)| (name, field_value(field))).collect();
            fields.sort_by(|one, other| one.0.cmp(&other.0));
            features.push(Feature { geometry, properties: fields.into_iter().collect() });
        }
    }
    Ok((crs_beside(path)?, features))
}

fn field_value(field: FieldValue) -> Value {
    match field {
        FieldValue::Character(text) => text.into(),
        FieldValue::Memo(text) => text.into(),
        FieldValue::Numeric(number) => number.into(),
        FieldValue::Float(number) => number.into(),
        FieldValue::Integer(number) => number.into(),
        FieldValue::Double(number) => number.into(),
        FieldValue::Logical(truth) => truth.into(),
        _ => Value::Null,
    }
}
