//! Groups, folds, joined tables and saved results.

use arbora_formats::tsml::Resample;
use arbora_formats::{Folds, ReadOptions, Result, join, read_folds, read_groups};
use ndarray::array;

use crate::fixtures::*;

fn groups(table: &str, column: Option<&str>) -> Result<Vec<String>> {
    let ids = ["oak/a.png", "oak/b.png", "elm/c.png"].map(str::to_owned);
    Ok(read_groups(&Folder::new().write("g.csv", table), column, &ids)?.names().map(str::to_owned).collect())
}

fn folds(table: &str) -> Result<Folds> {
    read_folds(&Folder::new().write("f.csv", table), &["1", "2", "3", "4"].map(str::to_owned))
}

#[test]
fn every_way_of_listing_groups_gives_the_same() {
    for table in [
        "north hill\nsouth\nnorth hill\n",
        "\u{feff}Site\r\nnorth hill\r\n\r\nsouth\r\nnorth hill",
        "elm/c.png,north hill\noak/a.png,north hill\noak/b.png,south\n",
        "Spring survey\nsite;file\nnorth hill;c.png\nsouth;b.png\nnorth hill;a.png\neast;unused.png\n",
        "name\tkind\tGroup\nb\toak\tsouth\na\toak\tnorth hill\nc\telm\tnorth hill\n",
        ",site\n0,north hill\n1,south\n2,north hill\n",
        ",path,site\n0,elm\\c.png,north hill\n1,oak\\b.png,south\n2,oak\\a.png,north hill\n",
    ] {
        assert_eq!(groups(table, None).unwrap(), ["north hill", "south", "north hill"], "{table:?}");
    }
}

#[test]
fn a_list_that_does_not_fit_the_rows_is_refused() {
    let wide = "file,site,plant\na,1,x\nb,1,y\nc,2,x\n";
    assert_eq!(groups(wide, Some("plant")).unwrap(), ["x", "y", "x"]);
    assert_refused(groups(wide, None), "FILE:COLUMN");
    assert_refused(groups("1\n2\n1\n2\n", None), "found 4 lines");
    assert_refused(groups("group\n1\n2\n", None), "found 2 lines");
    assert_refused(groups("a,1\nb,1\nd,2\n", None), "no line is for the row \"elm/c.png\"");
    assert_refused(groups("a,1\nb,\nc,1\n", None), "g.csv:2: column 2 is empty");
}

#[test]
fn folds_are_named_numbered_or_a_split() {
    let lists = |table| folds(table).unwrap().lists;
    assert_eq!(lists("7\n-1\n10\n7\n"), [[Some(0), None, Some(1), Some(0)]]);
    assert_eq!(
        lists("id,label,split\n4,a,Test\n3,b,train\n2,a,train\n1,b,train\n"),
        [[None, None, None, Some(0)]]
    );
    assert_eq!(lists("a,x\nb,x\na,y\nb,y\n"), [[0, 1, 0, 1].map(Some), [0, 0, 1, 1].map(Some)]);
    assert_refused(folds("train\nval\ntest\ntrain\n"), "\"val\" is neither train nor test");
    assert_refused(folds("train\ntrain\ntrain\ntrain\n"), "must test rows");
}

#[test]
fn a_group_column_is_neither_a_value_nor_the_label() {
    let options = ReadOptions { group: Some("Patient".to_owned()), ..ReadOptions::default() };
    let dataset =
        read_with("t.csv", "patient,a,b,kind\n7,0.5,1.5,x\n7,2.5,3.5,y\n8,4.5,5.5,x\n", &options).unwrap();
    assert_eq!((series(&dataset).dim(), classes(&dataset)), ((3, 1, 2), vec!["x", "y", "x"]));
    assert_eq!(dataset.groups.unwrap().of_row, [0, 0, 1]);
    assert_refused(read_with("t.csv", "a,1,2\nb,3,4\n", &options), "neither a column here nor a file");
}

#[test]
fn tables_join_by_class_or_by_id_and_never_by_place() {
    let joined = |tables: [&str; 2]| join(&tables.map(|table| read("t.csv", table).unwrap()));
    let (dataset, left_out) =
        joined(["oak,1,1\nelm,2,2\noak,3,3\nelm,4,4\n", "elm,5,5\noak,6,6\noak,7,7\n"]).unwrap();
    assert_eq!(series(&dataset).slice(ndarray::s![.., .., 0]), array![[1.0, 6.0], [2.0, 5.0], [3.0, 7.0]]);
    assert_eq!((classes(&dataset), left_out), (vec!["oak", "elm", "oak"], vec!["elm".to_owned()]));

    let first = "id,label,t0\np,oak,1\nq,oak,2\n";
    let (dataset, _) = joined([first, "id,label,t0,t1\nq,oak,3,4\np,oak,5,6\n"]).unwrap();
    assert_eq!(values(&dataset)[..4], [Some(1.0), None, Some(5.0), Some(6.0)]);
    assert_refused(joined([first, "id,label,t0\nq,elm,3\np,oak,5\n"]), "different classes");
}

#[test]
fn results_are_read_back_and_always_hold_probabilities() {
    let (truth, predicted, split) = (vec![0, 1], vec![0, 0], Some("ab".to_owned()));
    let saved = Resample { dataset: "Leaf".into(), method: "a+b".into(), number: 3, split, truth, predicted };
    assert!(saved.encode(0, &array![[0.75, 0.25], [0.5, 0.5]]).ends_with("\n0,0,,0.75,0.25\n1,0,,0.5,0.5\n"));
    let text = saved.encode(0, &array![[2.0, -1.0], [0.5, 0.25]]);
    assert!(text.ends_with("\n0.5,-1,-1,-1,-1,2,,-1,-1\n0,0,,1,0\n1,0,,1,0\n"), "{text}");

    let folder = Folder::new();
    folder.write("a+b/Predictions/Leaf/testResample3.csv", &text);
    let read = || Resample::read_all(folder.path())?.collect::<Result<Vec<_>>>();
    assert_eq!(read().unwrap(), [saved]);
    folder.write("testResample0.csv", text + "x,1\n");
    assert_refused(read(), "testResample0.csv:6");
}
