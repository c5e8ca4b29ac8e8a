//! SQLite's own handle on the database file, for what SQL cannot do.
//!
//! Opening the file again is no way round this: closing any descriptor of it drops all of the
//! process's locks on it.

use std::ffi::{c_int, c_void};
use std::ptr::null_mut;

use rusqlite::{Connection, ffi};

const INDEX_REGION_BYTES: c_int = 32_768;

/// The open file and its methods, both valid while `connection` is.
fn open_file(
    connection: &Connection,
) -> Option<(*mut ffi::sqlite3_file, &ffi::sqlite3_io_methods)> {
    let mut file: *mut ffi::sqlite3_file = null_mut();
    // SAFETY: the handle is open and no other thread has it. The opcode writes a pointer to the file,
    // which SQLite keeps until the connection closes.
    unsafe {
        let (handle, opcode) = (connection.handle(), ffi::SQLITE_FCNTL_FILE_POINTER);
        ffi::sqlite3_file_control(handle, c"main".as_ptr(), opcode, (&raw mut file).cast());
        Some((file, file.as_ref()?.pMethods.as_ref()?))
    }
}

/// Says whether the sync succeeded.
pub(super) fn sync(connection: &Connection) -> bool {
    let sync = open_file(connection).and_then(|(file, methods)| Some((file, methods.xSync?)));
    // SAFETY: the method is called on its own file, as SQLite calls it.
    sync.is_none_or(|(file, sync)| unsafe { sync(file, ffi::SQLITE_SYNC_NORMAL) } == ffi::SQLITE_OK)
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
