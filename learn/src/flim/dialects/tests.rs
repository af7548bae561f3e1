use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use crate::flim::{Clustering, LayerRecipe, Pooling, Recipe};
use crate::{Head, Result};

/// Keys run backwards through the alphabet, so that sorting them would show.
fn module(steps: &[(&str, Value)]) -> Value {
    let step = |(key, (operation, params)): (char, &(&str, Value))| {
        (key.to_string(), json!({"operation": operation, "params": params}))
    };
    json!({"layers": ('a'..='z').rev().zip(steps).map(step).collect::<serde_json::Map<_, _>>()})
}

fn conv() -> (&'static str, Value) {
    ("conv2d", json!({"kernel_size": 5, "padding": 2, "out_channels": 8}))
}

fn numbered(change: impl Fn(&mut Value)) -> Value {
    let mut document = json!({"nlayers": 1, "stdev_factor": 0.01, "layer1": {
        "conv": {"kernel_size": [3, 3, 0], "dilation_rate": [2, 2, 0], "nkernels_per_marker": 4, "noutput_channels": 6},
        "relu": true,
        "pooling": {"type": "avg_pool", "size": [5, 5, 0], "stride": 2},
    }});
    change(&mut document);
    document
}

#[test]
fn operations_become_layers_and_a_head() -> Result<()> {
    let linear = |width| ("linear", json!({"in_features": -1, "out_features": width}));
    let second = json!({"kernel_size": [3, 3], "stride": 2, "out_channels": 4, "number_of_kernels_per_marker": 7, "lr": 0.1});
    let features = [
        conv(),
        ("max_pool2d", json!({"kernel_size": 2})),
        ("relu", json!({})),
        ("batch_norm2d", json!({})),
        ("conv2d", second),
    ];
    let classifier =
        [linear(9), ("relu", json!({"inplace": true})), ("dropout", json!({"p": 0.25})), linear(2)];
    let document = json!({"features": module(&features), "classifier": module(&classifier)});
    let (recipe, notes) = Recipe::from_architecture(&document.to_string())?;
    let first = LayerRecipe { padding: 2, pool: 2, pool_stride: 2, ..LayerRecipe::unpooled(8, 5) };
    let (clustering, candidates) = (Clustering::Stroke, Some(7));
    let second =
        LayerRecipe { stride: 2, relu: false, clustering, candidates, ..LayerRecipe::unpooled(4, 3) };
    assert_eq!(recipe.layers, [first, second]);
    assert_eq!(
        (recipe.head, recipe.mlp.hidden, recipe.mlp.dropout, notes.len()),
        (Head::Mlp, vec![9], 0.25, 1)
    );
    Ok(())
}

#[test]
fn numbered_layers_shrink_a_map_only_by_their_strides() -> Result<()> {
    let (recipe, _) = Recipe::from_architecture(&numbered(|_| ()).to_string())?;
    let layer = recipe.layers[0];
    assert_eq!(
        (layer.dilation, layer.pooling, layer.epsilon, layer.candidates),
        (2, Pooling::Average, 0.01, Some(4))
    );
    assert_eq!(recipe.map_sides(40, 31)?, [20, 16]);
    Ok(())
}

#[test]
fn what_is_not_supported_is_refused_by_name() {
    let features = |last: (&str, Value)| json!({"features": module(&[conv(), ("avg_pool2d", json!({"kernel_size": 2})), last])});
    for (document, words) in [
        (features(("unfold", json!({}))), "`x`: the operation `unfold` is not supported"),
        (features(("relu", json!({}))), "`relu` is not supported in this place"),
        (features(("conv2d", json!({"kernel_size": 3, "out_channels": 4, "groups": 2}))), "`groups` = 2"),
        (features(("conv2d", json!({"kernel_size": [3, 5], "out_channels": 4}))), "[3,5] is not supported"),
        (json!({"features": {"type": "parallel", "layers": {}}}), "`parallel`"),
        (json!({"features": module(&[conv()]), "decoder": {}}), "`decoder`"),
        (numbered(|file| file["layer1"]["skip_connection"] = json!([2])), "`skip_connection`"),
        (numbered(|file| file["layer1"]["pooling"]["type"] = json!("min_pool")), "`min_pool`"),
        (numbered(|file| file["layer1"]["conv"]["kernel_size"] = json!([3, 3, 3])), "flat and square"),
        (numbered(|file| file["nlayers"] = json!(2)), "`layer2`"),
    ] {
        let message = Recipe::from_architecture(&document.to_string()).unwrap_err().to_string();
        assert!(message.contains(words), "{message}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn both_dialects_and_our_own_give_one_recipe_for_any_centred_layer(
        (reach, dilation, pool_reach, stride) in (0..8usize, 1..5usize, 0..4usize, 1..9usize),
        (filters, candidates) in (1..99usize, 1..99usize),
        (is_max, side) in (any::<bool>(), 1..200usize),
    ) {
        let (kernel, pool) = (2 * reach + 1, 2 * pool_reach + 1);
        let kind = if is_max { "max_pool" } else { "avg_pool" };
        let numbered = json!({"nlayers": 1, "layer1": {
            "conv": {"kernel_size": [kernel, kernel, 0], "dilation_rate": dilation, "nkernels_per_marker": candidates, "noutput_channels": filters},
            "relu": true,
            "pooling": {"type": kind, "size": [pool, pool], "stride": stride},
        }});
        let operations = json!({"features": module(&[
            ("conv2d", json!({"kernel_size": kernel, "dilation": dilation, "padding": reach * dilation, "out_channels": filters, "number_of_kernels_per_marker": candidates})),
            ("relu", json!({})),
            (&format!("{kind}2d"), json!({"kernel_size": pool, "stride": stride, "padding": pool_reach})),
        ])});
        let [one, other] = [numbered, operations].map(|file| Recipe::from_architecture(&file.to_string()).unwrap().0);
        prop_assert_eq!(&one, &other);
        prop_assert_eq!(one.map_sides(side, side).unwrap(), [side.div_ceil(stride); 2]);
        let recipe = crate::Recipe::Flim(one);
        prop_assert_eq!(crate::Recipe::from_toml(&recipe.to_toml()).unwrap(), recipe);
    }
}
