//! What this machine computes on, and the workers that it starts for that.

use std::fs;
use std::str::FromStr;
use std::sync::Arc;

use arbora_learn::{Coverage, Gpu, GpuError, GpuMemory, Kernels};
use arbora_store::{Digest, Roots};
use arbora_tasks::{Error, Result, Tasks};
use arbora_worker::{Options, Worker};
use clap::Args;

use crate::journal;
use crate::output::{note, say};

/// A GPU worker has no more slots than can each use this much of the memory for running tasks.
const GPU_BYTES_PER_SLOT: u64 = 256 << 20;

#[derive(Args)]
pub struct Machine {
    /// How many tasks run at once on the processor, or on each GPU [default: one for each core, divided among the GPUs]
    #[arg(long, value_name = "N")]
    slots: Option<usize>,
    /// auto, cpu, cuda (every GPU), cuda:N, or plain (the slow reference operations, scheduled as on a GPU) [default: auto]
    #[arg(long)]
    device: Option<Device>,
    /// Hold the processor to avx512, avx2, neon or portable, for a benchmark
    #[arg(long, hide = true, env = "ARBORA_INSTRUCTIONS")]
    instructions: Option<String>,
}

#[derive(Clone, Copy)]
enum Device {
    Auto,
    Cpu,
    Cuda(Option<usize>),
    Plain,
}

impl FromStr for Device {
    type Err = &'static str;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        match name.to_lowercase().split(':').collect::<Vec<_>>()[..] {
            ["auto"] => Ok(Self::Auto),
            ["cpu"] => Ok(Self::Cpu),
            ["cuda"] => Ok(Self::Cuda(None)),
            ["cuda", number] if let Ok(number) = number.parse() => Ok(Self::Cuda(Some(number))),
            ["plain"] => Ok(Self::Plain),
            _ => Err("expected auto, cpu, cuda, cuda:N or plain"),
        }
    }
}

impl Machine {
    pub fn is_chosen(&self) -> bool {
        self.slots.is_some() || self.device.is_some()
    }

    /// The processor, or else each GPU that the options select.
    pub fn open_devices(&self) -> Result<Vec<Kernels>> {
        let refuse = |cause: GpuError| Error::input(cause).with_hint("pass --device cpu to do without it");
        match self.device {
            Some(Device::Cpu) => Ok(vec![self.processor()?]),
            // There is no choice to report.
            None if !cfg!(feature = "cuda") => Ok(vec![self.processor()?]),
            Some(Device::Plain) => Ok(vec![Kernels::reference()]),
            Some(Device::Cuda(ordinal)) => Gpu::list_ordinals(ordinal)
                .and_then(|ordinals| ordinals.map(open_gpu).collect())
                .map_err(refuse),
            None | Some(Device::Auto) => self.choose_devices(),
        }
    }

    /// Every GPU that works, or else the processor.
    fn choose_devices(&self) -> Result<Vec<Kernels>> {
        let ordinals = match Gpu::list_ordinals(None) {
            Ok(ordinals) => ordinals,
            Err(cause) => {
                note(format!("computing on {}: {cause}", self.processor()?.name()));
                return Ok(vec![self.processor()?]);
            }
        };
        let warn = |cause: &GpuError| say(format!("warning: {cause}"));
        let mut devices: Vec<_> =
            ordinals.filter_map(|ordinal| open_gpu(ordinal).inspect_err(warn).ok()).collect();
        if devices.is_empty() {
            devices.push(self.processor()?);
        }
        devices.iter().for_each(|device| note(format!("computing on {}", device.name())));
        Ok(devices)
    }

    /// Starts a worker for each of `devices`, so that the tasks of a shard find it on their own card.
    pub fn start_workers(&self, devices: &[Kernels], roots: Roots) -> Result<Vec<Worker>> {
        let host = Options { roots: Arc::new(roots), ..Options::default() };
        let start_worker = |kernels: &Kernels| {
            let mut options = host.clone();
            if let Some(GpuMemory { free_bytes, .. }) = kernels.get_gpu_memory() {
                // With two slots, one can read and decode while the other waits for the device.
                let max_slots = (free_bytes / 2 / GPU_BYTES_PER_SLOT).max(1) as usize;
                options.slots = (host.slots / devices.len()).max(2).min(max_slots);
                options.cache_bytes = (host.cache_bytes / devices.len() as u64).min(free_bytes / 2);
                options.lane_bytes = free_bytes / 2;
            }
            options.slots = self.slots.unwrap_or(options.slots);
            Ok(Worker::start(options, Tasks::new(kernels.clone()))?)
        };
        devices.iter().map(start_worker).collect()
    }

    fn processor(&self) -> Result<Kernels> {
        let Some(name) = &self.instructions else { return Ok(Kernels::cpu()) };
        Kernels::with_instruction_set(name).ok_or_else(|| {
            Error::input(format!("ARBORA_INSTRUCTIONS: this processor has no `{name}`"))
                .with_hint("name avx512, avx2, neon or portable")
        })
    }
}

/// Opens a GPU and checks it, unless this build has already done so with the same card and driver.
fn open_gpu(ordinal: usize) -> Result<Kernels, GpuError> {
    let gpu = Gpu::open(ordinal)?;
    let directory = journal::get_home_directory().join("checked-gpus");
    let fingerprint = journal::fingerprint(Digest::of(gpu.identity.as_bytes())).ok();
    let marker = fingerprint.map(|fingerprint| directory.join(fingerprint.to_string()));
    if !marker.as_ref().is_some_and(|marker| marker.exists()) {
        gpu.check(Coverage::Startup)?;
        // If the marker cannot be written, the check only runs again.
        _ = marker.map(|marker| fs::create_dir_all(directory).and_then(|()| fs::write(marker, "")));
    }
    Ok(gpu.kernels)
}
