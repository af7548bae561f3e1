use candle_core::{Device, Result, Tensor};

use super::{Bank, STATISTIC_COUNT};
use crate::Kernels;

#[test]
fn a_worked_example() -> Result<()> {
    // Filter 0 responds with 2, -1, 3 and 0, and its competitor with zeros.
    let filters = &Tensor::new(&[[[-1f32], [1.0]]], &Device::Cpu)?.pad_with_zeros(2, 0, 31)?;
    let thresholds = &Tensor::new(&[[1f32], [-0.5]], &Device::Cpu)?.pad_with_zeros(1, 0, 31)?;
    let series = Tensor::new(&[[[0f32, 2.0, 1.0, 4.0, 4.0]]], &Device::Cpu)?;
    let (kernels, bank) =
        (Kernels::cpu(), Bank { filters, thresholds, waves: [0.0, 2.0], dilation: 1, stride: 1 });
    let features = kernels.zeros((1, STATISTIC_COUNT * 32))?;
    kernels.summarize_responses(bank, &series, &[4], &features, 0)?;
    let of_first_filter = features.reshape((STATISTIC_COUNT, 32))?.t()?.get(0)?.to_vec1::<f32>()?;
    let expected = [0.5, 0.75, 0.5, 0.5f32.sqrt() / 4.0, 3.0, 0.75f32.sqrt()];
    assert!(of_first_filter.iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-6), "{of_first_filter:?}");
    assert!(kernels.summarize_responses(bank, &series, &[5], &features, 0).is_err());
    Ok(())
}
