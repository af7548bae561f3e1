//! Kuang's 1D convolutional network for leaves and time series, with its three heads.

mod architecture;
mod augmentation;
mod explanation;
mod recipe;
mod table;
#[cfg(test)]
mod tests;

use arbora_kernels::Kernels;
use candle_core::{Module, Tensor};
use ndarray::{Array2, ArrayRef2, ArrayRef3, ArrayView3};

use augmentation::Augmented;
use recipe::Precision;
pub use recipe::Recipe;
use recipe::Svm;
use table::{table, upload_tables};

use crate::heads::{Neighbours, PairwiseSvm, softmax};
use crate::network::{self, Network, Optimizer, Source, TrainingInput};
use crate::series::{Examples, Fitted, Shape};
use crate::{Arrays, Error, Head, Moments, Result, Scaling, Seed, to_matrix};

pub struct Convnet<'a> {
    kernels: &'a Kernels,
    recipe: &'a Recipe,
    shape: Shape,
    classes: usize,
}

impl<'a> Convnet<'a> {
    pub fn new(kernels: &'a Kernels, recipe: &'a Recipe, shape: Shape, classes: usize) -> Result<Self> {
        recipe.check()?;
        let shape = Shape { length: shape.length.max(recipe.least_length()), ..shape };
        Ok(Self { kernels, recipe, shape, classes })
    }

    /// Trains a network for each set of examples, in lockstep, and fits the heads on its features.
    pub fn fit(
        &self,
        lanes: &[Examples],
        heads: &[Head],
        is_cancelled: &dyn Fn() -> bool,
    ) -> Result<Vec<Fitted>> {
        let (kernels, recipe) = (self.kernels, self.recipe);
        let training_kernels = match recipe.precision {
            Precision::Int8 => kernels.with_int8(),
            Precision::F32 => kernels.clone(),
        };
        let network = self.build_network(&training_kernels, lanes.len(), Some(recipe.training.optimizer))?;
        let mut inputs = Vec::new();
        for examples in lanes {
            examples.check(self.classes)?;
            inputs.push(TrainingInput::new(examples.labels, examples.seed, &recipe.training)?);
        }
        let mut unscaled = kernels.parallel_map(lanes.iter(), |Examples { series, seed, .. }| {
            let rows = table(series, self.shape);
            let scaling = self.input_scaling(&rows, *seed);
            (rows, scaling)
        });
        let max_rows = lanes.iter().map(|lane| lane.labels.len()).max().unwrap_or(0);
        let tables = upload_tables(kernels, (lanes.len(), max_rows, self.shape.values()), |lane| {
            Ok(unscaled[lane].1.apply(&unscaled[lane].0))
        })?;
        let augmented = recipe
            .augmentation
            .is_on()
            .then(|| Augmented::new(kernels, recipe, self.shape, &unscaled, &tables))
            .transpose()?;
        let scalings: Vec<_> = unscaled.drain(..).map(|(_, scaling)| scaling).collect();
        let source: &dyn Source = augmented.as_ref().map_or(&tables, |augmented| augmented);
        let curves = network::train(&network, source, &inputs, &recipe.training, is_cancelled)?;

        // The heads must see the features that prediction will, and prediction is always in `f32`.
        let trained = network.parameters.list_tensors();
        drop((network, augmented));
        let network = self.build_network(kernels, lanes.len(), None)?;
        kernels.copy_lanes(&Vec::from_iter(0..lanes.len()), &trained, &network.parameters.list_tensors())?;
        drop(trained);
        let features = network.forward(&tables)?;
        let models = network.parameters.save(lanes.len())?.into_iter().zip(scalings).zip(curves).enumerate();
        let fitted = kernels.parallel_map(models, |(lane, ((mut arrays, scaling), curve))| {
            let Examples { series, labels, .. } = &lanes[lane];
            scaling.store("input", &mut arrays);
            self.fit_heads(&read_lane(&features, lane, labels.len())?, labels, heads, &mut arrays)?;
            Ok(Fitted { arrays, notes: self.notes(series, &inputs[lane], heads), curve })
        });
        fitted.into_iter().collect()
    }

    /// A position that hardly varies in the rows themselves may vary much once they are moved.
    fn input_scaling(&self, rows: &ArrayRef2<f32>, seed: Seed) -> Scaling {
        let (mut moments, augmentation) = (Moments::of_known(rows), self.recipe.augmentation);
        if augmentation.is_on() {
            let moved =
                augmentation.apply(rows, &Vec::from_iter(0..rows.nrows()), self.shape, seed.named("scaling"));
            moments = moments.merged(Moments::of_known(&moved));
        }
        moments.standardising(0.0)
    }

    fn fit_heads(
        &self,
        features: &ArrayRef2<f32>,
        labels: &[u32],
        heads: &[Head],
        arrays: &mut Arrays,
    ) -> Result<()> {
        let scaling = Moments::of_known(finite(features)?).standardising(0.0);
        let features = scaling.apply(features);
        scaling.store("features", arrays);
        if heads.contains(&Head::Svm) {
            let Svm { components, cost, kernel } = self.recipe.svm;
            PairwiseSvm::fit(&features, labels, components, cost, kernel)?.store(arrays);
        }
        if heads.contains(&Head::Knn) {
            Neighbours::store(features, labels, arrays);
        }
        Ok(())
    }

