pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    RecipeSyntax(#[from] toml::de::Error),
    #[error("`{setting}` is {value}, but must be from {least} to {most}")]
    SettingOutOfRange { setting: &'static str, value: String, least: String, most: String },
    #[error("`{setting}` is {value}, but must be a multiple of {of}")]
    NotAMultiple { setting: &'static str, value: usize, of: usize },
    #[error("`{model}` has no `{head}` head")]
    UnsupportedHead { model: &'static str, head: crate::Head },
    #[error("`{model}` is not a model of series")]
    NotForSeries { model: &'static str },
    #[error("`{model}` is not a model of images")]
    NotForImages { model: &'static str },
    #[error("{0}")]
    Architecture(String),
    #[error("`{model}` does not start from pretrained `weights`")]
    MisplacedWeights { model: &'static str },
    #[error("the pretrained weights do not fit the model: {0}")]
    UnfitWeights(String),
    #[error("the model would hold {values} values, and the limit is {limit}")]
    TooLarge { values: usize, limit: usize },
    #[error("layer {layer} leaves nothing of images of {width} × {height} pixels")]
    ImagesTooSmall { layer: usize, width: usize, height: usize },
    #[error("layer {layer} has {filters} filters, too few to share among {labels} marker labels")]
    TooFewFilters { layer: usize, filters: usize, labels: usize },
    #[error("the marked patches of layer {layer} are all alike, so they give no filter")]
    FeaturelessMarkers { layer: usize },
    #[error("the training rows hold fewer than two classes")]
    OneClass,
    #[error("the labelled area has too little ground between its trees to learn the background from")]
    TooLittleGround,
    #[error(
        "the labels on imaged ground of the labelled area are too few, or too close together, to hold any out"
    )]
    TooFewTrees,
    #[error("{rows} rows cannot make {folds} folds")]
    TooFewRows { rows: usize, folds: usize },
    #[error("{groups} groups that may be tested cannot make {folds} folds")]
    TooFewGroups { groups: usize, folds: usize },
    #[error("{wanted} rows are wanted for training and validation, but there are {available}")]
    TooFewToDraw { wanted: usize, available: usize },
    #[error("no row is left to test")]
    NothingToTest,
    #[error("training diverged in epoch {epoch}: the loss is no longer finite")]
    Diverged { epoch: usize },
    #[error("the values are too large for single-precision arithmetic")]
    Overflow,
    #[error("`{0}` is missing or has the wrong shape")]
    Malformed(String),
    /// What kept a caller's [`ImageDataset`](crate::flim::ImageDataset) from being read.
    #[error(transparent)]
    Reading(Box<dyn std::error::Error + Send + Sync>),
    #[error("the job was cancelled")]
    Cancelled,
    #[error(transparent)]
    Tensor(#[from] candle_core::Error),
    #[error(transparent)]
    Shape(#[from] ndarray::ShapeError),
}

impl Error {
    /// Whether the user's files or settings are at fault, rather than the run.
    pub fn is_bad_input(&self) -> bool {
        !matches!(self, Self::Diverged { .. } | Self::Cancelled | Self::Tensor(_) | Self::Shape(_))
    }

    /// Whether a GPU could not allocate memory.
    pub fn is_out_of_memory(&self) -> bool {
        matches!(self, Self::Tensor(cause) if arbora_kernels::is_out_of_memory(cause))
    }

    pub fn hint(&self) -> Option<&'static str> {
        Some(match self {
            Self::TooLarge { .. } => "use narrower layers, longer strides, smaller batches or smaller input",
            Self::ImagesTooSmall { .. } => {
                "use a recipe with smaller kernels, smaller strides or fewer layers"
            }
            Self::TooFewFilters { .. } => "raise `filters` in the recipe",
            Self::FeaturelessMarkers { .. } => "draw markers over places that differ in colour or texture",
            Self::MisplacedWeights { .. } => "use vgg-ft or vgg-fe, or leave the weights out",
            Self::UnfitWeights(_) => {
                "use VGG weights without batch norm, from timm or torchvision, on RGB or grey images"
            }
            Self::TooLittleGround | Self::TooFewTrees => {
                "label more trees over a larger --area, and check that --crown is not too large"
            }
            Self::TooFewRows { .. } => "lower --folds",
            Self::TooFewGroups { .. } => "lower --folds; a group with a marked image is never tested",
            Self::TooFewToDraw { .. } => "lower --train-rows or --validation-rows",
            Self::NothingToTest => "keep some rows for testing, other than marked images",
            Self::Diverged { .. } => "lower `rate` in the recipe",
            Self::Overflow => "rescale the data",
            _ => return None,
        })
    }
}
