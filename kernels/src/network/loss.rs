//! Softmax cross-entropy.

use candle_core::{DType, Result, Tensor};

use super::{BATCH_MULTIPLE, get_activation_dims};
use crate::cuda::{Grid, WARP_SIZE};
use crate::memory::{assign, check_shapes, fused};
use crate::simd::math;
use crate::{Backend, Kernels};

impl Kernels {
    /// Writes the `gradient` of the batch's mean loss. For each real row, adds its loss to `losses`, and 1 to `hits` if
    /// its label has the highest logit, the first on a tie. `labels` (`u32`), `losses` and `hits` are `[lanes, batch]`.
    pub fn cross_entropy(
        &self,
        logits: &Tensor,
        labels: &Tensor,
        mask: &Tensor,
        [losses, hits]: [&Tensor; 2],
        gradient: &Tensor,
    ) -> Result<()> {
        let (lanes, classes, batch) = get_activation_dims(logits)?;
        let rows = [lanes, batch];
        check_shapes(
            "cross_entropy",
            &[(labels, &rows), (mask, &rows), (losses, &rows), (hits, &rows), (gradient, logits.dims())],
        )?;
        match self.backend {
            Backend::Reference | Backend::Cpu(_) => {
                self.add_losses(logits, labels, mask, losses, gradient)?;
                self.count_hits(logits, labels, mask, hits)
            }
            Backend::Cuda(ref cuda) => {
                let grid = Grid::per_value(batch * WARP_SIZE, lanes);
                cuda.launch(
                    "cross_entropy",
                    grid,
                    &[logits, labels, mask, losses, hits, gradient, &classes, &batch],
                )
            }
        }
    }

    fn add_losses(
        &self,
        logits: &Tensor,
        labels: &Tensor,
        mask: &Tensor,
        losses: &Tensor,
        gradient: &Tensor,
    ) -> Result<()> {
        let (lanes, classes, batch) = logits.dims3()?;
        match self.backend {
            Backend::Reference | Backend::Cuda(_) => {
                let shifted = logits.broadcast_sub(&logits.max_keepdim(1)?)?;
                let log_probabilities = shifted.broadcast_sub(&shifted.exp()?.sum_keepdim(1)?.log()?)?;
                let class_indices = self.get_index_tensor(classes)?.reshape((1, classes, 1))?;
                let one_hot = labels.unsqueeze(1)?.broadcast_eq(&class_indices)?.to_dtype(DType::F32)?;
                assign(losses, &(losses - ((&log_probabilities * &one_hot)?.sum(1)? * mask)?)?)?;
                let row_weights = mask.broadcast_div(&mask.sum_keepdim(1)?.maximum(1f32)?)?;
                assign(
                    gradient,
                    &(log_probabilities.exp()? - one_hot)?.broadcast_mul(&row_weights.unsqueeze(1)?)?,
                )
            }
            Backend::Cpu(set) => {
                fused!(set, lanes, [logits, labels: u32, mask] -> [losses, gradient], |_| {
                    let row_weight = mask.iter().sum::<f32>().max(1.0).recip();
                    for first in (0..batch).step_by(BATCH_MULTIPLE) {
                        let columns = first..first + BATCH_MULTIPLE;
                        let (labels, mask) = (&labels[columns.clone()], &mask[columns.clone()]);
                        let (mut maxima, mut totals) = ([f32::MIN; BATCH_MULTIPLE], [0.0; BATCH_MULTIPLE]);
                        for class in logits.chunks_exact(batch) {
                            for (maximum, &logit) in maxima.iter_mut().zip(&class[columns.clone()]) {
                                *maximum = if logit > *maximum { logit } else { *maximum };
                            }
                        }
                        for (exponentials, class) in gradient.chunks_exact_mut(batch).zip(logits.chunks_exact(batch)) {
                            let (exponentials, class) = (&mut exponentials[columns.clone()], &class[columns.clone()]);
                            for row in 0..BATCH_MULTIPLE {
                                exponentials[row] = math::exp(class[row] - maxima[row]);
                                totals[row] += exponentials[row];
                            }
                        }
                        for (class, exponentials) in (0..).zip(gradient.chunks_exact_mut(batch)) {
                            for (row, exponentials) in exponentials[columns.clone()].iter_mut().enumerate() {
                                *exponentials = (*exponentials / totals[row] - f32::from(labels[row] == class)) * mask[row] * row_weight;
                            }
                        }
                        for (row, loss) in losses[columns].iter_mut().enumerate() {
                            let label_logit = logits[labels[row] as usize * batch + first + row];
                            *loss += (totals[row].ln() - (label_logit - maxima[row])) * mask[row];
                        }
                    }
                })
            }
        }
    }
}