    /// For each of the models and each head, every row's score for each class. The models run in lockstep.
    pub fn score_lanes(
        &self,
        lanes: &[(&Arrays, ArrayView3<f32>)],
        heads: &[Head],
    ) -> Result<Vec<Vec<Array2<f32>>>> {
        let (network, features) = self.run_body(lanes)?;
        let logits = network.compute_logits(&features)?;
        let scores = self.kernels.parallel_map(lanes.iter().enumerate(), |(lane, (arrays, series))| {
            let standardized = standardize_features(arrays, &read_lane(&features, lane, series.dim().0)?)?;
            let (row_count, width) = standardized.dim();
            let score_head = |&head: &Head| {
                let scores = match head {
                    Head::Softmax => softmax(read_lane(&logits, lane, row_count)?),
                    Head::Svm => PairwiseSvm::load(arrays, width, self.classes, self.recipe.svm.kernel)?
                        .scores(&standardized, self.classes),
                    Head::Knn => Neighbours::load(arrays, width, self.classes)?.scores(
                        &standardized,
                        self.recipe.knn.neighbours,
                        self.classes,
                    ),
                    head => return Err(Error::UnsupportedHead { model: "convnet", head }),
                };
                finite(&scores)?;
                Ok(scores)
            };
            heads.iter().map(score_head).collect()
        });
        scores.into_iter().collect()
    }

    /// [`Self::score_lanes`] for one model.
    pub fn scores(
        &self,
        arrays: &Arrays,
        heads: &[Head],
        series: &ArrayRef3<f32>,
    ) -> Result<Vec<Array2<f32>>> {
        Ok(self.score_lanes(&[(arrays, series.view())], heads)?.remove(0))
    }

    /// Every row's learned features, standardised.
    pub fn features(&self, arrays: &Arrays, series: &ArrayRef3<f32>) -> Result<Array2<f32>> {
        let (_, features) = self.run_body(&[(arrays, series.view())])?;
        standardize_features(arrays, &read_lane(&features, 0, series.dim().0)?)
    }

    /// Loads a model into each lane, and returns the network with the features of each lane's series.
    fn run_body(&self, lanes: &[(&Arrays, ArrayView3<f32>)]) -> Result<(Network, Tensor)> {
        let network = self.load(&Vec::from_iter(lanes.iter().map(|lane| lane.0)))?;
        let max_rows = lanes.iter().map(|(_, series)| series.dim().0).max().unwrap_or(0);
        let tables = upload_tables(self.kernels, (lanes.len(), max_rows, self.shape.values()), |lane| {
            let (arrays, series) = &lanes[lane];
            Ok(Scaling::load("input", self.shape.values(), arrays)?.apply(&table(series, self.shape)))
        })?;
        let features = network.forward(&tables)?;
        Ok((network, features))
    }

    fn load(&self, models: &[&Arrays]) -> Result<Network> {
        let network = self.build_network(self.kernels, models.len(), None)?;
        network.parameters.load(models)?;
        Ok(network)
    }

    fn build_network(
        &self,
        kernels: &Kernels,
        lane_count: usize,
        optimizer: Option<Optimizer>,
    ) -> Result<Network> {
        architecture::build_network(kernels, self.recipe, lane_count, self.shape, self.classes, optimizer)
    }

    fn notes(&self, series: &ArrayRef3<f32>, input: &TrainingInput, heads: &[Head]) -> Vec<String> {
        let ((rows, _, length), recipe) = (series.dim(), self.recipe);
        let notes = [
            (length < self.shape.length)
                .then(|| format!("series were padded to length {}", self.shape.length)),
            (recipe.training.hold_out > 0.0 && !input.has_held_out_rows())
                .then(|| "there are too few rows to hold some out, so the last epoch was kept".to_owned()),
            (heads.contains(&Head::Svm) && rows < recipe.svm.components)
                .then(|| "the SVM's principal components were capped at the number of rows".to_owned()),
            (heads.contains(&Head::Knn) && rows < recipe.knn.neighbours)
                .then(|| "the number of neighbours was capped at the number of rows".to_owned()),
        ];
        notes.into_iter().flatten().collect()
    }
}

/// The first `row_count` rows of one lane of `tables`.
fn read_lane(tables: &Tensor, lane: usize, row_count: usize) -> Result<Array2<f32>> {
    to_matrix(&tables.get(lane)?.narrow(0, 0, row_count)?)
}

fn standardize_features(arrays: &Arrays, features: &ArrayRef2<f32>) -> Result<Array2<f32>> {
    Ok(Scaling::load("features", features.ncols(), arrays)?.apply(finite(features)?))
}

fn finite(matrix: &ArrayRef2<f32>) -> Result<&ArrayRef2<f32>> {
    matrix.iter().all(|value| value.is_finite()).then_some(matrix).ok_or(Error::Overflow)
}
