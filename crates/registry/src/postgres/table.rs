//! A followed table, whether the application's or our own.

use std::sync::Arc;
use std::time::{Duration, Instant};

use bloomgate_filter::KeyBuffer;
use parking_lot::Mutex;

use super::catalog;
use super::connection::{Connection, Pace};
use super::failure::{Failure, SqlResult};
use super::install::{INSTALLING_LOCK, Installed, Objects};
use super::kind::Kind;
use super::log::Log;
use super::server::Server;
use super::shape::Shape;
use super::value::Parameter;
use crate::database::{Cursor, Database, LoadStart, Poll, Presence};
use crate::folding::Folding;
use crate::{Column, Name, Result};

/// Half of the second within which a change to the schema must be noticed.
const FINGERPRINT_EVERY: Duration = Duration::from_millis(500);
const PRUNE_EVERY: Duration = Duration::from_secs(10);
const SCAN_KEYS: usize = 8192;
const SCAN_BYTES: usize = 4 << 20;
const SAMPLE_KEYS: u64 = 500;
/// A table of about this many rows or fewer is counted.
const FEW_ROWS: u64 = 20_000;
/// Writers queue behind a change that waits for its lock. This is also under the server's usual
/// `deadlock_timeout`, so that in a deadlock it is we who give way.
pub(super) const LOCK_TIMEOUT: &str = "SET LOCAL lock_timeout = '500ms';";
const LOCK_ATTEMPTS: usize = 15;

/// Where attached and owned tables differ.
pub(super) trait Role: Send + Sync + Sized + 'static {
    /// The column's kind, unless its type tells.
    const KIND: Option<Kind>;

    /// Refuses a table that must not be used. It is called whenever the table's definition is read.
    fn admit(_: &Table<Self>, _: &mut Connection) -> SqlResult<()> {
        Ok(())
    }

    /// Called when a load finds that changes are not being logged.
    fn mend_log(table: &Table<Self>, connection: &mut Connection) -> SqlResult<()>;
}

pub(super) struct Table<R> {
    pub role: R,
    pub server: Server,
    pub objects: Objects,
    pub column: Column,
    log: Log,
    /// With the time just before its fingerprint was last compared.
    shape: Mutex<Option<(Instant, Arc<Shape>)>>,
    next_pruning: Mutex<Instant>,
}

impl<R: Role> Table<R> {
    pub fn new(role: R, url: &str, name: &Name, column: Column) -> Result<Self> {
        let (server, objects) = (Server::new(url)?, Objects::new(name));
        let (log, shape, next_pruning) =
            (Log::new(&objects), Mutex::default(), Mutex::new(Instant::now()));
        Ok(Self { role, server, objects, column, log, shape, next_pruning })
    }

    /// The column as it is now.
    pub fn fresh_shape(&self, connection: &mut Connection) -> SqlResult<Arc<Shape>> {
        self.shape.lock().take();
        self.shape(connection)
    }

    /// The column as it was a moment ago.
    pub fn shape(&self, connection: &mut Connection) -> SqlResult<Arc<Shape>> {
        let (now, known) = (Instant::now(), self.shape.lock().clone());
        if let Some((compared, shape)) = &known
            && now < *compared + FINGERPRINT_EVERY
        {
            return Ok(shape.clone());
        }
        let fingerprint = catalog::fingerprint(connection, &self.column, &self.objects.name)?;
        let shape = match known {
            Some((_, shape)) if shape.fingerprint == fingerprint => shape,
            _ => {
                R::admit(self, connection)?;
                Arc::new(Shape::read(connection, &self.column, R::KIND, fingerprint)?)
            }
        };
        let mut known = self.shape.lock();
        if known.as_ref().is_none_or(|(compared, _)| *compared < now) {
            *known = Some((now, shape.clone()));
        }
        Ok(shape)
    }

    fn read<T>(&self, work: impl Fn(&mut Connection, &Shape) -> SqlResult<T>) -> Result<T> {
        self.server.read(|connection| {
            match self.shape(connection).and_then(|shape| work(connection, &shape)) {
                // Something that the statement names has just been renamed or dropped.
                Err(failure) if failure.is(&["42", "3F"]) => {
                    self.fresh_shape(connection).and_then(|shape| work(connection, &shape))
                }
                result => result,
            }
        })
    }

    pub fn installed(&self, connection: &mut Connection) -> SqlResult<Option<Installed>> {
        self.objects.find(connection, &self.column.table)
    }

    /// The shape, if changes to it are being logged.
    fn logged_shape(&self, connection: &mut Connection) -> SqlResult<Option<Arc<Shape>>> {
        let shape = self.fresh_shape(connection)?;
        shape.keying()?;
        let logs = |installed: &Installed| installed.logs(&self.objects, &shape);
        Ok(self.installed(connection)?.filter(logs).map(|_| shape))
    }

