//! GeoPackage 1.2: an SQLite database with a table for each layer.

use std::path::Path;

use geo::Geometry;
use rusqlite::types::{Value as Cell, ValueRef};
use rusqlite::{Connection, OpenFlags, params, params_from_iter};
use serde_json::{Map, Value};

use super::read::Contents;
use super::write::{Column, Shape};
use super::{Feature, wkb};
use crate::error::malformed;
use crate::{Crs, Problem, Result};

const FORMAT: &str = "GeoPackage";
const UNDEFINED_SYSTEM: i32 = -1;

const SCHEMA: &str = r#"
PRAGMA application_id = 1196444487; PRAGMA user_version = 10200; PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF;
BEGIN;
CREATE TABLE gpkg_spatial_ref_sys (srs_name TEXT NOT NULL, srs_id INTEGER NOT NULL PRIMARY KEY,
    organization TEXT NOT NULL, organization_coordsys_id INTEGER NOT NULL, definition TEXT NOT NULL, description TEXT);
CREATE TABLE gpkg_contents (table_name TEXT NOT NULL PRIMARY KEY, data_type TEXT NOT NULL, identifier TEXT UNIQUE,
    description TEXT DEFAULT '', last_change DATETIME NOT NULL DEFAULT (strftime('%Y-%m-%dT%H:%M:%fZ','now')),
    min_x DOUBLE, min_y DOUBLE, max_x DOUBLE, max_y DOUBLE, srs_id INTEGER REFERENCES gpkg_spatial_ref_sys(srs_id));
CREATE TABLE gpkg_geometry_columns (table_name TEXT NOT NULL UNIQUE REFERENCES gpkg_contents(table_name),
    column_name TEXT NOT NULL, geometry_type_name TEXT NOT NULL,
    srs_id INTEGER NOT NULL REFERENCES gpkg_spatial_ref_sys(srs_id), z TINYINT NOT NULL, m TINYINT NOT NULL,
    PRIMARY KEY (table_name, column_name));
INSERT INTO gpkg_spatial_ref_sys VALUES
    ('Undefined Cartesian SRS', -1, 'NONE', -1, 'undefined', NULL),
    ('Undefined geographic SRS', 0, 'NONE', 0, 'undefined', NULL),
    ('WGS 84', 4326, 'EPSG', 4326, 'GEOGCS["WGS 84",DATUM["WGS_1984",SPHEROID["WGS 84",6378137,298.257223563]],'
        || 'PRIMEM["Greenwich",0],UNIT["degree",0.0174532925199433],AUTHORITY["EPSG","4326"]]', NULL);
"#;

fn quoted(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

struct Listing {
    table: String,
    column: String,
    authority: String,
    code: i64,
    wkt: String,
}

pub(super) fn read(path: &Path, layer: Option<&str>) -> Result<Contents> {
    path.metadata()?;
    let database =
        Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_ONLY).map_err(malformed(FORMAT))?;
    let mut layers = list(&database).map_err(malformed(FORMAT))?;
    layers.retain(|listing| layer.is_none_or(|name| name == listing.table));
    let listing = match &layers[..] {
        [listing] => listing,
        [] => return Err(malformed(FORMAT)("it has no such layer of features")),
        _ => {
            return Err(
                Problem::SeveralLayers(layers.into_iter().map(|listing| listing.table).collect()).into()
            );
        }
    };
    let code = u16::try_from(listing.code).ok().filter(|_| listing.authority.eq_ignore_ascii_case("EPSG"));
    let crs = match code.and_then(|code| Crs::from_epsg(code).ok()) {
        None if listing.wkt == "undefined" || listing.wkt.starts_with("LOCAL_CS") => None,
        None => Some(Crs::from_wkt(&listing.wkt)?),
        known => known,
    };
    let mut features = Vec::new();
    for (blob, properties) in rows(&database, listing).map_err(malformed(FORMAT))? {
        let geometry =
            decode_geometry(&blob).ok_or("a geometry is damaged or curved").map_err(malformed(FORMAT))?;
        features.push(Feature { geometry, properties });
    }
    Ok((crs, features))
}

