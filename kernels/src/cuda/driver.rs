//! One GPU: its modules, its launches and its graphs.
#![allow(unsafe_code)]

use std::cell::RefCell;
use std::collections::HashMap;
use std::ffi::c_void;
use std::sync::{Arc, Mutex, PoisonError, RwLock};

use bytemuck::Pod;
use candle_core::cuda::cudarc::cublas::sys::cublasStatus_t;
use candle_core::cuda::cudarc::driver::{
    self, CudaContext, CudaFunction, CudaModule, CudaStream, DevicePtr, result, sys,
};
use candle_core::cuda::{CudaError, CudaStorageSlice, WrapErr};
use candle_core::{DType, Device, Error, Result, Shape, Storage, Tensor, WithDType, bail};

use super::staging::StagingPool;
use super::{Argument, Arguments, Grid};
use crate::{GpuError, GpuMemory};

/// The PTX of each source file. The driver compiles one when its first kernel is launched.
const MODULES: &[&str] = include!(concat!(env!("OUT_DIR"), "/modules.rs"));
/// The driver's limit on a kernel's arguments.
const MAX_ARGUMENT_BYTES: usize = 4096;
/// Dynamic shared memory that a kernel may use without asking, and room for its static share.
const DEFAULT_SHARED_BYTES: usize = 47 << 10;
const STATIC_SHARED_BYTES: usize = 1 << 10;

/// Every GPU that was opened. They stay open until the process ends.
static OPEN_DEVICES: Mutex<Vec<Arc<Cuda>>> = Mutex::new(Vec::new());

thread_local! {
    /// Where this thread's launches go while it captures a graph. Other threads keep using the shared stream.
    static CAPTURE_STREAM: RefCell<Option<Arc<CudaStream>>> = const { RefCell::new(None) };
}

#[derive(Debug)]
pub struct Cuda {
    device: Device,
    stream: Arc<CudaStream>,
    modules: Vec<Mutex<Option<Arc<CudaModule>>>>,
    functions: RwLock<HashMap<&'static str, CudaFunction>>,
    staging: StagingPool,
    memory: GpuMemory,
    max_shared_bytes: usize,
}

pub struct CudaGraph(driver::CudaGraph);

/// The address of the first value of a contiguous tensor.
pub fn get_address(tensor: &Tensor) -> Result<u64> {
    let (storage, layout) = tensor.storage_and_layout();
    let (Storage::Cuda(storage), Some((start, _))) = (&*storage, layout.contiguous_offsets()) else {
        bail!("a CUDA kernel needs contiguous tensors on its GPU, not {tensor:?}");
    };
    let base = match &storage.slice {
        CudaStorageSlice::U8(slice) => slice.device_ptr(slice.stream()).0,
        CudaStorageSlice::U32(slice) => slice.device_ptr(slice.stream()).0,
        CudaStorageSlice::F32(slice) => slice.device_ptr(slice.stream()).0,
        CudaStorageSlice::F64(slice) => slice.device_ptr(slice.stream()).0,
        _ => bail!("no CUDA kernel takes {:?}", tensor.dtype()),
    };
    Ok(base + (start * tensor.dtype().size_in_bytes()) as u64)
}

pub fn is_out_of_memory(error: &Error) -> bool {
    match error {
        Error::WithBacktrace { inner, .. } => is_out_of_memory(inner),
        Error::Cuda(cause) => match cause.downcast_ref() {
            Some(CudaError::Cuda(cause) | CudaError::Load { cuda: cause, .. }) => {
                cause.0 == sys::CUresult::CUDA_ERROR_OUT_OF_MEMORY
            }
            Some(CudaError::Cublas(cause)) => cause.0 == cublasStatus_t::CUBLAS_STATUS_ALLOC_FAILED,
            _ => false,
        },
        _ => false,
    }
}

impl Cuda {
    pub fn count_devices() -> std::result::Result<usize, GpuError> {
        let count =
            CudaContext::device_count().map_err(|cause| GpuError::NoDriver(format!("{:?}", cause.0)))?;
        Ok(count as usize)
    }

