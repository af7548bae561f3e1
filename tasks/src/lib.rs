//! What a worker can be asked to compute. A task kind is a spec, its output, and a pure function between.

mod blob;
pub mod codec;
mod error;
pub mod explain;
pub mod features;
pub mod fold;
pub mod images;
pub mod maps;
pub mod markers;
pub mod networks;
pub mod outlines;
pub mod points;
pub mod predict;
mod runner;
pub mod series;
pub mod source;
pub mod tsne;
pub mod views;

use arbora_store::Digest;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

pub use blob::{Blob, EncodedBlob, Values, in_order};
pub use error::{Error, Result};
pub use runner::{Site, Tasks};

pub trait Task: Into<AnyTask> + Send + 'static {
    type Output: Serialize + DeserializeOwned + Send;

    /// Whether it takes milliseconds, so that a round trip between two of them would show.
    const BRIEF: bool = false;

    /// Whether its output, and the blobs that the output names, are stored so that a resumed job does not run it again.
    const STORED: bool = false;

    /// How many slots of one worker it could keep busy. The site's kernels run on as many as it got: those
    /// that no other task wanted, and at least one. Its output must not depend on that.
    fn slots(&self) -> usize {
        1
    }

    /// What it keeps in a worker's memory for later tasks, which should then go to that worker.
    fn shard(&self) -> Result<Option<Digest>> {
        Ok(None)
    }

    /// If a GPU can run it together with others: what they must have in common, and about how many bytes it needs.
    fn lane(&self) -> Result<Option<(Digest, u64)>> {
        Ok(None)
    }

    fn run(self, site: &Site) -> Result<Self::Output>;
}

/// What a model has learned, and where its recipe had to give way to the data.
#[derive(Serialize, Deserialize)]
pub struct Trained {
    pub arrays: Blob<arbora_learn::Arrays>,
    pub notes: Vec<String>,
}

/// Declares an enum that can carry any of several kinds over the wire.
#[macro_export]
macro_rules! any_of {
    ($(#[$meta:meta])* $any:ident, $each:ident: $($module:ident::$kind:ident),* $(,)?) => {
        $(#[$meta])*
        #[derive(Serialize, Deserialize)]
        pub enum $any {
            $($kind(Box<$module::$kind>)),*
        }

        $(impl From<$module::$kind> for $any {
            fn from(kind: $module::$kind) -> Self {
                Self::$kind(Box::new(kind))
            }
        })*

        /// Evaluates the body with the name bound to whichever kind the value holds.
        macro_rules! $each {
            ($value:expr, |$name:ident| $body:expr) => {
                match $value {
                    $($any::$kind(boxed) => {
                        let $name = *boxed;
                        $body
                    })*
                }
            };
        }
    };
}

any_of! {
    /// Every kind of task.
    AnyTask, with_task:
    explain::FindIdeals,
    explain::FindRelevance,
    features::FeatureMoments,
    features::FitLinearSvm,
    features::HingeStep,
    fold::SeriesFold,
    outlines::Trace,
    maps::Calibrate,
    maps::DescribeRaster,
    maps::FindRasters,
    maps::FitMember,
    maps::LearnFilters,
    maps::PlacePlots,
    maps::PlaceTruth,
    maps::ScanBlock,
    maps::SettleBlock,
    maps::SurveyLabels,
    markers::ClusterStrokes,
    markers::ReduceCandidates,
    networks::Assemble,
    networks::FitNetwork,
    networks::ScoreImages,
    points::ClusterStep,
    points::PointMoments,
    predict::Score,
    series::FitSeries,
    tsne::Embed,
    source::ListSources,
    views::MapImages,
    views::ViewNetwork,
}

impl AnyTask {
    fn run(self, site: &Site) -> Result<bytes::Bytes> {
        with_task!(self, |task| codec::encode(&task.run(site)?))
    }
}
