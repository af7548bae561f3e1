//! Looking inside a trained network of images, for a page.

use arbora_formats::{Picture, encode_png};
use arbora_learn::flim::{Depth, FittedHead, ImageDataset, in_parts};
use arbora_learn::{Seed, to_matrix, tsne};
use ndarray::{Array3, Array4, Axis, s};
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use crate::features::Features;
use crate::images::Images;
use crate::networks::Network;
use crate::{Blob, Result, Site, Task};

/// A larger image is shown at this size.
const MOST_SIDE: usize = 256;

/// Places images on the plane by t-SNE of what the network makes of them.
#[derive(Serialize, Deserialize)]
pub struct MapImages {
    pub network: Network,
    /// Those that [`tsne::sample`] chose.
    pub images: Images,
    pub depth: Depth,
    /// As in [`Features::shared`].
    pub shared: bool,
    pub seed: Seed,
}

impl Task for MapImages {
    type Output = Vec<[f32; 2]>;

    fn run(self, site: &Site) -> Result<Self::Output> {
        let (classifier, [height, width, _]) = (self.network.classifier(site)?, self.images.size);
        let rows = Vec::from_iter(0..self.images.rows());
        let features = Features { images: self.images, layers: self.network.layers, shared: self.shared };
        let shelf = features.shelf(site);
        let table = in_parts(site.kernels, &rows, |rows| {
            let features = || shelf.features(&classifier.extractor, rows);
            classifier.at_depth(self.depth, [height, width], || shelf.read(rows), features)
        })?;
        Ok(tsne::embed(site.kernels, &to_matrix(&table)?, self.seed)?)
    }
}

/// ImageDataset of a network's filters, of a few images, and of what each layer makes of the first of these.
#[derive(Serialize, Deserialize)]
pub struct ViewNetwork {
    pub network: Network,
    pub images: Images,
    pub activated: usize,
}

#[derive(Serialize, Deserialize)]
pub struct Views {
    /// The `conv` head's layer comes last.
    pub layers: Vec<LayerView>,
    /// Each image, as PNG.
    pub pictures: Vec<ByteBuf>,
    /// For each activated image and each layer: `[filters, rows, columns]`.
    pub activations: Vec<Vec<Array3<f32>>>,
}

#[derive(Serialize, Deserialize)]
pub struct LayerView {
    /// How many filters it has, shown or not.
    pub width: usize,
    /// `[filters, kernel, kernel, 1 or 3]`, in [0, 1].
    pub filters: Array4<f32>,
}

impl Task for ViewNetwork {
    type Output = Blob<Views>;

    fn run(self, site: &Site) -> Result<Self::Output> {
        let (classifier, mut layers) = (self.network.classifier(site)?, self.network.layers.read(site)?);
        if let FittedHead::Conv { layer, .. } = self.network.head.read(site)? {
            layers.push(*layer);
        }
        let images = self.images.open(site, None).read(&Vec::from_iter(0..self.images.rows()))?;
        let pictures = images.outer_iter().map(|image| picture(image.to_owned())).collect::<Result<_>>()?;
        let activated = images.axis_iter(Axis(0)).take(self.activated);
        let activations = activated.map(|image| classifier.activations(image.to_owned()));
        let activations = activations.collect::<Result<_, _>>()?;
        let deviations = classifier.band_deviations(images)?;
        let layers = layers.iter().enumerate().map(|(place, layer)| LayerView {
            width: layer.filter_count(),
            filters: if place == 0 { layer.sought_patches(&deviations) } else { layer.strongest_weights() },
        });
        Blob::write(site, &Views { layers: layers.collect(), pictures, activations })
    }
}

/// Of more than three bands it shows the first three, and of two the first.
fn picture(image: Array3<f32>) -> Result<ByteBuf> {
    let (height, width, bands) = image.dim();
    let pixels = image.slice_move(s![.., .., ..if bands < 3 { 1 } else { 3 }]);
    let [height, width] =
        [height, width].map(|side| (side * MOST_SIDE / height.max(width).max(MOST_SIDE)).max(1));
    Ok(encode_png(&Picture { pixels }.resized(height, width))?.into())
}
