//! The raster as square pictures at every zoom. At level N, a picture's pixel spans 2^N of the raster's.

use std::sync::Arc;

use arbora_formats::{Picture, decode_image, encode_png};
use arbora_geo::{Raster, View, Window};
use arbora_tasks::{Error, Result};
use bytes::Bytes;
use futures::future::{BoxFuture, try_join_all};
use ndarray::{Array3, s};
use quick_cache::sync::Cache;
use tokio::sync::Semaphore;

use crate::studio::aside;

const SIDE: usize = 256;
/// At most 200 kB each.
const KEPT_TILES: usize = 2048;
const READERS: usize = 3;
/// A tile is read from at most this many times its own side. A coarser one is made of four finer ones, which
/// are kept: so a raster without overviews is decoded once, and not at every zoom.
const MOST_REDUCTION: usize = 8;
/// Without overviews, the first view is one that needs no more than these decoded.
const FIRST_PIXELS: usize = 100_000_000;

/// Level, column and row.
type Place = (u32, u32, u32);

pub struct Pyramid {
    raster: Raster,
    kept: Cache<Place, Bytes>,
    readers: Arc<Semaphore>,
}

impl Pyramid {
    pub fn new(raster: Raster) -> Self {
        Self { raster, kept: Cache::new(KEPT_TILES), readers: Arc::new(Semaphore::new(READERS)) }
    }

    fn size(&self) -> [usize; 2] {
        let frame = &self.raster.layout().frame;
        [frame.width, frame.height]
    }

    /// The level at which one tile holds it all.
    pub fn levels(&self) -> u32 {
        let [width, height] = self.size();
        width.max(height).div_ceil(SIDE).next_power_of_two().ilog2()
    }

    /// The coarsest level that shows quickly.
    pub fn first_level(&self) -> u32 {
        let ([width, height], coarsest) =
            (self.size(), self.raster.overviews().into_iter().max().unwrap_or(1));
        if (width / coarsest) * (height / coarsest) <= FIRST_PIXELS {
            self.levels()
        } else {
            coarsest.ilog2() + 1
        }
    }

    pub fn tile(self: &Arc<Self>, place @ (level, x, y): Place) -> BoxFuture<'_, Result<Bytes>> {
        let make = async move {
            if level > self.levels() {
                return Err(Error::input("there is no such zoom"));
            }
            let (zoom, [width, height]) = (1_usize << level, self.size());
            let usable = self.raster.overviews().into_iter().filter(|&reduction| 2 * reduction <= zoom);
            let is_outside =
                x as usize * SIDE >= width.div_ceil(zoom) || y as usize * SIDE >= height.div_ceil(zoom);
            if !is_outside && zoom > MOST_REDUCTION * usable.max().unwrap_or(1) {
                let quarters =
                    [0, 1, 2, 3].map(|part| self.tile((level - 1, 2 * x + part % 2, 2 * y + part / 2)));
                let quarters = try_join_all(quarters).await?;
                return aside(move || join(&quarters)).await;
            }
            // A tile that the page no longer wants is dropped while it waits here.
            let (pyramid, turn) =
                (self.clone(), self.readers.clone().acquire_owned().await.map_err(Error::failed)?);
            aside(move || pyramid.read(place).inspect(|_| drop(turn))).await
        };
        Box::pin(async move { self.kept.get_or_insert_async(&place, make).await })
    }

    fn read(&self, (level, x, y): Place) -> Result<Bytes> {
        let view = View::picture(self.raster.layout(), f64::from(level).exp2());
        let [x, y] = [x, y].map(|along| along as isize * SIDE as isize);
        let window = Window { x, y, width: SIDE, height: SIDE };
        Ok(encode_png(&Picture { pixels: self.raster.read(&view, window)?.cut(window) })?.into())
    }
}

/// From four tiles in reading order.
fn join(quarters: &[Bytes]) -> Result<Bytes> {
    const HALF: usize = SIDE / 2;
    let mut whole = None;
    for (part, png) in quarters.iter().enumerate() {
        let (small, [y, x]) =
            (decode_image("a tile", png)?.resized(HALF, HALF).pixels, [part / 2 * HALF, part % 2 * HALF]);
        let whole = whole.get_or_insert_with(|| Array3::zeros((SIDE, SIDE, small.dim().2)));
        whole.slice_mut(s![y..y + HALF, x..x + HALF, ..]).assign(&small);
    }
    Ok(encode_png(&Picture { pixels: whole.unwrap_or_default() })?.into())
}
