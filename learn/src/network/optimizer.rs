//! From a recipe's optimizer to the settings of one step.

use arbora_kernels::OptimizerSettings;

use super::{Optimizer, Training};

/// Adam's β₂ and ε.
const SQUARE_MOMENTUM: f32 = 0.999;
const EPSILON: f32 = 1e-8;

/// `step` counts a lane's steps from 0, across epochs.
pub fn compute_step_settings(training: &Training, rate: f32, step: usize) -> OptimizerSettings {
    let &Training { optimizer, momentum, weight_decay, .. } = training;
    if optimizer == Optimizer::Nesterov {
        return OptimizerSettings { rate, momentum, weight_decay, ..OptimizerSettings::IDLE };
    }
    let get_bias_correction = |momentum: f32| (1.0 - f64::from(momentum).powf(step as f64 + 1.0)) as f32;
    let root_correction = get_bias_correction(SQUARE_MOMENTUM).sqrt();
    let is_decoupled = optimizer == Optimizer::AdamW;
    OptimizerSettings {
        rate: rate * root_correction / get_bias_correction(momentum),
        momentum,
        square_momentum: SQUARE_MOMENTUM,
        epsilon: EPSILON * root_correction,
        weight_decay: if is_decoupled { 0.0 } else { weight_decay },
        weight_scale: if is_decoupled { 1.0 - rate * weight_decay } else { 1.0 },
    }
}

#[cfg(test)]
mod tests {
    use arbora_kernels::{Kernels, OptimizerState, Parameter};
    use candle_core::{Device, Result, Tensor, Var};
    use candle_nn::{AdamW, Optimizer as _, ParamsAdamW};

    use super::*;

    #[test]
    fn adamw_agrees_with_candles() -> Result<()> {
        let (kernels, weights) = (Kernels::cpu(), Tensor::new(&[[0.5f32, -2.0, 3.0]], &Device::Cpu)?);
        let training = Training { optimizer: Optimizer::AdamW, weight_decay: 0.3, ..Training::default() };
        let expected = Var::from_tensor(&weights.copy()?)?;
        let settings = ParamsAdamW { lr: 0.1, weight_decay: 0.3, ..ParamsAdamW::default() };
        let mut oracle = AdamW::new(vec![expected.clone()], settings)?;
        let state = OptimizerState::Adam { mean: weights.zeros_like()?, square: weights.zeros_like()? };
        let parameter = Parameter::new(weights.clone(), state);
        for step in 0..20 {
            oracle.backward_step(&expected.sqr()?.sum_all()?)?;
            let settings =
                Tensor::new(&[compute_step_settings(&training, 0.1, step).to_array()], &Device::Cpu)?;
            kernels.update_parameter(&parameter, &settings, |gradient| {
                gradient.slice_set(&(&weights * 2.0)?, 0, 0)
            })?;
        }
        assert!((weights - expected.as_tensor())?.abs()?.max_all()?.to_scalar::<f32>()? < 1e-4);
        Ok(())
    }
}
