//! Readers and writers of users' files: data sets, pictures, markers, matrices and models.
//!
//! `docs/formats.md` lists what is read, the rules that settle doubts, and the limits.

mod annotations;
mod bands;
mod dataset;
mod error;
mod files;
mod folder;
mod kind;
mod label_image;
mod labels;
mod likeness;
mod limits;
mod marked_images;
mod markers;
mod model;
mod npy;
mod number;
mod options;
mod picture;
mod picture_list;
mod picture_set;
mod series;
mod spreadsheet;
pub mod tsml;

pub use annotations::{Folds, read_folds, read_groups};
pub use dataset::{Dataset, Rows, read_dataset};
pub use error::{Error, Problem, Result};
pub use files::{Draft, check_writable, extension, list_files, read_file, read_text, write_whole};
pub use kind::{FileKind, file_kind};
pub use labels::Labels;
pub use likeness::shows_any_of;
pub use marked_images::{MarkedImage, read_markers};
pub use markers::{Mark, MarkerFile, encode_markers, read_marker_file};
pub use model::ModelFile;
pub use npy::{encode_npy, read_matrix};
pub use number::parse_number;
pub use options::{LabelColumn, Layout, ReadOptions};
pub use picture::{
    Picture, Samples, decode_image, decode_samples, decode_with_alpha, encode_png, picture_shape,
};
pub use series::{Table, join, read_table};
pub use spreadsheet::{encode_csv, encode_tsv, kept_as_text};
