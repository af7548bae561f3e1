use arbora_formats::{
    Mark, MarkerFile, ModelFile, Rows, decode_image, encode_markers, read_dataset, read_marker_file,
};
use image::{ImageFormat, RgbImage};
use proptest::collection::{btree_map, vec};
use proptest::num::f32::{NEGATIVE, NORMAL, POSITIVE, SUBNORMAL, ZERO};
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;

use crate::fixtures::*;

fn valid_files() -> Vec<(&'static str, Vec<u8>)> {
    let arrays = [("w".to_owned(), ndarray::array![1.0, 2.0].into_dyn())].into();
    vec![
        ("t.csv", b"id,t0,t1,label\n1,0.5,2,a\n2,3,4.5,b\n".into()),
        ("t.txt", b"1 0.5 2\n2 3 4.5\n".into()),
        ("t.ts", b"@timestamps true\n@classlabel true a\n@data\n(0,1),(1,2):(0,3):a\n".into()),
        (
            "t.arff",
            b"@relation r\n@attribute s relational\n@end s\n@attribute c {p}\n@data\n'1,2\\n3,4',p\n".into(),
        ),
        ("m.txt", b"2 4 3\n0 1 1 1\n3 2 1 2\n".into()),
        ("t.npy", npy("<i2", true, "2, 1, 3", 1..=12)),
        ("p.png", png(4, 4)),
        ("p.jpg", encoded(RgbImage::new(8, 8), ImageFormat::Jpeg)),
        ("model", ModelFile { description: 7u8, arrays }.encode().unwrap()),
    ]
}

fn finite() -> impl Strategy<Value = f32> {
    POSITIVE | NEGATIVE | NORMAL | SUBNORMAL | ZERO
}

/// Two channels of any lengths, with gaps, and a value to start with.
fn channels() -> impl Strategy<Value = Vec<Vec<Option<f32>>>> {
    let channel = (finite(), vec(proptest::option::of(finite()), 0..6));
    vec(channel.prop_map(|(first, rest)| [vec![Some(first)], rest].concat()), 2)
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn any_table_reads_back_in_any_dialect(
        rows in vec((select(&["oak", "Acer rubrum", "é"][..]), vec(-1e6f32..1e6, 4)), 1..8),
        (delimiter, point) in select(&[(",", "."), ("\t", "."), (";", "."), (";", ",")][..]),
        line_end in select(&["\n", "\r\n", "\r", "\n\n"][..]),
        (header, label_first) in any::<(bool, bool)>(),
    ) {
        let line = |label: &str, mut cells: Vec<String>| {
            cells.insert(if label_first { 0 } else { cells.len() }, label.to_owned());
            cells.join(delimiter) + line_end
        };
        let mut text = if header { line("tree", (0..4).map(|t| format!("t{t}")).collect()) } else { String::new() };
        for (label, row) in &rows {
            text += &line(label, row.iter().map(|value| value.to_string().replace('.', point)).collect());
        }
        let dataset = read("t.csv", text).unwrap();
        prop_assert!(series(&dataset).iter().eq(rows.iter().flat_map(|(_, row)| row)));
        prop_assert!(classes(&dataset).iter().eq(rows.iter().map(|(label, _)| label)));
    }

    #[test]
    fn any_series_read_back_from_ts_and_arff(
        rows in vec((select(&["oak", "é", "7"][..]), channels()), 1..6),
        is_arff in any::<bool>(),
    ) {
        let mut text = match is_arff {
            true => "@relation r\n@attribute s relational\n@end s\n@attribute c {oak,é,7}\n@data\n".to_owned(),
            false => "@classLabel true oak é 7\n@data\n".to_owned(),
        };
        let cell = |value: &Option<f32>| value.map_or("?".to_owned(), |value| format!("{value:e}"));
        for (label, channels) in &rows {
            let channels = Vec::from_iter(channels.iter().map(|values| Vec::from_iter(values.iter().map(cell)).join(",")));
            text += &match is_arff {
                true => format!("'{}',{label}\n", channels.join("\\n")),
                false => format!("{}:{label}\n", channels.join(":")),
            };
        }
        let (dataset, channels) = (read("t", text).unwrap(), rows.iter().flat_map(|(_, channels)| channels));
        let longest = channels.clone().map(Vec::len).max().unwrap();
        let padded = channels.flat_map(|values| (0..longest).map(|at| values.get(at).copied().flatten()));
        prop_assert_eq!(values(&dataset), Vec::from_iter(padded));
        prop_assert!(classes(&dataset).iter().eq(rows.iter().map(|(label, _)| label)));
    }

    #[test]
    fn any_markers_read_back(
        (width, height) in (1..1u32 << 31, 1..1u32 << 31),
        marks in vec(any::<(u32, u32, i32, i32)>(), 0..8),
        line_end in select(&["\n", "\r\n", "\r", " \n\n"][..]),
    ) {
        let mark = |(x, y, stroke, label)| Mark { x: x % width, y: y % height, stroke, label };
        let file = MarkerFile { width, height, marks: marks.into_iter().map(mark).collect() };
        let folder = Folder::new();
        let path = folder.write("m.txt", encode_markers(&file).replace('\n', line_end));
        prop_assert_eq!(read_marker_file(&path).unwrap(), file);
    }

    #[test]
    fn any_model_reads_back(
        description in any::<(String, u64)>(),
        arrays in btree_map(any::<String>(), (vec(0..4usize, 0..4), vec(finite(), 27)), 0..4),
    ) {
        let array = |(name, (shape, values)): (String, (Vec<usize>, Vec<f32>))| {
            let count = shape.iter().product();
            (name, ndarray::ArrayD::from_shape_vec(shape, values[..count].to_vec()).unwrap())
        };
        let file = ModelFile { description, arrays: arrays.into_iter().map(array).collect() };
        prop_assert_eq!(ModelFile::decode("model", &file.encode().unwrap()).unwrap(), file);
    }

    #[test]
    fn damaged_files_are_read_consistently_or_refused(
        (name, mut bytes) in select(valid_files()),
        edits in vec((any::<Index>(), prop_oneof![any::<u8>(), select(&b",;:\n\"' 09e-@"[..])]), 0..4),
        cut in any::<Option<Index>>(),
    ) {
        for (place, byte) in edits {
            *place.get_mut(&mut bytes) = byte;
        }
        bytes.truncate(cut.map_or(bytes.len(), |cut| cut.index(bytes.len())));
        let folder = Folder::new();
        let path = folder.write(name, &bytes);
        for options in [Default::default(), label("first"), label("last"), for_model(1, 2)] {
            if let Ok(dataset) = read_dataset(&path, &options) && let Rows::Series(series) = &dataset.rows {
                prop_assert!(!series.is_empty() && !series.iter().any(|value| value.is_infinite()));
                prop_assert_eq!(dataset.ids.len(), series.dim().0);
                prop_assert!(dataset.labels.is_none_or(|labels| labels.of_row.len() == series.dim().0));
            }
        }
        let _ = (read_marker_file(&path), decode_image(name, &bytes), ModelFile::<u8>::decode(name, &bytes));
    }
}
