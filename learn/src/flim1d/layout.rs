//! What each bank of filters looks at.

use arbora_kernels::FILTER_MULTIPLE;
use ndarray::{Array1, ArrayRef1};
use rand::RngExt;
use rand::seq::SliceRandom;

use super::Recipe;
use crate::Seed;

/// A long series is read at a stride, but keeps at least this many positions, and four to a dilation.
const LEAST_POSITIONS: usize = 256;
const USUAL_CHANNELS: usize = 9;
const MOST_CHANNELS: usize = 32;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum View {
    Values,
    /// The differences between neighbours.
    Steps,
}

#[derive(Clone, Copy)]
pub struct Layout {
    pub view: View,
    pub filters: usize,
    pub kernel: usize,
    pub dilation: usize,
    pub stride: usize,
    /// Whether its filters respond to a patch's mean as well as to its shape.
    pub sees_level: bool,
}

impl Layout {
    /// From the first tap to the last.
    pub fn reach(&self) -> usize {
        (self.kernel - 1) * self.dilation
    }

    /// How much of a patch's variation lies at each tap.
    pub fn tap_shares(&self, patch: &ArrayRef1<f32>) -> Array1<f32> {
        let mut squares = Array1::from_elem(self.kernel, 1e-12);
        for taps in patch.exact_chunks(self.kernel) {
            squares += &(&taps - taps.sum() / self.kernel as f32).pow2();
        }
        &squares / squares.sum()
    }
}

/// Dilations grow geometrically until a patch spans the `typical` series, those of the steps lying between
/// those of the values. With several channels, banks are more and smaller, so as to try more sets of them.
pub fn layouts(recipe: &Recipe, channels: usize, typical: usize) -> Vec<Layout> {
    let &Recipe { dilations, kernel, .. } = recipe;
    let filters = if channels == 1 { recipe.filters } else { FILTER_MULTIPLE };
    let widest = (typical.saturating_sub(1) / (kernel - 1)).max(1);
    let mut layouts = Vec::new();
    for (view, offset) in [(View::Values, 0.0), (View::Steps, 0.5)] {
        for rung in 0..dilations {
            let height = ((rung as f64 + offset) / (dilations - 1).max(1) as f64).min(1.0);
            let dilation = (widest as f64).powf(height).round() as usize;
            let stride = (dilation / 4).min(typical / LEAST_POSITIONS).max(1);
            let sees_level = view == View::Values && rung % 2 == 1;
            let layout = Layout { view, filters, kernel, dilation, stride, sees_level };
            layouts.extend(std::iter::repeat_n(layout, recipe.filters / filters));
        }
    }
    layouts
}

/// A few channels for each bank. They are dealt like cards, so that each has its turn.
pub fn deal_channels(channels: usize, banks: usize, seed: Seed) -> Vec<Vec<usize>> {
    let (mut rng, mut deck) = (seed.rng(), Vec::new());
    let deal = |_| {
        let usual = (channels.min(USUAL_CHANNELS) as f64 + 1.0).powf(rng.random()) as usize;
        let count = usual.max(channels.div_ceil(banks)).min(channels).min(MOST_CHANNELS);
        if deck.is_empty() {
            deck.extend(0..channels);
            deck.shuffle(&mut rng);
        }
        deck.split_off(deck.len().saturating_sub(count))
    };
    (0..banks).map(deal).collect()
}
