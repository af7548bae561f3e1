//! What can be wrong with a file, where, and how to fix it.

use std::fmt;
use std::path::{Path, PathBuf};

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A [`Problem`] and its place, shown as `path:line: cause`.
#[derive(Debug, thiserror::Error)]
pub struct Error {
    path: Option<PathBuf>,
    line: Option<usize>,
    problem: Box<Problem>,
}

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Problem {
    #[error("{0}")]
    Io(#[from] std::io::Error),
    #[error("cannot be written: {0}")]
    Unwritable(std::io::Error),
    #[error("not UTF-8 text")]
    NotText,
    #[error("holds no data")]
    Empty,
    #[error("{found} {unit} is over the limit of {limit}")]
    TooLarge { found: u64, limit: u64, unit: &'static str },
    #[error("not a readable {format}: {cause}")]
    Malformed { format: &'static str, cause: String },
    #[error("found {found} {unit} where {expected} are expected")]
    WrongCount { found: usize, expected: usize, unit: &'static str },

    #[error("{place}: {text:?} is not a finite number")]
    NotANumber { place: String, text: String },
    #[error("the comma in {0:?} could mark decimals or thousands")]
    AmbiguousComma(String),
    #[error("the last row holds totals, not a series")]
    TotalsRow,
    #[error("row {0} has no values")]
    EmptyRow(usize),
    #[error("an array of shape {0:?} could have its channels first or last")]
    AmbiguousLayout(Vec<usize>),
    #[error("expected {expected}, found an array of shape {found:?}")]
    WrongShape { found: Vec<usize>, expected: &'static str },
    #[error("arrays of type {0} are not supported here")]
    UnsupportedType(String),

    #[error("no column holds class labels")]
    NoLabelColumn,
    #[error("has no class labels")]
    NoLabels,
    #[error("the row has no label")]
    MissingLabel,
    #[error("the label could be in {}", .0.join(" or "))]
    AmbiguousLabel(Vec<String>),
    #[error("no column is named {0:?}")]
    NoSuchColumn(String),
    #[error("the label {0:?} is not among the classes that the header declares")]
    UndeclaredLabel(String),
    #[error("this is a regression set: its targets are quantities, not classes")]
    Regression,
    #[error("the test set does not match the training set: {0}")]
    MismatchedTest(String),

    #[error("cannot be joined: {0}")]
    Unjoinable(&'static str),
    #[error("{0:?} is neither a column here nor a file")]
    NoGroupColumn(String),
    #[error("the groups could be in any of {0} columns")]
    AmbiguousGroups(usize),
    #[error("column {0} is empty")]
    EmptyCell(usize),
    #[error("no line is for the row {0:?}")]
    UnlistedRow(String),
    #[error("holds no results files")]
    NoResults,

    #[error("holds no pictures and no series files")]
    NoDataset,
    #[error("holds several data sets, such as {0} and {1}")]
    SeveralDatasets(String, String),
    #[error("this picture has no class, unlike the others")]
    PictureWithoutClass,
    #[error("this picture is in neither the train nor the test folder")]
    PictureOutsideSplit,

    #[error("no picture named {0:?} is near this list")]
    NotFoundListed(String),
    #[error("this line could name {} or {}", .0.display(), .1.display())]
    AmbiguousListed(PathBuf, PathBuf),

    #[error("cannot be read as labels: {0}")]
    BlurredLabels(String),
    #[error("holds no marker files")]
    NoMarkers,
    #[error("expected the whole numbers `{expected}`, found {found:?}")]
    BadMarkerLine { expected: &'static str, found: String },
    #[error("the mark at x {x}, y {y} is outside the {width} x {height} image")]
    MarkOutside { x: i32, y: i32, width: u32, height: u32 },
    #[error("the markers are for {} x {}, but {} is {} x {}", stated.0, stated.1, image.display(), real.0, real.1)]
    WrongImageSize { image: PathBuf, stated: (u32, u32), real: (usize, usize) },
    #[error("no image is named {0:?}, beside this file or in the data set")]
    NoImage(String),
    #[error("these markers could belong to {} or {}", .0.display(), .1.display())]
    AmbiguousImage(PathBuf, PathBuf),

    #[error("not an Arbora model")]
    ForeignModel,
    #[error("the model has format {found}, and this version reads up to format {supported}")]
    NewerModel { found: u64, supported: u64 },
    #[error("the weights {0:?} are not all finite")]
    NonFiniteWeights(String),

    #[error("cannot encode the {format}: {cause}")]
    Unencodable { format: &'static str, cause: String },
    #[error("expected {0}")]
    BadOption(&'static str),
}

impl Error {
    pub fn problem(&self) -> &Problem {
        &self.problem
    }

    /// The fix, or the option that settles the doubt.
    pub fn hint(&self) -> Option<String> {
        use Problem::*;
        let hint = match self.problem() {
            Unwritable(_) => "name a file in a folder that exists and that you may write to",
            NotText => "save it as UTF-8 text; in a spreadsheet, choose \"CSV UTF-8\"",
            TooLarge { .. } => "split it, or make it smaller",
            WrongCount { unit: "cells", .. } => "give every row the same columns; pad short series with NaN",
            NotANumber { text, .. } if text == "NaN" => "fill the gap, or remove its row",
            NotANumber { .. } => {
                "write plain numbers, without units or thousands separators, and NaN for a gap"
            }
            AmbiguousComma(_) => "use one decimal mark throughout, and no thousands separators",
            TotalsRow | EmptyRow(_) => "remove the row",
            AmbiguousLayout(_) => "pass --layout channels-first or --layout channels-last",
            UnsupportedType(_) => "save values with astype('float32') and text labels with astype(str)",
            NoLabelColumn | AmbiguousLabel(_) | NoSuchColumn(_) => {
                "pass --label first, --label last, --label NAME (from the header) or --label none"
            }
            NoLabels => "add labels (NAME_X.npy takes them from NAME_y.npy), or pass --label none",
            MissingLabel => "label or remove the row, or pass --label none",
            Regression => {
                "Arbora classifies: group the targets into classes, or name a class column with --label"
            }
            NoGroupColumn(_) | AmbiguousGroups(_) => {
                "pass --groups with a name from the header, a file of ids and groups, or FILE:COLUMN"
            }
            UnlistedRow(_) => "list each row once, by its id, its picture's path or its number from 1",
            NoResults => "name a folder that holds METHOD/Predictions/DATASET/testResample0.csv",
            NoDataset => "name a series file, a folder with TRAIN and TEST files, or a folder of pictures",
            SeveralDatasets(..) => "name one file, or give each data set its own folder",
            PictureWithoutClass => "file or name it like the others, or pass --label none",
            PictureOutsideSplit => "move it into train/ or test/, or out of the data set",
            NotFoundListed(_) | AmbiguousListed(..) => {
                "keep the list beside its pictures, or write paths from it to them"
            }
            BlurredLabels(_) => {
                "save markers as PNG, drawn with a hard brush in one flat colour for each label"
            }
            NoMarkers | NoImage(_) => {
                "markers for STEM.png are named STEM.txt, STEM-seeds.txt or STEM-mask.png"
            }
            MarkOutside { .. } => "x is the column and y the row, both counted from 0",
            WrongImageSize { .. } => "use the image that the markers were drawn on, at that size",
            AmbiguousImage(..) => "keep just the right image beside the marker file",
            ForeignModel => "name a file written by `arbora train`",
            NewerModel { .. } => "upgrade Arbora",
            NonFiniteWeights(_) => "train the model again",
            _ => return None,
        };
        Some(hint.to_owned())
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match (&self.path, self.line) {
            (Some(path), Some(line)) => write!(f, "{}:{line}: {}", path.display(), self.problem),
            (Some(path), None) => write!(f, "{}: {}", path.display(), self.problem),
            (None, _) => self.problem.fmt(f),
        }
    }
}

impl From<Problem> for Error {
    fn from(problem: Problem) -> Self {
        Self { path: None, line: None, problem: Box::new(problem) }
    }
}

impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        Problem::Io(error).into()
    }
}

impl Problem {
    pub(crate) fn at_line(self, line: usize) -> Error {
        Error { line: Some(line), ..self.into() }
    }

    pub(crate) fn in_file(self, path: impl AsRef<Path>) -> Error {
        Error { path: Some(path.as_ref().to_owned()), ..self.into() }
    }

    pub(crate) fn malformed(format: &'static str, cause: impl ToString) -> Self {
        Self::Malformed { format, cause: cause.to_string() }
    }

    pub(crate) fn unencodable(format: &'static str, cause: impl ToString) -> Self {
        Self::Unencodable { format, cause: cause.to_string() }
    }

    pub(crate) fn not_a_number(place: String, text: &str) -> Self {
        Self::NotANumber { place, text: excerpt(text) }
    }
}

/// Enough of a user's text to find it by, since one cell can be a whole file.
pub(crate) fn excerpt(text: &str) -> String {
    text.chars().take(60).collect()
}

pub(crate) fn expect_count(found: usize, expected: usize, unit: &'static str) -> Result<(), Problem> {
    if found == expected { Ok(()) } else { Err(Problem::WrongCount { found, expected, unit }) }
}

/// Adds a place to an error on its way up. The innermost place is the most exact, so it stays.
pub(crate) trait Locate<T> {
    fn at_line(self, line: usize) -> Result<T>;
    fn in_file(self, path: impl AsRef<Path>) -> Result<T>;
}

impl<T, E: Into<Error>> Locate<T> for Result<T, E> {
    fn at_line(self, line: usize) -> Result<T> {
        self.map_err(Into::into).map_err(|error| Error { line: error.line.or(Some(line)), ..error })
    }

    fn in_file(self, path: impl AsRef<Path>) -> Result<T> {
        let or_this = |known: Option<PathBuf>| known.or_else(|| Some(path.as_ref().to_owned()));
        self.map_err(Into::into).map_err(|error| Error { path: or_this(error.path), ..error })
    }
}
