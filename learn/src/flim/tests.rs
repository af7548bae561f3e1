use arbora_kernels::Kernels;
use candle_core::Module;
use ndarray::{Array2, Array3, Array4, Axis, array, s};

use super::*;
use crate::metrics::{Quality, best_classes};
use crate::synthetic::{largest_gap, uniform};
use crate::{Arrays, Description, Error, Head, Input, Result, Seed, to_matrix};

fn recipe(filters: usize, kernel: usize, pool: usize, pool_stride: usize) -> LayerRecipe {
    LayerRecipe { pool, pool_stride, ..LayerRecipe::unpooled(filters, kernel) }
}

fn layer(recipe: LayerRecipe, bands: usize) -> Layer {
    let scaling = Scaling { centre: uniform(bands, 1) * 0.1, scale: uniform(bands, 3) + 2.0 };
    let filters = uniform((recipe.filters, recipe.kernel, recipe.kernel, bands), 2);
    Layer::folding(recipe, scaling, filters, ndarray::Array1::zeros(recipe.filters))
}

#[test]
fn patches_are_centred_and_repeat_the_edge() -> Result<()> {
    let picture = Array3::from_shape_fn((200, 300, 1), |(y, x, _)| (1000 * y + x) as f32);
    let patches =
        Extractor::new(&Kernels::cpu(), &[])?.patches(&picture, &[[199, 150], [0, 0]], recipe(1, 3, 1, 1))?;
    let bottom = [198149.0, 198150.0, 198151.0, 199149.0, 199150.0, 199151.0, 199149.0, 199150.0, 199151.0];
    assert_eq!(patches, array![bottom, [0.0, 0.0, 1.0, 0.0, 0.0, 1.0, 1000.0, 1000.0, 1001.0]]);
    Ok(())
}

#[test]
fn a_deep_patch_is_what_the_strided_network_sees_around_that_pixel() -> Result<()> {
    let averaging = LayerRecipe { stride: 2, pooling: Pooling::Average, ..recipe(5, 5, 3, 1) };
    // Three cells of the second layer span this many pixels on either side of the middle.
    for (first, reach) in [(recipe(5, 5, 3, 2), 10), (averaging, 11)] {
        let extractor = Extractor::new(&Kernels::cpu(), &[layer(first, 3), layer(recipe(4, 3, 2, 2), 5)])?;
        let picture = uniform((60, 70, 3), 3).abs();
        let patches = extractor.patches(&picture, &[[30, 41], [2, 3]], recipe(1, 3, 1, 1))?;
        let around =
            picture.slice(s![30 - reach..31 + reach, 41 - reach..42 + reach, ..]).insert_axis(Axis(0));
        assert!(
            largest_gap(&to_matrix(&extractor.features(around.to_owned())?)?.row(0), &patches.row(0)) < 1e-3
        );
        assert!(patches.row(0).sum() > 1.0);
    }
    Ok(())
}

#[test]
fn a_filter_is_a_unit_centroid_over_the_deviation() -> Result<()> {
    let statistics = || Scaling { centre: array![0.5, 0.5], scale: array![10.0, 100.0] };
    let layer =
        filters_from_centroids(1, recipe(2, 1, 1, 1), statistics(), [&array![[3.0, -4.0], [0.0, 0.0]]])?;
    assert_eq!(layer.filters, array![[[[6.0, -80.0]]]]);
    let flat = filters_from_centroids(2, recipe(2, 1, 1, 1), statistics(), [&array![[0.0, 0.0]]]);
    assert!(matches!(flat, Err(Error::FeaturelessMarkers { layer: 2 })));
    Ok(())
}

#[test]
fn the_papers_layer_and_its_share_of_filters() -> Result<()> {
    assert_eq!(Recipe::default().cells(90, 90)?, 21 * 21);
    assert_eq!(Base::Vgg.recipe().map_sides(224, 90)?, [7, 2]);
    assert!(matches!(Recipe::default().cells(90, 8), Err(Error::ImagesTooSmall { layer: 1, .. })));
    let vast = LayerRecipe { dilation: 64, padding: 1900, ..recipe(60, 31, 1, 64) };
    assert!(matches!(
        Recipe { layers: vec![vast], ..Recipe::default() }.cells(90, 90),
        Err(Error::TooLarge { .. })
    ));
    assert_eq!(recipe(11, 1, 1, 1).filters_per_label(1, 3)?, [4, 4, 3]);
    assert!(matches!(recipe(2, 1, 1, 1).filters_per_label(1, 3), Err(Error::TooFewFilters { .. })));
    Ok(())
}

