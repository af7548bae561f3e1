use arbora_formats::{FileKind, Mark, encode_markers, file_kind, read_marker_file, read_markers};
use image::ImageFormat::{Jpeg, Png};
use image::{GrayImage, Luma, Rgba, RgbaImage};

use crate::fixtures::*;

#[test]
fn markers_find_their_image_beside_them_or_in_the_data_set() {
    let folder = Folder::new();
    let beside = folder.write("marks/a.png", png(4, 3));
    let dataset = ["set/x/a.png", "set/x/b.png", "set/y/b.png"].map(|name| folder.write(name, png(4, 3)));
    folder.write("marks/a.txt", "1 4 3\n3 2 -1 0\n");
    folder.write("marks/README.txt", "Strokes");
    let seeds = folder.write("marks/b-seeds.txt", "1 4 3\r\n0 1 5 2 0\r\n");

    let marks = folder.path().join("marks");
    let marked = read_markers(&marks, &dataset[..2]).unwrap();
    assert_eq!([&marked[0].image, &marked[1].image], [&beside, &dataset[1]]);
    assert_eq!(marked[0].marks, [Mark { x: 3, y: 2, stroke: -1, label: 0 }]);
    assert_eq!(encode_markers(&read_marker_file(&seeds).unwrap()), "1 4 3\n0 1 5 2\n");
    assert_refused(read_markers(&seeds, &dataset), "could belong to");
    assert_refused(read_markers(&seeds, &[]), "no image is named \"b\"");

    assert_eq!(file_kind(&marks).unwrap(), FileKind::Markers);
    assert_eq!(file_kind(&seeds).unwrap(), FileKind::Markers);
    assert_eq!(file_kind(&folder.path().join("set")).unwrap(), FileKind::Data);
    assert_eq!(file_kind(&folder.write("table.txt", "1 4 3\n2 5 6\n")).unwrap(), FileKind::Data);
}

#[test]
fn markers_find_their_image_in_the_authors_folder_of_originals() {
    let folder = Folder::new();
    folder.write("orig/000156.png", png(4, 3));
    let seeds = folder.write("markers/000156-seeds.txt", "1 4 3\n3 2 -1 0\n");
    assert!(read_markers(&seeds, &[]).unwrap()[0].image.ends_with("orig/000156.png"));
    let in_dataset = [folder.write("set/000156.png", png(4, 3))];
    assert_eq!(read_markers(&seeds, &in_dataset).unwrap()[0].image, in_dataset[0]);
}

#[test]
fn a_label_image_marks_what_is_not_black_or_not_clear() {
    let folder = Folder::new();
    folder.write("a.png", png(3, 1));
    let marks = |name: &str, bytes| {
        let marked = read_markers(&folder.write(name, bytes), &[])?;
        arbora_formats::Result::Ok(
            marked[0].marks.iter().map(|mark| (mark.x, mark.label)).collect::<Vec<_>>(),
        )
    };
    let numbers = GrayImage::from_fn(3, 1, |x, _| Luma([2 * x as u8]));
    assert_eq!(marks("a-mask.png", encoded(numbers.clone(), Png)).unwrap(), [(1, 2), (2, 4)]);
    let paint = [[0, 0, 0, 255], [255, 0, 0, 0], [255, 0, 0, 255]];
    let strokes = RgbaImage::from_fn(3, 1, |x, _| Rgba(paint[x as usize]));
    assert_eq!(marks("a_Markers.png", encoded(strokes, Png)).unwrap(), [(0, 0), (2, 0x1ff_0000)]);
    assert_refused(marks("a-mask.png", png(1, 3)), "the markers are for 1 x 3");
    assert_refused(marks("a-mask.jpg", encoded(numbers, Jpeg)), "JPEG blurs them");
}

#[test]
fn bad_markers_name_the_line_and_the_cause() {
    let folder = Folder::new();
    folder.write("a.png", png(4, 3));
    let cases = [
        ("1 4 3\n\n1 3 1 1\n", "a.txt:3: the mark at x 1, y 3 is outside"),
        ("1 4 3\n-1 0 1 1\n", "a.txt:2: the mark at x -1"),
        ("2 4 3\n1 1 1 1\n", "a.txt:1: found 1 marks where 2"),
        ("1 3 4\n1 1 1 1\n", "a.txt:1: the markers are for 3 x 4"),
        ("1 4 3\n1 1 1\n", "a.txt:2: expected the whole numbers `x y stroke label`"),
        ("1 1 1 1\n", "a.txt:1: expected the whole numbers `count width height`"),
    ];
    for (text, expected) in cases {
        assert_refused(read_markers(&folder.write("a.txt", text), &[]), expected);
    }
}
