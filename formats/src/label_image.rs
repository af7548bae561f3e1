//! Markers as a picture, in which each value or colour is a label.

use std::collections::BTreeSet;

use image::{ImageFormat, Rgba};

use crate::picture::decode_upright;
use crate::{Mark, MarkerFile, Problem};

/// More colours than this mean a photograph, or strokes with soft edges.
const MOST_LABELS: usize = 255;

/// Transparent pixels are unmarked. In a picture that has none, black ones are.
pub(crate) fn decode(bytes: &[u8]) -> Result<MarkerFile, Problem> {
    if image::guess_format(bytes).is_ok_and(|format| format == ImageFormat::Jpeg) {
        return Err(Problem::BlurredLabels("JPEG blurs them".to_owned()));
    }
    let image = decode_upright(bytes)?;
    let is_deep = image.color().bytes_per_pixel() > image.color().channel_count();
    let pixels = image.into_rgba16();
    let is_clear = |pixel: &Rgba<u16>| pixel[3] <= u16::MAX / 2;
    let has_clear = pixels.pixels().any(is_clear);
    let label = |&Rgba([red, green, blue, _]): &Rgba<u16>| match red == green && green == blue {
        true => i32::from(if is_deep { red } else { red >> 8 }),
        false => i32::from_be_bytes([1, (red >> 8) as u8, (green >> 8) as u8, (blue >> 8) as u8]),
    };
    let marked = pixels
        .enumerate_pixels()
        .filter(|(.., pixel)| if has_clear { !is_clear(pixel) } else { label(pixel) != 0 });
    let marks: Vec<_> = marked.map(|(x, y, pixel)| Mark { x, y, stroke: -1, label: label(pixel) }).collect();
    match marks.chunk_by(|a, b| a.label == b.label).map(|run| run[0].label).collect::<BTreeSet<_>>().len() {
        0..=MOST_LABELS => Ok(MarkerFile { width: pixels.width(), height: pixels.height(), marks }),
        labels => Err(Problem::BlurredLabels(format!("it has {labels} colours"))),
    }
}
