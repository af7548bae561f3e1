use arbora_geo::{Band, Raster, ScoreWriter, View, Window};
use ndarray::{Array2, Array3, s};
use serde_json::Value;

use crate::gdal::{Gdal, HEIGHT, WIDTH, scene};

fn mean_error(found: &Array3<f32>, expected: &Array3<f32>) -> f32 {
    (found - expected).abs().mean().unwrap()
}

#[test]
fn every_layout_gives_the_same_picture() {
    let (gdal, expected) = (Gdal::new(), scene().mapv(f32::from));
    let tiles = "-co TILED=YES -co BLOCKXSIZE=32 -co BLOCKYSIZE=48";
    for (options, tolerance) in [
        ("-co COMPRESS=LZW -co PREDICTOR=2 -co BLOCKYSIZE=1".to_owned(), 0.0),
        (format!("{tiles} -co COMPRESS=ZSTD -co BIGTIFF=YES -co INTERLEAVE=BAND"), 0.0),
        (format!("{tiles} -co COMPRESS=WEBP -co WEBP_LOSSLESS=YES"), 0.0),
        (format!("{tiles} -co COMPRESS=JPEG -co PHOTOMETRIC=YCBCR"), 2.0),
        ("-co COMPRESS=JPEG -co PHOTOMETRIC=YCBCR -co BLOCKYSIZE=16".to_owned(), 2.0),
        ("-co COMPRESS=JPEG".to_owned(), 2.0),
        ("-ot UInt16 -scale 0 255 0 65535 -co ENDIANNESS=BIG -co COMPRESS=DEFLATE".to_owned(), 0.0),
        ("-ot Float32 -scale 0 255 0 1".to_owned(), 0.01),
        ("-b 3 -b 2 -b 1 -colorinterp blue,green,red".to_owned(), 0.0),
        ("-b 1 -b 2 -b 3 -b 1 -colorinterp red,green,blue,undefined".to_owned(), 0.0),
    ] {
        gdal.run(&format!("gdal_translate {options} scene.tif copy.tif"));
        assert!(mean_error(&gdal.picture("copy.tif", 1.0), &expected) <= tolerance + 1e-4, "{options}");
    }
}

#[test]
fn whatever_marks_ground_as_empty_makes_it_black() {
    let gdal = Gdal::new();
    gdal.run("gdalwarp -srcnodata 0 -dstnodata 255 scene.tif nodata.tif");
    let masked = "gdal_translate -a_nodata none -mask mask nodata.tif --config GDAL_TIFF_INTERNAL_MASK";
    gdal.run(&format!("{masked} YES inside.tif && {masked} NO beside.tif"));
    gdal.run("gdal_translate -a_nodata none -b 1 -b 2 -b 3 -b mask -co ALPHA=YES nodata.tif alpha.tif");
    for name in ["nodata.tif", "inside.tif", "beside.tif", "alpha.tif"] {
        assert!(mean_error(&gdal.picture(name, 1.0), &scene().mapv(f32::from)) < 1e-4, "{name}");
        assert_eq!(gdal.open(name).statistics().unwrap().valid_pixels as usize, WIDTH * HEIGHT - 32 * 16);
    }
}

#[test]
fn near_infrared_tagged_as_alpha_is_kept_and_dim_samples_are_noticed() {
    let gdal = Gdal::new();
    gdal.run("gdal_translate -b 1 -b 2 -b 3 -b 2 -colorinterp red,green,blue,alpha scene.tif infrared.tif");
    assert_eq!(gdal.open("infrared.tif").layout().bands[3], Band::FalseAlpha);
    gdal.run("gdal_translate -ot UInt16 -scale 0 255 0 4095 scene.tif twelve.tif");
    assert!((3000.0..4096.0).contains(&gdal.open("twelve.tif").layout().peak.unwrap()));
}

#[test]
fn resampling_agrees_with_gdals_and_does_not_depend_on_the_window() {
    let gdal = Gdal::new();
    gdal.run("gdal_translate -co BLOCKYSIZE=1 scene.tif rows.tif");
    for (zoom, method) in [(2.5, "average"), (0.5, "bilinear")] {
        let percent = 100.0 / zoom;
        gdal.run(&format!("gdal_translate -r {method} -outsize {percent}% {percent}% scene.tif zoomed.tif"));
        let whole = gdal.picture("rows.tif", zoom);
        assert!(mean_error(&whole, &gdal.picture("zoomed.tif", 1.0)) < 0.4, "{method}");

        let (raster, window) = (gdal.open("scene.tif"), Window { x: -5, y: 7, width: 30, height: 20 });
        let part = raster.read(&View::picture(raster.layout(), zoom), window).unwrap().cut(window) * 255.0;
        assert_eq!(part.slice(s![.., 5.., ..]), whole.slice(s![7..27, ..25, ..]));
        assert_eq!(part.slice(s![.., ..5, ..]).sum(), 0.0);
    }
}

