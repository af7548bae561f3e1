use geo::Coord;

use crate::gdal::Gdal;

/// Places a pixel as GDAL does, to a centimetre, and finds it again.
fn assert_placed(gdal: &Gdal, name: &str, case: &str) {
    let (raster, pixel) = (gdal.open(name), Coord { x: 30.5, y: 70.25 });
    assert_eq!(raster.layout().crs_problem, None, "{case}");
    let frame = &raster.layout().frame;
    let expected = gdal.numbers(&format!("echo 30.5 70.25 | gdaltransform -t_srs EPSG:4326 {name}"));
    let world = frame.to_world(pixel).unwrap();
    assert!((world.x - expected[0]).hypot(world.y - expected[1]) < 1e-7, "{case}: {world:?}, {expected:?}");
    let back = frame.to_pixel(world).unwrap() - pixel;
    assert!(back.x.hypot(back.y) < 0.05, "{case}");
}

#[test]
fn coordinate_systems_with_and_without_codes_agree_with_gdal() {
    let gdal = Gdal::new();
    for system in [
        "EPSG:2193",
        "EPSG:2229",
        "EPSG:3857",
        "+proj=utm +zone=18 +ellps=WGS84",
        "+proj=tmerc +lon_0=-175 +lat_0=-21 +k=0.9999 +x_0=150000 +y_0=90000 +datum=WGS84 +units=us-ft",
        "+proj=tmerc +lon_0=100 +ellps=intl +towgs84=-87,-98,-121",
        "+proj=lcc +lat_1=33 +lat_2=45 +lat_0=39 +lon_0=-96 +x_0=7 +ellps=GRS80",
        "+proj=aea +lat_1=-5 +lat_2=-42 +lat_0=-32 +lon_0=-60 +datum=WGS84",
        "+proj=laea +lat_0=5 +lon_0=20 +datum=WGS84",
        "+proj=merc +lat_ts=20 +lon_0=110 +datum=WGS84",
    ] {
        gdal.run(&format!(
            "gdal_translate -a_srs '{system}' -a_ullr 400000 300010 400015 300000 scene.tif a.tif"
        ));
        assert_placed(&gdal, "a.tif", system);
    }
}

#[test]
fn world_files_place_a_picture() {
    let gdal = Gdal::new();
    gdal.run("gdal_translate -co PROFILE=BASELINE -co TFW=YES scene.tif bare.tif");
    gdal.run("gdal_translate -co WORLDFILE=YES scene.tif photo.png");
    assert_placed(&gdal, "bare.tif", "an auxiliary file");
    assert_placed(&gdal, "photo.png", "a PNG");

    let expected = gdal.open("scene.tif").layout().frame.to_world(Coord::zero()).unwrap();
    gdal.run("rm bare.tif.aux.xml && gdalsrsinfo -o wkt_esri --single-line EPSG:32701 > bare.prj");
    let error = gdal.open("bare.tif").layout().frame.to_world(Coord::zero()).unwrap() - expected;
    assert!(error.x.hypot(error.y) < 1e-8);
}

#[test]
fn pixels_are_measured_in_metres_on_the_ground() {
    let gdal = Gdal::new();
    let latitude = 21.1f64.to_radians();
    gdal.run("gdalwarp -t_srs EPSG:3857 -tr 0.1 0.1 scene.tif mercator.tif");
    gdal.run("gdalwarp -t_srs EPSG:4326 -tr 1e-6 1e-6 scene.tif degrees.tif");
    for (name, expected) in [
        ("scene.tif", [0.1, 0.1]),
        ("mercator.tif", [0.1 * latitude.cos(); 2]),
        ("degrees.tif", [0.1113 * latitude.cos(), 0.1107]),
    ] {
        let found = gdal.open(name).layout().frame.pixel_metres().unwrap();
        assert!((0..2).all(|axis| (found[axis] / expected[axis] - 1.0).abs() < 0.01), "{name}: {found:?}");
    }
}
