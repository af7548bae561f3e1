use std::fmt::Display;

use bytes::Bytes;
use prost::Message;
use tonic::{Code, Status};

use crate::{FailureKind, wire};

/// Longer texts are cut on the wire, so that no failure is too large to report.
const TEXT_BYTES: usize = 16 << 10;

/// How a job or a task ended.
pub type Outcome = Result<Bytes, Failure>;

/// An error that keeps its kind and its hint from a worker's slot to the user's terminal.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Failure {
    pub kind: FailureKind,
    pub message: String,
    pub hint: Option<String>,
}

impl Failure {
    /// What the user gave is at fault.
    pub fn input(message: impl Display) -> Self {
        Self::new(FailureKind::Input, message)
    }

    /// The work went wrong and would do so again.
    pub fn failed(message: impl Display) -> Self {
        Self::new(FailureKind::Failed, message)
    }

    /// Another try may work.
    pub fn transient(message: impl Display) -> Self {
        Self::new(FailureKind::Transient, message)
    }

    /// Describes the caught panic of `what`.
    pub fn panicked(what: &str, payload: &(dyn std::any::Any + Send)) -> Self {
        let formatted = payload.downcast_ref::<String>().map(String::as_str);
        let reason = formatted.or(payload.downcast_ref::<&str>().copied()).unwrap_or("no reason given");
        Self::failed(format!("{what} panicked: {reason}")).with_hint("this is a bug in Arbora")
    }

    #[must_use]
    pub fn with_hint(self, hint: impl Display) -> Self {
        Self { hint: Some(hint.to_string()), ..self }
    }

    pub fn is_transient(&self) -> bool {
        self.kind == FailureKind::Transient
    }

    fn new(kind: FailureKind, message: impl Display) -> Self {
        Self { kind, message: message.to_string(), hint: None }
    }
}

impl From<arbora_store::Error> for Failure {
    fn from(error: arbora_store::Error) -> Self {
        use arbora_store::Error;
        match error {
            Error::Unusable { .. } | Error::Unreadable { .. } => Self::input(error),
            Error::Missing(_) | Error::Corrupted(_) => {
                Self::failed(error).with_hint("run the command again to replace it")
            }
            Error::NotAllowed(_) => {
                Self::input(error).with_hint("start the workers with --allow FOLDER or URL")
            }
            Error::Changed(_) => Self::input(error).with_hint("run the command again to start afresh"),
            Error::Backend(_) => Self::failed(error),
            Error::Unreachable { .. } => Self::transient(error),
        }
    }
}

impl From<Failure> for wire::Failure {
    fn from(failure: Failure) -> Self {
        let cut = |mut text: String| {
            text.truncate(text.floor_char_boundary(TEXT_BYTES));
            text
        };
        Self { kind: failure.kind.into(), message: cut(failure.message), hint: failure.hint.map(cut) }
    }
}

impl From<wire::Failure> for Failure {
    fn from(failure: wire::Failure) -> Self {
        Self { kind: failure.kind(), message: failure.message, hint: failure.hint }
    }
}

impl From<Outcome> for wire::Outcome {
    fn from(outcome: Outcome) -> Self {
        match outcome {
            Ok(result) => Self { result, failure: None },
            Err(failure) => Self { result: Bytes::new(), failure: Some(failure.into()) },
        }
    }
}

impl From<wire::Outcome> for Outcome {
    fn from(outcome: wire::Outcome) -> Self {
        outcome.failure.map_or(Ok(outcome.result), |failure| Err(failure.into()))
    }
}

impl From<Failure> for Status {
    fn from(failure: Failure) -> Self {
        let code = match failure.kind {
            FailureKind::Input => Code::InvalidArgument,
            FailureKind::Failed => Code::Internal,
            FailureKind::Transient => Code::Unavailable,
        };
        let failure = wire::Failure::from(failure);
        Self::with_details(code, &failure.message, failure.encode_to_vec().into())
    }
}

impl From<Status> for Failure {
    fn from(status: Status) -> Self {
        if !status.details().is_empty()
            && let Ok(failure) = wire::Failure::decode(status.details())
        {
            return failure.into();
        }
        match status.code() {
            Code::Unimplemented | Code::OutOfRange => {
                Self::failed(format!("the coordinator did not understand a call: {}", status.message()))
                    .with_hint("check that both ends run the same version of Arbora")
            }
            _ => Self::transient(format!("lost the connection to the coordinator: {}", status.message())),
        }
    }
}
