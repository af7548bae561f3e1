use arbora_formats::Labels;
use ndarray::{Array3, array};

use crate::fixtures::*;

#[test]
fn every_way_of_saving_a_table_gives_the_same_rows() {
    let tables = [
        "2,0.5,1.25,-3.5\n1,4.5,5.5,6.5\n2,7.5,8,9.5",
        "0.5\t1.25\t-3.5\t2\n4.5\t5.5\t6.5\t1\n7.5\t8\t9.5\t2\n",
        "   2.0e+00  5.0e-01  1.25 -3.5\n   1.0e+00  4.5  5.5  6.5\n   2.0e+00  7.5  8  9.5\n",
        "\u{feff}a;b;c;Class\r\n0,5;1,25;-3,5;2\r\n\r\n4,5;5,5;6,5;1\r\n7,5;8;9,5;2\r\n;;;\r\n",
        "Leaves, spring 2024\n\nt0,label,t1,t2\n0.5,2,1.25,-3.5\n4.5,1,5.5,6.5\n7.5,2,8,9.5\n",
        "Leaves,,,\nRows,3,,\nkind,t0,t1,t2,\n2,0.5,1.25,-3.5,\n1,4.5,5.5,6.5,\n2,7.5,8,9.5,\n",
        ",0,1,2,label\n0,0.5,1.25,-3.5,2\n1,4.5,5.5,6.5,1\n2,7.5,8,9.5,2\n",
        "11,0.5,1.25,-3.5,2\n17,4.5,5.5,6.5,1\n12,7.5,8,9.5,2\n",
        "11,2,0.5,1.25,-3.5\n17,1,4.5,5.5,6.5\n12,2,7.5,8,9.5\n",
        "s1,2,0.5,1.25,-3.5\ns2,1,4.5,5.5,6.5\ns3,2,7.5,8,9.5\n",
        "ann,0.5,1.25,-3.5,2\nbob,4.5,5.5,6.5,1\ncy,7.5,8,9.5,2\n",
        "t2,label,t0,t1\n-3.5,2,0.5,1.25\n6.5,1,4.5,5.5\n9.5,2,7.5,8\n",
        "V1,V2,V3,V4\n2,0.5,1.25,-3.5\n1,4.5,5.5,6.5\n2,7.5,8,9.5\n",
        "site,t0,t1,t2,label,id\n7,0.5,1.25,-3.5,2,1\n7,4.5,5.5,6.5,1,2\n8,7.5,8,9.5,2,3\n",
    ];
    for table in tables {
        let dataset = read("t.csv", table).unwrap_or_else(|error| panic!("{table:?}: {error}"));
        assert_eq!(
            series(&dataset),
            array![[[0.5, 1.25, -3.5]], [[4.5, 5.5, 6.5]], [[7.5, 8.0, 9.5]]],
            "{table:?}"
        );
        assert_eq!(classes(&dataset), ["2", "1", "2"], "{table:?}");
    }
}

#[test]
fn ids_come_from_the_id_column_or_the_row_number() {
    assert_eq!(read("t.csv", ",id,t0,t1,label\n0,x,1,2,a\n1,y,3,4,b\n").unwrap().ids, ["x", "y"]);
    assert_eq!(read("t.csv", "a,1,2\n\nb,3,4\n").unwrap().ids, ["1", "2"]);
}

#[test]
fn a_count_of_the_rows_is_an_id_unless_the_file_says_otherwise() {
    let rows = "1,0.5,0.1\n2,0.2,0.6\n3,0.7,0.3\n4,0.4,0.8\n5,0.9,0.5\n";
    assert_refused(read("t.csv", rows), "--label first");
    assert!(read_with("t.csv", rows, &for_model(1, 2)).unwrap().labels.is_none());
    assert_eq!(classes(&read("Set_TRAIN.csv", rows).unwrap()), ["1", "2", "3", "4", "5"]);
    let named_as_values = read_with("t.csv", format!("t0,t1,t2\n{rows}"), &label("none")).unwrap();
    assert_eq!(series(&named_as_values).dim(), (5, 1, 3));
}

#[test]
fn no_id_or_second_label_slips_in_among_the_values() {
    // Each letter is a column: a class as a word or a number, an id as a count, a code or a random number,
    // a subject, and the values.
    let layouts = [
        ("", "n v #"),
        ("", "w v r"),
        ("", "w v c"),
        ("", "w # v"),
        ("", "n c v"),
        ("", "v # n"),
        ("", "r v w"),
        ("nr,a,b,c,kind\n", "r v w"),
        ("a,b,c,species,code\n", "v w n"),
        ("subject,a,b,c,label\n", "s v n"),
        ("V1,V2,V3,V4,V5\n", "# n v"),
    ];
    for (step, (header, layout)) in
        [0.25, 1.0].into_iter().flat_map(|step| layouts.map(|layout| (step, layout)))
    {
        let value = |row: usize, at: usize| ((row * 7 + at * 3) % 11) as f32 * step;
        let line = |row: usize| {
            let cell = |kind| match kind {
                "w" => ["elm", "oak"][row % 2].to_owned(),
                "n" => (row % 2).to_string(),
                "#" => (row + 1).to_string(),
                "c" => format!("s{row}"),
                "r" => (1000 + row * 37 % 101).to_string(),
                "s" => (row / 4).to_string(),
                _ => [0, 1, 2].map(|at| value(row, at).to_string()).join(","),
            };
            layout.split(' ').map(cell).collect::<Vec<_>>().join(",") + "\n"
        };
        let table = header.to_owned() + &(0..12).map(line).collect::<String>();
        let dataset = read("t.csv", &table).unwrap_or_else(|error| panic!("{table}{error}"));
        assert_eq!(
            series(&dataset),
            Array3::from_shape_fn((12, 1, 3), |(row, _, at)| value(row, at)),
            "{table}"
        );
        assert_eq!(dataset.labels.unwrap().of_row, [0, 1].repeat(6), "{table}");
    }
}

