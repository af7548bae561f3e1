//! The `.ts` and `.arff` formats.

use ndarray::array;

use crate::fixtures::*;

#[test]
fn ts_pads_short_channels() {
    let dataset = read("t.ts", "# note\n@classLabel true up Down\n@data\n1,?:3,4:up\n5:6:Down\n").unwrap();
    assert_eq!(series(&dataset).dim(), (2, 2, 2));
    assert_eq!(values(&dataset), [Some(1.0), None, Some(3.0), Some(4.0), Some(5.0), None, Some(6.0), None]);
    assert_eq!(classes(&dataset), ["up", "Down"]);
}

#[test]
fn ts_drops_timestamps() {
    let text = "@timeStamps True\n@classLabel true a\n@data\n(00:01,1),(00:02,2):(00:01,3),(00:02,4):a\n";
    assert_eq!(series(&read("t.ts", text).unwrap()), array![[[1.0, 2.0], [3.0, 4.0]]]);
}

#[test]
fn arff_reads_flat_and_relational_rows() {
    let flat = "@relation r\n@attribute a numeric\n@attribute b real\n@attribute 'the kind' {'x y',z}\n\
                @data\n% it's a comment\n1,2,'x y'\n3,4,z\n";
    let dataset = read("t.arff", flat).unwrap();
    assert_eq!(series(&dataset), array![[[1.0, 2.0]], [[3.0, 4.0]]]);
    assert_eq!(classes(&dataset), ["x y", "z"]);

    let relational = "@relation r\n@attribute s relational\n@attribute a numeric\n@attribute b numeric\n@end s\n\
                      @attribute c {p,q}\n@data\n\"1,2\\n3,4\",q\n";
    let dataset = read("t.arff", relational).unwrap();
    assert_eq!(series(&dataset), array![[[1.0, 2.0], [3.0, 4.0]]]);
    assert_eq!(classes(&dataset), ["q"]);
}

#[test]
fn bad_files_name_the_line_and_the_cause() {
    let cases = [
        ("@targetLabel true\n@data\n1,2:0.5\n", "t:1: this is a regression set"),
        ("@classLabel true a\n@data\n1:2:a\n1:a\n", "t:4: found 1 channels where 2"),
        ("@equalLength true\n@classLabel true a\n@data\n1,2:a\n1:a\n", "t:5: found 1 values where 2"),
        ("@classLabel true a\n@data\n1,x:a\n", "t:3: value 2: \"x\""),
        ("@classLabel true a\n@data\n1,2:b\n", "t:3: the label \"b\" is not among"),
        ("@classLabel false\n@data\n1,2\n", "has no class labels"),
        ("@relation r\n@attribute a real\n@attribute b real\n@data\n1,2\n", "regression set"),
        ("@relation r\n@attribute a real\n@attribute b {p}\n@data\n\n1,2,p\n", "t:6: found 3 cells where 2"),
    ];
    for (text, expected) in cases {
        assert_refused(read("t", text), expected);
    }
}
