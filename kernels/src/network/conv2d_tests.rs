use candle_core::{Result, Tensor};

use super::conv2d_checks::{CONVOLUTIONS, create_stencils, run_convolution};
use crate::Kernels;
use crate::oracle::Inputs;

#[test]
fn the_reference_convolution_agrees_with_candle() -> Result<()> {
    let (inputs, kernels) = (Inputs::new(&Kernels::reference()), Kernels::reference());
    let (images, filters) = (inputs.sample((32, 3, 9, 8))?, inputs.sample((5, 3, 3, 3))?);
    let batch_last = |maps: &Tensor| maps.permute((2, 3, 1, 0))?.reshape((1, (), 32));
    let expected = batch_last(&images.conv2d(&filters, 1, 2, 2, 1)?)?;
    let (weights, actual) = (filters.permute((0, 2, 3, 1))?.reshape((1, 5, ()))?, expected.zeros_like()?);
    kernels.conv2d(
        &create_stencils()[1],
        &weights,
        &kernels.zeros((1, 5))?,
        &batch_last(&images)?,
        &actual,
    )?;
    assert!((actual - expected)?.abs()?.max_all()?.to_scalar::<f32>()? < 1e-5);
    Ok(())
}

#[test]
fn threads_change_no_bit() -> Result<()> {
    for case in CONVOLUTIONS {
        let bits = |threads| {
            let kernels = Kernels::cpu().with_threads(threads);
            let results = run_convolution(&kernels, &Inputs::new(&kernels), case)?;
            results.iter().map(Tensor::to_vec3::<f32>).collect::<Result<Vec<_>>>()
        };
        assert_eq!(bits(1)?, bits(3)?);
    }
    Ok(())
}
