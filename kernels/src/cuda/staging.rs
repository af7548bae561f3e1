//! Transfers through pinned memory. A transfer from pageable memory would block its thread, and often every other.
#![allow(unsafe_code)]

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use candle_core::cuda::cudarc::driver::{CudaEvent, CudaStream, DriverError, result};

const BUFFER_BYTES: usize = 2 << 20;
/// With this many buffers waiting for the device, an upload waits too.
const MAX_PENDING_BUFFERS: usize = 64;

struct Buffer {
    /// Pinned memory, which is never freed.
    bytes: &'static mut [u8],
    /// Follows the last copy that used `bytes`.
    last_copy: CudaEvent,
}

pub struct StagingPool {
    stream: Arc<CudaStream>,
    /// In the order in which the device finishes with them.
    buffers: Mutex<VecDeque<Buffer>>,
}

impl std::fmt::Debug for StagingPool {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_struct("StagingPool").finish_non_exhaustive()
    }
}

impl StagingPool {
    pub fn new(stream: Arc<CudaStream>) -> Self {
        Self { stream, buffers: Mutex::default() }
    }

    pub fn upload(&self, source: &[u8], target_address: u64) -> Result<(), DriverError> {
        for (address, chunk) in (target_address..).step_by(BUFFER_BYTES).zip(source.chunks(BUFFER_BYTES)) {
            let buffer = self.acquire_buffer()?;
            let staged = &mut buffer.bytes[..chunk.len()];
            staged.copy_from_slice(chunk);
            // SAFETY: the buffer is not written again until `last_copy` has completed.
            unsafe { result::memcpy_htod_async(address, staged, self.stream.cu_stream()) }?;
            buffer.last_copy.record(&self.stream)?;
            self.lock_buffers().push_back(buffer);
        }
        Ok(())
    }

    pub fn download(&self, source_address: u64, target: &mut [u8]) -> Result<(), DriverError> {
        for (address, chunk) in (source_address..).step_by(BUFFER_BYTES).zip(target.chunks_mut(BUFFER_BYTES))
        {
            let buffer = self.acquire_buffer()?;
            let staged = &mut buffer.bytes[..chunk.len()];
            // SAFETY: the buffer is not read until `last_copy` has completed, and an error leaks it.
            unsafe { result::memcpy_dtoh_async(staged, address, self.stream.cu_stream()) }?;
            buffer.last_copy.record(&self.stream)?;
            buffer.last_copy.synchronize()?;
            chunk.copy_from_slice(staged);
            self.lock_buffers().push_front(buffer);
        }
        Ok(())
    }

    /// A buffer that the device has finished with.
    fn acquire_buffer(&self) -> Result<Buffer, DriverError> {
        self.stream.context().bind_to_thread()?;
        let mut buffers = self.lock_buffers();
        if let Some(buffer) = buffers.pop_front_if(|oldest| oldest.last_copy.is_complete()) {
            return Ok(buffer);
        }
        let is_full = buffers.len() >= MAX_PENDING_BUFFERS;
        let oldest = buffers.pop_front_if(|_| is_full);
        drop(buffers);
        if let Some(buffer) = oldest {
            return buffer.last_copy.synchronize().map(|()| buffer);
        }
        // SAFETY: the allocation has this size, is initialized here, and has no other owner.
        let bytes = unsafe {
            let start = result::malloc_host(BUFFER_BYTES, 0)?.cast::<u8>();
            start.write_bytes(0, BUFFER_BYTES);
            std::slice::from_raw_parts_mut(start, BUFFER_BYTES)
        };
        Ok(Buffer { bytes, last_copy: self.stream.context().new_event(None)? })
    }

    fn lock_buffers(&self) -> MutexGuard<'_, VecDeque<Buffer>> {
        self.buffers.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