fn list(database: &Connection) -> rusqlite::Result<Vec<Listing>> {
    let query = "SELECT table_name, column_name, organization, organization_coordsys_id, definition
                 FROM gpkg_geometry_columns JOIN gpkg_spatial_ref_sys USING (srs_id) ORDER BY table_name";
    let listing = |row: &rusqlite::Row| {
        Ok(Listing {
            table: row.get(0)?,
            column: row.get(1)?,
            authority: row.get(2)?,
            code: row.get(3)?,
            wkt: row.get(4)?,
        })
    };
    database.prepare(query)?.query_map([], listing)?.collect()
}

type Row = (Vec<u8>, Map<String, Value>);

fn rows(database: &Connection, Listing { table, column, .. }: &Listing) -> rusqlite::Result<Vec<Row>> {
    let (table, column) = (quoted(table), quoted(column));
    let mut query =
        database.prepare(&format!("SELECT {column}, * FROM {table} WHERE {column} IS NOT NULL"))?;
    let names: Vec<String> = query.column_names().map(str::to_owned).collect();
    let feature = |row: &rusqlite::Row| {
        let property = |(at, name): (usize, &String)| {
            let value = match row.get_ref(at).ok()? {
                ValueRef::Integer(number) => number.into(),
                ValueRef::Real(number) => number.into(),
                ValueRef::Text(text) => String::from_utf8_lossy(text).into(),
                ValueRef::Null | ValueRef::Blob(_) => return None,
            };
            Some((name.clone(), value))
        };
        Ok((row.get(0)?, names.iter().enumerate().filter_map(property).collect()))
    };
    query.query_map([], feature)?.collect()
}

/// A header of eight bytes, an envelope whose size its flags give, and well-known binary.
fn decode_geometry(blob: &[u8]) -> Option<Geometry> {
    let [b'G', b'P', _, flags, ..] = *blob else { return None };
    let envelope = [0, 32, 48, 48, 64].get(usize::from((flags >> 1) & 7))?;
    wkb::decode(blob.get(8 + envelope..)?)
}

pub(super) struct Writer {
    database: Connection,
    insert: String,
    system: i32,
}

impl Writer {
    pub fn create(
        path: &Path,
        layer: &str,
        shape: &str,
        columns: &[Column],
        on_earth: bool,
    ) -> rusqlite::Result<Self> {
        let (database, table) = (Connection::open(path)?, quoted(layer));
        let system = if on_earth { Crs::WORLD_EPSG.into() } else { UNDEFINED_SYSTEM };
        let declare = |column: &Column| match *column {
            Column::Text(name) => format!(", {} TEXT", quoted(name)),
            Column::Whole(name) => format!(", {} INTEGER", quoted(name)),
            Column::Real(name) => format!(", {} REAL", quoted(name)),
        };
        let declared: String = columns.iter().map(declare).collect();
        database.execute_batch(&format!(
            "{SCHEMA} CREATE TABLE {table} (fid INTEGER PRIMARY KEY AUTOINCREMENT NOT NULL, geom {shape}{declared});"
        ))?;
        let contents = "INSERT INTO gpkg_contents (table_name, data_type, identifier, srs_id) VALUES (?1, 'features', ?1, ?2)";
        database.execute(contents, params![layer, system])?;
        database.execute(
            "INSERT INTO gpkg_geometry_columns VALUES (?, 'geom', ?, ?, 0, 0)",
            params![layer, shape, system],
        )?;
        Ok(Self {
            database,
            insert: format!("INSERT INTO {table} VALUES (NULL, ?{})", ", ?".repeat(columns.len())),
            system,
        })
    }

    pub fn write(&mut self, shape: Shape, values: &[Value]) -> rusqlite::Result<()> {
        let mut blob = [*b"GP\x00\x01", self.system.to_le_bytes()].concat();
        match shape {
            Shape::Point(place) => wkb::encode_point(place, &mut blob),
            Shape::Polygons(polygons) => wkb::encode_polygons(polygons, &mut blob),
        }
        let cell = |value: &Value| match (value.as_str(), value.as_i64(), value.as_f64()) {
            (Some(text), ..) => Cell::Text(text.to_owned()),
            (_, Some(whole), _) => Cell::Integer(whole),
            (.., real) => real.map_or(Cell::Null, Cell::Real),
        };
        let cells = [Cell::Blob(blob)].into_iter().chain(values.iter().map(cell));
        self.database.prepare(&self.insert)?.execute(params_from_iter(cells)).map(drop)
    }

    pub fn finish(self) -> rusqlite::Result<()> {
        self.database.execute_batch("COMMIT")
    }
}
