//! From rasters and vector files on this machine to what a plan needs of them.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use arbora_formats::{Dataset, Rows};
use arbora_geo::{Crs, Frame, Raster, Sidecars, is_raster, list_rasters, read_layer};
use arbora_learn::Description;
use arbora_plans::map::Rasters;
use arbora_store::is_url;
use arbora_tasks::maps::{Drawing, RasterFile};
use arbora_tasks::source::Location;
use arbora_tasks::{Blob, Error, Result};
use clap::Args;

use crate::session::Session;

#[derive(Args)]
#[command(next_help_heading = "The ground")]
pub struct GroundOptions {
    /// The side of a pixel, for images and rasters that do not state it
    #[arg(long, value_name = "METRES", value_parser = metres)]
    pub resolution: Option<f64>,
    /// The coordinates of vector files that do not state theirs: EPSG:CODE, or pixels
    #[arg(long, value_name = "SYSTEM")]
    crs: Option<System>,
}

#[derive(Clone)]
enum System {
    Pixels,
    Named(Crs),
}

impl FromStr for System {
    type Err = arbora_geo::Error;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        if name.eq_ignore_ascii_case("pixels") { Ok(Self::Pixels) } else { name.parse().map(Self::Named) }
    }
}

pub fn metres(text: &str) -> Result<f64, &'static str> {
    let number = arbora_formats::parse_number(text.trim_end_matches('m').trim());
    number.filter(|metres| (1e-4..=1e5).contains(metres)).ok_or("expected a length in metres, such as 0.08")
}

impl GroundOptions {
    pub fn read(&self, path: &Path) -> Result<Drawing> {
        let named = if let Some(System::Named(crs)) = &self.crs { Some(crs) } else { None };
        Ok(Drawing {
            layer: read_layer(path)?.or_in(named),
            in_pixels: matches!(self.crs, Some(System::Pixels)),
        })
    }
}

/// The arguments, with each local folder's rasters in its place, and each file once.
pub fn expand(arguments: &[PathBuf]) -> Result<Vec<PathBuf>> {
    let (mut all, mut seen) = (Vec::new(), HashSet::new());
    for argument in arguments {
        match argument.to_str().is_some_and(is_url) {
            true => all.push(argument.clone()),
            false => all.extend(list_rasters(argument)?),
        }
    }
    all.retain(|path| seen.insert(path.canonicalize().unwrap_or_else(|_| path.clone())));
    Ok(all)
}

/// Images are scaled to a model's size, which would turn a whole site into one tile. A data set is judged by its
/// first image: that is a raster if it has a place, and spans more than two of the model's images.
pub fn refuse_raster(dataset: &Dataset, model: &Description) -> Result<()> {
    let (Rows::Images(paths), Some([rows, columns, _])) = (&dataset.rows, model.input.image_size()) else {
        return Ok(());
    };
    let Some(path) = paths.first().filter(|path| is_raster(path)) else { return Ok(()) };
    // Whatever is wrong with the file, reading it as an image will say.
    let Ok(raster) = Raster::open_file(path) else { return Ok(()) };
    let frame @ Frame { width, height, transform, .. } = &raster.layout().frame;
    let sizes = frame.pixel_metres().zip(model.ground);
    let scale = sizes.map_or(1.0, |([metres, _], ground)| metres / ground.pixel_metres);
    let span = scale * f64::max(*width as f64 / columns as f64, *height as f64 / rows as f64);
    if *transform == Frame::IDENTITY || span <= 2.0 {
        return Ok(());
    }
    Err(Error::input(format!(
        "it is a raster of {width} × {height} pixels, but the model takes {}",
        model.input
    ))
    .at(path.display())
    .with_hint("scan it with `arbora map`, or cut it into tiles"))
}

impl Session {
    /// `paths` are from [`expand`].
    pub async fn locate_rasters(&self, paths: &[PathBuf]) -> Result<Vec<Rasters>> {
        let locate = async |path: &Path| match self.locate(path).await? {
            Location::Url(url) => Ok(Rasters::Url(url)),
            Location::Known(source) => {
                let sidecars = Some(Blob::upload(&self.blobs, &Sidecars::beside(path)?).await?);
                Ok(Rasters::File(RasterFile { source, sidecars }))
            }
        };
        let mut all = Vec::new();
        for path in paths {
            all.push(match locate(path).await {
                Err(Error(failure)) if failure.kind == arbora_proto::FailureKind::Input => {
                    Rasters::Unreadable(path.display().to_string(), failure.message)
                }
                located => located?,
            });
        }
        Ok(all)
    }
}
