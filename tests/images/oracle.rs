//! Filters against an independent computation.

use std::process::Command;

use arbora_formats::{ModelFile, decode_image, encode_npy, read_marker_file};
use arbora_learn::flim::{self, Extractor, marker_statistics};
use arbora_learn::kmeans::{KMeans, Points, Stop};
use arbora_learn::{Arrays, Description, Kernels, Moments, Seed, Tensor, to_tensor};
use ndarray::{Array2, Array3};

use crate::harness::Scratch;
use crate::samples::{TWO_LAYERS, stripes};

/// In the order of their marker labels.
const CLASSES: [&str; 3] = ["level", "upright", "slanted"];

/// The centroids that a job's k-means has chosen from its candidates when its rounds begin.
fn start(points: &Tensor, clusters: usize, seed: Seed) -> Array2<f32> {
    let mut kmeans = KMeans::seeded(clusters, points.dim(1).unwrap(), seed, Stop::when_settled(1.0));
    let (mut candidates, kernels) = (0, Kernels::cpu());
    let points = Points::new(&kernels, points.clone()).unwrap();
    while kmeans.centroids().nrows() >= candidates {
        candidates = kmeans.centroids().nrows();
        kmeans.advance(vec![kmeans.request().unwrap().answer(&kernels, &points, 0).unwrap()]).unwrap();
    }
    kmeans.centroids().clone()
}

/// A class's marked image, which it also saves for NumPy, and the marked pixels.
fn marked(scratch: &Scratch, class: &str) -> (Array3<f32>, Vec<[usize; 2]>) {
    let pixels =
        decode_image("", &scratch.read(&format!("train/{class}/train_{class}0.png"))).unwrap().pixels;
    let rows = pixels.to_shape((pixels.dim().0, pixels.dim().1 * 3)).unwrap();
    scratch.write(&format!("markers/train_{class}0.npy"), encode_npy(rows.view()).unwrap());
    let marks = read_marker_file(&scratch.path(&format!("markers/train_{class}0.txt"))).unwrap().marks;
    (pixels, marks.iter().map(|mark| [mark.y as usize, mark.x as usize]).collect())
}

#[test]
fn two_layers_of_filters_agree_with_numpy() {
    let (scratch, kernels) = (Scratch::new(), Kernels::cpu());
    stripes(&scratch, 24, 2);
    scratch.write("two.toml", TWO_LAYERS);
    scratch.json("train train --markers markers --model two.toml --out model");
    let ModelFile { description, arrays } =
        ModelFile::<Description>::decode("", &scratch.read("model")).unwrap();
    let (layers, _) = flim::load(&description, &Arrays(arrays)).unwrap();

    let marked = CLASSES.map(|class| marked(&scratch, class));
    for (number, layer) in (1..).zip(&layers) {
        let earlier = Extractor::new(&kernels, &layers[..number - 1]).unwrap();
        let patches = marked.each_ref().map(|(picture, pixels)| {
            to_tensor(&kernels, &earlier.patches(picture, pixels, layer.recipe).unwrap()).unwrap()
        });
        let moments =
            patches.iter().map(|patches| Moments::of(&kernels, patches, layer.centre.len()).unwrap());
        let statistics = marker_statistics(&moments.fold(Moments::default(), Moments::merged), layer.recipe);
        for (place, points) in patches.iter().enumerate() {
            statistics.apply_in_place(&kernels, points).unwrap();
            let start = start(points, layer.filter_count() / 3, Seed(0).numbered(number).numbered(place));
            scratch.write(&format!("start-{number}-{}.npy", place + 1), encode_npy(start.view()).unwrap());
        }
    }

    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/oracles/flim_filters.py");
    let numpy = Command::new("python3")
        .args([script, "5,3,2", "3,2,2"])
        .current_dir(scratch.path(""))
        .output()
        .unwrap();
    assert!(numpy.status.success(), "{}", String::from_utf8_lossy(&numpy.stderr));
    let theirs: [Vec<f32>; 2] = serde_json::from_slice(&numpy.stdout).unwrap();
    for (layer, theirs) in layers.iter().zip(theirs) {
        let largest = theirs.iter().fold(0.0, |largest, weight| weight.abs().max(largest));
        let gap =
            layer.filters.iter().zip(&theirs).fold(0.0, |gap, (ours, theirs)| (ours - theirs).abs().max(gap));
        println!("the filters differ by at most {:.1e} of the largest weight", gap / largest);
        assert!(layer.filters.len() == theirs.len() && gap < 2e-3 * largest);
    }
}
