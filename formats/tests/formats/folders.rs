use arbora_formats::read_dataset;

use crate::fixtures::*;

fn pictures(names: &[&str]) -> Folder {
    let folder = Folder::new();
    for name in names {
        folder.write(name, png(2, 2));
    }
    folder
}

#[test]
fn train_and_test_files_are_pooled_with_classes_matched_by_name() {
    for (train, test) in [("Set_TRAIN.tsv", "Set_TEST.tsv"), ("Train/rows.csv", "Test/rows.csv")] {
        let folder = Folder::new();
        folder.write("README.md", "About");
        folder.write(train, "b\t1\t2\nc\t3\t4\n");
        folder.write(test, "a\t5\t6\nc\t7\t8\n");
        let dataset = folder.read().unwrap();
        assert_eq!(dataset.given_train_rows, Some(2));
        assert_eq!(dataset.ids, ["1", "2", "3", "4"]);
        assert_eq!(dataset.labels.unwrap().of_row, [1, 2, 0, 2]);

        folder.write(test, "a\t5\t6\t7\n");
        assert_refused(folder.read(), "length 3 instead of 2");
    }
}

#[test]
fn a_folder_holds_one_data_set() {
    let folder = Folder::new();
    assert_refused(folder.read(), "holds no pictures and no series files");
    for name in ["A_TRAIN.ts", "A_TEST.ts", "B_TRAIN.ts", "B_TEST.ts"] {
        folder.write(name, "");
    }
    assert_refused(folder.read(), "A_TRAIN.ts and B_TRAIN.ts");
}

#[test]
fn class_folders_are_read_in_natural_order_without_clutter() {
    let folder =
        pictures(&["leaf10/a.PNG", "leaf2/10.png", "leaf2/9", "leaf2/._9.png", "__MACOSX/leaf2/9.png"]);
    folder.write("leaf2/Thumbs.db", "cache");
    folder.write("README.txt", "About");
    let dataset = folder.read().unwrap();
    assert_eq!(dataset.ids, ["leaf2/9", "leaf2/10.png", "leaf10/a.PNG"]);
    assert_eq!(classes(&dataset), ["leaf2", "leaf2", "leaf10"]);
}

#[test]
fn a_folder_that_only_wraps_the_classes_is_not_a_class() {
    assert_eq!(classes(&pictures(&["set/a/1.png", "set/b/1.png"]).read().unwrap()), ["a", "b"]);
    assert_eq!(classes(&pictures(&["a/1.png", "a/2.png"]).read().unwrap()), ["a", "a"]);
}

#[test]
fn train_and_test_folders_give_a_split() {
    let dataset = pictures(&["TEST/a/1.png", "Train/a/1.png", "Train/b/1.png"]).read().unwrap();
    assert_eq!(dataset.ids, ["Train/a/1.png", "Train/b/1.png", "TEST/a/1.png"]);
    assert_eq!((classes(&dataset), dataset.given_train_rows), (vec!["a", "b", "a"], Some(2)));
}

#[test]
fn flat_folders_are_labelled_by_prefix_or_not_at_all() {
    assert_eq!(classes(&pictures(&["000002_1.png", "000010_1.png"]).read().unwrap()), ["2", "10"]);
    let folder = pictures(&["2024_beach.png", "a.png", "b.png"]);
    assert!(folder.read().unwrap().labels.is_none());
    assert_eq!(read_dataset(&folder.path().join("a.png"), &Default::default()).unwrap().ids, ["a.png"]);
}

#[test]
fn lists_name_pictures_and_give_a_split() {
    let folder = pictures(&["data/000001_1.png", "data/000001_2.png", "data/000002_3.png"]);
    let list = folder.write("splits/train1.txt", "\u{feff}000002_3.png\r\n\r\nC:\\old\\000001_1.png\r\n");
    assert_eq!(classes(&read_dataset(&list, &Default::default()).unwrap()), ["2", "1"]);

    folder.write("train.txt", "000001_2.png\n000002_3.png\n");
    folder.write("test.txt", "data/000001_1.png\n");
    let read = || read_dataset(folder.path(), &label("none"));
    let dataset = read().unwrap();
    assert_eq!((&*dataset.ids[2], dataset.given_train_rows), ("data/000001_1.png", Some(2)));
    folder.write("test.txt", "000001_1.png\n000001_9.png\n");
    assert_refused(folder.read(), "test.txt:2: no picture named \"000001_9.png\"");
    assert_eq!(read().unwrap().given_train_rows, None);
}

#[test]
fn no_picture_is_skipped_silently() {
    let stray = pictures(&["a/1.png", "b/1.png", "stray.png"]);
    assert_refused(stray.read(), "stray.png: this picture has no class");
    assert_eq!(read_dataset(stray.path(), &label("none")).unwrap().ids.len(), 3);
    assert_refused(pictures(&["train/a/1.png", "test/a/1.png", "val/a/1.png"]).read(), "neither the train");
    assert_eq!(pictures(&["a/1.heic", "b/1.png"]).read().unwrap().ids.len(), 2);
}
