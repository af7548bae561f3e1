//! Models, CSV and whole-file writes.

use std::fs;

use arbora_formats::{FileKind, ModelFile, check_writable, encode_csv, file_kind, read_file, write_whole};
use ndarray::array;

use crate::fixtures::*;

fn safetensors(header: &str, data: &[u8]) -> Vec<u8> {
    [&(header.len() as u64).to_le_bytes(), header.as_bytes(), data].concat()
}

#[test]
fn a_model_round_trips_to_the_same_bytes() {
    let transposed = array![[1.0, 2.0], [3.0, 4.0]].reversed_axes().into_dyn();
    let arrays = [("w".to_owned(), transposed), ("b".to_owned(), array![0.5].into_dyn())].into();
    let model = ModelFile { description: ("net".to_owned(), 0.1 + 0.2), arrays };
    let bytes = model.encode().unwrap();
    let decoded = ModelFile::decode("m", &bytes).unwrap();
    assert_eq!(model, decoded);
    assert_eq!(decoded.encode().unwrap(), bytes);
    assert_eq!(file_kind(&Folder::new().write("m.csv", &bytes)).unwrap(), FileKind::Model);
    assert_refused(ModelFile::<()>::decode("m", &bytes[..bytes.len() - 1]), "truncated");
}

#[test]
fn unusable_models_are_refused_with_the_cause() {
    let decode = |bytes: &[u8]| ModelFile::<u8>::decode("m", bytes);
    assert_refused(decode(b"label,t0,t1\n"), "m: not an Arbora model");
    assert_refused(decode(&safetensors("{}", &[])), "m: not an Arbora model");
    let newer = r#"{"__metadata__":{"arbora":"{\"format\":2,\"model\":[]}"}}"#;
    assert_refused(decode(&safetensors(newer, &[])), "format 2");
    let one_weight = r#"{"__metadata__":{"arbora":"{\"format\":1,\"model\":7}"},
                         "w":{"dtype":"F32","shape":[1],"data_offsets":[0,4]}}"#;
    assert_eq!(decode(&safetensors(one_weight, &2f32.to_le_bytes())).unwrap().arrays["w"][0], 2.0);
    assert_refused(decode(&safetensors(one_weight, &f32::NAN.to_le_bytes())), "\"w\" are not all finite");
}

#[test]
fn csv_keeps_formulas_as_text_and_numbers_as_numbers() {
    let rows = [["=1+1", "-1"], ["-a,b", "+2.5e-3"]].map(|row| row.map(String::from).to_vec());
    let csv = encode_csv(&["@id".into(), "label".into()], rows).unwrap();
    assert_eq!(String::from_utf8(csv).unwrap(), "'@id,label\n'=1+1,-1\n\"'-a,b\",+2.5e-3\n");
}

#[test]
fn classes_that_look_like_formulas_are_read_back_as_they_were() {
    let names = ["-ve", "+ve", "'Gala'", "-ve"];
    let rows = names.map(|name| [name, "0.5", "1.5"].map(String::from).to_vec());
    let csv = encode_csv(&["label", "t0", "t1"].map(String::from), rows).unwrap();
    let labels = read("t.csv", csv).unwrap().labels.unwrap();
    assert_eq!(labels.names().collect::<Vec<_>>(), names);
}

#[test]
fn writes_replace_the_file_and_leave_nothing_else() {
    let folder = Folder::new();
    let path = folder.write("out", "old");
    let ordinary = fs::metadata(&path).unwrap().permissions();
    check_writable(&path).unwrap();
    assert_eq!(read_file(&path).unwrap(), b"old");
    write_whole(&path, b"new").unwrap();
    assert_eq!(read_file(&path).unwrap(), b"new");
    assert_eq!(fs::metadata(&path).unwrap().permissions(), ordinary);
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);

    assert_refused(check_writable(folder.path()), "cannot be written");
    assert_refused(check_writable(&folder.path().join("missing/out")), "cannot be written");
    assert_refused(read_file(&folder.path().join("missing")), "missing: ");
}
