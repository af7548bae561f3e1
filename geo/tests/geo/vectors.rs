use arbora_geo::{Column, Feature, LayerWriter, Result, read_layer};
use geo::{Centroid, Coord, MultiPolygon, Rect};
use serde_json::json;

use crate::gdal::Gdal;

/// A point at pixel (20, 30) of the scene, and a box around pixel (100, 50).
const TREES: &str = r#"{"type": "FeatureCollection",
"crs": {"type": "name", "properties": {"name": "urn:ogc:def:crs:EPSG::32701"}}, "features": [
{"type": "Feature", "properties": {"Class": "palm"}, "geometry": {"type": "Point", "coordinates": [672002, 7666007, 5]}},
{"type": "Feature", "properties": {"Class": "nothing"}, "geometry": null},
{"type": "Feature", "properties": {"Class": "mangó"}, "geometry": {"type": "Polygon", "coordinates":
  [[[672009, 7666004], [672011, 7666004], [672011, 7666006], [672009, 7666006], [672009, 7666004]]]}}]}"#;

fn read(gdal: &Gdal, name: &str) -> Result<Vec<(String, [f64; 2])>> {
    let frame = gdal.open("scene.tif").layout().frame.clone();
    let describe = |feature: Feature| {
        let pixel = frame.to_pixel(feature.geometry.centroid().unwrap().0).unwrap();
        (feature.text(&["class"]).unwrap(), [pixel.x, pixel.y].map(|along| (along * 10.0).round() / 10.0))
    };
    Ok(read_layer(&gdal.path(name))?.placed(&[&frame], false)?.into_iter().map(describe).collect())
}

#[test]
fn every_format_and_system_gives_the_same_trees() {
    let gdal = Gdal::new();
    gdal.write("trees.geojson", TREES);
    let expected = [("palm".to_owned(), [20.0, 30.0]), ("mangó".to_owned(), [100.0, 50.0])];
    assert_eq!(read(&gdal, "trees.geojson").unwrap(), expected);
    for system in [4326, 3857, 32760] {
        let convert = format!("ogr2ogr -t_srs EPSG:{system}");
        gdal.run(&format!("{convert} {system}.gpkg trees.geojson"));
        gdal.run(&format!(
            "{convert} -lco ENCODING=UTF-8 -where \"Class = 'mangó'\" {system}.shp trees.geojson"
        ));
        assert_eq!(read(&gdal, &format!("{system}.gpkg")).unwrap(), expected);
        assert_eq!(read(&gdal, &format!("{system}.shp")).unwrap(), expected[1..]);
    }
    let world = gdal.numbers("echo 20 30 | gdaltransform -t_srs EPSG:4326 scene.tif");
    for table in [
        "X,Y,class\n672002,7666007,palm".to_owned(),
        "Trees of the survey\n\nclass;Easting;Northing\npalm;672002,0;7666007,0".to_owned(),
        format!("Latitude,Longitude,class\n{},{},palm", world[1], world[0]),
        format!("x,y,class\n{},{},palm", world[0], world[1]),
        "image_path,xmin,ymin,xmax,ymax,class\nscene.tif,10,20,30,40,palm".to_owned(),
    ] {
        gdal.write("trees.csv", &table);
        assert_eq!(read(&gdal, "trees.csv").unwrap(), expected[..1], "{table}");
    }
}

#[test]
fn mistakes_are_named() {
    let gdal = Gdal::new();
    for (name, content, words) in [
        ("a.csv", "x,y\n1,2\n3,north\n", "a.csv:3: not a readable table: y: \"north\""),
        ("a.csv", "a,b\n1,2\n", "no columns hold coordinates"),
        ("a.csv", "x,y\n500000,500000\n", "none of its features lies on a raster"),
        ("a.csv", "lon,lat\n-21,-175\n", "(-21, -175) is not a place"),
        ("a.geojson", r#"{"type": "Point", "coordinates": [1]}"#, "not a readable GeoJSON"),
        ("a.gpkg", "words", "not a readable GeoPackage"),
        ("a.kml", "", "does not end in"),
    ] {
        gdal.write(name, content);
        let message = read(&gdal, name).unwrap_err().to_string();
        assert!(message.contains(words), "{message}");
    }
}

#[test]
fn swapped_axes_are_told_from_features_that_lie_elsewhere() {
    let gdal = Gdal::new();
    let frame = gdal.open("scene.tif").layout().frame.clone();
    let Coord { x: lon, y: lat } = frame.to_world(frame.centre()).unwrap();
    for (table, is_swapped) in [
        ("x,y\n672002,7666007".to_owned(), false),
        ("x,y\n7666007,672002".to_owned(), true),
        (format!("x,y\n{lat},{lon}"), true),
        (format!("lon,lat\n{lat},{lon}"), true),
        (format!("lat,lon\n{lat},{lon}"), false),
        ("lon,lat\n10,50".to_owned(), false),
        ("x,y\n20,30".to_owned(), false),
    ] {
        gdal.write("a.csv", &table);
        let error = read_layer(&gdal.path("a.csv")).unwrap().check_axes(&[&frame], false).err();
        assert_eq!(error.is_some_and(|error| error.to_string().contains("swapped")), is_swapped, "{table}");
    }
}

#[test]
fn gdal_reads_what_is_written() {
    let gdal = Gdal::new();
    let columns = [Column::Text("class"), Column::Real("score")];
    let as_geojson = |name: &str| {
        let options = "-oo X_POSSIBLE_NAMES=lon -oo Y_POSSIBLE_NAMES=lat -oo AUTODETECT_TYPE=YES";
        gdal.json(&format!("ogr2ogr -f GeoJSON /vsistdout/ {name} {options}"))["features"][0].clone()
    };
    for name in ["out.geojson", "out.gpkg", "out.csv"] {
        let mut writer = LayerWriter::of_points(&gdal.path(name), &columns, true).unwrap();
        writer.point(Coord { x: -175.25, y: -21.5 }, &[json!("it's \"tall\""), json!(0.5)]).unwrap();
        assert!(!gdal.path(name).exists());
        writer.finish().unwrap();
        let feature = as_geojson(name);
        assert_eq!(feature["geometry"]["coordinates"], json!([-175.25, -21.5]), "{name}");
        assert_eq!(
            (&feature["properties"]["class"], &feature["properties"]["score"]),
            (&json!("it's \"tall\""), &json!(0.5))
        );
    }
    assert_eq!(gdal.run("gdalsrsinfo -o epsg out.gpkg").trim(), "EPSG:4326");

    let mut writer = LayerWriter::of_polygons(&gdal.path("plots.gpkg"), &[], true).unwrap();
    writer.polygons(&MultiPolygon(vec![Rect::new((1.0, 2.0), (3.0, 5.0)).to_polygon()]), &[]).unwrap();
    writer.finish().unwrap();
    assert!(gdal.run("ogrinfo -al -so plots.gpkg").contains("(1.000000, 2.000000) - (3.000000, 5.000000)"));
}
