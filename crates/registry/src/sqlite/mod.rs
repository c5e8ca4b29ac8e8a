//! An owned registry in an SQLite file.

mod checkpoint;
mod commit_mark;
mod connection;
mod file;
mod key_form;
mod log;
mod schema;
mod table;

use std::num::NonZeroU64;
use std::path::Path;
use std::sync::Arc;

use bloomgate_filter::KeyBuffer;
use bloomgate_keys::Rule;
use parking_lot::Mutex;
use rusqlite::Connection;

use self::checkpoint::Checkpointer;
use self::commit_mark::CommitMark;
use self::connection::{Pool, SqlResult};
use self::schema::Schema;
use self::table::Table;
use crate::database::{Cursor, Database, LoadStart, Outcome, OwnedTable, Poll, Presence, Write};
use crate::shard::CONFIRMERS;
use crate::{Error, Name, Result};

/// Enough that a poll, a scan and the confirming queries never wait for each other.
const READERS: usize = CONFIRMERS + 2;
const SCAN_KEYS: usize = 32_768;
const SAMPLE_KEYS: usize = 500;

/// The table of an owned registry in an SQLite file, which other processes may use at the same time.
pub struct Sqlite {
    location: String,
    is_new: bool,
    schema: Schema,
    table: Table,
    commit_mark: CommitMark,
    readers: Pool,
    next_sample: Mutex<Vec<u8>>,
    checkpointer: Checkpointer,
    writer: Arc<Mutex<Connection>>,
}

impl Sqlite {
    /// Opens the registry `name` in the file at `path`, creating either if it is missing.
    pub fn open(path: &Path, name: &Name, rule: Rule) -> Result<Self> {
        let location = path.display().to_string();
        Self::connect(path, Schema::new(name, rule), location.clone())
            .map_err(|failure| failure.at(&location))
    }

    fn connect(path: &Path, schema: Schema, location: String) -> SqlResult<Self> {
        let mut writer = connection::open(path)?;
        // The cache holds the inner pages of a large index; more only slows commits down. SQLite's own
        // checkpoints are for when ours fall behind. The limit gives back what a burst made the log take.
        writer.execute_batch("PRAGMA cache_size = -4096; PRAGMA wal_autocheckpoint = 250000; PRAGMA journal_size_limit = 268435456")?;
        let is_new = schema.create(&mut writer)?;
        let writer = Arc::new(Mutex::new(writer));
        Ok(Self {
            location,
            is_new,
            table: Table::new(&schema.ids),
            schema,
            commit_mark: CommitMark::new(connection::open(path)?)?,
            next_sample: Mutex::default(),
            readers: Pool::open(path, READERS)?,
            checkpointer: Checkpointer::start(connection::open(path)?, writer.clone())?,
            writer,
        })
    }

    fn read<T>(&self, work: impl FnOnce(&Connection) -> SqlResult<T>) -> Result<T> {
        connection::transact(&self.readers.take(), "BEGIN", work)
            .map_err(|failure| failure.at(&self.location))
    }

    fn change<T>(&self, work: impl FnOnce(&Connection) -> SqlResult<T>) -> Result<T> {
        connection::transact(&self.writer.lock(), "BEGIN IMMEDIATE", work)
            .map_err(|failure| failure.at(&self.location))
    }

    /// The end of the log, unless the log or a trigger is missing.
    fn end_of_log(&self, connection: &Connection) -> SqlResult<Option<LoadStart>> {
        if !self.schema.is_logging(connection)? {
            return Ok(None);
        }
        let schema_version = log::schema_version(connection)?;
        let end = self.schema.log.end(connection)?;
        Ok(end.map(|end| LoadStart { cursor: end.cursor(schema_version), rows: end.row_count() }))
    }
}

impl Database for Sqlite {
    fn location(&self) -> &str {
        &self.location
    }

    fn commit_mark(&self) -> Option<NonZeroU64> {
        self.commit_mark.read()
    }

    fn start_load(&self) -> Result<LoadStart> {
        if let Some(start) = self.read(|connection| self.end_of_log(connection))? {
            return Ok(start);
        }
        tracing::warn!("{}: putting back the change log and its triggers", self.location);
        let start = self.change(|connection| {
            self.schema.install_logging(connection)?;
            self.end_of_log(connection)
        })?;
        start.ok_or_else(|| Error::Setup(format!("{}: changes cannot be logged", self.location)))
    }

    fn scan(&self, sink: &mut dyn FnMut(&KeyBuffer) -> Result<()>) -> Result<()> {
        let mut next = Some(Vec::new());
        while let Some(start) = next {
            let keys;
            (keys, next) =
                self.read(|connection| self.table.scan(connection, &start, SCAN_KEYS))?;
            sink(&keys)?;
        }
        Ok(())
    }

    fn poll(&self, cursor: &Cursor) -> Result<Poll> {
        self.read(|connection| self.schema.log.poll(connection, cursor))
    }

    fn look_up(&self, keys: &KeyBuffer) -> Result<Vec<Presence>> {
        self.read(|connection| self.table.contains(connection, keys))
    }

    fn sample(&self) -> Result<KeyBuffer> {
        let mut start = self.next_sample.lock();
        let (keys, next) =
            self.read(|connection| self.table.scan(connection, &start, SAMPLE_KEYS))?;
        *start = next.unwrap_or_default();
        Ok(keys)
    }

    fn rows(&self) -> Result<u64> {
        Ok(self
            .read(|connection| self.schema.log.end(connection))?
            .map_or(0, |end| end.row_count()))
    }
}

impl OwnedTable for Sqlite {
    fn create(&self) -> Result<bool> {
        Ok(self.is_new)
    }

    fn write(&self, writes: &[Write]) -> Result<Vec<Outcome>> {
        self.change(|connection| {
            self.checkpointer.admit(writes.len())?;
            let (outcomes, batch) = self.table.write(connection, writes)?;
            self.schema.log.append(connection, &batch)?;
            Ok(outcomes)
        })
    }
}
