use std::fmt::Display;

use arbora_proto::Failure;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A [`Failure`] that the errors of `learn` and `formats`, which know nothing of the cluster, turn into.
#[derive(Debug)]
pub struct Error(pub Failure);

const OUT_OF_MEMORY_HINT: &str =
    "the GPU is out of memory: use a smaller model, batch or --shard-rows, or --device cpu";

impl Error {
    pub(crate) fn is_out_of_memory(&self) -> bool {
        self.0.hint.as_deref() == Some(OUT_OF_MEMORY_HINT)
    }

    pub fn input(message: impl Display) -> Self {
        Self(Failure::input(message))
    }

    pub fn failed(message: impl Display) -> Self {
        Self(Failure::failed(message))
    }

    #[must_use]
    pub fn with_hint(self, hint: impl Display) -> Self {
        Self(self.0.with_hint(hint))
    }

    /// Says where it happened.
    #[must_use]
    pub fn at(self, place: impl Display) -> Self {
        Self(Failure { message: format!("{place}: {}", self.0.message), ..self.0 })
    }
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        Self(failure)
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        error.0
    }
}

impl From<arbora_learn::Error> for Error {
    fn from(error: arbora_learn::Error) -> Self {
        if let arbora_learn::Error::Reading(cause) = &error
            && let Some(failure) = cause.downcast_ref::<Failure>()
        {
            return Self(failure.clone());
        }
        let failure = if error.is_bad_input() { Failure::input(&error) } else { Failure::failed(&error) };
        let hint = if error.is_out_of_memory() { Some(OUT_OF_MEMORY_HINT) } else { error.hint() };
        Self(Failure { hint: hint.map(str::to_owned), ..failure })
    }
}

/// For a trip through `learn` and back, with its kind and its hint.
impl From<Error> for arbora_learn::Error {
    fn from(error: Error) -> Self {
        Self::Reading(Box::new(error.0))
    }
}

impl From<arbora_formats::Error> for Error {
    fn from(error: arbora_formats::Error) -> Self {
        Self(Failure { hint: error.hint(), ..Failure::input(&error) })
    }
}

impl From<arbora_geo::Error> for Error {
    fn from(error: arbora_geo::Error) -> Self {
        // A failure of the cluster's own, met while reading, keeps its kind.
        let failure = error.io_cause().and_then(|cause| cause.get_ref()?.downcast_ref::<Failure>().cloned());
        Self(failure.unwrap_or_else(|| Failure { hint: error.hint(), ..Failure::input(&error) }))
    }
}

impl From<arbora_learn::TensorError> for Error {
    fn from(error: arbora_learn::TensorError) -> Self {
        arbora_learn::Error::from(error).into()
    }
}

impl From<ndarray::ShapeError> for Error {
    fn from(error: ndarray::ShapeError) -> Self {
        arbora_learn::Error::from(error).into()
    }
}
