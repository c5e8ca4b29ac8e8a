//! Everything that can go wrong, with what to do about it.

use crate::{FORMAT_VERSION, Plan};

/// Why a filter could not be planned, added to, merged, read or written.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message says what its fields are")]
pub enum Error {
    #[error("the capacity must be from 1 to {max:e} keys, not {0}", max = Plan::MAX_CAPACITY)]
    InvalidCapacity(u64),

    #[error("the error rate must be from 1e-12 to 0.5, not {0:?}; 0.01 means 1%")]
    InvalidErrorRate(f64),

    #[error(
        "{keys} keys cannot be held at an error rate of {error_rate:e}, because too many would \
         share a 64-bit hash; raise the rate or split the keys over several filters"
    )]
    RateBeyondHash { keys: u64, error_rate: f64 },

    #[error("a plan needs a capacity or an amount of memory, or both")]
    NothingToPlan,

    #[error("{bytes} bytes are too few for this filter, which needs at least {needed}; allow more")]
    MemoryTooSmall { bytes: u64, needed: u64 },

    #[error(
        "the filter needs {} of memory and only {} is available; lower the capacity, raise the \
         error rate or use a machine with more memory",
        size(*needed), size(*available)
    )]
    OutOfMemory { needed: u64, available: u64 },

    #[error(
        "the filter is full: it is fixed at {capacity} keys and more would break its error rate; \
         build it again with a larger capacity, or let it grow"
    )]
    Full { capacity: u64 },

    #[error(
        "the filter is full: it has grown {0} times and cannot grow again; build it with a larger \
         capacity or expansion"
    )]
    TooManyLayers(u32),

    #[error(
        "the filters cannot be merged because their {what} differs ({ours} and {theirs}); build \
         them with the same capacity, error rate and seed"
    )]
    Mismatch { what: &'static str, ours: String, theirs: String },

    #[error(
        "merged, the filters would have an error rate of {merged:.2e}, too high for the \
         {error_rate:e} that they promise; build each with the capacity of all the keys together"
    )]
    UnionTooFull { merged: f64, error_rate: f64 },

    #[error("the filter cannot be put together: {0}")]
    WrongRegion(&'static str),

    #[error("offset {0} is negative, out of order or past the end of the keys' bytes")]
    InvalidOffset(usize),

    #[error("a rule's name must have 1 to 255 bytes, not {0}")]
    InvalidRuleName(usize),

    #[error("a window must be longer than zero and shorter than 584 years, not {0:?}")]
    InvalidWindow(std::time::Duration),

    #[error("the file holds {found} filter, and {wanted} one is needed here")]
    WrongKind { found: &'static str, wanted: &'static str },

    #[error("not a bloomgate filter file")]
    NotAFilter,

    #[error(
        "the filter file has format version {0} and this build reads up to {FORMAT_VERSION}; \
         use a newer bloomgate"
    )]
    NewerVersion(u32),

    #[error("the filter file is truncated; copy or build it again")]
    Truncated,

    #[error("the filter file is damaged: {0}; copy or build it again")]
    Damaged(&'static str),

    #[error(
        "the filter's keys went through the rule `{0}`, which this crate cannot apply; open it \
         with bloomgate-keys"
    )]
    NeedsRule(String),

    #[error(transparent)]
    Io(#[from] std::io::Error),
}

fn size(bytes: u64) -> String {
    match bytes as f64 {
        bytes if bytes >= 1e9 => format!("{:.1} GB", bytes / 1e9),
        bytes => format!("{:.1} MB", bytes / 1e6),
    }
}
