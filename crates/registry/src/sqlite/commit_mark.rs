//! Tells with one memory read whether any process has committed.
//!
//! `PRAGMA data_version` says the same, but takes and drops a file lock to do it, which would be a
//! large part of a check. Every commit rewrites the header of the WAL index, which all connections
//! share through memory, before it returns. Its layout is part of SQLite's documented file format:
//! <https://www.sqlite.org/walformat.html>.

use std::ffi::c_void;
use std::num::NonZeroU64;
use std::sync::atomic::{AtomicPtr, AtomicU64, Ordering};

use parking_lot::Mutex;
use rusqlite::Connection;

use super::vfs;

/// The checksum of the header's first copy, which a commit writes last. It covers the change counter
/// and the checksum of the last frame.
const CHECKSUM_OFFSET: usize = 40;

pub(super) struct CommitMark {
    /// Null where the platform does not map the index.
    region: AtomicPtr<c_void>,
    /// Keeps the region mapped, and the database in WAL mode.
    _connection: Mutex<Connection>,
}

impl CommitMark {
    /// `connection` must have read from a database in WAL mode.
    pub fn new(connection: Connection) -> Self {
        Self {
            region: AtomicPtr::new(vfs::wal_index(&connection)),
            _connection: Mutex::new(connection),
        }
    }

    pub fn read(&self) -> Option<NonZeroU64> {
        let region = self.region.load(Ordering::Relaxed);
        if region.is_null() {
            return None;
        }
        // SAFETY: the region is page-aligned and stays mapped while `_connection` is open. A read
        // that overlaps a commit may see a mixed value, which only causes a poll.
        let checksum = unsafe { AtomicU64::from_ptr(region.byte_add(CHECKSUM_OFFSET).cast()) };
        NonZeroU64::new(checksum.load(Ordering::SeqCst))
    }
}
