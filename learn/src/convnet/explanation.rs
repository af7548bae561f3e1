//! Grad-CAM and activation maximisation, of a class's logit less the mean logit.
//!
//! Both need gradients that training never does: with fixed statistics, and down to the input. So the trained
//! network is restated here for candle to differentiate, and a test holds it to the real one.

use arbora_kernels::Window;
use candle_core::{D, Tensor, Var};
use ndarray::{Array1, Array2, Array3, ArrayRef2, ArrayRef3, Axis, Ix1, Ix2, s};

use super::recipe::Branch;
use super::{Convnet, table};
use crate::arrays::to_array;
use crate::network::layers::BatchNorm;
use crate::series::{Case, Ideal, Relevance, Shape, ascend, spread};
use crate::{Arrays, Error, Head, Result, Scaling, to_matrix, to_tensor};

/// The input's own relevance is mostly noise from one position to the next, so it is spread this far each way.
const BLUR: usize = 3;
/// The unit of change, as a share of each position's deviation.
const UNIT: f32 = 0.6;

impl Convnet<'_> {
    /// Dense layers weigh each position differently, so gradients are not averaged over the positions.
    pub(crate) fn relevance(&self, Case { model, series }: Case, classes: &[u32]) -> Result<Vec<Relevance>> {
        let (Shape { channels, length, .. }, rows) = (self.shape, classes.len());
        let input =
            Scaling::load("input", self.shape.values(), &model.arrays)?.apply(&table(series, self.shape));
        let network = Differentiable::new(self, &model.arrays)?;
        let maps = Var::from_tensor(&network.maps(&to_tensor(self.kernels, &input)?)?)?;
        let products = to_matrix(&(gradient(&network.logits(&maps)?, classes, &maps)? * maps.as_tensor())?)?;

        let explain = |row: usize| {
            let (mut products, mut parts) = (products.slice(s![row, ..]), Vec::new());
            let mut add =
                |name: String, cells: usize, values: usize, place: &dyn Fn(usize) -> (isize, usize)| {
                    let mut map = Array1::zeros(length.max(series.dim().2));
                    for cell in 0..cells {
                        let ((first, width), sum) = (place(cell), products.slice(s![..values]).sum());
                        spread(&mut map.slice_mut(s![..length]), sum, first, width, false);
                        products.slice_collapse(s![values..]);
                    }
                    parts.push((name, map.slice_move(s![..series.dim().2])));
                };
            for (number, &branch @ Branch { filters, kernel, stride }) in (1..).zip(&self.recipe.branches) {
                let window = branch.window(self.shape);
                let first = |cell: usize| (2 * cell * stride) as isize - window.padding().0 as isize;
                add(format!("branch {number}"), window.positions() / 2, filters, &|cell| {
                    (first(cell), kernel + stride)
                });
            }
            add("the input itself".to_owned(), length, channels, &|cell| {
                (cell as isize - BLUR as isize, 2 * BLUR + 1)
            });
            Relevance { class: classes[row], parts }
        };
        Ok((0..rows).map(explain).collect())
    }

    /// Starts from the mean training series.
    pub(crate) fn ideals(&self, arrays: &Arrays, classes: &[usize]) -> Result<Vec<Ideal>> {
        let Shape { channels, length, closed } = self.shape;
        let (network, rows) = (Differentiable::new(self, arrays)?, classes.len());
        let labels: Vec<_> = classes.iter().map(|&class| class as u32).collect();
        let changes = ascend((rows, channels, length), closed, |changes| {
            let input = Var::from_tensor(&to_tensor(self.kernels, &(table(changes, self.shape) * UNIT))?)?;
            let slopes = gradient(&network.logits(&network.maps(&input)?)?, &labels, &input)?;
            Ok(to_array(&slopes.reshape((rows, length, channels))?.t()?)?.into_dimensionality()?)
        })?;

        let Scaling { centre, scale } = Scaling::load("input", self.shape.values(), arrays)?;
        let by_channel =
            |values: Array1<f32>| values.into_shape_with_order((length, channels)).map(Array2::reversed_axes);
        let start = by_channel(centre)?;
        let series: Array3<f32> = changes * UNIT / by_channel(scale)? + &start;
        let scores = |series: &ArrayRef3<f32>| {
            Ok::<_, Error>(self.scores(arrays, &[Head::Softmax], series)?.remove(0))
        };
        let (before, after) = (scores(&start.view().insert_axis(Axis(0)))?, scores(&series)?);
        let ideal = |(row, &class): (usize, &usize)| Ideal {
            start: start.clone(),
            series: series.index_axis(Axis(0), row).to_owned(),
            scores: [before[(0, class)], after[(row, class)]],
        };
        Ok(classes.iter().enumerate().map(ideal).collect())
    }
}

/// Of each row's lead for its class.
fn gradient(logits: &Tensor, classes: &[u32], of: &Var) -> Result<Tensor> {
    let count = logits.dim(1)?;
    let shares = classes
        .iter()
        .flat_map(|&own| (0..count as u32).map(move |class| f32::from(class == own) - 1.0 / count as f32));
    let leads = (Tensor::from_iter(shares, logits.device())?.reshape(logits.shape())? * logits)?;
    leads.sum_all()?.backward()?.remove(of).ok_or_else(|| Error::Malformed("gradient".to_owned()))
}

