//! Tells with one memory read whether any process has committed.
//!
//! `PRAGMA data_version` says the same, but takes and drops a file lock to do it, which would be a
//! large part of a check. Every commit rewrites the header of the WAL index, which all connections
//! share through memory, before it returns. Its layout is part of SQLite's documented file format:
//! <https://www.sqlite.org/walformat.html>.

use std::ffi::c_void;
use std::num::NonZeroU64;
use std::ptr::null_mut;
use std::sync::Mutex;
use std::sync::atomic::{AtomicPtr, AtomicU64, Ordering};

use rusqlite::{Connection, ffi};

use super::connection::SqlResult;

const REGION_BYTES: i32 = 32_768;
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
    pub fn new(connection: Connection) -> SqlResult<Self> {
        // A read makes SQLite open the index.
        connection.query_row("PRAGMA schema_version", [], |_| Ok(()))?;
        let mut file: *mut ffi::sqlite3_file = null_mut();
        let mut region = null_mut();
        // SAFETY: the handle is open and ours alone. The opcode writes one pointer to the open file,
        // whose methods are SQLite's own; `xShmMap` without `extend` only returns what is there.
        unsafe {
            let (handle, opcode) = (connection.handle(), ffi::SQLITE_FCNTL_FILE_POINTER);
            ffi::sqlite3_file_control(handle, c"main".as_ptr(), opcode, (&raw mut file).cast());
            let methods = file.as_ref().and_then(|file| file.pMethods.as_ref());
            if let Some(map) = methods.filter(|m| m.iVersion >= 2).and_then(|m| m.xShmMap) {
                map(file, 0, REGION_BYTES, 0, &raw mut region);
            }
        }
        Ok(Self { region: AtomicPtr::new(region), _connection: Mutex::new(connection) })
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
