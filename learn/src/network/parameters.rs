//! The tensors that a model stores: how they are initialized, loaded and saved.

use std::ops::Range;

use arbora_kernels::{Kernels, download};
use candle_core::Tensor;
use ndarray::ArrayD;
use rand::RngExt;

use crate::{Arrays, Error, Result, Seed};

/// One transfer takes as many lanes of a tensor as have about this many values.
const VALUES_PER_TRANSFER: usize = 1 << 19;

#[derive(Clone, Copy)]
pub enum Initializer {
    Constant(f32),
    /// Uniform, within limits that follow from `fan_sum`, the fan-in plus the fan-out.
    Glorot {
        fan_sum: usize,
    },
}

struct Entry {
    name: String,
    initializer: Initializer,
    tensor: Tensor,
}

impl Entry {
    fn lane_dims(&self) -> &[usize] {
        &self.tensor.dims()[1..]
    }

    fn lane_len(&self) -> usize {
        self.lane_dims().iter().product()
    }

    fn push_initial_values(&self, seed: Seed, values: &mut Vec<f32>) {
        match self.initializer {
            Initializer::Constant(constant) => values.resize(values.len() + self.lane_len(), constant),
            Initializer::Glorot { fan_sum } => {
                let (limit, mut rng) = ((6.0 / fan_sum as f32).sqrt(), seed.named(&self.name).rng());
                values.extend((0..self.lane_len()).map(|_| (2.0 * rng.random::<f32>() - 1.0) * limit));
            }
        }
    }
}

/// Weights and running statistics alike.
pub struct Parameters {
    kernels: Kernels,
    entries: Vec<Entry>,
}

impl Parameters {
    pub(super) fn new(kernels: &Kernels) -> Self {
        Self { kernels: kernels.clone(), entries: Vec::new() }
    }

    pub(super) fn push(&mut self, name: String, initializer: Initializer, tensor: Tensor) {
        self.entries.push(Entry { name, initializer, tensor });
    }

    pub fn list_tensors(&self) -> Vec<Tensor> {
        self.entries.iter().map(|entry| entry.tensor.clone()).collect()
    }

    /// Sets each lane from its seed, except for the tensors that its arrays name. Those may come in any shape.
    pub fn initialize(&self, lanes: &[(Seed, &Arrays)]) -> Result<()> {
        self.write_lanes(lanes.len(), |entry, lane, values| {
            let (seed, given) = lanes[lane];
            match given.0.get(&entry.name) {
                Some(array) if array.len() != entry.lane_len() => {
                    return Err(Error::Malformed(entry.name.clone()));
                }
                Some(array) => values.extend(array),
                None => entry.push_initial_values(seed, values),
            }
            Ok(())
        })
    }

    /// Sets each lane from the arrays that [`Self::save`] returned.
    pub fn load(&self, lanes: &[&Arrays]) -> Result<()> {
        self.write_lanes(lanes.len(), |entry, lane, values| {
            let array = lanes[lane].0.get(&entry.name).filter(|array| array.shape() == entry.lane_dims());
            let array = array.ok_or_else(|| Error::Malformed(entry.name.clone()))?.as_standard_layout();
            values.extend_from_slice(array.as_slice().unwrap_or_default());
            Ok(())
        })
    }

    /// Returns the arrays of each of the `lane_count` lanes.
    pub fn save(&self, lane_count: usize) -> Result<Vec<Arrays>> {
        let transfers =
            self.kernels.parallel_map(self.plan_transfers(lane_count).into_iter(), |(entry, lanes)| {
                let values = download::<f32>(&entry.tensor.narrow(0, lanes.start, lanes.len())?)?;
                let arrays = values
                    .chunks_exact(entry.lane_len())
                    .map(|values| ArrayD::from_shape_vec(entry.lane_dims(), values.to_vec()));
                Ok::<_, Error>((entry, lanes, arrays.collect::<Result<Vec<_>, _>>()?))
            });
        let mut saved = vec![Arrays::default(); lane_count];
        for transfer in transfers {
            let (entry, lanes, arrays) = transfer?;
            saved[lanes].iter_mut().zip(arrays).for_each(|(saved, array)| saved.put(&entry.name, array));
        }
        Ok(saved)
    }

    /// `push_values(entry, lane, values)` appends the values of one lane.
    fn write_lanes(
        &self,
        lane_count: usize,
        push_values: impl Fn(&Entry, usize, &mut Vec<f32>) -> Result<()> + Sync,
    ) -> Result<()> {
        let transfers =
            self.kernels.parallel_map(self.plan_transfers(lane_count).into_iter(), |(entry, lanes)| {
                let mut values = Vec::with_capacity(lanes.len() * entry.lane_len());
                let target = entry.tensor.narrow(0, lanes.start, lanes.len())?;
                lanes.into_iter().try_for_each(|lane| push_values(entry, lane, &mut values))?;
                Ok(self.kernels.write(&target, &values)?)
            });
        transfers.into_iter().collect()
    }

    fn plan_transfers(&self, lane_count: usize) -> Vec<(&Entry, Range<usize>)> {
        let mut transfers = Vec::new();
        for entry in &self.entries {
            let step = (VALUES_PER_TRANSFER / entry.lane_len().max(1)).max(1);
            transfers.extend(
                (0..lane_count).step_by(step).map(|first| (entry, first..lane_count.min(first + step))),
            );
        }
        transfers
    }
}
