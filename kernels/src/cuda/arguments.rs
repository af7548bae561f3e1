//! Kernel arguments, laid out as the C++ declarations expect.

use candle_core::{Error, Result, Tensor};

use super::driver::get_address;

pub const NULL: Option<&Tensor> = None;

/// Values in sequence, each at its natural alignment.
#[derive(Default)]
pub struct Arguments {
    pub(super) bytes: Vec<u8>,
}

impl Arguments {
    /// Returns the offset of the value that comes next.
    pub fn align(&mut self, alignment: usize) -> usize {
        self.bytes.resize(self.bytes.len().next_multiple_of(alignment), 0);
        self.bytes.len()
    }

    fn push<const SIZE: usize>(&mut self, bytes: [u8; SIZE]) -> Result<()> {
        self.align(SIZE);
        self.bytes.extend(bytes);
        Ok(())
    }

    /// Appends a struct that has pointers among its `fields`.
    pub fn push_struct(&mut self, fields: &[&dyn Argument]) -> Result<()> {
        self.align(size_of::<u64>());
        fields.iter().try_for_each(|field| field.encode(self))?;
        self.align(size_of::<u64>());
        Ok(())
    }
}

pub trait Argument {
    fn encode(&self, arguments: &mut Arguments) -> Result<()>;
}

/// A pointer to the values, which must be contiguous.
impl Argument for Tensor {
    fn encode(&self, arguments: &mut Arguments) -> Result<()> {
        get_address(self)?.encode(arguments)
    }
}

/// A pointer that may be null.
impl Argument for Option<&Tensor> {
    fn encode(&self, arguments: &mut Arguments) -> Result<()> {
        self.map_or(Ok(0), get_address)?.encode(arguments)
    }
}

/// An `int`.
impl Argument for usize {
    fn encode(&self, arguments: &mut Arguments) -> Result<()> {
        let value = i32::try_from(*self)
            .map_err(|_| Error::msg(format!("a size of {self} is too large for a CUDA kernel")))?;
        arguments.push(value.to_ne_bytes())
    }
}

/// An `int`.
impl Argument for bool {
    fn encode(&self, arguments: &mut Arguments) -> Result<()> {
        u32::from(*self).encode(arguments)
    }
}

macro_rules! impl_argument {
    ($($number:ty),*) => {$(
        impl Argument for $number {
            fn encode(&self, arguments: &mut Arguments) -> Result<()> {
                arguments.push(self.to_ne_bytes())
            }
        }
    )*};
}
impl_argument!(u32, u64, f32);

/// An array. That of a kernel's last argument may be shorter than it is declared.
impl<T: Argument> Argument for &[T] {
    fn encode(&self, arguments: &mut Arguments) -> Result<()> {
        self.iter().try_for_each(|item| item.encode(arguments))
    }
}

/// A struct that has pointers, encoded in advance.
pub struct Struct(Arguments);

impl Struct {
    pub fn new(fields: &[&dyn Argument]) -> Result<Self> {
        let mut encoded = Arguments::default();
        encoded.push_struct(fields)?;
        Ok(Self(encoded))
    }
}

impl Argument for Struct {
    fn encode(&self, arguments: &mut Arguments) -> Result<()> {
        arguments.align(size_of::<u64>());
        arguments.bytes.extend(&self.0.bytes);
        Ok(())
    }
}
