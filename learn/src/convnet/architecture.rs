use arbora_kernels::Kernels;

use super::recipe::Recipe;
use crate::Result;
use crate::network::layers::{BatchNorm, Branches, Dense, Dropout, Sequence};
use crate::network::{Builder, Network, Optimizer};
use crate::series::Shape;

pub fn build_network(
    kernels: &Kernels,
    recipe: &Recipe,
    lane_count: usize,
    shape: Shape,
    class_count: usize,
    optimizer: Option<Optimizer>,
) -> Result<Network> {
    let mut builder = Builder::new(kernels, lane_count, recipe.training.batch, optimizer);
    let branch_shapes: Vec<_> =
        recipe.branches.iter().map(|branch| (branch.window(shape), branch.filters)).collect();
    let branches = Branches::new(&mut builder, shape.values(), &branch_shapes, recipe.noise)?;
    let mut gradient_count = branches.count_learned_features()?;
    let mut body = Sequence::of(branches);
    for (number, &width) in (1..).zip(&recipe.dense) {
        let (name, input_count) = (&format!("dense{number}"), body.feature_count()?);
        body = body
            .then(Dense::new(&mut builder, name, input_count, gradient_count, width)?)
            .then(BatchNorm::with_prelu(&mut builder, name, width)?);
        gradient_count = width;
    }
    let feature_count = body.feature_count()?;
    let top = Sequence::of(Dropout::new(&mut builder, "top", feature_count, recipe.dropout)?)
        .then(Dense::new(&mut builder, "top", feature_count, feature_count, class_count)?);
    Network::new(builder, shape.values(), body, top)
}