    /// The statements that put a whole log in the place of what is there.
    pub fn reinstall_sql(&self, installed: Option<&Installed>, shape: &Shape) -> String {
        let remove = installed.map(|_| self.objects.remove_sql()).unwrap_or_default();
        remove + &self.objects.install_sql(shape)
    }

    /// Changes the schema in one transaction, which no other bloomgate runs beside.
    pub fn alter<T>(
        &self,
        connection: &mut Connection,
        work: impl Fn(&mut Connection) -> SqlResult<T>,
    ) -> SqlResult<T> {
        let begin = format!("{LOCK_TIMEOUT} SELECT pg_advisory_xact_lock({INSTALLING_LOCK}, 0)");
        let mut attempt = || {
            connection
                .transact(|connection| connection.script(&begin).and_then(|()| work(connection)))
        };
        for _ in 1..LOCK_ATTEMPTS {
            match attempt() {
                Err(failure) if failure.is(&["55P03", "40P01"]) => {
                    std::thread::sleep(Duration::from_millis(500));
                }
                result => return result,
            }
        }
        attempt()
    }

    fn count(connection: &mut Connection, shape: &Shape) -> SqlResult<u64> {
        let estimate = shape.relation.estimate_rows(connection)?;
        if estimate > FEW_ROWS {
            return Ok(estimate);
        }
        let sql = format!("SELECT count({}) FROM {}", shape.column.printed, shape.relation.rows());
        connection.one(Pace::Quick, &sql, &[], |row| Ok(row.number()? as u64))
    }
}

impl<R: Role> Database for Table<R> {
    fn location(&self) -> &str {
        &self.server.location
    }

    fn start_load(&self) -> Result<LoadStart> {
        self.server.read(|connection| {
            let mut shape = self.logged_shape(connection)?;
            if shape.is_none() {
                R::mend_log(self, connection)?;
                shape = self.logged_shape(connection)?;
            }
            let shape = shape.ok_or_else(|| Failure::Setup("changes cannot be logged".into()))?;
            let cursor = self.log.end(connection, &shape)?;
            Ok(LoadStart { cursor, rows: Self::count(connection, &shape)? })
        })
    }

    fn folding(&self) -> Result<Folding> {
        self.read(|connection, shape| {
            shape.keying()?.folding(connection, shape.kind, &shape.relation.encoding)
        })
    }

    /// One statement, and so one snapshot: an UPDATE of other columns moves a row and logs nothing.
    fn scan(&self, sink: &mut dyn FnMut(&KeyBuffer) -> Result<()>) -> Result<()> {
        let mut keys = KeyBuffer::new();
        self.server.once(|connection| {
            let sql = self.shape(connection)?.keys_sql()?;
            connection.each(Pace::Scan, &sql, &[], |row| {
                if let Some(key) = row.nullable()? {
                    keys.push(key);
                }
                if keys.len() == SCAN_KEYS || keys.byte_len() >= SCAN_BYTES {
                    sink(&keys).map_err(Failure::Caller)?;
                    keys.clear();
                }
                Ok(())
            })
        })?;
        sink(&keys)
    }

    fn poll(&self, cursor: &Cursor) -> Result<Poll> {
        self.read(|connection, shape| self.log.poll(connection, shape, cursor))
    }

    fn look_up(&self, values: &KeyBuffer) -> Result<Vec<Presence>> {
        self.read(|connection, shape| shape.look_up(connection, values))
    }

    fn rows(&self) -> Result<u64> {
        self.read(Self::count)
    }

    fn sample(&self) -> Result<KeyBuffer> {
        self.read(|connection, shape| {
            let rows = shape.relation.estimate_rows(connection)?.max(SAMPLE_KEYS);
            let percent = Parameter::text(&(100.0 * SAMPLE_KEYS as f64 / rows as f64).to_string());
            let (all, most) = (shape.keys_sql()?, 10 * SAMPLE_KEYS);
            let sql = format!("{all} TABLESAMPLE SYSTEM ($1::real) LIMIT {most}");
            let mut keys = KeyBuffer::new();
            connection.each(Pace::Quick, &sql, &[percent], |row| {
                row.nullable().map(|key| key.into_iter().for_each(|key| keys.push(key)))
            })?;
            Ok(keys)
        })
    }

    fn tend(&self) -> Result<()> {
        let now = Instant::now();
        if now < *self.next_pruning.lock() {
            return Ok(());
        }
        let has_more = self.server.read(|connection| match self.log.prune(connection) {
            // The log has been detached, or is locked for now.
            Err(failure) if failure.is(&["3F000", "55P03"]) => Ok(false),
            result => result,
        });
        *self.next_pruning.lock() = if let Ok(true) = has_more { now } else { now + PRUNE_EVERY };
        has_more.map(drop)
    }
}
