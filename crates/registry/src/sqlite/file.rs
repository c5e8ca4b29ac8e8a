//! SQLite's own handle on the database file, for what SQL cannot do.
//!
//! Opening the file again is no way round this: closing any descriptor of it drops all of the
//! process's locks on it.

use std::ffi::{c_int, c_void};
use std::ptr::null_mut;

use rusqlite::{Connection, ffi};

use super::connection::{Failure, SqlResult};

const INDEX_REGION_BYTES: c_int = 32_768;

/// Asks the file for a value, which stays `unanswered` where the opcode is not implemented.
///
/// # Safety
/// `opcode` must write one `T`.
unsafe fn control<T>(connection: &Connection, opcode: c_int, unanswered: T) -> T {
    let mut value = unanswered;
    // SAFETY: the handle is open, no other thread has it, and `value` is what the opcode writes.
    unsafe {
        ffi::sqlite3_file_control(
            connection.handle(),
            c"main".as_ptr(),
            opcode,
            (&raw mut value).cast(),
        )
    };
    value
}

/// The open file and its methods, both valid while `connection` is.
fn open_file(
    connection: &Connection,
) -> Option<(*mut ffi::sqlite3_file, &ffi::sqlite3_io_methods)> {
    // SAFETY: this opcode writes a pointer to the file, which SQLite keeps until the connection closes.
    unsafe {
        let file: *mut ffi::sqlite3_file =
            control(connection, ffi::SQLITE_FCNTL_FILE_POINTER, null_mut());
        Some((file, file.as_ref()?.pMethods.as_ref()?))
    }
}

/// Whether the file's name no longer leads to it.
pub(super) fn has_moved(connection: &Connection) -> bool {
    // SAFETY: this opcode writes one int.
    unsafe { control::<c_int>(connection, ffi::SQLITE_FCNTL_HAS_MOVED, 0) != 0 }
}

pub(super) fn sync(connection: &Connection) -> SqlResult<()> {
    let sync = open_file(connection).and_then(|(file, methods)| Some((file, methods.xSync?)));
    // SAFETY: the method is called on its own file, as SQLite calls it.
    match sync.map(|(file, sync)| unsafe { sync(file, ffi::SQLITE_SYNC_NORMAL) }) {
        None | Some(ffi::SQLITE_OK) => Ok(()),
        Some(_) => Err(Failure::SyncFailed),
    }
}

/// The start of the shared WAL index, which stays mapped while `connection` is open. It is null until
/// the connection has read something, and where the platform maps none.
pub(super) fn wal_index(connection: &Connection) -> *mut c_void {
    let mut region = null_mut();
    if let Some((file, methods)) =
        open_file(connection).filter(|(_, methods)| methods.iVersion >= 2)
        && let Some(map) = methods.xShmMap
    {
        // SAFETY: the method is called on its own file. Without `extend` it only returns what is there.
        unsafe { map(file, 0, INDEX_REGION_BYTES, 0, &raw mut region) };
    }
    region
}
