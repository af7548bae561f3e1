//! Marker files: the pixels that a user's strokes cover, in the layout of the FLIM authors' tools.

use std::path::Path;

use crate::error::{Locate, excerpt, expect_count};
use crate::files::{self, filled_lines};
use crate::{Problem, Result};

/// A marked pixel. `x` is the column and `y` the row, both from 0.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Mark {
    pub x: u32,
    pub y: u32,
    pub stroke: i32,
    pub label: i32,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct MarkerFile {
    pub width: u32,
    pub height: u32,
    pub marks: Vec<Mark>,
}

/// Reads a marker file without looking for its image.
pub fn read_marker_file(path: &Path) -> Result<MarkerFile> {
    parse(&files::read_text(path)?).map(|(_, file)| file).in_file(path)
}

pub fn encode_markers(file: &MarkerFile) -> String {
    let header = format!("{} {} {}\n", file.marks.len(), file.width, file.height);
    let marks = file.marks.iter().map(|Mark { x, y, stroke, label }| format!("{x} {y} {stroke} {label}\n"));
    std::iter::once(header).chain(marks).collect()
}

/// Whether a file starts with a header and then a mark, as no table does: its rows have one width.
pub(crate) fn starts_as_markers(start: &[u8]) -> bool {
    let text = String::from_utf8_lossy(start).replace('\r', "\n");
    let mut lines = filled_lines(text.trim_start_matches('\u{feff}')).map(|(_, line)| line);
    match (lines.next().map(parse_header), lines.next()) {
        (Some(Ok(_)), Some(mark)) => mark_fields(mark).is_some(),
        (Some(Ok([count, ..])), None) => count == 0,
        _ => false,
    }
}

/// The line of the header, and the file's contents.
pub(crate) fn parse(text: &str) -> Result<(usize, MarkerFile)> {
    let mut lines = filled_lines(text);
    let (header_line, header) = lines.next().ok_or(Problem::Empty)?;
    let [count, width, height] = parse_header(header).at_line(header_line)?;
    let marks: Vec<_> =
        lines.map(|(number, line)| parse_mark(line, width, height).at_line(number)).collect::<Result<_>>()?;
    expect_count(marks.len(), count as usize, "marks").at_line(header_line)?;
    Ok((header_line, MarkerFile { width, height, marks }))
}

fn parse_header(line: &str) -> Result<[u32; 3], Problem> {
    let fields: Option<Vec<u32>> = line.split_whitespace().map(|field| field.parse().ok()).collect();
    fields.and_then(|fields| fields.try_into().ok()).ok_or_else(|| bad_line("count width height", line))
}

fn parse_mark(line: &str, width: u32, height: u32) -> Result<Mark, Problem> {
    let [x, y, stroke, label] = mark_fields(line).ok_or_else(|| bad_line("x y stroke label", line))?;
    match (u32::try_from(x), u32::try_from(y)) {
        (Ok(x), Ok(y)) if x < width && y < height => Ok(Mark { x, y, stroke, label }),
        _ => Err(Problem::MarkOutside { x, y, width, height }),
    }
}

/// Some tools add a fifth field, a handicap for segmentation, which means nothing to FLIM.
fn mark_fields(line: &str) -> Option<[i32; 4]> {
    let mut fields = line.split_whitespace();
    let mut whole = || fields.next()?.parse().ok();
    let mark = [whole()?, whole()?, whole()?, whole()?];
    (fields.count() <= 1).then_some(mark)
}

fn bad_line(expected: &'static str, line: &str) -> Problem {
    Problem::BadMarkerLine { expected, found: excerpt(line) }
}