#[test]
fn a_filter_is_shown_as_the_patch_that_it_looks_for() -> Result<()> {
    let (kernels, colours) = (Kernels::cpu(), uniform((1, 20, 1, 3), 1).abs());
    let lab = to_matrix(&Pixels::from(colours.clone()).upload(&kernels, true)?.reshape(((), 3))?)?;
    for (lab, rgb) in lab.rows().into_iter().zip(colours.rows()) {
        assert!(largest_gap(&ndarray::aview1(&views::lab_to_rgb([lab[0], lab[1], lab[2]])), &rgb) < 2e-3);
    }
    let statistics = Scaling { centre: array![0.5], scale: array![10.0] };
    let layer = filters_from_centroids(1, recipe(1, 2, 1, 1), statistics, [&array![[2.0, -2.0, 1.0, 0.0]]])?;
    assert!(largest_gap(&layer.sought_patches(&array![0.1]).flatten(), &array![0.7, 0.3, 0.6, 0.5]) < 1e-6);
    Ok(())
}

#[test]
fn strokes_are_the_pixels_that_touch() {
    let strokes = strokes::strokes(&[[0, 0], [5, 5], [2, 2], [1, 1], [5, 7], [0, 0]]);
    assert_eq!(strokes, [vec![[0, 0], [1, 1], [2, 2]], vec![[5, 5]], vec![[5, 7]]]);
}

#[test]
fn candidates_are_reduced_to_their_clusters_or_their_axes() -> Result<()> {
    let candidates = array![[0.0, -9.0], [0.0, -11.0], [0.0, 1.0], [0.0, 3.0]];
    let reduce =
        |width, reduction| reduce_candidates(&Kernels::cpu(), candidates.clone(), width, reduction, Seed(0));
    assert_eq!(reduce(4, Reduction::Pca)?, candidates);
    assert_eq!(reduce(1, Reduction::Pca)?, array![[0.0, -1.0]]);
    assert_eq!(reduce(2, Reduction::Kmeans)?.column(1).product(), -20.0);
    Ok(())
}

#[test]
fn turns_and_flips_give_each_orientation_of_the_square() -> Result<()> {
    let images = Array4::from_shape_fn((64, 2, 2, 1), |(_, y, x, _)| (2 * y + x) as f32);
    let orientations = |turns, flips| -> Result<Vec<_>> {
        let augmentation = Augmentation { turns, flips, ..Augmentation::default() };
        let transforms = Vec::from_iter(
            (0..64).map(|image| augmentation.sample_transform(image, [2, 2, 1], Seed(image as u64))),
        );
        let changed =
            Kernels::cpu().transform_images(&crate::to_tensor(&Kernels::cpu(), &images)?, &transforms)?;
        let changed = crate::arrays::to_array(&changed)?.into_dimensionality::<ndarray::Ix4>()?;
        let digits = |image: ndarray::ArrayView3<f32>| image.iter().map(f32::to_string).collect::<String>();
        Ok(changed.outer_iter().map(digits).collect::<std::collections::BTreeSet<_>>().into_iter().collect())
    };
    assert_eq!(orientations(false, true)?, ["0123", "1032"]);
    assert_eq!(orientations(true, false)?, ["0123", "1302", "2031", "3210"]);
    assert_eq!(orientations(true, true)?.len(), 8);
    Ok(())
}

const SIDE: usize = 16;

/// Noisy images of three classes: flat, finely chequered, and coarsely chequered.
fn textures(count: usize, seed: u64) -> (Array4<f32>, Vec<u32>) {
    let pattern = |(image, y, x, _): (usize, usize, usize, usize)| match image % 3 {
        0 => 0.5,
        size => 0.3 + 0.4 * ((y / size.pow(2) + x / size.pow(2)) % 2) as f32,
    };
    let shape = (count, SIDE, SIDE, 3);
    (
        Array4::from_shape_fn(shape, pattern) + uniform(shape, seed) * 0.1,
        (0..count as u32).map(|image| image % 3).collect(),
    )
}

fn small(base: Base) -> Recipe {
    let mut small = base.recipe();
    let second = LayerRecipe { padding: 1, pool_padding: 1, pooling: Pooling::Average, ..recipe(7, 3, 3, 1) };
    (small.layers, small.mlp.hidden, small.mlp.dropout) = (vec![recipe(6, 3, 2, 3), second], vec![24], 0.0);
    (small.mlp.training.rate, small.mlp.training.optimizer) = (0.003, crate::Optimizer::Adam);
    (small.mlp.training.schedule, small.mlp.training.batch) = (crate::Schedule::OneCycle, 20);
    small.set_epochs(25);
    small
}

