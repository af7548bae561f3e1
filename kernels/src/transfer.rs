//! Allocating tensors, and moving values between them and the host.

use std::borrow::Cow;

use bytemuck::Pod;
use candle_core::{DType, Device, Result, Shape, Tensor, WithDType};

use crate::cuda::Cuda;
use crate::{Backend, Kernels, memory};

impl Kernels {
    /// On the CPU backend, the tensor starts on a cache line, so that no vector in it straddles two.
    pub fn zeros(&self, shape: impl Into<Shape>) -> Result<Tensor> {
        match self.backend {
            Backend::Cpu(_) => memory::aligned_zeros(shape.into()),
            Backend::Reference | Backend::Cuda(_) => Tensor::zeros(shape, DType::F32, self.device()),
        }
    }

    /// Like [`Self::zeros`], for a tensor that is written in full before it is read.
    pub fn allocate(&self, shape: impl Into<Shape>) -> Result<Tensor> {
        match &self.backend {
            Backend::Cuda(cuda) => cuda.allocate(DType::F32, shape),
            Backend::Reference | Backend::Cpu(_) => self.zeros(shape),
        }
    }

    /// A tensor of `values`. On the CPU it takes over a `Vec`, and on a GPU it does not wait for the device.
    pub fn upload<'a, T: WithDType + Pod>(
        &self,
        values: impl Into<Cow<'a, [T]>>,
        shape: impl Into<Shape>,
    ) -> Result<Tensor> {
        let values = values.into();
        match &self.backend {
            Backend::Cuda(cuda) => {
                let tensor = cuda.allocate(T::DTYPE, shape)?;
                cuda.write(&tensor, &values).map(|()| tensor)
            }
            Backend::Reference | Backend::Cpu(_) => {
                Tensor::from_vec(values.into_owned(), shape.into(), &Device::Cpu)
            }
        }
    }

    /// Overwrites the contiguous tensor `target` with `values`, without waiting for a GPU.
    pub fn write<T: WithDType + Pod>(&self, target: &Tensor, values: &[T]) -> Result<()> {
        match &self.backend {
            Backend::Cuda(cuda) => cuda.write(target, values),
            Backend::Reference | Backend::Cpu(_) => {
                memory::assign(target, &Tensor::from_slice(values, values.len(), &Device::Cpu)?)
            }
        }
    }
}

/// The values of `tensor` in row-major order. From a GPU, it transfers only those of the view.
pub fn download<T: WithDType + Pod>(tensor: &Tensor) -> Result<Vec<T>> {
    match Cuda::find(tensor.device()) {
        Some(cuda) => cuda.read(tensor),
        None => tensor.flatten_all()?.to_dtype(T::DTYPE)?.to_vec1(),
    }
}
