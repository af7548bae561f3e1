//! Models of images: training them, evaluating them, and looking inside.

mod evaluation;
mod files;
mod models;
mod oracle;
mod weights;

use serde_json::Value;

use crate::harness::Scratch;
use crate::samples::stripes;

/// The paper's architecture and VGG's, small enough to train in a moment.
fn small_recipe(base: &str) -> String {
    let layer = match base.starts_with("vgg") {
        true => "{ filters = 6, kernel = 3, padding = 1, pool = 2, pool_stride = 2 }",
        false => "{ filters = 6, kernel = 3, pool = 2, pool_stride = 2 }",
    };
    format!(
        "[flim]\nbase = '{base}'\nlayers = [{layer}, {layer}]\nconv.least_images_seen = 4000\n\
         conv.augmentation = {{ turns = false, flips = false }}\n\
         [flim.mlp]\nhidden = [16, 16]\ndropout = 0.0\n\
         training = {{ epochs = 25, batch = 12, optimiser = 'adam', rate = 0.005, schedule = 'one-cycle' }}"
    )
}

/// Stripes of 16 pixels, and `BASE.toml` for each base.
fn workshop() -> Scratch {
    let scratch = Scratch::new();
    stripes(&scratch, 16, 16);
    for base in ["flim", "flim-ft", "cl", "vgg", "vgg-ft", "vgg-fe"] {
        scratch.write(&format!("{base}.toml"), small_recipe(base));
    }
    scratch
}

fn number(value: &Value) -> f64 {
    value.as_f64().unwrap()
}
