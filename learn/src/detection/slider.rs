//! Every window of a scene, scored as if it had been cut out.

use arbora_kernels::{Kernels, Template};
use candle_core::Module;
use ndarray::{Array1, Array2, Array3, ArrayRef2, ArrayView1, Axis, aview1, concatenate, s};
use serde::{Deserialize, Serialize};

use super::{Field, SPACING};
use crate::arrays::to_array;
use crate::flim::{Classifier, Extractor, FittedHead, Layer, LayerRecipe, Pixels, Recipe};
use crate::heads::Linear;
use crate::{Description, Error, Head, Input, Result, to_tensor};

/// Where windows are scored one by one, they are this share of their side apart, and this many go together.
const STEPS_IN_A_WINDOW: usize = 8;
const WINDOWS_TOGETHER: usize = 16;
/// How near two trees can stand, as a share of the window, for a model that knows no crown.
const WINDOW_SPACING: f64 = 0.4;

/// Where a model's windows lie on a raster. Pairs are across and then down, in the model's pixels.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Lattice {
    pub window: [usize; 2],
    /// Windows' corners are multiples of this.
    pub stride: usize,
    /// How near two trees can stand.
    pub spacing: f64,
    /// Whether neighbouring windows share their features.
    pub slides: bool,
}

impl Lattice {
    pub fn of(description: &Description) -> Result<Self> {
        let (crate::Recipe::Flim(recipe), Input::Images { height, width, .. }) =
            (&description.recipe, description.input)
        else {
            return Err(Error::NotForImages { model: description.recipe.name() });
        };
        let crown =
            description.ground.and_then(|ground| Some(ground.detector?.crown_metres / ground.pixel_metres));
        Self::new(recipe, description.head, [width, height], crown)
    }

    pub fn new(recipe: &Recipe, head: Head, window: [usize; 2], crown_pixels: Option<f64>) -> Result<Self> {
        recipe.map_sides(window[1], window[0])?;
        let side = window[0].min(window[1]);
        let slides =
            head != Head::Mlp && recipe.layers.iter().all(|layer| layer.padding + layer.pool_padding == 0);
        let stride =
            if slides { stride_and_reach(&recipe.layers).0 } else { side.div_ceil(STEPS_IN_A_WINDOW) };
        let spacing = crown_pixels.map_or(WINDOW_SPACING * side as f64, |crown| SPACING * crown);
        Ok(Self { window, stride, spacing, slides })
    }

    /// The corner of the window of a cell. The first cell's window has its centre on the raster.
    pub fn corner(&self, cell: [isize; 2]) -> [isize; 2] {
        [0, 1]
            .map(|axis| (cell[axis] - (self.window[axis] / 2 / self.stride) as isize) * self.stride as isize)
    }

    pub fn centre(&self, cell: [isize; 2]) -> [f64; 2] {
        let corner = self.corner(cell);
        [0, 1].map(|axis| corner[axis] as f64 + self.window[axis] as f64 / 2.0)
    }

    /// The cell whose centre is nearest.
    pub fn cell_at(&self, pixel: [f64; 2]) -> [isize; 2] {
        let first = self.centre([0, 0]);
        [0, 1].map(|axis| ((pixel[axis] - first[axis]) / self.stride as f64 + 0.5).floor() as isize)
    }

    /// How many cells have their centre on a raster of this size.
    pub fn cells(&self, size: [usize; 2]) -> [usize; 2] {
        let first = self.centre([0, 0]);
        [0, 1].map(|axis| size[axis].saturating_sub(first[axis] as usize).div_ceil(self.stride))
    }

    /// The pixels that the windows of so many cells span.
    pub fn span(&self, cells: [usize; 2]) -> [usize; 2] {
        [0, 1].map(|axis| cells[axis].saturating_sub(1) * self.stride + self.window[axis])
    }
}

/// In pixels: how far apart the last layer's cells are, and how far each sees.
fn stride_and_reach<'a>(layers: impl IntoIterator<Item = &'a LayerRecipe>) -> (usize, usize) {
    let windows = layers.into_iter().flat_map(|layer| [layer.window(), layer.pool_window()]);
    windows.fold((1, 1), |(stride, reach), window| {
        (
            window.stride.saturating_mul(stride),
            (window.span() - 1).saturating_mul(stride).saturating_add(reach),
        )
    })
}