struct Differentiable<'a> {
    convnet: &'a Convnet<'a>,
    arrays: &'a Arrays,
}

impl<'a> Differentiable<'a> {
    fn new(convnet: &'a Convnet<'a>, arrays: &'a Arrays) -> Result<Self> {
        // This checks every array's shape.
        convnet.load(&[arrays])?;
        Ok(Self { convnet, arrays })
    }

    /// From standardised rows to the branches' pooled maps, followed by the rows themselves.
    fn maps(&self, input: &Tensor) -> Result<Tensor> {
        let (rows, mut maps) = (input.dim(0)?, Vec::new());
        for (number, branch) in (1..).zip(&self.convnet.recipe.branches) {
            let (name, window @ Window { channels, stride, .. }) =
                (&format!("branch{number}"), branch.window(self.convnet.shape));
            let ((before, after), pairs, taps) = (window.padding(), window.positions() / 2, window.taps());
            let places = (0..2 * pairs * taps).map(|at| (at / taps * stride * channels + at % taps) as u32);
            let padded = input.pad_with_zeros(1, before * channels, after * channels)?;
            let patches =
                padded.index_select(&Tensor::from_iter(places, input.device())?, 1)?.reshape(((), taps))?;
            let responses = self.normalise(name, &self.affine(name, &patches)?.relu()?)?;
            maps.push(responses.reshape((rows, pairs, 2, branch.filters))?.max(2)?.flatten_from(1)?);
        }
        maps.push(input.clone());
        Ok(Tensor::cat(&maps, D::Minus1)?)
    }

    fn logits(&self, maps: &Tensor) -> Result<Tensor> {
        let mut values = maps.clone();
        for number in 1..=self.convnet.recipe.dense.len() {
            let name = &format!("dense{number}");
            let linear = self.normalise(name, &self.affine(name, &values)?)?;
            values = (linear.relu()? - linear.neg()?.relu()?.broadcast_mul(&self.vector(name, "slope")?)?)?;
        }
        self.affine("top", &values)
    }

    fn affine(&self, name: &str, input: &Tensor) -> Result<Tensor> {
        let weights: &ArrayRef2<f32> = &self.arrays.get::<Ix2>(&format!("{name}.weight"), &[None; 2])?;
        let products = input.matmul(&to_tensor(self.convnet.kernels, weights)?.t()?)?;
        Ok(products.broadcast_add(&self.vector(name, "bias")?)?)
    }

    fn normalise(&self, name: &str, input: &Tensor) -> Result<Tensor> {
        let (Scaling { centre, scale }, shift) = BatchNorm::load_affine(name, self.arrays)?;
        let [shift, scale] =
            [shift - centre * &scale, scale].map(|values| to_tensor(self.convnet.kernels, &values));
        Ok(input.broadcast_mul(&scale?)?.broadcast_add(&shift?)?)
    }

    fn vector(&self, name: &str, part: &str) -> Result<Tensor> {
        to_tensor(self.convnet.kernels, &self.arrays.get::<Ix1>(&format!("{name}.{part}"), &[None])?)
    }
}

#[cfg(test)]
mod tests {
    use arbora_kernels::Kernels;
    use candle_core::Module;

    use super::*;
    use crate::Seed;
    use crate::convnet::Recipe;
    use crate::series::Examples;
    use crate::synthetic::{largest_gap, uniform, waves};

    #[test]
    fn the_restated_network_has_the_logits_and_the_slopes_of_the_real_one() -> Result<()> {
        let (kernels, mut recipe) = (Kernels::cpu(), Recipe { dense: vec![24, 12], ..Recipe::default() });
        recipe.training.epochs = 5;
        let ((series, labels), shape) =
            (waves(60, 2, 37, 1), Shape { channels: 2, length: 37, closed: false });
        let convnet = Convnet::new(&kernels, &recipe, shape, 3)?;
        let examples = Examples { series: series.view(), labels: &labels, seed: Seed(1) };
        let arrays = convnet.fit(&[examples], &[], &|| false)?.remove(0).arrays;
        let (restated, real) = (Differentiable::new(&convnet, &arrays)?, convnet.load(&[&arrays])?);
        let real = |rows: &ArrayRef2<f32>| {
            to_matrix(
                &real.compute_logits(&real.forward(&to_tensor(&kernels, rows)?.unsqueeze(0)?)?)?.get(0)?,
            )
        };

        let row = uniform((1, 74), 2);
        let input = Var::from_tensor(&to_tensor(&kernels, &row)?)?;
        let logits = restated.logits(&restated.maps(&input)?)?;
        assert!(largest_gap(&to_matrix(&logits)?, &real(&row)?) < 1e-4);

        let lead = |step: f32| {
            real(&(Array2::eye(74) * step + &row))
                .map(|logits| &logits.column(2) - logits.sum_axis(Axis(1)) / 3.0)
        };
        let (measured, slopes) =
            ((lead(1e-3)? - lead(-1e-3)?) / 2e-3, to_matrix(&gradient(&logits, &[2], &input)?)?);
        assert!(
            (&measured - &slopes.row(0)).abs().sum() < 0.03 * measured.abs().sum(),
            "{measured} {slopes}"
        );
        Ok(())
    }
}