/// What a model file would hold, and the training loss of the last epoch.
fn fit(kernels: &Kernels, recipe: &Recipe, head: Head) -> Result<(Arrays, f32)> {
    let (dataset, labels) = &textures(60, 1);
    let learner =
        Learner { kernels, recipe, dataset, labels, classes: 3, seed: Seed(0), is_cancelled: &|| false };
    let layers = vec![layer(recipe.layers[0], 3), layer(recipe.layers[1], 6)];
    let (layers, fitted) = match head {
        _ if recipe.base.trains_filters() => learner.fit_whole(&layers, &[])?,
        Head::Conv => (layers.clone(), learner.fit_whitened_conv(&layers)?),
        _ => (layers.clone(), learner.fit_mlp(&layers)?),
    };
    Ok((store(layers, fitted.head), fitted.curve.last().unwrap().training.loss))
}

fn scores(
    kernels: &Kernels,
    recipe: &Recipe,
    head: Head,
    arrays: &Arrays,
    images: Array4<f32>,
) -> Result<Array2<f32>> {
    let (recipe, input) =
        (crate::Recipe::Flim(recipe.clone()), Input::Images { height: SIDE, width: SIDE, bands: 3 });
    let description =
        Description { recipe, head, seed: Seed(0), classes: vec![String::new(); 3], input, ground: None };
    let (layers, head) = load(&description, arrays)?;
    Classifier::new(kernels, &layers, &head)?.scores(images)
}

const MODELS: [(Base, Head); 5] = [
    (Base::Flim, Head::Conv),
    (Base::Flim, Head::Mlp),
    (Base::FlimFt, Head::Mlp),
    (Base::Cl, Head::Mlp),
    (Base::Vgg, Head::Mlp),
];

#[test]
fn every_network_learns_the_same_on_any_number_of_threads() -> Result<()> {
    let (kernels, (images, truth)) = (Kernels::cpu(), textures(30, 2));
    for (base, head) in MODELS {
        let (arrays, _) = fit(&kernels, &small(base), head)?;
        assert!(arrays == fit(&kernels.with_threads(3), &small(base), head)?.0, "{base:?} {head}");
        let accuracy = Quality::of(
            &truth,
            &best_classes(&scores(&kernels, &small(base), head, &arrays, images.clone())?),
        )
        .accuracy;
        assert!(accuracy > 0.7, "{base:?} {head}: {accuracy}");
    }
    Ok(())
}

/// With one batch and a rate too small to matter, the loss in training is that of the model that comes out.
#[test]
fn a_stored_model_computes_what_was_trained() -> Result<()> {
    let (images, labels) = textures(60, 1);
    for kernels in [Kernels::cpu(), Kernels::reference()] {
        for (base, head) in MODELS {
            let mut recipe = small(base);
            recipe.set_epochs(1);
            recipe.conv.augmentation = Augmentation::default();
            for training in [&mut recipe.mlp.training, &mut recipe.conv.training] {
                (training.batch, training.rate) = (64, 1e-9);
            }
            let (arrays, trained) = fit(&kernels, &recipe, head)?;
            let chances = scores(&kernels, &recipe, head, &arrays, images.clone())?;
            let losses = chances
                .rows()
                .into_iter()
                .zip(&labels)
                .map(|(chances, &label)| -chances[label as usize].ln());
            let stored = losses.sum::<f32>() / 60.0;
            assert!((stored - trained).abs() < 1e-3 * trained, "{base:?} {head}: {stored}, not {trained}");
        }
    }
    Ok(())
}

#[test]
fn fine_tuning_starts_from_the_markers_filters() -> Result<()> {
    let mut recipe = small(Base::FlimFt);
    recipe.set_epochs(1);
    recipe.mlp.training.rate = 1e-9;
    let tuned = fit(&Kernels::cpu(), &recipe, Head::Mlp)?.0;
    assert!(largest_gap(&tuned.0["layer2.filters"], &layer(recipe.layers[1], 6).filters.into_dyn()) < 1e-5);
    Ok(())
}

#[test]
fn a_padded_strided_layer_agrees_with_candle() -> Result<()> {
    let kernels = Kernels::cpu();
    let recipe =
        LayerRecipe { stride: 2, padding: 2, dilation: 2, pooling: Pooling::Average, ..recipe(4, 3, 2, 2) };
    let (layer, images) = (layer(recipe, 5), crate::to_tensor(&kernels, &uniform((2, 13, 17, 5), 4))?);
    let bands_first = |maps: crate::Tensor| maps.permute((0, 3, 1, 2))?.contiguous();
    let centred = bands_first(images.broadcast_sub(&crate::to_tensor(&kernels, &layer.centre)?)?)?;
    let theirs = centred
        .conv2d(&bands_first(crate::to_tensor(&kernels, &layer.filters)?)?, 2, 2, 2, 1)?
        .relu()?
        .avg_pool2d(2)?;
    let ours = bands_first(Extractor::new(&kernels, &[layer])?.forward(&images)?)?;
    assert!((ours - theirs)?.abs()?.max_all()?.to_scalar::<f32>()? < 1e-4);
    Ok(())
}
