//! What a raster's tags and sidecars say of its place and its bands.

use geotiff_writer::{GeoTransform, RasterType};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use tiff_reader::{ExtraSample, Ifd};

use super::level::Level;
use super::source::tiff_error;
use super::{Band, Layout, Samples, Sidecars};
use crate::crs::KeyTags;
use crate::error::malformed;
use crate::{Crs, Frame, Result};

const PIXEL_SCALE: u16 = 33550;
const TIE_POINTS: u16 = 33922;
const TRANSFORMATION: u16 = 34264;
const KEY_DIRECTORY: u16 = 34735;
const KEY_DOUBLES: u16 = 34736;
const KEY_TEXT: u16 = 34737;
const GDAL_METADATA: u16 = 42112;
const GDAL_NODATA: u16 = 42113;
pub(super) const RASTER_TYPE_KEY: u16 = 1025;

#[derive(Default, Deserialize)]
#[serde(default)]
struct Metadata {
    #[serde(rename = "Item")]
    items: Vec<Item>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Item {
    #[serde(rename = "@sample")]
    sample: usize,
    #[serde(rename = "@role")]
    role: String,
    #[serde(rename = "$text")]
    text: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Auxiliary {
    #[serde(rename = "SRS")]
    wkt: Option<String>,
    #[serde(rename = "GeoTransform")]
    transform: Option<String>,
}

pub(super) fn layout(level: &Level, sidecars: &Sidecars) -> Result<Layout> {
    let (ifd, [width, height]) = (&level.ifd, level.size);
    let auxiliary: Auxiliary = xml(sidecar(&sidecars.auxiliary));
    let keys = KeyTags {
        directory: ifd
            .tag(KEY_DIRECTORY)
            .and_then(|tag| tag.value.as_u16_slice())
            .unwrap_or_default()
            .to_vec(),
        doubles: numbers(ifd, KEY_DOUBLES),
        text: text(ifd, KEY_TEXT).unwrap_or_default().to_owned(),
    };
    // As in GDAL, the auxiliary file corrects the tags, and the tags come before a world file.
    let transform = match (auxiliary.transform, tagged_transform(ifd, &keys), sidecar(&sidecars.world)) {
        (Some(listed), ..) => Some(six_numbers(&listed.replace(',', " "), "auxiliary file")?),
        (_, Some(tagged), _) => Some(tagged),
        (_, _, Some(world)) => Some(world_transform(world)?),
        _ => None,
    };
    let crs = match (auxiliary.wkt.as_deref(), sidecar(&sidecars.projection)) {
        _ if transform.is_none() => None,
        (Some(wkt), _) => Some(Crs::from_wkt(wkt)),
        _ if keys.name_a_system() => Some(keys.try_into()),
        (_, wkt) => wkt.map(Crs::from_wkt),
    };
    let crs_problem = crs.as_ref().and_then(|crs| Some(crs.as_ref().err()?.to_string()));
    let frame = Frame {
        width,
        height,
        transform: transform.unwrap_or(Frame::IDENTITY),
        crs: crs.and_then(Result::ok),
    };
    if frame.affine().inverse().is_none() || !frame.transform.iter().all(|term| term.is_finite()) {
        return Err(malformed("raster")("its georeference gives its pixels no size"));
    }
    Ok(Layout {
        frame,
        crs_problem,
        samples: Samples::new(level.pixel.sample_format, level.pixel.bytes_per_sample)?,
        bands: bands(level)?,
        nodata: text(ifd, GDAL_NODATA).and_then(|nodata| nodata.trim().parse().ok()),
        chunk: level.chunk,
        peak: None,
    })
}

fn numbers(ifd: &Ifd, tag: u16) -> Vec<f64> {
    ifd.tag(tag).and_then(|tag| tag.value.as_f64_vec()).unwrap_or_default()
}

fn text(ifd: &Ifd, tag: u16) -> Option<&str> {
    ifd.tag(tag)?.value.as_str()
}

fn sidecar(bytes: &Option<serde_bytes::ByteBuf>) -> Option<&str> {
    Some(str::from_utf8(bytes.as_ref()?).ok()?.trim_start_matches('\u{feff}'))
}

fn xml<T: DeserializeOwned + Default>(text: Option<&str>) -> T {
    text.and_then(|text| quick_xml::de::from_str(text).ok()).unwrap_or_default()
}

/// Ground control points alone give none.
fn tagged_transform(ifd: &Ifd, keys: &KeyTags) -> Option<[f64; 6]> {
    let kind = RasterType::from_code(keys.keys().get_short(RASTER_TYPE_KEY).unwrap_or(1));
    let (ties, scale) = (numbers(ifd, TIE_POINTS), numbers(ifd, PIXEL_SCALE));
    let found = match (ties.first_chunk(), &scale[..]) {
        (Some(tie), &[x, y, ..]) if x != 0.0 && y != 0.0 => {
            GeoTransform::from_tiepoint_and_scale_with_raster_type(tie, &[x, y, 0.0], kind)
        }
        _ => GeoTransform::from_transformation_matrix_with_raster_type(
            numbers(ifd, TRANSFORMATION).first_chunk()?,
            kind,
        ),
    };
    Some([found.origin_x, found.pixel_width, found.skew_x, found.origin_y, found.skew_y, found.pixel_height])
}

/// A world file places the centre of the first pixel, not its corner.
fn world_transform(text: &str) -> Result<[f64; 6]> {
    let [a, d, b, e, x, y] = six_numbers(text, "world file")?;
    Ok([x - (a + b) / 2.0, a, b, y - (d + e) / 2.0, d, e])
}

fn six_numbers(text: &str, format: &'static str) -> Result<[f64; 6]> {
    let numbers: Option<Vec<_>> = text.split_whitespace().map(arbora_formats::parse_number).collect();
    numbers
        .and_then(|numbers| numbers.try_into().ok())
        .ok_or("expected six numbers")
        .map_err(malformed(format))
}

fn bands(level: &Level) -> Result<Vec<Band>> {
    let mut bands = vec![Band::Other; level.pixel.samples_per_pixel];
    if level.is_colour() {
        bands.iter_mut().zip([Band::Red, Band::Green, Band::Blue]).for_each(|(band, colour)| *band = colour);
    }
    for (band, extra) in
        bands.iter_mut().rev().zip(level.ifd.extra_samples().map_err(tiff_error)?.iter().rev())
    {
        if matches!(extra, ExtraSample::AssociatedAlpha | ExtraSample::UnassociatedAlpha) {
            *band = Band::Alpha;
        }
    }
    let metadata: Metadata = xml(text(&level.ifd, GDAL_METADATA));
    for item in metadata.items.iter().filter(|item| item.role == "colorinterp") {
        let Some(band) = bands.get_mut(item.sample) else { continue };
        *band = match item.text.to_lowercase().as_str() {
            "red" => Band::Red,
            "green" => Band::Green,
            "blue" => Band::Blue,
            "alpha" => Band::Alpha,
            _ => Band::Other,
        };
    }
    Ok(bands)
}
