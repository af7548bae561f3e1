//! `nlayers`, `stdev_factor`, and `layerN.{conv, relu, pooling}`.

use serde::Deserialize;
use serde_json::Value;

use super::{Side, parse, refusal};
use crate::Result;
use crate::flim::{Clustering, LayerRecipe, Pooling, Recipe};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Layer {
    conv: Conv,
    relu: bool,
    pooling: Option<Pool>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Conv {
    kernel_size: Side,
    dilation_rate: Option<Side>,
    nkernels_per_marker: usize,
    nkernels_per_image: Option<usize>,
    noutput_channels: usize,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Pool {
    r#type: PoolType,
    size: Option<Side>,
    stride: Option<Side>,
}

#[derive(Deserialize)]
enum PoolType {
    #[serde(rename = "max_pool")]
    Max,
    #[serde(rename = "avg_pool")]
    Average,
    #[serde(rename = "no_pool")]
    None,
}

pub fn recipe(document: &Value) -> Result<Recipe> {
    let is_layer =
        |key: &str| key.strip_prefix("layer").is_some_and(|number| number.parse::<usize>().is_ok());
    // Marked images always keep their resolution here, which is what the last of these asks for.
    let is_setting = |key| ["nlayers", "stdev_factor", "apply_intrinsic_atrous"].contains(&key);
    let mut keys = document.as_object().into_iter().flat_map(|fields| fields.keys());
    if let Some(unknown) = keys.find(|key| !is_layer(key) && !is_setting(key.as_str())) {
        return Err(refusal(unknown, "this setting is not supported"));
    }
    let epsilon = parse::<Option<f64>>("stdev_factor", &document["stdev_factor"])?;
    let layer = |number| {
        let name = format!("layer{number}");
        let given =
            document.get(&name).ok_or_else(|| refusal(&name, "`nlayers` counts it, but it is missing"))?;
        let layer = convert(parse(&name, given)?);
        Ok(LayerRecipe { epsilon: epsilon.unwrap_or(layer.epsilon), ..layer })
    };
    let layers = (1..=parse::<usize>("nlayers", &document["nlayers"])?).map(layer).collect::<Result<_>>()?;
    Ok(Recipe { layers, ..Recipe::default() })
}

/// Both windows are centred on each pixel, so only strides shrink the map.
fn convert(Layer { conv, relu, pooling }: Layer) -> LayerRecipe {
    let or_one = |side: Option<Side>| side.map_or(1, |Side(side)| side.max(1));
    let (Side(kernel), dilation) = (conv.kernel_size, or_one(conv.dilation_rate));
    let (pooling, pool, pool_stride) = match pooling {
        Some(Pool { r#type: PoolType::Max, size, stride }) => (Pooling::Max, or_one(size), or_one(stride)),
        Some(Pool { r#type: PoolType::Average, size, stride }) => {
            (Pooling::Average, or_one(size), or_one(stride))
        }
        Some(Pool { r#type: PoolType::None, .. }) | None => (Pooling::Max, 1, 1),
    };
    LayerRecipe {
        dilation,
        padding: dilation * kernel.saturating_sub(1) / 2,
        relu,
        pooling,
        pool,
        pool_stride,
        pool_padding: (pool - 1) / 2,
        clustering: Clustering::Stroke,
        candidates: Some(conv.nkernels_per_marker),
        image_candidates: conv.nkernels_per_image,
        ..LayerRecipe::unpooled(conv.noutput_channels, kernel)
    }
}
