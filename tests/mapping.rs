//! Detectors and maps. GDAL makes the odd rasters, and reads what is written.

use std::sync::LazyLock;

use serde_json::{Value, json};

use crate::harness::{Cluster, REMOTE, Scratch};
use crate::real_data::data;

const MAP: &str = "map detector.safetensors";
const QUICK: &str = "--set least_images_seen=1500";

/// A folder with the demo's plantation, its labels and its two models.
fn plantation() -> Scratch {
    static FILES: LazyLock<Vec<(&str, Vec<u8>)>> = LazyLock::new(|| {
        let demo = Scratch::new();
        demo.json("demo .");
        let names = "plantation.tif palms.geojson clicked.geojson plots.geojson detector.safetensors palms.safetensors";
        names.split(' ').map(|name| (name, demo.read(name))).collect()
    });
    let scratch = Scratch::new();
    FILES.iter().for_each(|(name, bytes)| scratch.write(name, bytes));
    scratch
}

#[track_caller]
fn shell(scratch: &Scratch, line: &str) -> String {
    let output =
        std::process::Command::new("sh").args(["-c", line]).current_dir(scratch.path("")).output().unwrap();
    assert!(output.status.success(), "{line}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

fn number(value: &Value) -> f64 {
    value.as_f64().unwrap_or_else(|| panic!("{value} is no number"))
}

/// The first two cells of each row, sorted.
fn places(scratch: &Scratch, name: &str) -> Vec<String> {
    let text = String::from_utf8(scratch.read(name)).unwrap();
    let mut rows: Vec<_> =
        text.lines().skip(1).map(|row| Vec::from_iter(row.split(',').take(2)).join(" ")).collect();
    rows.sort();
    rows
}

#[test]
fn gdal_agrees_with_every_output() {
    let scratch = plantation();
    let outputs = "--out trees.gpkg --scores scores.tif --counts counts.csv --report map.html";
    let map =
        scratch.json(&format!("{MAP} plantation.tif --plots plots.geojson --truth palms.geojson {outputs}"));
    assert!(number(&map["f1"]) > 0.95, "{map}");
    assert!((number(&map["imaged_km2"]) / (896.0 * 640.0 * 0.16 * 0.16 / 1e6) - 1.0).abs() < 0.01);

    let counts = String::from_utf8(scratch.read("counts.csv")).unwrap();
    for row in counts.lines().skip(1).map(|row| Vec::from_iter(row.split(','))) {
        let clip = format!("-clipsrc plots.geojson -clipsrcwhere \"plot = '{}'\"", row[0]);
        let inside =
            shell(&scratch, &format!("ogr2ogr -f CSV /vsistdout/ trees.gpkg {clip}")).lines().count() - 1;
        let [trees, hectares, share, density] =
            [2, 3, 4, 5].map(|column| row[column].parse::<f64>().unwrap());
        assert_eq!(trees, inside as f64);
        assert!(
            (hectares - 0.733).abs() < 0.002
                && share > 0.99
                && (density * hectares / trees - 1.0).abs() < 0.01
        );
    }
    let trees = shell(&scratch, "ogr2ogr -f CSV /vsistdout/ trees.gpkg -lco GEOMETRY=AS_XY -select score");
    let tree = Vec::from_iter(trees.lines().last().unwrap().split(','));
    let score =
        shell(&scratch, &format!("gdallocationinfo -valonly -wgs84 scores.tif {} {}", tree[0], tree[1]));
    assert!((score.trim().parse::<f64>().unwrap() - tree[2].parse::<f64>().unwrap()).abs() < 1e-5);
    assert!(String::from_utf8(scratch.read("map.html")).unwrap().contains("data:image/png"));
}

#[test]
fn a_window_scores_as_predict_scores_it_when_cut_out() {
    let scratch = plantation();
    // The detector averages four of these pixels into one of its own.
    shell(&scratch, "gdal_translate -r cubic -srcwin 0 0 200 200 -outsize 200% 200% plantation.tif fine.tif");
    let detector = scratch.json("inspect detector.safetensors")["input"].as_str().unwrap().to_owned();
    let side = 2 * detector.split(' ').nth(2).unwrap().parse::<i32>().unwrap();
    for (model, side, stride) in [("palms.safetensors", 64, 4), ("detector.safetensors", side, 4)] {
        scratch.json(&format!("map {model} fine.tif --out trees.csv --scores scores.tif"));
        // The last lies partly outside the raster.
        for (column, row) in [(14, 14), (18, 45), (30, 41), (2, 99)] {
            let [x, y] = [column, row].map(|cell| (cell - side / 2 / stride) * stride);
            shell(&scratch, &format!("gdal_translate -srcwin {x} {y} {side} {side} fine.tif window.png"));
            let predicted =
                number(&scratch.json(&format!("predict {model} window.png"))["predictions"][0]["scores"][1]);
            let mapped = shell(&scratch, &format!("gdallocationinfo -valonly scores.tif {column} {row}"));
            assert!(
                (mapped.trim().parse::<f64>().unwrap() - predicted).abs() < 1e-4,
                "{model}: {mapped}, {predicted}"
            );
        }
    }
}

#[test]
fn a_raster_is_not_shrunk_to_a_tile() {
    let scratch = plantation();
    for command in [
        "explain palms.safetensors plantation.tif --out page.html",
        "predict detector.safetensors plantation.tif",
    ] {
        scratch.assert_fails(command, 2, &["plantation.tif", "a raster of 896 × 640", "arbora map"]);
    }
    shell(&scratch, "gdal_translate -srcwin 0 0 64 64 plantation.tif tile.tif");
    assert_eq!(scratch.json("predict palms.safetensors tile.tif")["predictions"][0]["id"], "tile.tif");
}

#[test]
fn blocks_strips_and_workers_change_nothing() {
    let scratch = plantation();
    scratch.json(&format!("{MAP} plantation.tif --out whole.csv"));
    shell(&scratch, "gdal_translate -co COMPRESS=LZW plantation.tif strips.tif");
    let _cluster = Cluster::start(&scratch, 2);
    for rest in [
        "plantation.tif --block 70",
        "strips.tif --block 100",
        &format!("plantation.tif --block 300 {REMOTE}"),
    ] {
        scratch.json(&format!("{MAP} {rest} --out cut.csv"));
        assert_eq!(places(&scratch, "cut.csv"), places(&scratch, "whole.csv"), "{rest}");
    }
    let labelled = |rest: &str| {
        number(&scratch.json(&format!("{MAP} plantation.tif --truth palms.geojson {rest}"))["labelled"])
    };
    assert_eq!(
        labelled("--window 0,0,400,640 --out west.csv") + labelled("--window 400,0,9999,640 --out east.csv"),
        labelled("--out cut.csv")
    );
    let (west, east, whole) =
        (places(&scratch, "west.csv"), places(&scratch, "east.csv"), places(&scratch, "whole.csv"));
    assert!(whole.iter().all(|tree| west.contains(tree) != east.contains(tree)));
}

#[test]
fn other_grids_give_the_same_trees_and_overlaps_count_once() {
    let scratch = plantation();
    let one = scratch.json(&format!("{MAP} plantation.tif --out trees.csv"));
    shell(
        &scratch,
        "gdalwarp -r bilinear -t_srs EPSG:4326 -tr 1e-6 2e-6 plantation.tif degrees.tif && mkdir parts && \
         gdal_translate -srcwin 0 0 540 640 plantation.tif parts/a.tif && \
         gdal_translate -srcwin 360 0 536 640 plantation.tif b.tif && \
         gdalwarp -r bilinear -t_srs EPSG:32630 -dstalpha b.tif parts/b.tif && \
         gdal_translate -ot UInt16 -scale 0 255 0 4095 plantation.tif twelve.tif",
    );
    for rasters in ["degrees.tif", "parts --block 256", "plantation.tif degrees.tif", "twelve.tif"] {
        let map = scratch.json(&format!("{MAP} {rasters} --truth palms.geojson --out trees.csv"));
        assert!(
            (number(&map["trees"]) - number(&one["trees"])).abs() <= 3.0 && number(&map["f1"]) > 0.95,
            "{map}"
        );
        assert!((number(&map["imaged_km2"]) / number(&one["imaged_km2"]) - 1.0).abs() < 0.015, "{map}");
    }
}

#[test]
fn what_cannot_be_read_is_never_silently_left_out() {
    let scratch = plantation();
    let whole = scratch.read("plantation.tif");
    let mut damaged = whole.clone();
    damaged[whole.len() / 2..][..4000].fill(0xff);
    scratch.write("damaged.tif", damaged);
    let line = format!("{MAP} damaged.tif --block 200 --out trees.csv");
    scratch.assert_fails(&line, 1, &["damaged.tif", "pixels from column", "--skip-unreadable"]);
    assert!(!scratch.path("trees.csv").exists());

    scratch.write("notes.tif", "no raster");
    let (stdout, stderr) = scratch.text(&format!("{line} --skip-unreadable --json"));
    let skipped: Value = serde_json::from_str(&stdout).unwrap();
    assert!(stderr.contains("resuming") && skipped["missing"][0]["window"].is_object(), "{stderr}");
    scratch.assert_fails(&format!("{MAP} plantation.tif notes.tif --out trees.csv"), 1, &["notes.tif"]);
    let rest = scratch.json(&format!("{MAP} plantation.tif notes.tif --out trees.csv --skip-unreadable"));
    assert!(
        rest["missing"][0]["raster"] == "notes.tif" && number(&rest["trees"]) > number(&skipped["trees"])
    );
}

#[test]
fn rasters_are_read_by_url_with_their_world_files() {
    let scratch = plantation();
    shell(
        &scratch,
        "mkdir far && gdal_translate -co PROFILE=BASELINE -co TFW=YES plantation.tif far/bare.tif",
    );
    for url in ["far", "far/bare.tif"].map(|name| format!("file://{}", scratch.path(name).display())) {
        assert!(
            number(&scratch.json(&format!("{MAP} {url} --truth palms.geojson --out trees.csv"))["f1"]) > 0.95
        );
    }
}

#[test]
fn a_raster_that_would_be_misread_is_refused_or_explained() {
    let scratch = plantation();
    shell(
        &scratch,
        "gdal_translate -b 2 plantation.tif grey.tif && gdalwarp -tr 1 1 plantation.tif coarse.tif && \
         gdal_translate plantation.tif nowhere.png && rm nowhere.png.aux.xml",
    );
    for (rest, words) in [
        ("grey.tif", "takes 3 bands"),
        ("coarse.tif", "too coarse"),
        ("plantation.tif nowhere.png", "no place on Earth"),
        ("plantation.tif --class mango", "one of palm"),
        ("plantation.tif --class background", "one of palm"),
        ("plantation.tif --window 9000,0,100,100", "lies on no raster"),
        ("plantation.tif --threshold 50", "between 0 and 1"),
        ("plantation.tif --scores plantation.tif", "also an input"),
        ("plantation.tif --plots palms.geojson", "not a polygon"),
    ] {
        scratch.assert_fails(&format!("{MAP} {rest} --out trees.csv"), 2, &[words]);
    }
    assert!(scratch.text(&format!("{MAP} nowhere.png --out trees.csv")).1.contains("pixel coordinates"));
    assert!(scratch.read("trees.csv").starts_with(b"x,y,class,score"));
}

#[test]
fn boxes_of_two_classes_train_with_drawn_markers_and_an_area() {
    let scratch = plantation();
    // The eastern palms are made yellow, and so a class of their own.
    shell(
        &scratch,
        "gdal_translate -srcwin 448 0 448 640 -b 2 -b 2 -b 3 plantation.tif east.tif && \
         gdalwarp plantation.tif east.tif two.tif && ogr2ogr -t_srs EPSG:32631 -lco GEOMETRY=AS_XY utm.csv palms.geojson",
    );
    let mut boxes = "xmin;ymin;xmax;ymax;Label\n".to_owned();
    for place in places(&scratch, "utm.csv") {
        let [x, y] = [0, 1].map(|axis| place.split(' ').nth(axis).unwrap().parse::<f64>().unwrap());
        let class = if x < 200_000.0 + 448.0 * 0.16 { "green" } else { "yellow" };
        boxes += &format!("{};{};{};{};{class}\n", x - 3.5, y - 3.5, x + 3.5, y + 3.5);
    }
    scratch.write("boxes.csv", boxes);
    let line = |class: &str, y: f64| {
        let geometry = json!({"type": "LineString", "coordinates": [[200_001.0, y], [200_140.0, y]]});
        json!({"type": "Feature", "properties": {"class": class}, "geometry": geometry})
    };
    let lines = [line("palm", 49_995.5), line("palm", 49_986.5), line("ground", 49_991.0)];
    scratch.write("strokes.geojson", json!({"type": "FeatureCollection", "features": lines}).to_string());

    let options = format!("--labels boxes.csv --area plots.geojson --markers strokes.geojson {QUICK}");
    let trained = scratch.json(&format!("train two.tif {options} --out two"));
    assert!((number(&trained["crown_metres"]) - 7.0).abs() < 0.05 && trained["area"].is_null(), "{trained}");
    let map = scratch.json("map two two.tif --truth boxes.csv --out trees.csv");
    assert!(number(&map["f1"]) > 0.9, "{map}");
    assert_eq!(map["class"], "green, yellow");
    assert_eq!(scratch.json("map two two.tif --class Yellow --out trees.csv")["class"], "yellow");
}

#[test]
fn training_says_what_it_needs() {
    let scratch = plantation();
    shell(
        &scratch,
        "ogr2ogr -limit 9 few.shp palms.geojson && ogr2ogr -where 'FID % 4 = 0' quarter.gpkg palms.geojson",
    );
    scratch.write("elsewhere.csv", "lon,lat\n10,50\n");
    scratch.write("swapped.csv", "x,y\n49950,200070\n");
    for (rest, words) in [
        ("", "needs --labels"),
        ("--labels few.shp", "at least 20"),
        ("--labels elsewhere.csv", "lies on a raster"),
        ("--labels swapped.csv", "x and y swapped"),
        ("--labels palms.geojson --crown 0.1", "--crown"),
        ("--labels quarter.gpkg", "label every tree"),
    ] {
        scratch.assert_fails(&format!("train plantation.tif {rest} {QUICK} --out model"), 2, &[words]);
    }
}

#[test]
#[ignore = "needs ARBORA_TEST_DATA"]
fn a_brief_training_on_one_site_finds_the_palms_of_another() {
    let (scratch, tonga) = (Scratch::new(), |name: &str| data(&format!("tonga/{name}")));
    let brief = "--set least_images_seen=4000";
    scratch.json(&format!(
        "train {} --labels {} {brief} --out model",
        tonga("site1.tif"),
        tonga("site1.geojson")
    ));
    assert!(shell(&scratch, "ogrinfo -al -so model.area.geojson").contains("Multi Polygon"));
    let map = scratch.json(&format!(
        "map model {} --truth {} --out trees.csv",
        tonga("site3.tif"),
        tonga("site3.geojson")
    ));
    assert!(number(&map["f1"]) > 0.75, "{map}");
}
