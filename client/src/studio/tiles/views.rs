//! Images, filters and activations, as the page draws them.

use arbora_formats::{Picture, encode_png};
use arbora_learn::Kernels;
use arbora_learn::flim::{Classifier, FittedHead, Layer, LayerRecipe};
use arbora_tasks::views::LayerView;
use arbora_tasks::{Error, Result};
use base64::prelude::{BASE64_STANDARD, Engine};
use ndarray::{Array2, Axis};
use serde_json::{Value, json};

use super::collection::{Collection, decode};

/// Before there are filters, images are compared at this size.
const MINIATURE_SIDE: usize = 10;

/// With exactly this many bands. Grey stands in for colour, and of more bands the first are taken.
fn with_bands(Picture { pixels }: Picture, bands: usize) -> Picture {
    let own = pixels.dim().2;
    let chosen: Vec<_> = (0..bands).map(|band| if own < bands { 0 } else { band }).collect();
    Picture {
        pixels: if own == bands {
            pixels
        } else {
            pixels.select(Axis(2), &chosen).as_standard_layout().into_owned()
        },
    }
}

pub fn portrait(picture: Picture, most_side: usize) -> Result<Vec<u8>> {
    let (height, width, bands) = picture.pixels.dim();
    let longest = height.max(width);
    let shown = if most_side == 0 { longest } else { most_side.min(longest) };
    let [height, width] = [height, width].map(|side| (side * shown / longest).max(1));
    Ok(encode_png(&with_bands(picture, if bands < 3 { 1 } else { 3 }).resized(height, width))?)
}

/// A row for each image of the sample.
pub fn miniatures(Collection { paths, sample, size: [.., bands], .. }: &Collection) -> Result<Array2<f32>> {
    let mut values = Vec::new();
    for &row in sample {
        values
            .extend(with_bands(decode(&paths[row])?.resized(MINIATURE_SIDE, MINIATURE_SIDE), *bands).pixels);
    }
    Ok(Array2::from_shape_vec((sample.len(), MINIATURE_SIDE * MINIATURE_SIDE * bands), values)?)
}

pub fn filters(LayerView { width, filters }: &LayerView) -> Value {
    let (shown, side, _, bands) = filters.dim();
    json!({"width": width, "shown": shown, "side": side, "bands": bands, "shades": shades(filters.iter().copied())})
}

fn shades(levels: impl Iterator<Item = f32>) -> String {
    BASE64_STANDARD.encode(Vec::from_iter(levels.map(|level| (level * 255.0 + 0.5) as u8)))
}

/// Shows what a trained network makes of one image. That takes a millisecond, so it is no job.
pub struct Lens {
    classifier: Classifier,
    layers: Vec<LayerRecipe>,
    bands: usize,
}

impl Lens {
    pub fn new(learned: &[Layer], head: &FittedHead, layers: Vec<LayerRecipe>, bands: usize) -> Result<Self> {
        Ok(Self { classifier: Classifier::new(&Kernels::cpu(), learned, head)?, layers, bands })
    }

    /// Each filter's responses, as shares of the layer's strongest, and the part of the image that they cover.
    pub fn activations(&self, picture: Picture, layer: usize) -> Result<Value> {
        let missing = || Error::input("there is no such layer");
        let (height, width, _) = picture.pixels.dim();
        // In the image's pixels: the first cell's centre, and the step to the next.
        let (mut sides, mut centre, mut step) = ([height, width], 0.5, 1.0);
        for recipe in self.layers.get(..=layer).ok_or_else(missing)? {
            for (window, padding) in
                [(recipe.window(), recipe.padding), (recipe.pool_window(), recipe.pool_padding)]
            {
                centre += step * ((window.span() - 1) as f64 / 2.0 - padding as f64);
                step *= window.stride as f64;
            }
            sides = recipe.pooled(sides);
        }
        let all = self.classifier.activations(with_bands(picture, self.bands).pixels)?;
        let maps = all.get(layer).ok_or_else(missing)?;
        let ((_, rows, columns), peak) =
            (maps.dim(), maps.fold(f32::MIN_POSITIVE, |peak, &value| peak.max(value)));
        let (corner, [down, across]) = (centre - step / 2.0, sides.map(|cells| cells as f64 * step));
        let shades = shades(maps.iter().map(|value| value / peak));
        Ok(
            json!({"rows": rows, "columns": columns, "frame": [corner, corner, across, down], "shades": shades}),
        )
    }
}
