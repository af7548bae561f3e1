//! Filters from markers respond much alike: of the paper's 60, three directions hold most of the variance.
//! Gradient descent is slow to find the rest, so the `conv` head learns on bands that have been decorrelated.

use ndarray::{Array1, Array2, Array4, Axis, s};

use super::{
    Extractor, Fitted, FittedHead, ImageDataset, Layer, LayerRecipe, Learner, feature_statistics, in_parts,
};
use crate::heads::principal_axes;
use crate::{Moments, Result, to_matrix, to_tensor};

/// The bands' covariance comes from at most this many images, and about this many values of theirs.
const IMAGES: usize = 128;
const VALUES: usize = 1 << 22;
/// Is added to each direction's variance, so that mere noise is not blown up.
const VARIANCE_FLOOR: f32 = 1e-3;

impl Learner<'_> {
    /// [`Self::fit_conv`] on whitened bands. The whitening ends up folded into the head's layer.
    pub fn fit_whitened_conv(&self, layers: &[Layer]) -> Result<Fitted> {
        crate::folds::classes_present(self.labels)?;
        let whitening = self.whitening(&Extractor::new(self.kernels, layers)?)?;
        let learner = Learner { dataset: &Afresh(self.dataset), ..*self };
        let mut fitted = learner.fit_conv(&[layers, std::slice::from_ref(&whitening)].concat())?;
        if let FittedHead::Conv { layer, .. } = &mut fitted.head {
            **layer = folded(whitening, layer)?;
        }
        Ok(fitted)
    }

    /// A layer of 1 × 1 filters after which all directions among the bands vary about as much.
    fn whitening(&self, extractor: &Extractor) -> Result<Layer> {
        let [count, _, _, image_bands] = self.dataset.shape();
        let (bands, rows) = (
            extractor.bands(image_bands)?,
            Vec::from_iter((0..count).step_by(count.div_ceil(IMAGES).max(1))),
        );
        let cells = in_parts(self.kernels, &rows, |some| {
            let cells = to_matrix(&self.dataset.features(extractor, some)?.reshape(((), bands))?)?;
            let step = (cells.len() / some.len() * rows.len()).div_ceil(VALUES);
            let each_image = cells.axis_chunks_iter(Axis(0), cells.nrows() / some.len());
            let thinned: Vec<_> = each_image.map(|cells| cells.slice_move(s![..;step, ..])).collect();
            to_tensor(self.kernels, &ndarray::concatenate(Axis(0), &thinned)?)
        })?;
        let scaling = feature_statistics(&Moments::of(self.kernels, &cells, bands)?);
        scaling.apply_in_place(self.kernels, &cells)?;
        let cells = to_matrix(&cells)?;
        let axes = principal_axes(&cells, bands)?;
        let deviations = (cells.dot(&axes).var_axis(Axis(0), 0.0) + VARIANCE_FLOOR).sqrt();
        let matrix: Array2<f32> = (&axes / &deviations).dot(&axes.t());
        let recipe = LayerRecipe { relu: false, ..LayerRecipe::unpooled(bands, 1) };
        Ok(Layer::folding(
            recipe,
            scaling,
            matrix.to_shape((bands, 1, 1, bands))?.into_owned(),
            Array1::zeros(bands),
        ))
    }
}

/// The one layer that does what `layer` does after `whitening`.
fn folded(whitening: Layer, layer: &Layer) -> Result<Layer> {
    let shape @ (filters, rows, columns, bands) = layer.filters.dim();
    let taps: Array2<f32> = layer.filters.to_shape((filters * rows * columns, bands))?.into_owned();
    let matrix: Array2<f32> = whitening.filters.to_shape((bands, bands))?.into_owned();
    let offsets: Array2<f32> = taps.dot(&layer.centre).into_shape_with_order((filters, rows * columns))?;
    let (weights, bias) = (taps.dot(&matrix), &layer.bias - offsets.sum_axis(Axis(1)));
    Ok(Layer { recipe: layer.recipe, filters: weights.to_shape(shape)?.into_owned(), bias, ..whitening })
}

/// The same pictures, without any features that they remember from other layers.
struct Afresh<'a>(&'a dyn ImageDataset);

impl ImageDataset for Afresh<'_> {
    fn shape(&self) -> [usize; 4] {
        self.0.shape()
    }

    fn read(&self, rows: &[usize]) -> Result<Array4<f32>> {
        self.0.read(rows)
    }
}