/// A strength is an SVM's score, or the log-odds of another head's. Unlike chances, they do not tie near 1.
pub fn score_of(head: Head, strength: f32) -> f32 {
    if head == Head::Svm { strength } else { 1.0 / (1.0 + (-strength).exp()) }
}

pub fn strength_of(head: Head, score: f32) -> f32 {
    if head == Head::Svm { score } else { (score / (1.0 - score)).ln() }
}

pub struct Slider {
    lattice: Lattice,
    way: Way,
}

enum Way {
    Sliding(Box<Shared>),
    WindowByWindow(Box<Classifier>, Head),
}

/// A linear head on features that are computed once for each pixel.
struct Shared {
    kernels: Kernels,
    extractor: Extractor,
    reach: usize,
    template: Template,
    biases: Array1<f32>,
    gives_chances: bool,
}

/// From a corner and a size, to one image.
pub type Scene<'a> = &'a dyn Fn([isize; 2], [usize; 2]) -> Pixels;

impl Slider {
    pub fn new(kernels: &Kernels, lattice: Lattice, layers: &[Layer], head: &FittedHead) -> Result<Self> {
        let (extra, linear) = match head {
            FittedHead::Svm(linear) if lattice.slides => (None, linear),
            FittedHead::Conv { layer, linear } if lattice.slides => (Some(Layer::clone(layer)), linear),
            _ => {
                let kind = if matches!(head, FittedHead::Svm(_)) { Head::Svm } else { Head::Mlp };
                let classifier = Box::new(Classifier::new(kernels, layers, head)?);
                return Ok(Self { lattice, way: Way::WindowByWindow(classifier, kind) });
            }
        };
        let (gives_chances, layers) = (extra.is_some(), Vec::from_iter(layers.iter().cloned().chain(extra)));
        let [columns, rows] = layers.iter().fold(lattice.window, |sides, layer| layer.recipe.pooled(sides));
        let Linear { mut weights, mut biases } = linear.clone();
        if biases.len() == 2 && gives_chances {
            // Of two logits, only the difference matters.
            weights = &weights.slice(s![1.., ..]) - &weights.row(0);
            biases = &biases.slice(s![1..]) - biases[0];
        }
        let weights = to_tensor(kernels, &weights)?.reshape((biases.len(), rows, columns, ()))?;
        let shared = Shared {
            kernels: kernels.with_threads(1),
            extractor: Extractor::new(kernels, &layers)?,
            reach: stride_and_reach(layers.iter().map(|layer| &layer.recipe)).1,
            template: kernels.create_template(&weights)?,
            biases,
            gives_chances,
        };
        Ok(Self { lattice, way: Way::Sliding(Box::new(shared)) })
    }

    /// Roughly how many weights it holds.
    pub fn values(&self) -> usize {
        match &self.way {
            Way::Sliding(shared) => shared.template.values(),
            Way::WindowByWindow(classifier, _) => classifier.values(),
        }
    }

    /// The strongest of `classes` in each `wanted` cell. The first of the cells is the lattice's `first`.
    pub fn field(
        &self,
        scene: Scene,
        first: [isize; 2],
        wanted: &ArrayRef2<bool>,
        classes: &[usize],
        is_cancelled: &dyn Fn() -> bool,
    ) -> Result<Field> {
        let (stride, [left, top]) = (self.lattice.stride as isize, self.lattice.corner(first));
        let cut = |(row, column): (usize, usize), size| match is_cancelled() {
            true => Err(Error::Cancelled),
            false => Ok(scene([left + column as isize * stride, top + row as isize * stride], size)),
        };
        let (mut field, cells) = (Field::empty(first, wanted.dim()), wanted.indexed_iter());
        let cells = cells.filter_map(|(cell, &is_wanted)| is_wanted.then_some(cell));
        match &self.way {
            Way::Sliding(shared) => {
                let outputs = shared.outputs(cut, self.lattice.stride, wanted)?;
                if !outputs.iter().all(|output| output.is_finite()) {
                    return Err(Error::Overflow);
                }
                for cell @ (row, column) in cells {
                    let outputs = outputs.slice(s![.., row, column]);
                    match outputs.len() {
                        1 => field.offer(cell, classes, aview1(&[-outputs[0], outputs[0]]), false),
                        _ => field.offer(cell, classes, outputs, shared.gives_chances),
                    }
                }
            }
            Way::WindowByWindow(classifier, head) => {
                for cells in cells.collect::<Vec<_>>().chunks(WINDOWS_TOGETHER) {
                    let windows =
                        cells.iter().map(|&cell| cut(cell, self.lattice.window).map(Pixels::into_floats));
                    let windows = windows.collect::<Result<Vec<_>>>()?;
                    let windows =
                        concatenate(Axis(0), &Vec::from_iter(windows.iter().map(|window| window.view())))?;
                    for (&cell, scores) in cells.iter().zip(classifier.scores(windows)?.rows()) {
                        let logits = scores.mapv(|chance| chance.max(f32::MIN_POSITIVE).ln());
                        match head {
                            Head::Svm => field.offer(cell, classes, scores, false),
                            _ => field.offer(cell, classes, logits.view(), true),
                        }
                    }
                }
            }
        }
        Ok(field)
    }
}

