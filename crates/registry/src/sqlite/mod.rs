//! An owned registry in an SQLite file.

mod commit_mark;
mod connection;
mod log;
mod schema;
mod table;

use std::num::NonZeroU64;
use std::path::Path;
use std::sync::Arc;

use async_trait::async_trait;
use bloomgate_filter::KeyBuffer;
use bloomgate_keys::Rule;
use rusqlite::{Connection, TransactionBehavior};

use self::commit_mark::CommitMark;
use self::connection::{Pool, SqlResult};
use self::schema::Schema;
use self::table::Table;
use crate::database::{Cursor, Database, LoadStart, Outcome, OwnedTable, Poll, Write};
use crate::registry::CONFIRMERS;
use crate::{Error, Name, Result};

/// Enough that a poll, a scan and the confirming queries never wait for each other.
const READERS: usize = CONFIRMERS + 2;

/// The table of an owned registry in an SQLite file, which other processes may use at the same time.
pub struct Sqlite {
    location: Arc<str>,
    is_new: bool,
    statements: Arc<(Schema, Table)>,
    commit_mark: CommitMark,
    readers: Pool,
    writer: Pool,
}

impl Sqlite {
    /// Opens the registry `name` in the file at `path`, creating either if it is missing.
    pub fn open(path: &Path, name: &Name, rule: Rule) -> Result<Self> {
        let location: Arc<str> = path.display().to_string().into();
        Self::connect(path, Schema::new(name, rule), location.clone())
            .map_err(|failure| failure.at(&location))
    }

    fn connect(path: &Path, schema: Schema, location: Arc<str>) -> SqlResult<Self> {
        let mut writer = connection::open(path)?;
        // The cache holds the inner pages of a large index. The limit gives back what one large
        // transaction made the write-ahead log take.
        writer.execute_batch("PRAGMA cache_size = -16384; PRAGMA journal_size_limit = 67108864")?;
        let is_new = schema.create(&mut writer)?;
        let readers = (0..READERS).map(|_| connection::open(path)).collect::<SqlResult<_>>()?;
        let table = Table::new(&schema.ids);
        Ok(Self {
            is_new,
            statements: Arc::new((schema, table)),
            commit_mark: CommitMark::new(connection::open(path)?)?,
            readers: Pool::new(readers, location.clone()),
            writer: Pool::new(vec![writer], location.clone()),
            location,
        })
    }

    /// Whether [`open`](Self::open) created the registry.
    pub fn is_new(&self) -> bool {
        self.is_new
    }

    /// Does `work` in one transaction on a connection of `pool`.
    async fn transact<T: Send + 'static>(
        &self,
        pool: &Pool,
        behavior: TransactionBehavior,
        work: impl FnOnce(&Connection, &Schema, &Table) -> SqlResult<T> + Send + 'static,
    ) -> Result<T> {
        let statements = self.statements.clone();
        pool.run(move |connection| {
            connection::refuse_if_moved(connection)?;
            let transaction = connection.transaction_with_behavior(behavior)?;
            let result = work(&transaction, &statements.0, &statements.1)?;
            transaction.commit()?;
            Ok(result)
        })
        .await
    }

    async fn read<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Connection, &Schema, &Table) -> SqlResult<T> + Send + 'static,
    ) -> Result<T> {
        self.transact(&self.readers, TransactionBehavior::Deferred, work).await
    }

    async fn change<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Connection, &Schema, &Table) -> SqlResult<T> + Send + 'static,
    ) -> Result<T> {
        self.transact(&self.writer, TransactionBehavior::Immediate, work).await
    }
}

/// The end of the log, unless the log or a trigger is missing.
fn load_start(connection: &Connection, schema: &Schema) -> SqlResult<Option<LoadStart>> {
    if !schema.is_logging(connection)? {
        return Ok(None);
    }
    let schema_version = log::schema_version(connection)?;
    let end = schema.log.end(connection)?;
    Ok(end.map(|end| LoadStart { cursor: end.cursor(schema_version), rows: end.row_count() }))
}

#[async_trait]
impl Database for Sqlite {
    fn location(&self) -> &str {
        &self.location
    }

    fn commit_mark(&self) -> Option<NonZeroU64> {
        self.commit_mark.read()
    }

    async fn start_load(&self) -> Result<LoadStart> {
        if let Some(start) =
            self.read(|connection, schema, _| load_start(connection, schema)).await?
        {
            return Ok(start);
        }
        tracing::warn!("{}: putting back the change log and its triggers", self.location);
        let start = self.change(|connection, schema, _| {
            schema.install_logging(connection)?;
            load_start(connection, schema)
        });
        start
            .await?
            .ok_or_else(|| Error::Setup(format!("{}: changes cannot be logged", self.location)))
    }

    async fn scan(
        &self,
        sink: &mut (dyn for<'a> FnMut(&'a KeyBuffer) -> Result<()> + Send),
    ) -> Result<()> {
        let mut next = Some(Vec::new());
        while let Some(start) = next {
            let keys;
            (keys, next) =
                self.read(move |connection, _, table| table.scan(connection, &start)).await?;
            sink(&keys)?;
        }
        Ok(())
    }

    async fn poll(&self, cursor: &Cursor) -> Result<Poll> {
        let cursor = cursor.clone();
        self.read(move |connection, schema, _| schema.log.poll(connection, &cursor)).await
    }

    async fn contains(&self, keys: KeyBuffer) -> Result<Vec<bool>> {
        self.read(move |connection, _, table| table.contains(connection, &keys)).await
    }

    async fn rows(&self) -> Result<u64> {
        let end = self.read(|connection, schema, _| schema.log.end(connection)).await?;
        Ok(end.map_or(0, |end| end.row_count()))
    }
}

#[async_trait]
impl OwnedTable for Sqlite {
    async fn write(&self, writes: Vec<Write>) -> Result<Vec<Outcome>> {
        self.change(move |connection, schema, table| {
            let (outcomes, batch) = table.write(connection, &writes)?;
            schema.log.append(connection, &batch)?;
            Ok(outcomes)
        })
        .await
    }
}
