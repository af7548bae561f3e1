use std::fmt::{self, Display};

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A [`Problem`], and the file that has it.
#[derive(Debug, thiserror::Error)]
pub struct Error {
    place: Option<String>,
    problem: Box<Problem>,
}

#[derive(Debug, thiserror::Error)]
pub enum Problem {
    #[error(transparent)]
    File(#[from] arbora_formats::Error),
    #[error(transparent)]
    Io(#[from] std::io::Error),
    #[error("not a readable {format}: {cause}")]
    Malformed { format: &'static str, cause: String },
    #[error("cannot be written: {0}")]
    Unwritable(String),
    #[error("holds no rasters")]
    NoRasters,
    #[error("a strip or tile of {0} bytes is over the limit of {1}")]
    ChunkTooLarge(usize, usize),
    #[error("its coordinate system is not supported: {0}")]
    UnsupportedCrs(String),
    #[error("its pixels vary in size on the ground by more than a tenth")]
    UnevenPixels,
    #[error("the name does not end in {0}")]
    UnknownExtension(&'static str),
    #[error("no columns hold coordinates")]
    NoCoordinates,
    #[error("holds several layers: {}", .0.join(", "))]
    SeveralLayers(Vec<String>),
    #[error("it names no coordinate system, and lies on the rasters both as {0} and as {1}")]
    AmbiguousCrs(&'static str, &'static str),
    #[error("none of its features lies on a raster")]
    OffRasters,
    #[error("its features lie on a raster only with x and y swapped")]
    SwappedAxes,
    #[error("({0}, {1}) is not a place in its coordinate system")]
    Nowhere(f64, f64),
}

impl Error {
    /// Why the bytes could not be had, if that is the problem rather than what they hold.
    pub fn io_cause(&self) -> Option<&std::io::Error> {
        if let Problem::Io(cause) = &*self.problem { Some(cause) } else { None }
    }

    pub fn hint(&self) -> Option<String> {
        use Problem::*;
        let hint = match &*self.problem {
            File(error) => return error.hint(),
            NoRasters => "name GeoTIFF files, or a folder of them",
            ChunkTooLarge(..) => "rewrite it in tiles: gdal_translate -of COG IN.tif OUT.tif",
            UnsupportedCrs(_) | UnevenPixels => "reproject it to its UTM zone, with gdalwarp or ogr2ogr",
            NoCoordinates => "name them lon and lat, x and y, or xmin, ymin, xmax and ymax",
            SeveralLayers(_) => "name one, as FILE.gpkg:LAYER",
            AmbiguousCrs(..) => "pass --crs EPSG:CODE, or --crs pixels",
            OffRasters => {
                "check that they show the same place; --crs names the system of files that state none"
            }
            SwappedAxes => "make x, or the first coordinate, the longitude, easting or column",
            Nowhere(..) => "check the file's coordinate system, and that x or longitude comes first",
            _ => return None,
        };
        Some(hint.to_owned())
    }
}

impl Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match (&self.place, &*self.problem) {
            (None, problem) | (_, problem @ Problem::File(_)) => problem.fmt(formatter),
            (Some(place), problem) => write!(formatter, "{place}: {problem}"),
        }
    }
}

impl<P: Into<Problem>> From<P> for Error {
    fn from(problem: P) -> Self {
        Self { place: None, problem: Box::new(problem.into()) }
    }
}

/// For `map_err`.
pub(crate) fn malformed<C: ToString>(format: &'static str) -> impl Fn(C) -> Error {
    move |cause| Problem::Malformed { format, cause: cause.to_string() }.into()
}

pub(crate) fn unwritable(cause: impl ToString) -> Error {
    Problem::Unwritable(cause.to_string()).into()
}

/// Adds a place to an error on its way up. The innermost place is the most exact, so it stays.
pub(crate) trait Locate<T> {
    fn at(self, place: impl Display) -> Result<T>;
}

impl<T, E: Into<Error>> Locate<T> for Result<T, E> {
    fn at(self, place: impl Display) -> Result<T> {
        let or_this = |known: Option<String>| known.or_else(|| Some(place.to_string()));
        self.map_err(Into::into).map_err(|error| Error { place: or_this(error.place), ..error })
    }
}
