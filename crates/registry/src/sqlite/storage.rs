//! An open database: its readers, its commit mark, and which files it is.

use std::fs::{self, Metadata};
use std::num::NonZeroU64;
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use parking_lot::Mutex;
use rusqlite::Connection;

use super::commit_mark::CommitMark;
use super::connection::{self, Failure, SqlResult};
use super::log::Epoch;
use crate::Result;
use crate::shard::CONFIRMERS;

/// Enough that a poll, a scan and the look-ups never wait for each other.
const READERS: usize = CONFIRMERS + 2;

pub(super) struct Storage {
    pub location: String,
    /// All are opened at the start, so all to the same file.
    readers: Vec<Mutex<Connection>>,
    commit_mark: Option<CommitMark>,
    /// The database and, in WAL mode, the two files beside it.
    files: Vec<(PathBuf, Identity)>,
}

/// The inode and the time of birth, as far as the platform has them.
type Identity = [i64; 2];

fn identity(metadata: &Metadata) -> Identity {
    #[cfg(unix)]
    let inode = std::os::unix::fs::MetadataExt::ino(metadata);
    #[cfg(not(unix))]
    let inode = 0_u64;
    let born = metadata.created().ok().and_then(|time| time.duration_since(UNIX_EPOCH).ok());
    [inode.cast_signed(), born.unwrap_or_default().as_nanos() as i64]
}

impl Storage {
    /// Opens a file that exists.
    pub fn open(path: &Path) -> SqlResult<Self> {
        let watcher = connection::open(path)?;
        let is_wal = connection::is_in_wal_mode(&watcher)?;
        let suffixes: &[&str] = if is_wal { &["", "-wal", "-shm"] } else { &[""] };
        let real_path = fs::canonicalize(path)?.into_os_string();
        let file = |suffix: &&str| {
            let mut path = real_path.clone();
            path.push(suffix);
            let identity = identity(&fs::metadata(&path)?);
            Ok((path.into(), identity))
        };
        Ok(Self {
            location: path.display().to_string(),
            readers: (0..READERS)
                .map(|_| connection::open(path).map(Mutex::new))
                .collect::<SqlResult<_>>()?,
            commit_mark: is_wal.then(|| CommitMark::new(watcher)),
            files: suffixes.iter().map(file).collect::<SqlResult<_>>()?,
        })
    }

    pub fn commit_mark(&self) -> Option<NonZeroU64> {
        self.commit_mark.as_ref()?.read()
    }

    /// Does `work` in one read transaction.
    pub fn read<T>(&self, work: impl FnOnce(&Connection) -> SqlResult<T>) -> Result<T> {
        let reader =
            self.readers.iter().find_map(Mutex::try_lock).unwrap_or_else(|| self.readers[0].lock());
        self.transact(&reader, "BEGIN", work)
    }

    /// Does `work` in one write transaction on `writer`.
    pub fn change<T>(
        &self,
        writer: &Connection,
        work: impl FnOnce(&Connection) -> SqlResult<T>,
    ) -> Result<T> {
        self.transact(writer, "BEGIN IMMEDIATE", |connection| {
            self.refuse_if_moved().and_then(|()| work(connection))
        })
    }

    fn transact<T>(
        &self,
        connection: &Connection,
        begin: &str,
        work: impl FnOnce(&Connection) -> SqlResult<T>,
    ) -> Result<T> {
        // Unlike rusqlite's own transactions, this does not parse `BEGIN` and `COMMIT` each time.
        let execute = |sql| connection.prepare_cached(sql)?.execute([]).map_err(Failure::from);
        let mut result = execute(begin)
            .and_then(|_| work(connection))
            .and_then(|done| execute("COMMIT").map(|_| done));
        // Some failures roll back by themselves.
        if !connection.is_autocommit() {
            result = execute("ROLLBACK").and(result);
        }
        self.refuse_if_moved().and(result).map_err(|failure| failure.at(&self.location))
    }

    /// An open file outlives its name. Other programs then no longer share it, and what is written to it is lost.
    fn refuse_if_moved(&self) -> SqlResult<()> {
        let has_moved = |(path, known): &&(PathBuf, Identity)| {
            !fs::metadata(path).is_ok_and(|now| identity(&now) == *known)
        };
        self.files
            .iter()
            .find(has_moved)
            .map_or(Ok(()), |(path, _)| Err(Failure::Moved(path.clone())))
    }

    /// A dump that is loaded again can have the same log and schema version, but is another file.
    pub fn epoch(&self, connection: &Connection) -> SqlResult<Epoch> {
        let [inode, born] = self.files[0].1;
        Ok([connection::schema_version(connection)?, inode, born])
    }
}
