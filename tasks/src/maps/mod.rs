//! Tasks on rasters: learning a detector from labelled ground, and mapping in blocks.

mod annotations;
mod detector;
mod drawn;
mod labels;
mod plots;
mod rasters;
mod scan;
mod settle;
mod sheet;
mod survey;
mod truth;
mod worksite;

pub use annotations::{CLASS_FIELDS, Drawing};
pub use detector::{Calibrate, FitMember, LearnFilters};
pub use plots::{PlacePlots, Plot, PlotCount};
pub use rasters::{DescribeRaster, FindRasters, RasterFile, Surveyed};
pub use scan::{Findings, ScanBlock, Scanned, Thumbnail};
pub use settle::{Harvest, Nearby, SettleBlock, Tree};
pub use sheet::Sheet;
pub use survey::{Annotations, Survey, SurveyLabels};
pub use truth::{PlaceTruth, Truth};
pub use worksite::Worksite;
