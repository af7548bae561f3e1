//! Writing GeoTIFFs.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;

use arbora_formats::Draft;
use geotiff_writer::{
    CogBuilder, CogTileWriter, Compression, GeoTiffBuilder, GeoTransform, PhotometricInterpretation,
    Predictor, Resampling,
};
use ndarray::{Array2, ArrayRef2, ArrayRef3, s};

use super::Window;
use super::tags::RASTER_TYPE_KEY;
use crate::error::{Locate, unwritable};
use crate::{Frame, Result};

const TILE: usize = 256;

fn builder(frame: &Frame) -> GeoTiffBuilder {
    let [origin_x, pixel_width, skew_x, origin_y, skew_y, pixel_height] = frame.transform;
    let builder = GeoTiffBuilder::new(frame.width as u32, frame.height as u32)
        .transform(GeoTransform { origin_x, pixel_width, skew_x, origin_y, skew_y, pixel_height })
        .tile_size(TILE as u32, TILE as u32)
        .compression(Compression::Deflate)
        .deflate_level(1);
    let keys = frame.crs.iter().flat_map(|crs| crs.keys().keys).filter(|key| key.id != RASTER_TYPE_KEY);
    keys.fold(builder, |builder, key| builder.geokey(key.id, key.value))
}

/// `pixels` are `[height, width, 3]`.
pub fn write_colour(path: &Path, frame: &Frame, pixels: &ArrayRef3<u8>) -> Result<()> {
    let (draft, builder) =
        (Draft::of(path)?, builder(frame).bands(3).photometric(PhotometricInterpretation::Rgb));
    builder.write_3d(draft.path(), pixels.view()).map_err(unwritable).at(path.display())?;
    Ok(draft.publish()?)
}

/// Writes scores as a cloud-optimised GeoTIFF, a row of tiles at a time.
pub struct ScoreWriter {
    name: String,
    draft: Draft,
    tiles: CogTileWriter<f32, BufWriter<File>>,
    size: [usize; 2],
    /// The rows of tiles that are not yet written, and the first one's top.
    pending: Vec<Array2<f32>>,
    top: usize,
}

impl ScoreWriter {
    /// Whatever is never put stays NaN, the file's nodata value.
    pub fn create(path: &Path, frame: &Frame) -> Result<Self> {
        let (name, draft, size) = (path.display().to_string(), Draft::of(path)?, [frame.width, frame.height]);
        let halvings = frame.width.max(frame.height).div_ceil(TILE).next_power_of_two().ilog2().max(1);
        let tiles = CogBuilder::new(builder(frame).predictor(Predictor::FloatingPoint).nodata("nan"))
            .overview_levels((1..=halvings).map(|halving| 1 << halving).collect())
            .resampling(Resampling::Average)
            .tile_writer_file(draft.path());
        Ok(Self {
            tiles: tiles.map_err(unwritable).at(&name)?,
            name,
            draft,
            size,
            pending: Vec::new(),
            top: 0,
        })
    }

    /// `scores` fill `window`. No window may start above an earlier one.
    pub fn put(&mut self, window: Window, scores: &ArrayRef2<f32>) -> Result<()> {
        while (self.top + TILE) as isize <= window.y {
            self.write_row()?;
        }
        let shown = window.within(self.size);
        for (y, row) in shown.rows().zip(scores.rows()) {
            let below = y as usize - self.top;
            while self.pending.len() <= below / TILE {
                self.pending.push(Array2::from_elem((TILE, self.size[0]), f32::NAN));
            }
            self.pending[below / TILE]
                .slice_mut(s![below % TILE, shown.columns()])
                .assign(&row.slice(s![..shown.width]));
        }
        Ok(())
    }

    fn write_row(&mut self) -> Result<()> {
        if !self.pending.is_empty() {
            let rows = self.pending.remove(0);
            for tile in Window::whole([self.size[0], TILE.min(self.size[1] - self.top)]).pieces([TILE; 2]) {
                let scores = rows.slice(s![tile.rows(), tile.columns()]);
                self.tiles
                    .write_tile(tile.x as usize, self.top, &scores)
                    .map_err(unwritable)
                    .at(&self.name)?;
            }
        }
        self.top += TILE;
        Ok(())
    }

    pub fn finish(mut self) -> Result<()> {
        while !self.pending.is_empty() {
            self.write_row()?;
        }
        self.tiles
            .finish()
            .map_err(unwritable)
            .and_then(|mut file| file.flush().map_err(unwritable))
            .at(&self.name)?;
        Ok(self.draft.publish()?)
    }
}
