//! Random changes that leave an image's class alone.

use arbora_kernels::{ColorJitter, ImageTransform};
use rand::RngExt;
use serde::{Deserialize, Serialize};

use crate::recipe::within;
use crate::{Result, Seed};

/// The default changes nothing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Augmentation {
    /// Quarter turns, or half turns of an image that is not square.
    pub turns: bool,
    /// Left to right.
    pub flips: bool,
    /// The most pixels that it moves along each axis. Its edges repeat.
    pub shift: usize,
    /// The most that brightness, contrast and saturation change, as a share. Each band's gain changes a
    /// quarter as much.
    pub colour: f32,
}

impl Augmentation {
    pub(super) fn check(&self) -> Result<()> {
        within("shift", self.shift, 0..=1024)?;
        within("colour", self.colour, 0.0..=0.9)
    }

    pub(super) fn changes_nothing(self) -> bool {
        self == Self::default()
    }

    /// A random transform of the image with index `image`, whose shape is `[height, width, bands]`.
    pub(super) fn sample_transform(self, image: usize, shape: [usize; 3], seed: Seed) -> ImageTransform {
        let [row_offsets, column_offsets] = self.sample_offsets(shape, seed.named("place"));
        let jitter = (self.colour > 0.0).then(|| self.sample_jitter(shape[2], seed.named("colour")));
        ImageTransform { image, row_offsets, column_offsets, jitter }
    }

    fn sample_offsets(self, [height, width, bands]: [usize; 3], seed: Seed) -> [Vec<u32>; 2] {
        let mut rng = seed.rng();
        let half_turn = self.turns && rng.random();
        let quarter_turn = self.turns && height == width && rng.random();
        let flip = self.flips && rng.random();
        let mut sample_axis = |side: usize, stride: usize, is_reversed: bool| {
            let shift = rng.random_range(0..=2 * self.shift);
            let shifted = (0..side).map(|index| (index + shift).saturating_sub(self.shift).min(side - 1));
            shifted
                .map(|index| (stride * if is_reversed { side - 1 - index } else { index }) as u32)
                .collect()
        };
        let (row_stride, column_stride) =
            if quarter_turn { (bands, width * bands) } else { (width * bands, bands) };
        [
            sample_axis(height, row_stride, half_turn),
            sample_axis(width, column_stride, half_turn ^ quarter_turn ^ flip),
        ]
    }

    fn sample_jitter(self, bands: usize, seed: Seed) -> ColorJitter {
        let mut rng = seed.rng();
        let mut sample_factor = |range: f32| 1.0 + range * (2.0 * rng.random::<f32>() - 1.0);
        let [brightness, contrast, saturation] = [self.colour; 3].map(&mut sample_factor);
        let gains = (0..bands).map(|_| brightness * sample_factor(self.colour / 4.0)).collect();
        ColorJitter { contrast, saturation, gains }
    }
}
