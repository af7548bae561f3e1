//! The interface of `driver.rs` in a build without CUDA, where no device can be opened.

use std::sync::Arc;

use candle_core::{DType, Device, Error, Result, Shape, Tensor, WithDType};

use super::{Argument, Grid};
use crate::{GpuError, GpuMemory};

#[derive(Debug)]
pub enum Cuda {}

pub enum CudaGraph {}

pub fn get_address(_: &Tensor) -> Result<u64> {
    Err(Error::NotCompiledWithCudaSupport)
}

pub fn is_out_of_memory(_: &Error) -> bool {
    false
}

impl Cuda {
    pub fn count_devices() -> std::result::Result<usize, GpuError> {
        Err(GpuError::NotBuilt)
    }

    pub fn open(_: usize) -> Result<Arc<Self>> {
        Err(Error::NotCompiledWithCudaSupport)
    }

    pub fn find(_: &Device) -> Option<Arc<Self>> {
        None
    }

    pub fn device(&self) -> &Device {
        match *self {}
    }

    pub fn memory(&self) -> GpuMemory {
        match *self {}
    }

    pub fn get_identity(&self) -> Result<String> {
        match *self {}
    }

    pub fn allocate(&self, _: DType, _: impl Into<Shape>) -> Result<Tensor> {
        match *self {}
    }

    pub fn write<T: WithDType + bytemuck::Pod>(&self, _: &Tensor, _: &[T]) -> Result<()> {
        match *self {}
    }

    pub fn read<T: WithDType + bytemuck::Pod>(&self, _: &Tensor) -> Result<Vec<T>> {
        match *self {}
    }

    pub fn launch(&self, _: &'static str, _: Grid, _: &[&dyn Argument]) -> Result<()> {
        match *self {}
    }

    pub fn capture<E: From<Error>>(
        &self,
        _: impl FnOnce() -> std::result::Result<(), E>,
    ) -> std::result::Result<CudaGraph, E> {
        match *self {}
    }

    pub fn replay(&self, _: &CudaGraph) -> Result<()> {
        match *self {}
    }
}