    pub fn open(ordinal: usize) -> Result<Arc<Self>> {
        let device = Device::new_cuda_with_stream(ordinal)?;
        let stream = device.as_cuda_device()?.cuda_stream();
        let context = stream.context();
        // SAFETY: tensors are used on this one stream, which orders their uses. A graph is only captured elsewhere.
        unsafe { context.disable_event_tracking() };
        let (free_bytes, total_bytes) = context.mem_get_info().w()?;
        let memory = GpuMemory { free_bytes: free_bytes as u64, total_bytes: total_bytes as u64 };
        if context.has_async_alloc() {
            // By default, the pool returns all freed memory to the driver at each synchronization.
            let mut retained_bytes = memory.free_bytes / 4;
            let threshold = sys::CUmemPool_attribute::CU_MEMPOOL_ATTR_RELEASE_THRESHOLD;
            // SAFETY: the device is open, and this attribute is a `u64`.
            unsafe {
                let pool = result::device::get_default_mem_pool(context.cu_device()).w()?;
                result::mem_pool::set_attribute(pool, threshold, (&raw mut retained_bytes).cast()).w()?;
            }
        }
        let shared_limit = sys::CUdevice_attribute::CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN;
        let cuda = Arc::new(Self {
            modules: MODULES.iter().map(|_| Mutex::default()).collect(),
            functions: RwLock::default(),
            staging: StagingPool::new(stream.clone()),
            memory,
            max_shared_bytes: context.attribute(shared_limit).w()? as usize - STATIC_SHARED_BYTES,
            device,
            stream,
        });
        OPEN_DEVICES.lock().unwrap_or_else(PoisonError::into_inner).push(cuda.clone());
        Ok(cuda)
    }

    /// The open GPU that `device` stands for.
    pub fn find(device: &Device) -> Option<Arc<Self>> {
        let open_devices =
            device.is_cuda().then(|| OPEN_DEVICES.lock().unwrap_or_else(PoisonError::into_inner))?;
        open_devices.iter().find(|cuda| cuda.device.same_device(device)).cloned()
    }

    pub fn device(&self) -> &Device {
        &self.device
    }

    pub fn memory(&self) -> GpuMemory {
        self.memory
    }

    /// Identifies the card and its driver.
    pub fn get_identity(&self) -> Result<String> {
        let context = self.stream.context();
        let mut api_version = 0;
        // SAFETY: the call writes one `int`.
        unsafe { sys::cuDriverGetVersion(&raw mut api_version) }.result().w()?;
        // The API version is the same for many releases of the driver. Only Linux tells them apart here.
        let release = std::fs::read_to_string("/proc/driver/nvidia/version").unwrap_or_default();
        Ok(format!("{} {:?} {api_version} {release}", context.name().w()?, context.uuid().w()?.bytes))
    }

    /// A tensor whose values are unspecified until a kernel writes them.
    pub fn allocate(&self, dtype: DType, shape: impl Into<Shape>) -> Result<Tensor> {
        // SAFETY: the memory is the device's, and any bits that are copied from it are valid numbers.
        unsafe { Tensor::empty(shape, dtype, &self.device) }
    }

    /// Copies `values` into `target`, without waiting for the device.
    pub fn write<T: WithDType + Pod>(&self, target: &Tensor, values: &[T]) -> Result<()> {
        if (target.dtype(), target.elem_count()) != (T::DTYPE, values.len()) {
            bail!("{} values of {:?} do not fill {target:?}", values.len(), T::DTYPE);
        }
        self.staging.upload(bytemuck::cast_slice(values), get_address(target)?).w()
    }

    /// Waits for the work that was submitted so far, and returns the values of `source`.
    pub fn read<T: WithDType + Pod>(&self, source: &Tensor) -> Result<Vec<T>> {
        let source = source.to_dtype(T::DTYPE)?.contiguous()?;
        let mut values = vec![T::zeroed(); source.elem_count()];
        self.staging.download(get_address(&source)?, bytemuck::cast_slice_mut(&mut values)).w()?;
        Ok(values)
    }

