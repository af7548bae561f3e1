//! Counting the rows that a network gets right.

use candle_core::{DType, Result, Tensor};

use super::{BATCH_MULTIPLE, get_activation_dims};
use crate::memory::{assign, check_shapes, fused};
use crate::{Backend, Kernels};

impl Kernels {
    /// Adds 1 to `hits` for each real row whose own class has the highest logit, the first on a tie.
    /// `labels` (`u32`) and `hits` are `[lanes, batch]`.
    pub(super) fn count_hits(
        &self,
        logits: &Tensor,
        labels: &Tensor,
        mask: &Tensor,
        hits: &Tensor,
    ) -> Result<()> {
        let (lanes, _, batch) = get_activation_dims(logits)?;
        let rows = [lanes, batch];
        check_shapes("count_hits", &[(labels, &rows), (mask, &rows), (hits, &rows)])?;
        match self.backend {
            Backend::Reference | Backend::Cuda(_) => {
                let is_correct = self.argmax(logits, 1)?.eq(labels)?.to_dtype(DType::F32)?;
                assign(hits, &(hits + (is_correct * mask)?)?)
            }
            Backend::Cpu(set) => {
                fused!(set, lanes, [logits, labels: u32, mask] -> [hits], |_| {
                    for first in (0..batch).step_by(BATCH_MULTIPLE) {
                        let (mut maxima, mut best) = ([f32::MIN; BATCH_MULTIPLE], [0; BATCH_MULTIPLE]);
                        for (class, logits) in (0..).zip(logits.chunks_exact(batch)) {
                            let logits = &logits[first..][..BATCH_MULTIPLE];
                            for row in 0..BATCH_MULTIPLE {
                                let is_higher = logits[row] > maxima[row];
                                best[row] = if is_higher { class } else { best[row] };
                                maxima[row] = if is_higher { logits[row] } else { maxima[row] };
                            }
                        }
                        for (row, best) in (first..).zip(best) {
                            hits[row] += f32::from(best == labels[row]) * mask[row];
                        }
                    }
                })
            }
        }
    }
}
