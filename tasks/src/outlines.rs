//! Tracing the outlines in images.

use arbora_formats::{Picture, decode_with_alpha, encode_png};
use arbora_learn::contour::{Outline, Tracing};
use ndarray::{Array2, Array3, s};
use serde::{Deserialize, Serialize};

use crate::images::ImageFile;
use crate::{Blob, Result, Site, Task};

const THUMBNAIL_PX: usize = 112;

#[derive(Serialize, Deserialize)]
pub struct Trace {
    pub files: Blob<Vec<ImageFile>>,
    pub tracing: Tracing,
    pub makes_thumbnails: bool,
}

#[derive(Serialize, Deserialize)]
pub struct Traced {
    pub name: String,
    /// Or why there is none.
    pub outline: Result<Outline, String>,
    pub thumbnail: Option<Thumbnail>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Thumbnail {
    #[serde(with = "serde_bytes")]
    pub png: Vec<u8>,
    /// The width and height, in the image's own pixels, of what it shows.
    pub size: [usize; 2],
}

impl Task for Trace {
    type Output = Blob<Vec<Traced>>;

    fn run(self, site: &Site) -> Result<Self::Output> {
        self.tracing.check()?;
        let trace = |ImageFile { name, bytes }| {
            let (Picture { pixels }, alpha) = match decode_with_alpha(&name, &bytes) {
                Ok(decoded) => decoded,
                Err(error) => {
                    return Ok(Traced { name, outline: Err(error.problem().to_string()), thumbnail: None });
                }
            };
            let outline = self.tracing.trace(&pixels, alpha.as_deref()).map_err(|cause| cause.to_string());
            let thumbnail = self.makes_thumbnails.then(|| thumbnail(&pixels, alpha.as_ref())).transpose()?;
            Ok(Traced { name, outline, thumbnail })
        };
        Blob::write(site, &self.files.read(site)?.into_iter().map(trace).collect::<Result<_>>()?)
    }
}

/// On grey where it is transparent, and in few tones, which keeps a page of thousands small.
fn thumbnail(pixels: &Array3<f32>, alpha: Option<&Array2<f32>>) -> Result<Thumbnail> {
    const TONES: f32 = 15.0;
    let (height, width, _) = pixels.dim();
    let step = height.max(width).div_ceil(THUMBNAIL_PX);
    let [top, left] = [height, width].map(|side| (step / 2).min(side - 1));
    let mut small = pixels.slice(s![top..;step, left..;step, ..]).to_owned();
    for ((y, x, _), value) in small.indexed_iter_mut() {
        let opacity = alpha.map_or(1.0, |alpha| alpha[(top + y * step, left + x * step)]);
        *value = ((*value * opacity + 0.8 * (1.0 - opacity)) * TONES).ceil() / TONES;
    }
    let size = [small.dim().1 * step, small.dim().0 * step];
    Ok(Thumbnail { png: encode_png(&Picture { pixels: small })?, size })
}