    /// Submits the kernel `name`, or records it if this thread is capturing a graph.
    pub fn launch(&self, name: &'static str, grid: Grid, arguments: &[&dyn Argument]) -> Result<()> {
        let [Ok(x), Ok(y), Ok(z)] = grid.blocks.map(u32::try_from) else {
            bail!("{name}: a grid of {:?} blocks is too large", grid.blocks);
        };
        if grid.blocks.contains(&0) {
            return Ok(());
        }
        let mut encoded = Arguments::default();
        let mut offsets = Vec::with_capacity(arguments.len());
        for argument in arguments {
            offsets.push(encoded.align(size_of::<u64>()));
            argument.encode(&mut encoded)?;
        }
        encoded.bytes.resize(encoded.bytes.len() + MAX_ARGUMENT_BYTES, 0);
        let start = encoded.bytes.as_mut_ptr();
        let mut pointers: Vec<*mut c_void> =
            offsets.iter().map(|&offset| start.wrapping_add(offset).cast()).collect();

        self.stream.context().bind_to_thread().w()?;
        let function = self.get_function(name)?;
        if grid.shared_bytes > DEFAULT_SHARED_BYTES {
            let limit = sys::CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
            function.set_attribute(limit, self.max_shared_bytes as i32).w()?;
        }
        let stream =
            CAPTURE_STREAM.with_borrow(|capturing| capturing.as_ref().unwrap_or(&self.stream).cu_stream());
        let (block, shared_bytes) = ((grid.threads as u32, 1, 1), grid.shared_bytes as u32);
        // SAFETY: callers pass one argument for each of the kernel's parameters, and the padding above covers the
        // largest parameter. The kernel itself touches only device memory, which is freed in stream order.
        unsafe {
            result::launch_kernel(
                function.cu_function(),
                (x, y, z),
                block,
                shared_bytes,
                stream,
                &mut pointers,
            )
        }
        .w()
    }

    fn get_function(&self, name: &'static str) -> Result<CudaFunction> {
        if let Some(function) = self.functions.read().unwrap_or_else(PoisonError::into_inner).get(name) {
            return Ok(function.clone());
        }
        let entry = format!(".entry {name}(");
        let Some((ptx, module)) = MODULES.iter().zip(&self.modules).find(|(ptx, _)| ptx.contains(&entry))
        else {
            bail!("there is no CUDA kernel named {name}");
        };
        let mut loaded = module.lock().unwrap_or_else(PoisonError::into_inner);
        let module =
            loaded.take().map_or_else(|| self.stream.context().load_module((*ptx).into()), Ok).w()?;
        let function = loaded.insert(module).load_function(name).w()?;
        self.functions.write().unwrap_or_else(PoisonError::into_inner).insert(name, function.clone());
        Ok(function)
    }

    /// Records the launches of `submit` instead of running them.
    pub fn capture<E: From<Error>>(
        &self,
        submit: impl FnOnce() -> std::result::Result<(), E>,
    ) -> std::result::Result<CudaGraph, E> {
        let stream = self.stream.context().new_stream().w()?;
        stream.begin_capture(sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED).w()?;
        CAPTURE_STREAM.set(Some(stream.clone()));
        // The thread outlives a panic in a task, and must not go on capturing.
        let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(submit));
        CAPTURE_STREAM.set(None);
        let graph = stream
            .end_capture(sys::CUgraphInstantiate_flags::CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH);
        outcome.unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
        Ok(CudaGraph(graph.w()?.ok_or_else(|| Error::msg("the capture gave no CUDA graph"))?))
    }

    pub fn replay(&self, graph: &CudaGraph) -> Result<()> {
        self.stream.context().bind_to_thread().w()?;
        // SAFETY: both handles are alive, and the graph touches only device memory.
        unsafe { result::graph::launch(graph.0.cu_graph_exec(), self.stream.cu_stream()) }.w()
    }
}
