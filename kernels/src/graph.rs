//! Repeating a sequence of operations at the cost of one launch.

use crate::cuda::CudaGraph;
use crate::oracle::{Check, Oracle};
use crate::{Backend, Kernels};

pub const CHECKS: &[Check] = &[("graphs", check_replay)];

/// What [`Kernels::run_as_graph`] keeps between calls.
#[derive(Default)]
pub struct Graph(Option<CudaGraph>);

impl Kernels {
    /// Runs `operations`. CUDA records them in `graph` on the first call, and replays that on every call.
    ///
    /// So each call must run the same operations on the same tensors, which outlive `graph`. They must all have CUDA
    /// kernels and write into existing tensors: an allocation, a transfer or a candle call would happen only once.
    pub fn run_as_graph<E: From<candle_core::Error>>(
        &self,
        graph: &mut Graph,
        operations: impl FnOnce() -> Result<(), E>,
    ) -> Result<(), E> {
        match &self.backend {
            Backend::Reference | Backend::Cpu(_) => operations(),
            Backend::Cuda(cuda) => {
                let recorded = graph.0.take().map_or_else(|| cuda.capture(operations), Ok)?;
                Ok(cuda.replay(graph.0.insert(recorded))?)
            }
        }
    }
}

/// Each replay must read the values that its input has at that time.
fn check_replay(oracle: &Oracle) -> candle_core::Result<()> {
    oracle.compare(0.0, |kernels, inputs| {
        let [input, output, gradient] = inputs.sample_many((2, 3, 32))?;
        let mut graph = Graph::default();
        for _ in 0..2 {
            kernels.write(&input, &inputs.sample_values(-1.0..1.0, input.elem_count()))?;
            kernels.run_as_graph(&mut graph, || {
                kernels.relu(&input, &output)?;
                kernels.relu_backward(&output, &gradient)
            })?;
        }
        Ok(vec![output, gradient])
    })
}
