use std::io::{Cursor, Write};

use arbora_formats::{Layout, ReadOptions, Result, encode_npy, read_dataset, read_matrix};
use ndarray::{Array2, array};

use crate::fixtures::*;

fn matrix(bytes: Vec<u8>) -> Result<Array2<f32>> {
    read_matrix(&Folder::new().write("m.npy", bytes))
}

#[test]
fn matrices_load_from_any_type_and_order() {
    let expected = array![[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]];
    let halves = [0x3c00u16, 0x4000, 0x4200, 0x4400, 0x4500, 0x4600];
    let files = [
        npy("|u1", false, "2, 3", 1..=6),
        npy(">i2", false, "2, 3", (1..=6).flat_map(i16::to_be_bytes)),
        npy("<f2", false, "2, 3", halves.into_iter().flat_map(u16::to_le_bytes)),
        npy("<f8", true, "2, 3", [1.0, 4.0, 2.0, 5.0, 3.0, 6.0].into_iter().flat_map(f64::to_le_bytes)),
        encode_npy(expected.view()).unwrap(),
    ];
    for file in files {
        assert_eq!(matrix(file).unwrap().as_slice(), expected.as_slice());
    }
}

#[test]
fn bad_matrices_are_refused() {
    assert_refused(matrix(npy("|u1", false, "3,", 1..=3)), "shape [3]");
    assert_refused(matrix(npy("|u1", false, "0, 3", [])), "holds no data");
    assert_refused(matrix(npy("|u1", false, "2, 3", 1..=5)), "truncated");
    assert_refused(matrix(npy("<f4", false, "40000, 40000", [])), "truncated");
    assert_refused(matrix(npy("<f4", false, "4000000000, 4000000000", [])), "over the limit");
    assert_refused(matrix(npy("|O", false, "1, 1", [0; 8])), "astype");
    assert_refused(matrix(encode_npy(array![[1.0, f32::NAN]].view()).unwrap()), "m.npy: index [0, 1]");
}

#[test]
fn values_find_their_labels() {
    let folder = Folder::new();
    let x = folder.write("box_X.npy", npy("|u1", false, "2, 2", 1..=4));
    assert_refused(read_dataset(&x, &ReadOptions::default()), "NAME_y.npy");
    let first = read_dataset(&x, &label("first")).unwrap();
    assert_eq!((series(&first), classes(&first)), (&array![[[2.0]], [[4.0]]], vec!["1", "3"]));

    folder.write(
        "box_y.npy",
        npy("<U3", false, "2,", "oaké\0\0".chars().flat_map(|c| u32::from(c).to_le_bytes())),
    );
    assert_eq!(classes(&folder.read().unwrap()), ["oak", "é"]);
    folder.write("box_y.npy", npy("|u1", false, "3,", 1..=3));
    assert_refused(folder.read(), "box_y.npy: found 3 labels where 2");
}

#[test]
fn doubtful_axes_need_the_option_or_a_model() {
    let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, array) in
        [("X.npy", npy("|u1", false, "1, 3, 2", 1..=6)), ("y.npy", npy("|u1", false, "1,", [7]))]
    {
        archive.start_file(name, zip::write::SimpleFileOptions::default()).unwrap();
        archive.write_all(&array).unwrap();
    }
    let npz = archive.finish().unwrap().into_inner();
    assert_refused(read("t.npz", &npz), "--layout");
    for options in
        [ReadOptions { layout: Some(Layout::ChannelsLast), ..ReadOptions::default() }, for_model(2, 3)]
    {
        assert_eq!(
            series(&read_with("t.npz", &npz, &options).unwrap()),
            array![[[1.0, 3.0, 5.0], [2.0, 4.0, 6.0]]]
        );
    }
}
