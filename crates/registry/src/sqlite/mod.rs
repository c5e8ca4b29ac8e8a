//! Registries in SQLite files, which other processes may use at the same time.

mod attached;
mod backup;
mod commit_mark;
mod connection;
mod log;
mod owned;
mod storage;
mod vfs;

pub(crate) use attached::Attached;
pub(crate) use owned::Owned;

/// Keys that a scan passes on at once.
const SCAN_KEYS: usize = 32_768;
const SCAN_BYTES: usize = 4 << 20;
const SAMPLE_KEYS: usize = 500;
pub use backup::back_up_sqlite;
