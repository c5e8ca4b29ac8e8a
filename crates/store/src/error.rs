//! Everything that can go wrong, with what to do about it.

use std::io;
use std::sync::Arc;

use bloomgate_keys::{RejectedInBatch, UnknownRule};
use bloomgate_units::size;

use crate::MAX_NAME_BYTES;

/// A result with this crate's [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a store could not be opened, or a call on it failed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message says what its fields are")]
pub enum Error {
    #[error("no filter has this name")]
    NotFound,

    #[error("a filter of this name exists")]
    Exists,

    #[error("a name may be {MAX_NAME_BYTES} bytes at most, not {0}")]
    NameTooLong(usize),

    #[error("the filter is full, and does not grow; make a larger one")]
    Full,

    #[error(transparent)]
    CannotGrow(bloomgate_filter::Error),

    #[error(transparent)]
    Rejected(#[from] RejectedInBatch),

    #[error(
        "this needs {}, and the filters have taken {} of their limit of {}; remove some, or raise \
         memory_limit",
        size(*needed), size(*used), size(*limit)
    )]
    MemoryLimit { needed: u64, used: u64, limit: u64 },

    #[error("the filters cannot be merged, because {0}")]
    Unmergeable(&'static str),

    #[error("{0}")]
    Dump(&'static str),

    #[error("this is too much to copy, merge or load in a transaction; do it outside")]
    TooLargeForTransaction,

    #[error(transparent)]
    UnknownRule(#[from] UnknownRule),

    #[error(transparent)]
    Filter(bloomgate_filter::Error),

    #[error("the disk has failed a write ({0}), and no filter can change until a restart")]
    Failed(Arc<str>),

    #[error("another process is using these filters")]
    Locked,

    #[error("{file} is damaged: {problem}; restore the folder from a backup")]
    Damaged { file: String, problem: String },

    #[error("the filters have format version {0}; use a newer bloomgate")]
    NewerVersion(u32),

    #[error(transparent)]
    Io(#[from] io::Error),
}

/// An add that ended early. The first `done` keys are in, and have their answers.
#[derive(Debug, thiserror::Error)]
#[error("{error}")]
#[allow(missing_docs, reason = "the struct's comment says what they are")]
pub struct Stopped {
    pub done: usize,
    pub error: Error,
}

impl Error {
    pub(crate) fn damaged(file: &str, problem: impl ToString) -> Self {
        Self::Damaged { file: file.into(), problem: problem.to_string() }
    }

    /// What this error means when it comes from reading the store's own `file`.
    pub(crate) fn in_file(self, file: &str) -> Self {
        match self {
            Self::Io(error) if error.kind() == io::ErrorKind::NotFound => {
                Self::damaged(file, "it is missing")
            }
            Self::Io(error) => io::Error::new(error.kind(), format!("{file}: {error}")).into(),
            Self::Filter(bloomgate_filter::Error::OutOfMemory { .. }) => self,
            Self::Filter(_) | Self::UnknownRule(_) | Self::NotFound => Self::damaged(file, self),
            other => other,
        }
    }
}

impl From<bloomgate_filter::Error> for Error {
    fn from(error: bloomgate_filter::Error) -> Self {
        match error {
            bloomgate_filter::Error::Io(error) => Self::Io(error),
            error => Self::Filter(error),
        }
    }
}

impl From<Error> for Stopped {
    fn from(error: Error) -> Self {
        Self { done: 0, error }
    }
}