impl Shared {
    /// Features are made a piece at a time, which stays in cache, and each piece adds to the windows over it.
    fn outputs(
        &self,
        cut: impl Fn((usize, usize), [usize; 2]) -> Result<Pixels>,
        stride: usize,
        wanted: &ArrayRef2<bool>,
    ) -> Result<Array3<f32>> {
        let ([above, before], [most_rows, most_columns]) =
            (self.template.sides().map(|side| side - 1), self.template.max_map_sides());
        let (height, width) = wanted.dim();
        let mut sums =
            Array3::from_shape_fn((self.biases.len(), height, width), |(output, ..)| self.biases[output]);
        for top in (0..height + above).step_by(most_rows) {
            for left in (0..width + before).step_by(most_columns) {
                let (rows, columns) =
                    (most_rows.min(height + above - top), most_columns.min(width + before - left));
                let down = top.saturating_sub(above)..height.min(top + rows);
                let across = left.saturating_sub(before)..width.min(left + columns);
                if !wanted.slice(s![down.clone(), across.clone()]).iter().any(|&is_wanted| is_wanted) {
                    continue;
                }
                let pixels =
                    cut((top, left), [columns, rows].map(|cells| (cells - 1) * stride + self.reach))?;
                let features = self.extractor.forward(&self.extractor.prepare(pixels)?)?;
                let part = to_array(&self.kernels.correlate(&features.squeeze(0)?, &self.template)?)?;
                let (first_row, first_column) = (down.start + above - top, across.start + before - left);
                let part = part.slice(s![
                    ..,
                    first_row..first_row + down.len(),
                    first_column..first_column + across.len()
                ]);
                sums.slice_mut(s![.., down, across]).zip_mut_with(&part, |sum, part| *sum += part);
            }
        }
        Ok(sums)
    }
}

/// Of being any of `classes`, so that a tree is found even if its species is in doubt.
fn log_odds(logits: ArrayView1<f32>, classes: &[usize]) -> f32 {
    let total = |is_inside| {
        let side = || logits.indexed_iter().filter(|(class, _)| classes.contains(class) == is_inside);
        let most = side().fold(f32::MIN, |most, (_, &logit)| most.max(logit));
        most + side().map(|(_, logit)| (logit - most).exp()).sum::<f32>().ln()
    };
    total(true) - total(false)
}

impl Field {
    fn empty(first: [isize; 2], dim: (usize, usize)) -> Self {
        Self { first, strengths: Array2::from_elem(dim, f32::NAN), classes: Array2::zeros(dim) }
    }

    fn offer(&mut self, cell: (usize, usize), classes: &[usize], outputs: ArrayView1<f32>, are_logits: bool) {
        if let Some(&best) = classes.iter().max_by(|&&one, &&other| outputs[one].total_cmp(&outputs[other])) {
            // If every class is wanted, there is nothing to weigh them against but each other.
            let together = if classes.len() < outputs.len() { classes } else { &[best] };
            self.strengths[cell] = if are_logits { log_odds(outputs, together) } else { outputs[best] };
            self.classes[cell] = best as u32;
        }
    }
}
