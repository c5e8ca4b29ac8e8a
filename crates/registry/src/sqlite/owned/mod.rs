//! A table that bloomgate created in an SQLite file.

mod checkpoint;
mod key_form;
mod schema;
mod table;

use std::num::NonZeroU64;
use std::path::Path;
use std::sync::Arc;

use bloomgate_filter::KeyBuffer;
use bloomgate_keys::Rule;
use parking_lot::Mutex;
use rusqlite::{Connection, OpenFlags};

use self::checkpoint::Checkpointer;
use self::schema::Schema;
use self::table::Table;
use super::connection::{self, SqlResult};
use super::storage::Storage;
use super::{SAMPLE_KEYS, SCAN_KEYS};
use crate::database::{Cursor, Database, LoadStart, Outcome, OwnedTable, Poll, Presence, Write};
use crate::{Error, Name, Result};

pub(crate) struct Owned {
    is_new: bool,
    schema: Schema,
    table: Table,
    storage: Storage,
    next_sample: Mutex<Vec<u8>>,
    checkpointer: Checkpointer,
    writer: Arc<Mutex<Connection>>,
}

impl Owned {
    /// Opens the registry `name` in the file at `path`, creating either if it is missing.
    pub fn open(path: &Path, name: &Name, rule: Rule) -> Result<Self> {
        Self::connect(path, Schema::new(name, rule))
            .map_err(|failure| failure.at(&path.display().to_string()))
    }

    fn connect(path: &Path, schema: Schema) -> SqlResult<Self> {
        let mut writer = connection::open_with(path, OpenFlags::SQLITE_OPEN_CREATE)?;
        writer.execute_batch(
            "-- Counts only for a new file. A claim writes a whole page twice, so a smaller one is faster.
             PRAGMA page_size = 2048;
             -- This holds the inner pages of a large index. More only slows commits down.
             PRAGMA cache_size = -4096;
             -- SQLite's own checkpoints are for when ours fall behind.
             PRAGMA wal_autocheckpoint = 250000;
             PRAGMA journal_size_limit = 268435456;",
        )?;
        connection::enter_wal_mode(&writer)?;
        let is_new = schema.create(&mut writer)?;
        let writer = Arc::new(Mutex::new(writer));
        Ok(Self {
            is_new,
            table: Table::new(&schema.ids),
            schema,
            storage: Storage::open(path)?,
            next_sample: Mutex::default(),
            checkpointer: Checkpointer::start(connection::open(path)?, writer.clone())?,
            writer,
        })
    }

    fn read<T>(&self, work: impl FnOnce(&Connection) -> SqlResult<T>) -> Result<T> {
        self.storage
            .read(|connection| self.schema.verify(connection).and_then(|()| work(connection)))
    }

    fn change<T>(&self, work: impl FnOnce(&Connection) -> SqlResult<T>) -> Result<T> {
        self.storage.change(&self.writer.lock(), |connection| {
            self.schema.verify(connection).and_then(|()| work(connection))
        })
    }

    fn end_of_log(&self, connection: &Connection) -> SqlResult<Option<LoadStart>> {
        self.schema.log.start(connection, &self.schema.triggers(), self.storage.epoch(connection)?)
    }
}

impl Database for Owned {
    fn location(&self) -> &str {
        &self.storage.location
    }

    fn commit_mark(&self) -> Option<NonZeroU64> {
        self.storage.commit_mark()
    }

    fn start_load(&self) -> Result<LoadStart> {
        if let Some(start) = self.read(|connection| self.end_of_log(connection))? {
            return Ok(start);
        }
        tracing::warn!("{}: putting back the change log and its triggers", self.location());
        let start = self.change(|connection| {
            self.schema.install_logging(connection)?;
            self.end_of_log(connection)
        })?;
        start.ok_or_else(|| Error::Setup(format!("{}: changes cannot be logged", self.location())))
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
        self.storage.read(|connection| {
            self.schema.log.poll(connection, cursor, self.storage.epoch(connection)?)
        })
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
        self.read(|connection| {
            self.schema.log.rows(connection)?.map_or_else(|| self.table.count(connection), Ok)
        })
    }
}

impl OwnedTable for Owned {
    fn create(&self) -> Result<bool> {
        Ok(self.is_new)
    }

    fn write(&self, writes: &[Write]) -> Result<Vec<Outcome>> {
        self.checkpointer.count_written(writes.len());
        self.change(|connection| {
            let (outcomes, batch) = self.table.write(connection, writes)?;
            self.schema.log.append(connection, &batch)?;
            Ok(outcomes)
        })
    }
}
