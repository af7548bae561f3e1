//! Points or boxes as the rows of a table.

use std::path::Path;

use arbora_formats::{parse_number, read_table};
use geo::{Geometry, Point, Rect};

use super::Feature;
use super::read::{Contents, crs_beside};
use crate::error::{Locate, malformed};
use crate::{Crs, Problem, Result};

/// Sets of column names, in the order that they are looked for, and whether they mean degrees.
const COORDINATES: [(&[&str], bool); 8] = [
    (&["xmin", "ymin", "xmax", "ymax"], false),
    (&["lon", "lat"], true),
    (&["longitude", "latitude"], true),
    (&["long", "lat"], true),
    (&["lng", "lat"], true),
    (&["x", "y"], false),
    (&["easting", "northing"], false),
    (&["point_x", "point_y"], false),
];

pub(super) fn read(path: &Path) -> Result<Contents> {
    let table = read_table(path)?;
    let column = |name: &&str| table.names.iter().position(|own| own.eq_ignore_ascii_case(name));
    let find = |&(names, degrees): &(&[&str], bool)| {
        Some((names.iter().map(column).collect::<Option<_>>()?, degrees))
    };
    let (columns, degrees): (Vec<usize>, _) =
        COORDINATES.iter().find_map(find).ok_or(Problem::NoCoordinates)?;

    let feature = |(line, cells): &(usize, Vec<String>)| {
        let number = |&column: &usize| {
            let complaint = || format!("{}: {:?} is not a number", table.names[column], cells[column]);
            parse_number(&cells[column]).ok_or_else(complaint).map_err(malformed("table"))
        };
        let numbers = columns.iter().map(number).collect::<Result<Vec<_>>>();
        let geometry: Geometry = match numbers.at(format!("{}:{line}", path.display()))?[..] {
            [left, bottom, right, top] => Rect::new((left, bottom), (right, top)).to_polygon().into(),
            [x, y] => Point::new(x, y).into(),
            _ => return Err(Problem::NoCoordinates.into()),
        };
        let named = table.names.iter().zip(cells).map(|(name, cell)| (name.clone(), cell.as_str().into()));
        Ok(Feature { geometry, properties: named.collect() })
    };
    let crs = if degrees { Some(Crs::from_epsg(Crs::WORLD_EPSG)?) } else { crs_beside(path)? };
    Ok((crs, table.rows.iter().map(feature).collect::<Result<_>>()?))
}
