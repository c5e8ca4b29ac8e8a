//! Opening SQLite connections, and using them from asynchronous code.

use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use rusqlite::config::DbConfig;
use rusqlite::{Connection, ErrorCode, OpenFlags, ffi};
use tokio::sync::Semaphore;

use crate::{Error, Result};

const LOCK_RETRY: Duration = Duration::from_micros(500);
const LOCK_RETRIES: i32 = 20_000;

/// Why work on a connection failed, before the file's name is added.
#[derive(Debug, thiserror::Error)]
pub(super) enum Failure {
    #[error(transparent)]
    Sqlite(#[from] rusqlite::Error),
    #[error("{0}")]
    Setup(String),
    #[error("the file was moved, replaced or deleted while open; restart bloomgate")]
    Moved,
}

pub(super) type SqlResult<T> = std::result::Result<T, Failure>;

impl Failure {
    pub fn at(self, location: &str) -> Error {
        let cause = match &self {
            Self::Sqlite(error) => error.sqlite_error().map(|e| (e.code, e.extended_code.get())),
            Self::Setup(_) => return Error::Setup(format!("{location}: {self}")),
            Self::Moved => None,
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

/// An open file outlives its name, and what is written to it then is lost.
pub(super) fn refuse_if_moved(connection: &Connection) -> SqlResult<()> {
    let mut moved: std::ffi::c_int = 0;
    // SAFETY: the handle is open and ours alone, and this opcode writes one int. Where it is not
    // implemented, the call leaves the int as it is.
    unsafe {
        let (handle, opcode) = (connection.handle(), ffi::SQLITE_FCNTL_HAS_MOVED);
        ffi::sqlite3_file_control(handle, c"main".as_ptr(), opcode, (&raw mut moved).cast());
    }
    if moved == 0 { Ok(()) } else { Err(Failure::Moved) }
}

/// Connections that do their work on blocking threads. All are opened at the start, to the same file.
pub(super) struct Pool {
    idle: Arc<Mutex<Vec<Connection>>>,
    turns: Arc<Semaphore>,
    location: Arc<str>,
}

impl Pool {
    pub fn new(connections: Vec<Connection>, location: Arc<str>) -> Self {
        let turns = Arc::new(Semaphore::new(connections.len()));
        Self { idle: Arc::new(Mutex::new(connections)), turns, location }
    }

    pub async fn run<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Connection) -> SqlResult<T> + Send + 'static,
    ) -> Result<T> {
        let turn = self.turns.clone().acquire_owned().await.map_err(|_| Error::stopped())?;
        let (idle, location) = (self.idle.clone(), self.location.clone());
        tokio::task::spawn_blocking(move || {
            let idle = || idle.lock().unwrap_or_else(PoisonError::into_inner);
            let mut connection = idle().pop().ok_or_else(Error::stopped)?;
            let result = work(&mut connection);
            idle().push(connection);
            drop(turn);
            result.map_err(|failure| failure.at(&location))
        })
        .await?
    }
}
