use arbora_kernels::Kernels;
use ndarray::{Array1, Array2, Array3, Array4, Axis, array, s};
use rand::RngExt;

use super::*;
use crate::flim::{Classifier, FittedHead, Layer, filters_from_centroids};
use crate::heads::Linear;
use crate::{Scaling, Seed};

const WINDOW: [usize; 2] = [22, 19];

fn noise<D: ndarray::Dimension>(
    shape: impl ndarray::ShapeBuilder<Dim = D>,
    seed: u64,
) -> ndarray::Array<f32, D> {
    let mut rng = Seed(seed).rng();
    ndarray::Array::from_shape_simple_fn(shape, || rng.random_range(-0.5..0.5))
}

fn layer(recipe: LayerRecipe, bands: usize, seed: u64) -> Result<Layer> {
    let scaling = Scaling { centre: noise(bands, seed), scale: Array1::ones(bands) };
    filters_from_centroids(1, recipe, scaling, [&noise((recipe.filters, recipe.kernel.pow(2) * bands), seed)])
}

fn linear(outputs: usize, features: usize, seed: u64) -> Linear {
    Linear { weights: noise((outputs, features), seed), biases: noise(outputs, seed) }
}

fn conv_head(classes: usize, seed: u64) -> Result<FittedHead> {
    let layer = Box::new(layer(LayerRecipe::unpooled(4, 3), 5, seed)?);
    Ok(FittedHead::Conv { layer, linear: linear(classes, 8 * 6 * 4, seed) })
}

/// Its map of a window has 8 rows and 10 columns.
fn small_recipe() -> Recipe {
    let layer = LayerRecipe { filters: 5, kernel: 3, pool: 2, pool_stride: 2, ..LayerRecipe::default() };
    Recipe { layers: vec![layer], ..Recipe::default() }
}

#[test]
fn a_window_scores_as_it_does_when_cut_out() -> Result<()> {
    let (kernels, recipe, scene) = (Kernels::cpu(), small_recipe(), noise((200, 180, 3), 0) + 0.5);
    let layers = [layer(recipe.layers[0], 3, 1)?];
    let cut = |[x, y]: [isize; 2], [width, height]: [usize; 2]| -> Array3<f32> {
        scene.slice(s![y..y + height as isize, x..x + width as isize, ..]).to_owned()
    };
    for (kind, head, classes) in [
        (Head::Svm, FittedHead::Svm(linear(1, 400, 2)), &[0][..]),
        (Head::Svm, FittedHead::Svm(linear(3, 400, 2)), &[1]),
        (Head::Conv, conv_head(2, 3)?, &[1]),
        (Head::Conv, conv_head(3, 3)?, &[2]),
        (Head::Conv, conv_head(3, 3)?, &[1, 2]),
        (Head::Mlp, FittedHead::Mlp(vec![linear(6, 400, 4), linear(2, 6, 5)]), &[1]),
    ] {
        let lattice = Lattice::new(&recipe, kind, WINDOW, None)?;
        let side = 140 / lattice.stride;
        let requested = Array2::from_shape_fn((side, side), |(row, column)| (7 * row + column) % 23 == 0);
        let slider = Slider::new(&kernels, lattice, &layers, &head)?;
        let field =
            slider.field(&|corner, size| cut(corner, size).into(), [6, 7], &requested, classes, &|| false)?;
        let classifier = Classifier::new(&kernels, &layers, &head)?;
        for ((row, column), &strength) in field.strengths.indexed_iter() {
            assert_eq!(strength.is_nan(), !requested[(row, column)]);
            if !strength.is_nan() {
                let window = cut(lattice.corner([6 + column as isize, 7 + row as isize]), WINDOW);
                let expected = classifier.scores(window.insert_axis(Axis(0)))?.select(Axis(1), classes).sum();
                assert!((score_of(kind, strength) - expected).abs() < 1e-4, "{kind}: {strength}, {expected}");
            }
        }
    }
    Ok(())
}

#[test]
fn joined_members_give_their_mean_log_odds() -> Result<()> {
    let (layers, members) = ([layer(small_recipe().layers[0], 3, 1)?], [conv_head(2, 2)?, conv_head(2, 3)?]);
    let windows: Array4<f32> = noise((4, WINDOW[1], WINDOW[0], 3), 0) + 0.5;
    let strengths = |head: &FittedHead| -> Result<_> {
        let scores = Classifier::new(&Kernels::cpu(), &layers, head)?.scores(windows.clone())?;
        Ok(scores.column(1).ln() - scores.column(0).ln())
    };
    let gaps = strengths(&join(&members)?)? - (strengths(&members[0])? + strengths(&members[1])?) / 2.0;
    assert!(gaps.iter().all(|gap| gap.abs() < 1e-4), "{gaps}");
    Ok(())
}

#[test]
fn a_plateau_has_one_peak_and_a_near_rival_removes_it() {
    let strengths =
        array![[0., 0., 0., 0., 0., 0.], [f32::NAN, 2., 2., 0., 3., 0.], [0., 0., 0., 0., 0., 0.]];
    let field = Field { first: [10, 20], classes: Array2::zeros(strengths.dim()), strengths };
    assert_eq!(Vec::from_iter(field.peaks(1.0).iter().map(|peak| peak.cell)), [[11, 21], [14, 21]]);
    let peaks = [([0.0; 3], 2.0), ([3.0, 0.0, 0.0], 3.0), ([3.0, 1.0, 0.0], 3.0)];
    assert_eq!(
        [unrivalled(&peaks, 2.0), unrivalled(&peaks, 4.0)],
        [[true, true, false], [false, true, false]]
    );
}

#[test]
fn a_tree_gives_up_its_label_to_one_that_has_no_other() {
    let at = |x| [x, 0.0, 0.0];
    for labels in [[0.0, 2.0], [2.0, 0.0]] {
        let (found, labels) = ([1.0, -1.0, 1.0].map(|x| (at(x), 1)), labels.map(|x| (at(x), Some(1))));
        assert_eq!(matches(&found, &labels, 1.1), [true, true, false]);
    }
    assert_eq!(matches(&[(at(0.0), 2)], &[(at(0.0), Some(1))], 1.0), [false]);
}
