//! Public data sets, checked against their published sizes and against each other.

use std::path::PathBuf;

use arbora_formats::{Dataset, ReadOptions, Rows, decode_image, read_dataset, read_file, read_markers};

use crate::fixtures::*;

fn data(path: &str) -> PathBuf {
    PathBuf::from(std::env::var_os("ARBORA_TEST_DATA").unwrap()).join(path)
}

fn load(path: &str) -> Dataset {
    read_dataset(&data(path), &ReadOptions::default()).unwrap_or_else(|error| panic!("{error}"))
}

fn pictures(path: &str) -> Vec<PathBuf> {
    let Rows::Images(pictures) = load(path).rows else { panic!("{path} holds series") };
    pictures
}

#[test]
#[ignore = "needs ARBORA_TEST_DATA"]
fn series_sets_have_their_published_sizes() {
    let sets = [
        ("ucr/Adiac", (781, 1, 176), 37),
        ("ucr/ArrowHead", (211, 1, 251), 3),
        ("ucr/Beef", (60, 1, 470), 5),
        ("ucr/Coffee", (56, 1, 286), 2),
        ("ucr/DistalPhalanxTW", (539, 1, 80), 6),
        ("ucr/DodgerLoopDay", (158, 1, 288), 7),
        ("ucr/ECG200", (200, 1, 96), 2),
        ("ucr/Fungi", (204, 1, 201), 18),
        ("ucr/GunPoint", (200, 1, 150), 2),
        ("ucr/ItalyPowerDemand", (1096, 1, 24), 2),
        ("ucr/OSULeaf", (442, 1, 427), 6),
        ("ucr/PickupGestureWiimoteZ", (100, 1, 361), 10),
        ("ucr/SmoothSubspace", (300, 1, 15), 3),
        ("ucr/SwedishLeaf", (1125, 1, 128), 15),
        ("ucr/SyntheticControl", (600, 1, 60), 6),
        ("ucr/Trace", (200, 1, 275), 4),
        ("ucr/WordSynonyms", (905, 1, 270), 25),
        ("formats/ArrowHead_TRAIN", (36, 1, 251), 3),
        ("formats/BasicMotions_TEST.ts", (40, 6, 100), 4),
        ("formats/Coffee_TEST", (28, 1, 286), 2),
        ("formats/JapaneseVowels_TEST.ts", (370, 12, 29), 9),
        ("formats/Trace.npz", (200, 1, 275), 4),
        ("formats/UnitTestTimeStamps_TRAIN.ts", (4, 1, 4), 2),
        ("leaves100/data_Mar_64.txt", (1600, 1, 64), 100),
        ("leaves100/data_Sha_64.txt", (1600, 1, 64), 100),
        ("leaves100/data_Tex_64.txt", (1599, 1, 64), 100),
    ];
    for (path, shape, class_count) in sets {
        let dataset = load(path);
        assert_eq!(series(&dataset).dim(), shape, "{path}");
        assert_eq!(dataset.labels.unwrap().classes.len(), class_count, "{path}");
    }
    assert_refused(read_dataset(&data("formats/Covid3Month_TRAIN.ts"), &Default::default()), "regression");
}

#[test]
#[ignore = "needs ARBORA_TEST_DATA"]
fn every_format_of_a_set_reads_alike() {
    let gun_point = [".arff", ".comma.txt", ".csv", ".spaces.txt", ".ts", "_X.npy"]
        .map(|ending| ("ucr/GunPoint/GunPoint_TRAIN.tsv", format!("formats/GunPoint_TRAIN{ending}")));
    let others = [
        ("formats/BasicMotions_TRAIN.ts", "formats/BasicMotions_TRAIN.arff".to_owned()),
        ("ucr/DodgerLoopDay/DodgerLoopDay_TRAIN.tsv", "formats/DodgerLoopDay_TRAIN.ts".to_owned()),
        (
            "ucr/PickupGestureWiimoteZ/PickupGestureWiimoteZ_TRAIN.tsv",
            "formats/PickupGestureWiimoteZ_TRAIN.ts".to_owned(),
        ),
    ];
    for (reference, path) in gun_point.into_iter().chain(others) {
        let (reference, dataset) = (load(reference), load(&path));
        assert!(values(&dataset) == values(&reference), "{path}");
        assert_eq!(dataset.labels, reference.labels, "{path}");
    }
}

#[test]
#[ignore = "needs ARBORA_TEST_DATA"]
fn the_leaf_tables_join_by_species() {
    let tables = ["Sha", "Mar", "Tex"].map(|part| load(&format!("leaves100/data_{part}_64.txt")));
    let (joined, left_out) = arbora_formats::join(&tables).unwrap();
    assert_eq!((series(&joined).dim(), left_out), ((1599, 3, 64), vec!["Acer Campestre".to_owned()]));
    for (row, species) in series(&joined).outer_iter().zip(classes(&joined)).step_by(50) {
        for (channel, table) in row.rows().into_iter().zip(&tables) {
            let mut own = series(table).rows().into_iter().zip(classes(table));
            assert!(own.any(|own| own == (channel, species)), "{species}");
        }
    }
}

#[test]
#[ignore = "needs ARBORA_TEST_DATA"]
fn picture_sets_list_and_decode() {
    for (path, count) in [("swedish-scans", 1125), ("leaves100/images", 1600)] {
        let pictures = pictures(path);
        assert_eq!(pictures.len(), count);
        decode_image(path, &read_file(&pictures[0]).unwrap()).unwrap();
    }
    let tiles = load("tonga/tiles");
    assert_eq!(tiles.given_train_rows, Some(396));
    assert_eq!(tiles.labels.unwrap().classes, ["other", "palm"]);
}

#[test]
#[ignore = "needs ARBORA_TEST_DATA"]
fn the_authors_marker_files_are_read() {
    let folders: [(&str, &[usize]); 4] = [
        ("flim-files/pyflim/markers", &[1090, 1173]),
        ("flim-files/mo445-2021/imgs_and_markers", &[8965, 6311]),
        ("flim-files/flim-repo-example/images_and_markers", &[14920]),
        ("tonga/markers", &[443, 549, 443, 549]),
    ];
    for (folder, counts) in folders {
        let marked = read_markers(&data(folder), &[]).unwrap();
        assert_eq!(marked.iter().map(|image| image.marks.len()).collect::<Vec<_>>(), counts);
    }
    let five_columns = arbora_formats::read_marker_file(&data("flim-files/five-column/000043-seeds.txt"));
    assert_eq!(five_columns.unwrap().marks.len(), 567);
}
