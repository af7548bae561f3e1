//! A small picture of a raster, with its trees.

use arbora_formats::{Picture, encode_png};
use arbora_plans::map::MappedRaster;
use arbora_tasks::Result;
use arbora_tasks::maps::{Thumbnail, Tree};
use ndarray::{Array3, s};

/// Magenta stands out on green, and for colour-blind eyes too by its white rim.
const DOT: [u8; 3] = [230, 0, 160];
const RIM: [u8; 3] = [255; 3];
/// In metres: a dot's radius, as far as the picture's pixels allow.
const DOT_METRES: f64 = 0.9;

pub struct Overview {
    pixels: Array3<u8>,
    step: f64,
    radius: isize,
}

impl Overview {
    pub fn new(MappedRaster { sheet, overview_step: step, .. }: &MappedRaster) -> Self {
        let pixels =
            Array3::zeros((sheet.frame.height.div_ceil(*step), sheet.frame.width.div_ceil(*step), 3));
        let radius = sheet.pixel_metres.map_or(3.0, |metres| DOT_METRES / metres / *step as f64);
        Self { pixels, step: *step as f64, radius: radius.min(5.0) as isize }
    }

    pub fn paste(&mut self, Thumbnail { corner: [left, top], pixels }: &Thumbnail) {
        let (height, width, _) = self.pixels.dim();
        let mut target = self.pixels.slice_mut(s![height.min(*top).., width.min(*left).., ..]);
        let shared = s![..target.dim().0.min(pixels.dim().0), ..target.dim().1.min(pixels.dim().1), ..];
        target.slice_mut(shared).assign(&pixels.slice(shared));
    }

    /// Where a tree is smaller than a pixel it tints that pixel, so that dense stands show as such.
    pub fn mark(&mut self, tree: &Tree) {
        let ([x, y], radius) = (tree.pixel.map(|along| (along / self.step) as usize), self.radius);
        for (down, across) in
            (-radius..=radius).flat_map(|down| (-radius..=radius).map(move |across| (down, across)))
        {
            let beyond = ((down * down + across * across) as f64).sqrt() - radius as f64;
            let colour = if radius > 2 && beyond > -0.8 { RIM } else { DOT };
            for (band, colour) in colour.into_iter().enumerate().filter(|_| beyond < 0.4) {
                if let Some(shade) =
                    self.pixels.get_mut((y.wrapping_add_signed(down), x.wrapping_add_signed(across), band))
                {
                    *shade = if radius == 0 { shade.midpoint(colour) } else { colour };
                }
            }
        }
    }

    pub fn png(&self) -> Result<Vec<u8>> {
        Ok(encode_png(&Picture { pixels: self.pixels.mapv(|shade| f32::from(shade) / 255.0) })?)
    }
}
