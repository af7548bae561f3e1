use candle_core::Result;

use super::{ColorJitter, Filters, ImageTransform, SlidingWindow};
use crate::oracle::{Check, Oracle};

pub const CHECKS: &[Check] = &[
    ("color conversion", check_color_conversion),
    ("convolution and pooling", check_convolution_and_pooling),
    ("correlation", check_correlation),
    ("image transforms", check_transforms),
];

fn check_color_conversion(oracle: &Oracle) -> Result<()> {
    oracle.compare_cases(1e-5, &[101], &[1, 1577], |kernels, inputs, pixel_count| {
        // Dark pixels take the linear part of each curve.
        let scale = |index: usize| if (index / 3).is_multiple_of(5) { 0.1 } else { 1.0 };
        let pixels = inputs.sample_with((pixel_count, 3), |index, value| value.abs() * scale(index))?;
        kernels.convert_to_lab(&pixels)?;
        let bytes: Vec<_> =
            inputs.sample_values(0.0..256.0, 3 * pixel_count).iter().map(|&value| value as u8).collect();
        let lab = kernels.convert_bytes(&kernels.upload(&bytes, (pixel_count, 3))?, true)?;
        let gray = kernels.convert_bytes(&kernels.upload(&bytes[..pixel_count], (pixel_count, 1))?, false)?;
        Ok(vec![pixels, lab, gray])
    })
}

fn check_convolution_and_pooling(oracle: &Oracle) -> Result<()> {
    let pool = |size, stride, dilation| SlidingWindow { size, stride, dilation };
    // The images' shape, the filters, their size and dilation, and the pool.
    let startup_cases = [((13, 12, 3), 35, 3, 1, pool(2, 2, 1))];
    let other_cases = [
        ((41, 38, 3), 60, 7, 1, pool(3, 4, 1)),
        ((17, 23, 5), 7, 3, 1, pool(3, 2, 1)),
        ((25, 21, 2), 33, 3, 2, pool(3, 1, 2)),
        ((25, 21, 4), 16, 2, 3, pool(2, 2, 1)),
        ((20, 20, 1), 3, 7, 1, pool(5, 3, 1)),
        ((15, 16, 3), 9, 11, 1, pool(2, 2, 1)),
        ((9, 9, 8), 1, 1, 1, pool(4, 4, 1)),
        ((5, 5, 3), 20, 5, 1, pool(1, 1, 1)),
    ];
    oracle.compare_cases(2e-5, &startup_cases, &other_cases, |kernels, inputs, case| {
        let ((height, width, bands), filter_count, size, dilation, pool) = case;
        let images = inputs.sample((2, height, width, bands))?;
        let (center, bias) = (&inputs.sample(bands)?, &inputs.sample(filter_count)?);
        let weights = &inputs.sample((filter_count, size, size, bands))?;
        let run_layer = |rectifies| {
            kernels.convolve_and_pool(&images, Filters { center, weights, bias, dilation, rectifies }, pool)
        };
        Ok(vec![run_layer(true)?, run_layer(false)?])
    })
}

fn check_correlation(oracle: &Oracle) -> Result<()> {
    let other_cases =
        [((44, 44, 60), (1, 21, 21, 60)), ((5, 59, 7), (3, 4, 6, 7)), ((3, 1, 33), (2, 35, 1, 33))];
    oracle.compare_cases(
        1e-5,
        &[((5, 11, 7), (2, 3, 6, 7))],
        &other_cases,
        |kernels, inputs, (map, template)| {
            Ok(vec![
                kernels
                    .correlate(&inputs.sample(map)?, &kernels.create_template(&inputs.sample(template)?)?)?,
            ])
        },
    )
}

fn check_transforms(oracle: &Oracle) -> Result<()> {
    // The side, the bands, and whether colors change.
    oracle.compare_cases(
        1e-5,
        &[(9, 3, true)],
        &[(40, 5, true), (7, 1, false)],
        |kernels, inputs, (side, bands, has_jitter)| {
            let images = inputs.sample_range(0.0..1.0, (3, side, side, bands))?;
            // A quarter turn, and a shift by `image` pixels.
            let transforms = [2, 0].map(|image| ImageTransform {
                image,
                row_offsets: (0..side).map(|y| ((y + image).min(side - 1) * bands) as u32).collect(),
                column_offsets: (0..side).rev().map(|x| (x * side * bands) as u32).collect(),
                jitter: has_jitter.then(|| ColorJitter {
                    contrast: 1.2,
                    saturation: 0.7,
                    gains: inputs.sample_values(0.7..1.3, bands),
                }),
            });
            Ok(vec![kernels.transform_images(&images, &transforms)?])
        },
    )
}
