//! Everything that can go wrong with a list as a whole.

use std::io;

use crate::FORMAT_VERSION;

/// Why a list could not be built, read or written.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message says what it is")]
pub enum Error {
    #[error("the entries take more than 2 GiB; split them over several lists")]
    TooLarge,

    #[error("the error rate must be from 1e-9 to 0.5, not {0:?}")]
    InvalidErrorRate(f64),

    #[error("it was built with --filter-only, so it has no entries to read")]
    FilterOnly,

    #[error("not a bloomgate blocklist file; `bloomgate blocklist build` makes one from a list")]
    NotAList,

    #[error(
        "the blocklist file has format version {0} and this build reads up to {FORMAT_VERSION}; \
         use a newer bloomgate"
    )]
    NewerVersion(u32),

    #[error("the blocklist file is truncated; copy or build it again")]
    Truncated,

    #[error("the blocklist file is damaged in its {0}; copy or build it again")]
    Damaged(&'static str),

    #[error(transparent)]
    Filter(bloomgate_filter::Error),

    #[error(transparent)]
    Io(#[from] io::Error),
}

impl From<bloomgate_filter::Error> for Error {
    fn from(error: bloomgate_filter::Error) -> Self {
        match error {
            bloomgate_filter::Error::Io(cause) => Self::Io(cause),
            other => Self::Filter(other),
        }
    }
}
