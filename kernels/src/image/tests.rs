use candle_core::{Device, Result, Tensor};

use super::{Filters, SlidingWindow};
use crate::Kernels;
use crate::oracle::Inputs;

#[test]
fn lab_of_well_known_colors() -> Result<()> {
    let pixels =
        Tensor::new(&[[0f32, 0.0, 0.0], [1.0, 1.0, 1.0], [1.0, 0.0, 0.0], [0.0, 0.0, 1.0]], &Device::Cpu)?;
    Kernels::cpu().convert_to_lab(&pixels)?;
    let known = [[0.0, 0.0, 0.0], [100.0, 0.0, 0.0], [53.24, 80.09, 67.20], [32.30, 79.19, -107.86]];
    for (pixel, known) in pixels.to_vec2::<f32>()?.into_iter().zip(known) {
        let lab = [pixel[0] * 100.0, pixel[1] * 255.0 - 128.0, pixel[2] * 255.0 - 128.0];
        assert!(lab.iter().zip(known).all(|(value, known)| (value - known).abs() < 0.02), "{lab:?}");
    }
    Ok(())
}

#[test]
fn the_reference_layer_agrees_with_candle() -> Result<()> {
    let (inputs, kernels) = (Inputs::new(&Kernels::reference()), Kernels::reference());
    let (images, filters) = (inputs.sample((2, 19, 22, 3))?, inputs.sample((5, 3, 3, 3))?);
    let pool = SlidingWindow { size: 3, stride: 2, dilation: 1 };
    let (center, bias) = (&kernels.zeros(3)?, &kernels.zeros(5)?);
    let layer = Filters { center, weights: &filters, bias, dilation: 2, rectifies: true };
    let actual = kernels.convolve_and_pool(&images, layer, pool)?;
    let bands_first = |tensor: &Tensor| tensor.permute((0, 3, 1, 2))?.contiguous();
    let expected = bands_first(&images)?
        .conv2d(&bands_first(&filters)?, 0, 1, 2, 1)?
        .relu()?
        .max_pool2d_with_stride(3, 2)?;
    assert!((bands_first(&actual)? - expected)?.abs()?.max_all()?.to_scalar::<f32>()? < 1e-5);
    Ok(())
}