#[test]
fn a_header_of_positions_is_not_a_row() {
    let dataset = read("t.csv", "0,1,2,3,4\n1,0.5,0.1,0.7,0.2\n2,0.3,0.9,0.1,0.4\n").unwrap();
    assert_eq!(classes(&dataset), ["1", "2"]);
}

#[test]
fn labels_stay_as_typed_and_sort_naturally() {
    let table = "label,t0\n007,1\nNA,2\nAcer x,3\n2.0e+00,4\n2E1,5\ne\u{301},6\n";
    assert_eq!(classes(&read("t.csv", table).unwrap()), ["007", "NA", "Acer x", "2", "2E1", "é"]);
    let labels = Labels::from_names(&["leaf10", "10", "1", "leaf2", "-1", "2", "-2"]);
    assert_eq!(labels.classes, ["-2", "-1", "1", "2", "10", "leaf2", "leaf10"]);
    assert_eq!(labels.lookalikes(), None);
    assert_eq!(Labels::from_names(&["oak", "elm", "Oak."]).lookalikes(), Some(["Oak.", "oak"]));
    assert_eq!(labels.of_row, [6, 4, 2, 5, 1, 3, 0]);
}

#[test]
fn a_doubtful_label_column_needs_the_option() {
    let table = "1,0.5,0.6,3\n2,0.7,0.8,3\n1,0.9,0.1,4\n";
    assert_refused(read("t.csv", table), "column 1 or column 4; pass --label first");
    assert_eq!(classes(&read_with("t.csv", table, &label("first")).unwrap()), ["1", "2", "1"]);
    assert_eq!(classes(&read_with("t.csv", table, &label("last")).unwrap()), ["3", "3", "4"]);
    assert_eq!(series(&read_with("t.csv", table, &label("none")).unwrap()).dim(), (3, 1, 4));
    assert_refused(read_with("t.csv", table, &label("kind")), "no column is named \"kind\"");
}

#[test]
fn the_models_shape_settles_whether_there_are_labels() {
    let table = "1,5,6\n2,7,8\n1,9,1\n2,3,4\n";
    assert!(read_with("t.csv", table, &for_model(1, 3)).unwrap().labels.is_none());
    assert_eq!(classes(&read_with("t.csv", table, &for_model(1, 2)).unwrap()), ["1", "2", "1", "2"]);

    let named = read_with("t.csv", "s1,0.5,0.6\ns2,0.7,0.8\n", &for_model(1, 2)).unwrap();
    assert_eq!((named.ids, named.labels), (vec!["s1".to_owned(), "s2".to_owned()], None));
}

#[test]
fn gaps_are_nan() {
    let dataset = read("t.csv", "a,1,,3\nb,NaN,?,6\n").unwrap();
    assert_eq!(values(&dataset), [Some(1.0), None, Some(3.0), None, None, Some(6.0)]);
}

#[test]
fn bad_tables_name_the_line_and_the_cause() {
    let cases = [
        ("", "t.csv: holds no data"),
        ("t0,t1,label\n", "t.csv: holds no data"),
        ("a,1,2\r\n\r\nb,3\r\nc,5,6\r\n", "t.csv:3: found 2 cells where 3 are expected"),
        ("t0,t1,label\n1,2,a\n3,x,b\n", "t.csv:3: column 2 (\"t1\"): \"x\" is not a finite number"),
        ("a,1,2\nb,1e39,4\n", "t.csv:2: column 2: \"1e39\" is not a finite number"),
        ("t0,t1,label\n1,2,a\n3,4,\n", "t.csv:3: the row has no label"),
        ("a\t1,200\t2\nb\t3\t4\n", "t.csv:1: the comma in \"1,200\" could mark decimals or thousands"),
        ("a,1,2\nb,3,4\nTotal,4,6\n", "t.csv:3: the last row holds totals"),
        ("a,1,2\nb,NaN,NaN\n", "t.csv:2: row 2 has no values"),
        ("t0,t1,target\n1,2,0.31\n3,4,0.72\n", "regression set"),
        ("0.1,0.2\n0.3,0.4\n", "no column holds class labels"),
    ];
    for (table, expected) in cases {
        assert_refused(read("t.csv", table), expected);
    }
    assert_refused(read("t.csv", b"a,1,2\n\xe9,3,4\n"), "t.csv:2: not UTF-8");
}
