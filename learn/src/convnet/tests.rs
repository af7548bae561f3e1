use ndarray::{Array3, Axis, s};

use super::*;
use crate::Seed;
use crate::metrics::{Quality, best_classes};
use crate::synthetic::{blobs, largest_gap};

const HEADS: [Head; 3] = [Head::Softmax, Head::Svm, Head::Knn];

fn small_recipe(epochs: usize) -> Recipe {
    let mut recipe = Recipe { dense: vec![24, 12], ..Recipe::default() };
    recipe.training.epochs = epochs;
    recipe
}

fn shape(length: usize) -> Shape {
    Shape { channels: 1, length, closed: false }
}

fn series(rows: usize, length: usize, seed: u64) -> (Array3<f32>, Vec<u32>) {
    let (points, labels) = blobs(rows, length, 3, 1.0, seed);
    (points.insert_axis(Axis(1)), labels)
}

fn examples((series, labels): &(Array3<f32>, Vec<u32>)) -> Examples<'_> {
    Examples { series: series.view(), labels, seed: Seed(labels.len() as u64) }
}

fn assert_alike(a: &Arrays, b: &Arrays, tolerance: f32) {
    assert!(a.0.keys().eq(b.0.keys()));
    for (name, array) in &a.0 {
        let gap = largest_gap(array, &b.0[name]);
        assert!(gap <= tolerance, "{name} differs by {gap}");
    }
}

#[test]
fn every_head_learns_to_classify_unseen_rows() -> Result<()> {
    let (kernels, recipe, (train, test)) =
        (Kernels::cpu(), small_recipe(30), (series(150, 30, 1), series(60, 30, 2)));
    let convnet = Convnet::new(&kernels, &recipe, shape(30), 3)?;
    let fitted = convnet.fit(&[examples(&train)], &HEADS, &|| false)?.remove(0);
    assert_eq!(fitted.notes, [""; 0]);
    for scores in convnet.scores(&fitted.arrays, &HEADS, &test.0)? {
        assert!(Quality::of(&test.1, &best_classes(&scores)).accuracy > 0.95);
    }
    Ok(())
}

#[test]
fn each_of_many_unequal_lanes_gets_what_it_would_get_alone() -> Result<()> {
    // These take 4, 2 and 1 steps an epoch, and the last has too few rows to hold any out.
    let recipe = Recipe { precision: Precision::F32, ..small_recipe(3) };
    let data = [series(130, 21, 1), series(70, 21, 2), series(20, 21, 3)];
    let (fused, plain) = (Kernels::cpu(), Kernels::reference());
    let fit = |kernels, lanes: &[Examples]| {
        Convnet::new(kernels, &recipe, shape(21), 3)?.fit(lanes, &[], &|| false)
    };
    let (fused_lanes, plain_lanes) =
        (fit(&fused, &data.each_ref().map(examples))?, fit(&plain, &data.each_ref().map(examples))?);
    for (lane, data) in data.iter().enumerate() {
        let alone = fit(&fused, &[examples(data)])?.remove(0).arrays;
        assert_alike(&fused_lanes[lane].arrays, &alone, 0.0);
        assert_alike(&plain_lanes[lane].arrays, &alone, 1e-3);
    }
    Ok(())
}

#[test]
fn a_row_scores_the_same_in_any_company() -> Result<()> {
    let (kernels, recipe, data) = (Kernels::cpu(), small_recipe(2), series(70, 21, 1));
    let convnet = Convnet::new(&kernels, &recipe, shape(21), 3)?;
    let arrays = convnet.fit(&[examples(&data)], &HEADS, &|| false)?.remove(0).arrays;
    let alone = convnet.scores(&arrays, &HEADS, &data.0.slice(s![41..42, .., ..]))?;
    for (together, alone) in convnet.scores(&arrays, &HEADS, &data.0)?.iter().zip(alone) {
        assert_eq!(together.row(41), alone.row(0));
    }
    Ok(())
}

#[test]
fn tiny_data_is_fitted_and_the_concessions_are_named() -> Result<()> {
    let (kernels, recipe, data) = (Kernels::cpu(), small_recipe(20), series(2, 4, 1));
    let convnet = Convnet::new(&kernels, &recipe, shape(4), 3)?;
    let fitted = convnet.fit(&[examples(&data)], &HEADS, &|| false)?.remove(0);
    assert_eq!(fitted.notes.len(), 4, "{:?}", fitted.notes);
    for scores in convnet.scores(&fitted.arrays, &HEADS[1..], &data.0)? {
        assert_eq!(best_classes(&scores), [0, 1]);
    }
    Ok(())
}

#[test]
fn divergence_and_cancellation_end_training() -> Result<()> {
    let (kernels, mut recipe, data) = (Kernels::cpu(), small_recipe(20), series(100, 21, 1));
    recipe.training.rate = 1e9;
    let convnet = Convnet::new(&kernels, &recipe, shape(21), 3)?;
    assert!(matches!(convnet.fit(&[examples(&data)], &HEADS, &|| false), Err(Error::Diverged { .. })));
    assert!(matches!(convnet.fit(&[examples(&data)], &HEADS, &|| true), Err(Error::Cancelled)));
    Ok(())
}
