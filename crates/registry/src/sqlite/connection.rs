//! Opening SQLite connections, and naming their failures.

use std::path::{Path, PathBuf};
use std::time::Duration;

use rusqlite::config::DbConfig;
use rusqlite::{Connection, ErrorCode, OpenFlags, ffi};

use crate::Error;

const LOCK_RETRY: Duration = Duration::from_millis(1);
const LOCK_RETRIES: i32 = 9_000;

/// Why work on a connection failed, before the file's name is added.
#[derive(Debug, thiserror::Error)]
pub(super) enum Failure {
    #[error(transparent)]
    Sqlite(#[from] rusqlite::Error),
    #[error(transparent)]
    Io(#[from] std::io::Error),
    #[error(transparent)]
    Registry(#[from] Error),
    #[error("{0}")]
    Setup(String),
    #[error("{} was moved, replaced or deleted while open; restart bloomgate", .0.display())]
    Moved(PathBuf),
}

pub(super) type SqlResult<T> = std::result::Result<T, Failure>;

impl Failure {
    pub fn at(self, location: &str) -> Error {
        let cause = match &self {
            Self::Sqlite(error) => error.sqlite_error().map(|e| (e.code, e.extended_code.get())),
            Self::Registry(error) => return error.clone(),
            Self::Setup(_) => return Error::Setup(format!("{location}: {self}")),
            Self::Io(_) | Self::Moved(_) => None,
        };
        match cause {
            Some((ErrorCode::DiskFull, _) | (_, ffi::SQLITE_IOERR_SHMSIZE)) => {
                Error::DiskFull(location.into())
            }
            Some((ErrorCode::DatabaseBusy, _)) => Error::Unavailable(format!(
                "{location}: another process has held the database's lock for ten seconds"
            )),
            Some((ErrorCode::ReadOnly, _)) => Error::Setup(format!(
                "{location}: this user must be allowed to write the file, its folder, and any -wal and -shm file beside it"
            )),
            _ => Error::Unavailable(format!("{location}: {self}")),
        }
    }
}

/// Opens a file that exists.
pub(super) fn open(path: &Path) -> SqlResult<Connection> {
    open_with(path, OpenFlags::empty())
}

pub(super) fn open_with(path: &Path, flags: OpenFlags) -> SqlResult<Connection> {
    let flags = flags | OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    let mut connection = Connection::open_with_flags(path, flags)?;
    // Asked before the first read, which would leave files beside it that are read-only too.
    if connection.is_readonly(rusqlite::MAIN_DB)? {
        return Err(
            rusqlite::Error::SqliteFailure(ffi::Error::new(ffi::SQLITE_READONLY), None).into()
        );
    }
    connection.busy_handler(Some(wait_for_lock))?;
    // Our writes log a whole group in one row. The triggers are for other programs.
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_TRIGGER, false)?;
    connection.execute_batch("PRAGMA synchronous = FULL; PRAGMA fullfsync = ON")?;
    if connection.query_row("PRAGMA encoding", [], |row| row.get::<_, String>(0))? != "UTF-8" {
        return Err(Failure::Setup("the database must be in UTF-8".into()));
    }
    Ok(connection)
}

/// SQLite's own handler backs off to 100 ms, and would miss the gaps between an import's transactions.
fn wait_for_lock(retries: i32) -> bool {
    std::thread::sleep(LOCK_RETRY);
    retries < LOCK_RETRIES
}

pub(super) fn schema_version(connection: &Connection) -> SqlResult<i64> {
    Ok(connection.prepare_cached("PRAGMA schema_version")?.query_row([], |row| row.get(0))?)
}

/// `Connection::table_exists` asks the cached schema, which misses what another process has just made.
pub(super) fn has_table(connection: &Connection, name: &str) -> SqlResult<bool> {
    let query = "SELECT 1 FROM sqlite_schema WHERE type = 'table' AND name = ?1 COLLATE NOCASE";
    Ok(connection.prepare_cached(query)?.exists([name])?)
}

pub(super) fn is_in_wal_mode(connection: &Connection) -> SqlResult<bool> {
    // A read makes SQLite look, and open the log's index.
    schema_version(connection)?;
    Ok(connection.query_row("PRAGMA journal_mode", [], |row| row.get::<_, String>(0))? == "wal")
}

pub(super) fn enter_wal_mode(connection: &Connection) -> SqlResult<()> {
    let enter = || connection.query_row("PRAGMA journal_mode = WAL", [], |_| Ok(()));
    // Beside another writer, SQLite can fail this without calling the busy handler.
    let started = std::time::Instant::now();
    while let Err(error) = enter() {
        if error.sqlite_error_code() != Some(ErrorCode::DatabaseBusy)
            || started.elapsed() > LOCK_RETRY * LOCK_RETRIES as u32
        {
            return Err(error.into());
        }
        std::thread::sleep(LOCK_RETRY);
    }
    if !is_in_wal_mode(connection)? {
        return Err(Failure::Setup(
            "SQLite cannot keep a write-ahead log here; use a local disk".into(),
        ));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// No kill can tell a commit that was synced from one that was not.
    #[test]
    fn every_commit_is_synced() {
        let folder = tempfile::tempdir().unwrap();
        let connection =
            open_with(&folder.path().join("a"), OpenFlags::SQLITE_OPEN_CREATE).unwrap();
        enter_wal_mode(&connection).unwrap();
        assert_eq!(connection.query_row("PRAGMA synchronous", [], |row| row.get(0)), Ok(2));
    }
}
