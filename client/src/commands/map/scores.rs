//! `--scores`: every window's score, as GeoTIFFs.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use arbora_geo::{ScoreWriter, is_raster_name};
use arbora_learn::detection::Lattice;
use arbora_plans::map::{Block, MappedRaster};
use arbora_tasks::{Error, Result};
use futures::{StreamExt, TryStreamExt};

use super::delivery::{fetched, file_name};
use crate::delivery::Destination;

pub async fn write(
    asked: &Path,
    rasters: &[MappedRaster],
    lattice: &Lattice,
    to: &Destination,
) -> Result<()> {
    for (raster, path) in rasters.iter().zip(paths(asked, rasters)?) {
        write_one(&path, raster, lattice, to).await?;
    }
    Ok(())
}

/// In a folder, each file is named after its raster. Rasters of one name are numbered.
fn paths(asked: &Path, rasters: &[MappedRaster]) -> Result<Vec<PathBuf>> {
    if is_raster_name(asked) && rasters.len() == 1 {
        return Ok(vec![asked.to_owned()]);
    }
    std::fs::create_dir_all(asked).map_err(|error| Error::input(error).at(asked.display()))?;
    let mut taken = HashSet::new();
    let path = |(number, raster): (usize, &MappedRaster)| {
        let stem = Path::new(file_name(&raster.sheet)).file_stem().unwrap_or_default().to_string_lossy();
        let name =
            if taken.insert(stem.to_lowercase()) { stem.into_owned() } else { format!("{stem}.{number}") };
        asked.join(format!("{name}.scores.tif"))
    };
    Ok((1..).zip(rasters).map(path).collect())
}

async fn write_one(path: &Path, raster: &MappedRaster, lattice: &Lattice, to: &Destination) -> Result<()> {
    let mut writer = ScoreWriter::create(path, &raster.sheet.cell_frame(lattice))?;
    let fetch = async |block: &Block| {
        let scores =
            block.scanned.scores.ok_or_else(|| Error::failed("a block came back without its scores"))?;
        Ok((block.cells, scores.download(&to.blobs).await?))
    };
    let mut blocks = fetched(raster, fetch).boxed_local();
    while let Some((cells, scores)) = blocks.try_next().await? {
        writer.put(cells, &scores)?;
    }
    Ok(writer.finish()?)
}
