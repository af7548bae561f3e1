//! Mapping: scan each block of each raster, and then settle each block's peaks against its neighbours'.

mod atlas;
mod missing;
mod rasters;

use arbora_geo::Window;
use arbora_learn::detection::{Lattice, strength_of};
use arbora_learn::{Description, Input, Model};
use arbora_store::Digest;
use arbora_tasks::maps::{
    DescribeRaster, Drawing, Harvest, PlacePlots, PlaceTruth, Plot, RasterFile, ScanBlock, Scanned,
    SettleBlock, Sheet, Truth,
};
use arbora_tasks::{Blob, Error, Result, codec};
use atlas::{Atlas, Tiling};
pub use missing::Missing;
use missing::refuse;
pub use rasters::Rasters;
use serde::{Deserialize, Serialize};

use crate::cluster::{all, all_of, compute};
use crate::{Cluster, Plan};

/// The stage whose steps are square metres.
pub const AREA_STAGE: &str = "mapping";
/// What one report can list: about 6,000 km² at 8 cm.
const MOST_BLOCKS: usize = 250_000;
/// The longer side of a lone raster's overview. Several share about as many pixels.
const OVERVIEW_SIDE: usize = 1400;

#[derive(Serialize, Deserialize)]
pub struct Map {
    pub model: Blob<Model>,
    pub description: Description,
    pub rasters: Vec<Rasters>,
    pub classes: Vec<usize>,
    pub threshold: f32,
    pub options: MapOptions,
}

#[derive(Default, Serialize, Deserialize)]
pub struct MapOptions {
    /// The part of each raster to map, in its own pixels.
    pub window: Option<Window>,
    /// The pixel size of rasters that state none.
    pub stated_metres: Option<f64>,
    /// About the side of a block, in a raster's pixels.
    pub block_side: Option<usize>,
    pub plots: Option<Blob<Drawing>>,
    pub truth: Option<Blob<Drawing>>,
    pub with_scores: bool,
    pub with_overviews: bool,
    pub skip_unreadable: bool,
}

#[derive(Serialize, Deserialize)]
pub struct Mapped {
    pub lattice: Lattice,
    pub rasters: Vec<MappedRaster>,
    pub missing: Vec<Missing>,
    pub plots: Option<Blob<Vec<Plot>>>,
    pub truth: Option<Blob<Truth>>,
}

#[derive(Serialize, Deserialize)]
pub struct MappedRaster {
    pub sheet: Sheet,
    /// How many of the raster's own pixels were read.
    pub pixels: f64,
    /// How many of the sheet's pixels make one of its overview.
    pub overview_step: usize,
    /// Those in which anything was imaged, in reading order.
    pub blocks: Vec<Block>,
}

#[derive(Serialize, Deserialize)]
pub struct Block {
    pub cells: Window,
    pub scanned: Scanned,
    pub harvest: Blob<Harvest>,
}

impl Plan for Map {
    type Report = Mapped;

    /// Each block's step names its file's version, so a rerun may go on after a file has been mended.
    fn lineage(&self) -> Result<Option<Digest>> {
        codec::digest(&(self.model, Vec::from_iter(self.rasters.iter().map(Rasters::name)))).map(Some)
    }

    async fn run(self, cluster: &Cluster) -> Result<Mapped> {
        let (lattice, mut missing) = (Lattice::of(&self.description)?, Vec::new());
        let sheets = self.sheets(cluster, &mut missing).await?;
        if sheets.is_empty() || !self.options.skip_unreadable {
            refuse(&missing)?;
        }
        let tiling =
            |sheet: &Sheet| Tiling::of(sheet, &lattice, self.options.window, self.options.block_side);
        let tilings: Vec<_> = sheets.iter().map(tiling).collect();
        if tilings.iter().map(Tiling::len).fold(0, usize::saturating_add) > MOST_BLOCKS {
            return Err(Error::input(format!(
                "the rasters make more than {MOST_BLOCKS} blocks, the limit of one job"
            ))
            .with_hint("map a region at a time"));
        }
        if self.options.window.is_some() && tilings.iter().all(|tiling| tiling.len() == 0) {
            return Err(Error::input("--window lies on no raster")
                .with_hint("give it in pixels from the top left corner, not in map units"));
        }
        let (plots, truth) = self.drawings(cluster, &sheets).await?;
        let blobs = all(sheets.iter().map(|sheet| Blob::upload(cluster.blobs(), sheet)).collect()).await?;
        let atlas = compute(move || Ok(Atlas::new(lattice, sheets, tilings))).await?;

        let scanned = self.scan(cluster, &atlas, &blobs, &mut missing).await?;
        if !self.options.skip_unreadable {
            refuse(&missing)?;
        }
        let settle = async |(raster, cells, own): (usize, Window, Scanned)| {
            let Some(findings) = own.findings else { return Ok(None) };
            let (nearby, own_place) = atlas.nearby(raster, cells, &scanned);
            let (head, sheet) = (self.description.head, blobs[raster]);
            let harvest = cluster
                .run(SettleBlock { lattice, head, sheet, findings, nearby, own: own_place, plots })
                .await?;
            Ok(Some((raster, Block { cells, scanned: own, harvest })))
        };
        let blocks: Vec<_> =
            atlas.blocks().zip(&scanned).map(|((raster, cells), &own)| (raster, cells, own)).collect();
        cluster.begin_stage("settling", blocks.len());
        let blocks = all(blocks.into_iter().map(|block| cluster.step(settle(block))).collect()).await?;

        let mapped = |raster: usize| {
            let (sheet, cells) = (atlas.sheets[raster].clone(), atlas.tilings[raster].cells);
            let pixels = atlas.in_own_pixels(raster, cells).area() as f64;
            MappedRaster { sheet, pixels, overview_step: overview_step(&atlas, raster), blocks: Vec::new() }
        };
        let mut rasters: Vec<_> = (0..atlas.sheets.len()).map(mapped).collect();
        blocks.into_iter().flatten().for_each(|(raster, block)| rasters[raster].blocks.push(block));
        Ok(Mapped { lattice, rasters, missing, plots, truth })
    }
}

