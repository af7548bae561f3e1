use ndarray::{Array3, s};

use super::*;
use crate::Seed;
use crate::metrics::{Quality, best_classes};
use crate::synthetic::{largest_gap, uniform, waves};

fn small() -> Recipe {
    Recipe { dilations: 3, filters: 32, patches: 256, ..Recipe::default() }
}

fn shape_of(series: &Array3<f32>, closed: bool) -> Shape {
    Shape { channels: series.dim().1, length: series.dim().2, closed }
}

fn fit(model: &Flim1d, (series, labels): &(Array3<f32>, Vec<u32>)) -> Result<Arrays> {
    Ok(model.fit(&Examples { series: series.view(), labels, seed: Seed(1) }, &|| false)?.arrays)
}

fn accuracy(kernels: &Kernels, recipe: &Recipe, [train, test]: [(Array3<f32>, Vec<u32>); 2]) -> Result<f64> {
    let model = Flim1d::new(kernels, recipe, shape_of(&train.0, false), 3)?;
    Ok(Quality::of(&test.1, &best_classes(&model.scores(&fit(&model, &train)?, &test.0)?)).accuracy)
}

#[test]
fn it_learns_from_gappy_unequal_channels_far_from_zero_on_any_kernels() -> Result<()> {
    let spoil = |(mut series, labels): (Array3<f32>, _)| {
        for (row, mut series) in series.outer_iter_mut().enumerate() {
            series.slice_mut(s![.., 60 - row % 20..]).fill(f32::NAN);
            series.slice_mut(s![.., row % 7..;11]).fill(f32::NAN);
            series.row_mut(1).fill(if row % 5 == 0 { f32::NAN } else { 1.0 });
        }
        (series + 1e4, labels)
    };
    for kernels in [Kernels::cpu(), Kernels::reference()] {
        assert!(accuracy(&kernels, &small(), [1, 2].map(|seed| spoil(waves(60, 3, 60, seed))))? > 0.95);
    }
    Ok(())
}

#[test]
fn more_rows_than_features_stream_by() -> Result<()> {
    let recipe = Recipe { dilations: 1, ..small() };
    assert!(recipe.features() < 3000);
    assert!(accuracy(&Kernels::cpu(), &recipe, [waves(3000, 1, 40, 1), waves(90, 1, 40, 2)])? > 0.95);
    Ok(())
}

#[test]
fn tiny_and_constant_series_get_finite_scores() -> Result<()> {
    let (kernels, recipe) = (Kernels::cpu(), small());
    for (length, closed) in [(1, false), (1, true), (2, true), (5, false), (30, false)] {
        for series in [waves(2, 1, length, 1).0, Array3::ones((2, 1, length))] {
            let (model, data) =
                (Flim1d::new(&kernels, &recipe, shape_of(&series, closed), 3)?, (series, vec![0, 2]));
            let scores = model.scores(&fit(&model, &data)?, &data.0)?;
            assert!(scores.rows().into_iter().all(|row| (row.sum() - 1.0).abs() < 1e-3), "{scores}");
        }
    }
    Ok(())
}

#[test]
fn a_row_has_the_same_features_in_any_company_and_with_any_tail() -> Result<()> {
    let (kernels, recipe, data) = (Kernels::cpu(), small(), waves(20, 2, 700, 1));
    let model = Flim1d::new(&kernels, &recipe, shape_of(&data.0, false), 3)?;
    let (arrays, mut alone) = (fit(&model, &data)?, Array3::from_elem((1, 2, 750), f32::NAN));
    alone.slice_mut(s![0, .., ..700]).assign(&data.0.slice(s![13, .., ..]));
    assert_eq!(model.features(&arrays, &data.0)?.row(13), model.features(&arrays, &alone)?.row(0));
    Ok(())
}

#[test]
fn flip_makes_a_series_and_its_mirror_image_alike() -> Result<()> {
    let (kernels, data) = (Kernels::cpu(), waves(20, 1, 50, 1));
    for (flip, closed, is_alike) in
        [(None, true, true), (None, false, false), (Some(false), true, false), (Some(true), false, true)]
    {
        let recipe = Recipe { flip, ..small() };
        let model = Flim1d::new(&kernels, &recipe, shape_of(&data.0, closed), 3)?;
        let arrays = fit(&model, &data)?;
        let mirrored = model.features(&arrays, &data.0.slice(s![.., .., ..;-1]))?;
        assert_eq!(largest_gap(&model.features(&arrays, &data.0)?, &mirrored) == 0.0, is_alike);
    }
    Ok(())
}

#[test]
fn a_class_that_only_one_of_many_channels_tells_needs_emphasis() -> Result<()> {
    let data = || {
        [1, 2].map(|seed| {
            let ((telling, labels), mut series) =
                (waves(45 * seed as usize, 1, 30, seed), uniform((45 * seed as usize, 40, 30), seed));
            series.slice_mut(s![.., 7..8, ..]).scaled_add(1.0, &telling);
            (series, labels)
        })
    };
    let with = |emphasis| accuracy(&Kernels::cpu(), &Recipe { emphasis, dilations: 6, ..small() }, data());
    let (plain, emphatic) = (with(0.0)?, with(0.5)?);
    assert!(emphatic > plain + 0.05, "{plain}, {emphatic}");
    Ok(())
}

#[test]
fn threads_change_no_bit() -> Result<()> {
    let (recipe, data) = (small(), waves(400, 1, 20, 1));
    let with = |threads| {
        fit(&Flim1d::new(&Kernels::cpu().with_threads(threads), &recipe, shape_of(&data.0, false), 3)?, &data)
    };
    assert!(with(1)? == with(3)?);
    Ok(())
}

#[test]
fn every_channel_of_many_is_dealt() {
    for channels in [1, 2, 12, 963] {
        let dealt: std::collections::BTreeSet<_> =
            layout::deal_channels(channels, 48, Seed(1)).concat().into_iter().collect();
        assert_eq!(dealt.len(), channels);
    }
}
