//! Small files for the tests, and short ways to look at what was read.

use std::fmt::Debug;
use std::fs;
use std::io::Cursor;
use std::path::{Path, PathBuf};

use arbora_formats::{Dataset, ReadOptions, Result, Rows, read_dataset};
use image::{DynamicImage, ImageFormat, RgbImage};
use ndarray::Array3;

pub struct Folder(tempfile::TempDir);

impl Folder {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, bytes).unwrap();
        path
    }

    pub fn read(&self) -> Result<Dataset> {
        read_dataset(self.path(), &ReadOptions::default())
    }
}

pub fn read_with(name: &str, bytes: impl AsRef<[u8]>, options: &ReadOptions) -> Result<Dataset> {
    read_dataset(&Folder::new().write(name, bytes), options)
}

pub fn read(name: &str, bytes: impl AsRef<[u8]>) -> Result<Dataset> {
    read_with(name, bytes, &ReadOptions::default())
}

pub fn label(column: &str) -> ReadOptions {
    ReadOptions { label: Some(column.parse().unwrap()), ..ReadOptions::default() }
}

pub fn for_model(channels: usize, length: usize) -> ReadOptions {
    ReadOptions { model_shape: Some((channels, length)), ..ReadOptions::default() }
}

pub fn series(dataset: &Dataset) -> &Array3<f32> {
    let Rows::Series(series) = &dataset.rows else { panic!("{} holds pictures", dataset.name) };
    assert!(series.is_standard_layout());
    series
}

/// The values in order, with `None` for NaN so that they can be compared.
pub fn values(dataset: &Dataset) -> Vec<Option<f32>> {
    series(dataset).iter().map(|&value| (!value.is_nan()).then_some(value)).collect()
}

pub fn classes(dataset: &Dataset) -> Vec<&str> {
    dataset.labels.as_ref().unwrap().names().collect()
}

/// Asserts that the message, followed by the hint, contains `expected`.
#[track_caller]
pub fn assert_refused<T: Debug>(result: Result<T>, expected: &str) {
    let error = result.unwrap_err();
    let message = format!("{error}; {}", error.hint().unwrap_or_default());
    assert!(message.contains(expected), "{message:?} lacks {expected:?}");
}

pub fn encoded(image: impl Into<DynamicImage>, format: ImageFormat) -> Vec<u8> {
    let mut bytes = Cursor::new(Vec::new());
    image.into().write_to(&mut bytes, format).unwrap();
    bytes.into_inner()
}

pub fn png(width: u32, height: u32) -> Vec<u8> {
    encoded(RgbImage::new(width, height), ImageFormat::Png)
}

/// A version 1.0 `.npy` file, as NumPy's specification lays it out.
pub fn npy(descriptor: &str, fortran: bool, shape: &str, data: impl IntoIterator<Item = u8>) -> Vec<u8> {
    let order = if fortran { "True" } else { "False" };
    let header = format!("{{'descr': '{descriptor}', 'fortran_order': {order}, 'shape': ({shape}), }}\n");
    let mut bytes =
        [b"\x93NUMPY\x01\x00", &(header.len() as u16).to_le_bytes()[..], header.as_bytes()].concat();
    bytes.extend(data);
    bytes
}
