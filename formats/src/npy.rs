//! NumPy's `.npy` arrays. `ndarray-npy` parses the header; the elements are converted here as they
//! stream in, so that any numeric type loads without a second copy.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use half::f16;
use ndarray::{Array1, Array2, ArrayD, ArrayView2};
use ndarray_npy::WriteNpyExt;
use ndarray_npy::npy::header::Header;

use crate::error::Locate;
use crate::{Problem, Result, limits};

/// Small enough to stay in cache between the read and the conversion.
const ELEMENTS_PER_READ: usize = 1 << 15;

/// Reads a 2-D array of finite numbers, in standard layout.
pub fn read_matrix(path: &Path) -> Result<Array2<f32>> {
    Npy::open(path).and_then(Npy::matrix).in_file(path)
}

pub fn encode_npy(matrix: ArrayView2<f32>) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    matrix.write_npy(&mut bytes).map_err(|cause| Problem::unencodable("NumPy array", cause))?;
    Ok(bytes)
}

/// An array whose header has been read and checked, and whose elements have not.
pub(crate) struct Npy<R> {
    reader: BufReader<R>,
    header: Header,
    /// NumPy's letter for the element type.
    kind: char,
    element_bytes: usize,
    big_endian: bool,
}

impl Npy<File> {
    pub(crate) fn open(path: &Path) -> Result<Self, Problem> {
        let file = File::open(path)?;
        let size = file.metadata()?.len();
        Self::new(file, size)
    }
}

impl<R: Read> Npy<R> {
    pub(crate) fn new(reader: R, file_bytes: u64) -> Result<Self, Problem> {
        let mut reader = BufReader::new(reader);
        if !reader.fill_buf()?.starts_with(b"\x93NUMPY") {
            return Err(unreadable("it is not a .npy file, such as `numpy.save` writes"));
        }
        // Later versions state the header's length in four bytes, and the parser allocates that much.
        if matches!(reader.fill_buf()?, [0x93, _, _, _, _, _, 2 | 3, _, _, _, a, b, ..] if a | b != 0) {
            return Err(unreadable("its header is over 64 KiB"));
        }
        let header = Header::from_reader(&mut reader).map_err(unreadable)?;
        let descriptor = header.type_descriptor.as_string().map_or("", String::as_str);
        let (kind, element_bytes) = element_type(descriptor).ok_or_else(|| unsupported(&header))?;
        let elements = limits::VALUES.check(&header.shape)?;
        if elements == 0 {
            return Err(Problem::Empty);
        }
        if (elements as u64).saturating_mul(element_bytes as u64) > file_bytes {
            return Err(truncated());
        }
        Ok(Self { reader, kind, element_bytes, big_endian: descriptor.starts_with('>'), header })
    }

    pub(crate) fn wrong_shape(&self, expected: &'static str) -> Problem {
        Problem::WrongShape { found: self.header.shape.clone(), expected }
    }

    pub(crate) fn shape(&self) -> &[usize] {
        &self.header.shape
    }

    fn matrix(self) -> Result<Array2<f32>, Problem> {
        if self.shape().len() != 2 {
            return Err(self.wrong_shape("rows and columns"));
        }
        self.values(f32::is_finite)?.into_dimensionality().map_err(unreadable)
    }

    /// The elements in standard layout, each of which must be `allowed`.
    pub(crate) fn values(mut self, allowed: impl Fn(f32) -> bool) -> Result<ArrayD<f32>, Problem> {
        let mut array = ArrayD::zeros(self.shape());
        if self.header.layout.is_fortran() {
            for mut column in array.view_mut().reversed_axes().rows_mut() {
                let mut values = vec![0.0; column.len()];
                self.read_numbers(&mut values, |number| number as f32)?;
                column.assign(&Array1::from(values));
            }
        } else if let Some(values) = array.as_slice_mut() {
            self.read_numbers(values, |number| number as f32)?;
        }
        // The pass without an early exit vectorises; only a bad array pays for the search.
        if !array.fold(true, |all, &value| all & allowed(value))
            && let Some((index, value)) = array.indexed_iter().find(|&(_, &value)| !allowed(value))
        {
            let place = format!("index {:?}", ndarray::Dimension::slice(&index));
            return Err(Problem::not_a_number(place, &value.to_string()));
        }
        Ok(array)
    }