impl Map {
    async fn sheets(&self, cluster: &Cluster, missing: &mut Vec<Missing>) -> Result<Vec<Sheet>> {
        let mut note = |raster, Error(failure)| missing.push(Missing::new(raster, None, failure));
        let mut files = Vec::new();
        for rasters in &self.rasters {
            match rasters.clone().files(cluster).await {
                Ok(found) => files.extend(found),
                Err(error) => note(rasters.name(), error),
            }
        }
        cluster.begin_stage("opening rasters", files.len());
        let describe =
            async |file: RasterFile| Ok((file.source.name.clone(), cluster.run(DescribeRaster(file)).await));
        let Input::Images { bands, .. } = self.description.input else { return Ok(Vec::new()) };
        let mut sheets = Vec::new();
        for (name, outcome) in
            all(files.into_iter().map(|file| cluster.step(describe(file))).collect()).await?
        {
            match outcome {
                Ok(raster) => sheets.push(Sheet::new(
                    raster,
                    bands,
                    self.description.ground,
                    self.options.stated_metres,
                )?),
                Err(error) => note(name, error),
            }
        }
        match sheets.iter().find(|sheet| !sheet.is_on_earth()) {
            Some(odd) if sheets.iter().any(Sheet::is_on_earth) => {
                Err(Error::input("it has no place on Earth, unlike the other rasters")
                    .at(odd.raster.name())
                    .with_hint("map it on its own, which gives pixel coordinates"))
            }
            _ => Ok(sheets),
        }
    }

    async fn drawings(
        &self,
        cluster: &Cluster,
        sheets: &[Sheet],
    ) -> Result<(Option<Blob<Vec<Plot>>>, Option<Blob<Truth>>)> {
        let (sheets, mut placed) = (Blob::upload(cluster.blobs(), &sheets.to_vec()).await?, (None, None));
        if let Some(plots) = self.options.plots {
            placed.0 = Some(cluster.run(PlacePlots { plots, sheets }).await?);
        }
        if let Some(truth) = self.options.truth {
            let (class_names, classes) = (self.description.classes.clone(), self.classes.clone());
            let window = self.options.window;
            placed.1 = Some(cluster.run(PlaceTruth { truth, sheets, window, class_names, classes }).await?);
        }
        Ok(placed)
    }

    /// A block that fails does not stop the others, so that a rerun has little left to do.
    async fn scan(
        &self,
        cluster: &Cluster,
        atlas: &Atlas,
        sheets: &[Blob<Sheet>],
        missing: &mut Vec<Missing>,
    ) -> Result<Vec<Scanned>> {
        let steps = |(raster, cells): (usize, Window)| {
            atlas.sheets[raster].pixel_metres.map_or(1, |metres| {
                (cells.area() as f64 * (metres * atlas.lattice.stride as f64).powi(2)) as usize
            })
        };
        let has_area = atlas.sheets.iter().all(|sheet| sheet.pixel_metres.is_some());
        cluster.begin_stage(
            if has_area { AREA_STAGE } else { "mapping blocks" },
            atlas.blocks().map(steps).sum(),
        );
        let blocks: Vec<_> = atlas.blocks().collect();
        let scan = async |(raster, block): (usize, Window)| {
            let task = ScanBlock {
                model: self.model,
                sheet: sheets[raster],
                block,
                classes: self.classes.clone(),
                least: strength_of(self.description.head, self.threshold),
                with_scores: self.options.with_scores,
                thumbnail_step: self.options.with_overviews.then(|| overview_step(atlas, raster)),
            };
            let outcome = cluster.run(task).await;
            cluster.advance(steps((raster, block)));
            Ok(outcome)
        };
        let outcomes = all_of(blocks.clone().into_iter().map(scan)).await?;
        let scanned = |((raster, cells), outcome): ((usize, Window), Result<Scanned>)| {
            outcome.unwrap_or_else(|Error(failure)| {
                let (window, raster) =
                    (Some(atlas.in_own_pixels(raster, cells)), atlas.sheets[raster].raster.name().to_owned());
                missing.push(Missing::new(raster, window, failure));
                Scanned::default()
            })
        };
        Ok(blocks.into_iter().zip(outcomes).map(scanned).collect())
    }
}

fn overview_step(atlas: &Atlas, raster: usize) -> usize {
    let frame = &atlas.sheets[raster].frame;
    frame.width.max(frame.height).div_ceil((OVERVIEW_SIDE / atlas.sheets.len().isqrt()).max(32))
}
