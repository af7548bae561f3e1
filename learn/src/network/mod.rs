//! Networks that learn by backpropagation, several at once: each lane of a tensor belongs to one model.

mod batches;
mod builder;
pub mod layers;
mod optimizer;
mod parameters;
mod runner;
mod settings;
#[cfg(test)]
mod tests;
mod trainer;

use arbora_kernels::{Kernels, Step};
pub use batches::{Batch, MAX_STAGED_BATCHES, Source, StagedBatch};
pub use builder::Builder;
use candle_core::{Module, Result, Tensor};
use parameters::Parameters;
pub use settings::{Optimizer, Schedule, Steps, Training};
pub use trainer::{Epoch, Fit, TrainingInput, train};

/// A layer owns its buffers and writes into them, so a network serves one thread at a time.
pub trait Layer {
    /// `step` is `None` in inference.
    fn forward(&self, input: &Tensor, step: Option<&Step>) -> Result<()>;

    /// The result of the last forward pass.
    fn output(&self) -> &Tensor;

    /// Takes the `gradient` of the output, which it may overwrite, and updates the layer's parameters. Returns the
    /// gradient of the input, unless no earlier layer learns.
    fn backward(&self, input: &Tensor, gradient: &Tensor, step: &Step) -> Result<Option<Tensor>>;

    /// Whether both passes meet the conditions of [`Kernels::run_as_graph`].
    fn is_capturable(&self) -> bool {
        true
    }
}

/// A classifier: a body that computes features, and a top that turns them into logits.
pub struct Network {
    kernels: Kernels,
    input: Tensor,
    body: layers::Sequence,
    top: layers::Sequence,
    pub parameters: Parameters,
}

impl Network {
    pub fn new(
        mut builder: Builder,
        input_count: usize,
        body: layers::Sequence,
        top: layers::Sequence,
    ) -> crate::Result<Self> {
        let input = builder.create_activation(input_count)?;
        Ok(Self { kernels: builder.kernels, input, body, top, parameters: builder.parameters })
    }

    pub fn input_count(&self) -> Result<usize> {
        self.input.dim(1)
    }

    /// Returns `[lanes, rows, classes]`, from the `features` that [`Module::forward`] returns.
    pub fn compute_logits(&self, features: &Tensor) -> Result<Tensor> {
        self.run_inference(&self.top, features)
    }

    fn run_inference(&self, layers: &layers::Sequence, table: &Tensor) -> Result<Tensor> {
        let (lane_count, row_count, feature_count) = table.dims3()?;
        let batch_size = self.input.dim(2)?;
        let input = self.kernels.allocate((lane_count, feature_count, batch_size))?;
        let output = self.kernels.allocate((lane_count, row_count, layers.feature_count()?))?;
        for first_row in (0..row_count).step_by(batch_size) {
            let rows =
                Vec::from_iter((first_row..first_row + batch_size).map(|row| row.min(row_count - 1) as u32));
            let rows = self.kernels.upload(rows.repeat(lane_count), (lane_count, batch_size))?;
            self.kernels.gather_batch(table, &rows, &input)?;
            layers.forward(&input, None)?;
            self.kernels.scatter_batch(layers.output(), &output, first_row)?;
        }
        Ok(output)
    }

    /// Returns the logits of the batch in `self.input`.
    fn forward_batch(&self, step: Option<&Step>) -> Result<&Tensor> {
        self.body.forward(&self.input, step)?;
        self.top.forward(self.body.output(), step)?;
        Ok(self.top.output())
    }

    fn backward(&self, gradient: &Tensor, step: &Step) -> Result<()> {
        if let Some(gradient) = self.top.backward(self.body.output(), gradient, step)? {
            self.body.backward(&self.input, &gradient, step)?;
        }
        Ok(())
    }
}

/// From `[lanes, rows, inputs]` to the learned features, `[lanes, rows, features]`.
impl Module for Network {
    fn forward(&self, table: &Tensor) -> Result<Tensor> {
        self.run_inference(&self.body, table)
    }
}