    /// The elements as text, in the file's order, whether they are numbers or strings.
    pub(crate) fn texts(mut self) -> Result<Vec<String>, Problem> {
        let count = self.shape().iter().product();
        if !matches!(self.kind, 'S' | 'U') {
            let mut numbers = vec![0.0; count];
            self.read_numbers(&mut numbers, |number| number)?;
            return Ok(numbers.iter().map(f64::to_string).collect());
        }
        let mut bytes = vec![0; limits::FILE_BYTES.check(&[count, self.element_bytes])?];
        self.read_words(&mut bytes, if self.kind == 'U' { 4 } else { 1 })?;
        let decode = |element: &[u8]| -> Option<String> {
            let padded: String = match self.kind {
                'U' => element.as_chunks().0.iter().map(|&c| char::from_u32(u32::from_le_bytes(c))).collect(),
                _ => String::from_utf8(element.to_vec()).ok(),
            }?;
            Some(padded.trim_end_matches('\0').to_owned())
        };
        bytes.chunks(self.element_bytes).map(|element| decode(element).ok_or(Problem::NotText)).collect()
    }

    fn read_numbers<T>(&mut self, numbers: &mut [T], cast: impl Fn(f64) -> T) -> Result<(), Problem> {
        if matches!(self.kind, 'S' | 'U') {
            return Err(unsupported(&self.header));
        }
        let mut buffer = vec![0; numbers.len().min(ELEMENTS_PER_READ) * self.element_bytes];
        for numbers in numbers.chunks_mut(ELEMENTS_PER_READ) {
            let bytes = &mut buffer[..numbers.len() * self.element_bytes];
            self.read_words(bytes, self.element_bytes)?;
            match (self.kind, self.element_bytes) {
                ('f', 2) => convert(bytes, numbers, |b| cast(f16::from_le_bytes(b).into())),
                ('f', 4) => convert(bytes, numbers, |b| cast(f32::from_le_bytes(b).into())),
                ('f', 8) => convert(bytes, numbers, |b| cast(f64::from_le_bytes(b))),
                ('i', 1) => convert(bytes, numbers, |b| cast(i8::from_le_bytes(b).into())),
                ('i', 2) => convert(bytes, numbers, |b| cast(i16::from_le_bytes(b).into())),
                ('i', 4) => convert(bytes, numbers, |b| cast(i32::from_le_bytes(b).into())),
                ('i', 8) => convert(bytes, numbers, |b| cast(i64::from_le_bytes(b) as f64)),
                ('u' | 'b', 1) => convert(bytes, numbers, |b| cast(u8::from_le_bytes(b).into())),
                ('u', 2) => convert(bytes, numbers, |b| cast(u16::from_le_bytes(b).into())),
                ('u', 4) => convert(bytes, numbers, |b| cast(u32::from_le_bytes(b).into())),
                ('u', 8) => convert(bytes, numbers, |b| cast(u64::from_le_bytes(b) as f64)),
                _ => return Err(unsupported(&self.header)),
            }
        }
        Ok(())
    }

    /// Fills `bytes` with little-endian words.
    fn read_words(&mut self, bytes: &mut [u8], word_bytes: usize) -> Result<(), Problem> {
        self.reader.read_exact(bytes).map_err(|error| match error.kind() {
            std::io::ErrorKind::UnexpectedEof => truncated(),
            _ => error.into(),
        })?;
        if self.big_endian {
            bytes.chunks_mut(word_bytes).for_each(<[u8]>::reverse);
        }
        Ok(())
    }
}

/// The letter and size in bytes of a descriptor such as `<f4`.
fn element_type(descriptor: &str) -> Option<(char, usize)> {
    let mut letters = descriptor.trim_start_matches(['<', '>', '|', '=']).chars();
    let kind = letters.next()?;
    let size = usize::from(letters.as_str().parse::<std::num::NonZeroU16>().ok()?.get());
    Some((kind, if kind == 'U' { size * 4 } else { size }))
}

fn convert<const N: usize, T>(bytes: &[u8], numbers: &mut [T], decode: impl Fn([u8; N]) -> T) {
    for (number, &element) in numbers.iter_mut().zip(bytes.as_chunks().0) {
        *number = decode(element);
    }
}

fn unsupported(header: &Header) -> Problem {
    Problem::UnsupportedType(header.type_descriptor.to_string())
}

fn truncated() -> Problem {
    unreadable("it is truncated")
}

fn unreadable(cause: impl ToString) -> Problem {
    Problem::malformed("NumPy array", cause)
}
