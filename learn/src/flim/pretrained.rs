//! ImageNet weights for VGG, under the names that timm and torchvision give them.

use arbora_kernels::Kernels;
use candle_core::safetensors::SliceSafetensors;
use candle_core::{DType, Tensor};
use ndarray::{Array2, array};

use super::Recipe;
use super::architecture::dense_name;
use crate::arrays::to_array;
use crate::{Arrays, Error, Result, Scaling, to_tensor};

const HIDDEN: [[&str; 2]; 2] = [["pre_logits.fc1", "classifier.0"], ["pre_logits.fc2", "classifier.3"]];

/// How the pixels were standardised when those weights were learned.
pub fn imagenet_scaling(bands: usize) -> Scaling {
    match bands {
        1 => Scaling { centre: array![0.449], scale: array![1.0 / 0.226] },
        _ => Scaling { centre: array![0.485, 0.456, 0.406], scale: array![0.229, 0.224, 0.225].recip() },
    }
}

/// The parameters that a safetensors `file` gives to a network whose last map has these `sides`.
pub fn parameters(
    kernels: &Kernels,
    file: &[u8],
    recipe: &Recipe,
    mut bands: usize,
    sides: [usize; 2],
) -> Result<Arrays> {
    let unfit = Error::UnfitWeights;
    let file =
        SliceSafetensors::new(file).map_err(|_| unfit("they are not a whole safetensors file".to_owned()))?;
    let get =
        |layer: &str, part| file.load(&format!("{layer}.{part}"), kernels.device())?.to_dtype(DType::F32);
    let number = |name: &str| name.strip_prefix("features.")?.strip_suffix(".weight")?.parse::<usize>().ok();
    let mut numbers: Vec<_> = file.tensors().iter().filter_map(|(name, _)| number(name)).collect();
    numbers.sort_unstable();
    if numbers.len() != recipe.layers.len() {
        let counts = (numbers.len(), recipe.layers.len());
        return Err(unfit(format!(
            "they have {} layers named `features.N` where it has {}",
            counts.0, counts.1
        )));
    }

    let mut arrays = Arrays::default();
    let mut put = |name: String, weights: Tensor, source: &str| {
        arrays.put(&format!("{name}.weight"), to_array(&weights)?);
        arrays.put(&format!("{name}.bias"), to_array(&get(source, "bias")?)?);
        Ok::<_, Error>(())
    };
    for ((number, layer), source) in (1..).zip(&recipe.layers).zip(numbers) {
        let source = &format!("features.{source}");
        let (weights, wanted) = (get(source, "weight")?, [layer.filters, bands, layer.kernel, layer.kernel]);
        // A grey pixel meets all three colours' weights.
        let weights =
            if number == 1 && bands == 1 && weights.rank() == 4 { weights.sum_keepdim(1)? } else { weights };
        if weights.dims() != wanted {
            return Err(unfit(format!(
                "`{source}` is {:?} where layer {number} is {wanted:?}",
                weights.dims()
            )));
        }
        put(format!("layer{number}"), weights.permute((0, 2, 3, 1))?, source)?;
        bands = layer.filters;
    }
    for ((number, &width), names) in (1..).zip(&recipe.mlp.hidden).zip(HIDDEN) {
        let found = names.into_iter().find_map(|name| Some((name, get(name, "weight").ok()?)));
        let Some((source, weights)) = found.filter(|(_, weights)| weights.dims().first() == Some(&width))
        else {
            break;
        };
        let weights = if number == 1 { for_map(kernels, &weights, bands, sides)? } else { weights };
        put(dense_name(number), weights, source)?;
    }
    Ok(arrays)
}

/// VGG averages its last map into a square grid of fixed size. That is linear, so it folds into the first
/// dense layer, which then reads the map itself.
fn for_map(kernels: &Kernels, weights: &Tensor, bands: usize, [rows, columns]: [usize; 2]) -> Result<Tensor> {
    let outputs = weights.dim(0)?;
    let grid = (weights.elem_count() / (outputs * bands)).isqrt();
    if outputs * bands * grid * grid != weights.elem_count() {
        return Err(Error::UnfitWeights(format!("their first dense layer does not read {bands} bands")));
    }
    let share = |at: usize, side: usize, cell: usize| {
        let averaged = cell * side / grid..((cell + 1) * side).div_ceil(grid);
        f32::from(averaged.contains(&at)) / averaged.len() as f32
    };
    let shares = Array2::from_shape_fn((rows * columns, grid * grid), |(place, cell)| {
        share(place / columns, rows, cell / grid) * share(place % columns, columns, cell % grid)
    });
    let folded = kernels
        .compute_inner_products(&weights.reshape((outputs * bands, ()))?, &to_tensor(kernels, &shares)?)?;
    Ok(folded.reshape((outputs, bands, ()))?.t()?)
}
