//! Opening SQLite connections, and naming their failures.

use std::path::Path;
use std::time::Duration;

use parking_lot::{Mutex, MutexGuard};
use rusqlite::config::DbConfig;
use rusqlite::{Connection, ErrorCode, OpenFlags, ffi};

use super::file;
use crate::Error;

const LOCK_RETRY: Duration = Duration::from_micros(500);
const LOCK_RETRIES: i32 = 20_000;

/// Why work on a connection failed, before the file's name is added.
#[derive(Debug, thiserror::Error)]
pub(super) enum Failure {
    #[error(transparent)]
    Sqlite(#[from] rusqlite::Error),
    #[error("cannot start a thread: {0}")]
    Thread(#[from] std::io::Error),
    #[error("{0}")]
    Setup(String),
    #[error("the file was moved, replaced or deleted while open; restart bloomgate")]
    Moved,
    #[error(
        "the disk failed to store a write; what was acknowledged is safe, so mend the disk and restart bloomgate"
    )]
    SyncFailed,
}

pub(super) type SqlResult<T> = std::result::Result<T, Failure>;

impl Failure {
    pub fn at(self, location: &str) -> Error {
        let cause = match &self {
            Self::Sqlite(error) => error.sqlite_error().map(|e| (e.code, e.extended_code.get())),
            Self::Setup(_) => return Error::Setup(format!("{location}: {self}")),
            Self::Thread(_) | Self::Moved | Self::SyncFailed => None,
        };
        match cause {
            Some((ErrorCode::DiskFull, _) | (_, ffi::SQLITE_IOERR_SHMSIZE)) => {
                Error::DiskFull(location.into())
            }
            Some((ErrorCode::DatabaseBusy, _)) => Error::Unavailable(format!(
                "{location}: another process has held the database's lock for ten seconds"
            )),
            _ => Error::Unavailable(format!("{location}: {self}")),
        }
    }
}

pub(super) fn open(path: &Path) -> SqlResult<Connection> {
    // Without SQLITE_OPEN_URI, so that a path is only ever a path.
    let flags = OpenFlags::SQLITE_OPEN_READ_WRITE
        | OpenFlags::SQLITE_OPEN_CREATE
        | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    let mut connection = Connection::open_with_flags(path, flags)?;
    connection.busy_handler(Some(wait_for_lock))?;
    // Our writes log a whole group in one row. The triggers are for other programs.
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_TRIGGER, false)?;
    connection.execute_batch("PRAGMA synchronous = FULL; PRAGMA fullfsync = ON")?;
    // Counts only for a new file. A claim writes a whole page twice, so a smaller one is faster.
    connection.execute_batch("PRAGMA page_size = 2048")?;
    if connection.query_row("PRAGMA encoding", [], |row| row.get::<_, String>(0))? != "UTF-8" {
        return Err(Failure::Setup("the database must be in UTF-8".into()));
    }
    enter_wal_mode(&connection)?;
    Ok(connection)
}

/// SQLite's own handler backs off to 100 ms, and would miss the gaps between an import's transactions.
fn wait_for_lock(retries: i32) -> bool {
    std::thread::sleep(LOCK_RETRY);
    retries < LOCK_RETRIES
}

fn enter_wal_mode(connection: &Connection) -> SqlResult<()> {
    let mut retries = 0;
    let mode: String = loop {
        // When two processes create the file at once, SQLite fails one without calling the busy handler.
        match connection.query_row("PRAGMA journal_mode = WAL", [], |row| row.get(0)) {
            Err(error)
                if error.sqlite_error_code() == Some(ErrorCode::DatabaseBusy) && retries < 3 =>
            {
                std::thread::sleep(LOCK_RETRY * 100);
                retries += 1;
            }
            mode => break mode?,
        }
    };
    if mode != "wal" {
        return Err(Failure::Setup(
            "SQLite cannot keep a write-ahead log here; use a local disk".into(),
        ));
    }
    Ok(())
}

/// Does `work` in one transaction. Unlike rusqlite's own, this does not parse `BEGIN` and `COMMIT` each time.
pub(super) fn transact<T>(
    connection: &Connection,
    begin: &str,
    work: impl FnOnce(&Connection) -> SqlResult<T>,
) -> SqlResult<T> {
    let execute = |sql| connection.prepare_cached(sql)?.execute([]).map_err(Failure::from);
    // An open file outlives its name, and what is written to it then is lost.
    if file::has_moved(connection) {
        return Err(Failure::Moved);
    }
    let result = execute(begin)
        .and_then(|_| work(connection))
        .and_then(|done| execute("COMMIT").map(|_| done));
    // Some failures roll back by themselves.
    if !connection.is_autocommit() {
        execute("ROLLBACK")?;
    }
    result
}

/// Connections that threads take turns with. All are opened at the start, so all to the same file.
pub(super) struct Pool(Vec<Mutex<Connection>>);

impl Pool {
    pub fn open(path: &Path, connections: usize) -> SqlResult<Self> {
        (0..connections).map(|_| open(path).map(Mutex::new)).collect::<SqlResult<_>>().map(Self)
    }

    pub fn take(&self) -> MutexGuard<'_, Connection> {
        self.0.iter().find_map(Mutex::try_lock).unwrap_or_else(|| self.0[0].lock())
    }
}