#[test]
fn a_cut_off_or_scrambled_file_is_an_error_and_never_a_panic() {
    let gdal = Gdal::new();
    gdal.run("gdal_translate -of COG -co COMPRESS=JPEG -co BLOCKSIZE=64 scene.tif cog.tif");
    let bytes = std::fs::read(gdal.path("cog.tif")).unwrap();
    let read = |bytes: &[u8]| {
        gdal.write("bad.tif", bytes);
        let raster = Raster::open_file(&gdal.path("bad.tif"))?;
        raster.read(&View::picture(raster.layout(), 1.0), Window::whole([WIDTH, HEIGHT])).map(drop)
    };
    for len in (0..bytes.len() - 8).step_by(97) {
        assert!(read(&bytes[..len]).unwrap_err().to_string().contains("bad.tif"));
    }
    for at in (0..bytes.len()).step_by(3) {
        read(&[&bytes[..at], &[!bytes[at]], &bytes[at + 1..]].concat()).ok();
    }
}

#[test]
fn gdal_finds_each_score_at_its_place() {
    let gdal = Gdal::new();
    let frame = gdal.open("scene.tif").layout().frame.regridded([0.25; 2], (10.0, 0.0).into(), [300, 600]);
    let mut writer = ScoreWriter::create(&gdal.path("scores.tif"), &frame).unwrap();
    for window in Window::whole([300, 600]).pieces([170, 190]).skip(1) {
        let score = |(y, x)| (1000 * (y + window.y as usize) + x + window.x as usize) as f32;
        writer.put(window, &Array2::from_shape_fn((window.height, window.width), score)).unwrap();
    }
    writer.finish().unwrap();

    let info = gdal.json("gdalinfo -json scores.tif");
    assert_eq!(info["bands"][0]["overviews"].as_array().unwrap().len(), 2);
    let score_at = |x: f64, y: f64| {
        let (east, north) = (672_001.0 + (x + 0.5) * 0.025, 7_666_010.0 - (y + 0.5) * 0.025);
        gdal.numbers(&format!("gdallocationinfo -valonly -l_srs EPSG:32701 scores.tif {east} {north}"))[0]
    };
    assert_eq!([score_at(299.0, 599.0), score_at(3.0, 256.0)], [599_299.0, 256_003.0]);
    assert!(score_at(5.0, 5.0).is_nan());
}

#[test]
#[ignore = "needs ARBORA_TEST_DATA"]
fn rasters_from_the_wild_read_as_in_gdal() {
    let folder = std::path::PathBuf::from(std::env::var_os("ARBORA_TEST_DATA").unwrap()).join("rasters");
    let expected: Value =
        serde_json::from_slice(&std::fs::read(folder.join("expected.json")).unwrap()).unwrap();
    for (name, expected) in expected["files"].as_object().unwrap() {
        let raster = Raster::open_file(&folder.join(name)).unwrap_or_else(|error| panic!("{error}"));
        let (layout, statistics) = (raster.layout(), raster.statistics().unwrap());
        let assert_near = |key: &str, found: &[f64], tolerance: f64| {
            for (found, expected) in found.iter().zip(expected[key].as_array().into_iter().flatten()) {
                assert!((found - expected.as_f64().unwrap()).abs() <= tolerance, "{name}: {key} has {found}");
            }
        };
        assert_near("geotransform", &layout.frame.transform, 1e-6);
        assert_near("band_means", &statistics.band_means, 0.5);
        let epsg = layout.frame.crs.as_ref().and_then(|crs| crs.epsg());
        let found = serde_json::json!({
            "width": layout.frame.width, "height": layout.frame.height, "bands": layout.bands.len(),
            "dtype": layout.samples, "epsg": epsg, "nodata": layout.nodata, "overviews": raster.overviews(),
        });
        for (key, found) in found.as_object().unwrap() {
            assert_eq!(found, &expected[key], "{name}: {key}");
        }
        // Decoders differ by a shade, which shows where alpha is itself a JPEG.
        let slack = if name == "rasterio_alpha.tif" { 500 } else { 0 };
        let valid = expected["valid_pixels"].as_u64();
        assert!(valid.is_none_or(|valid| valid.abs_diff(statistics.valid_pixels) <= slack), "{name}");
        assert_eq!(layout.crs_problem, None, "{name}");
    }
}
