//! A UNIQUE column, followed through its log.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use bloomgate_filter::KeyBuffer;
use mysql::Value;
use mysql::prelude::Queryable;
use parking_lot::Mutex;

use super::catalog::{self, Fingerprint};
use super::failure::{Failure, SqlResult};
use super::install::take_turn;
use super::janitor;
use super::kind::to_bytes;
use super::log::Place;
use super::session::{SILENCE, Session};
use super::shape::Shape;
use super::sql::{self, Objects};
use super::url::Server;
use crate::database::{Cursor, Database, LoadStart, Poll, Presence};
use crate::folding::Folding;
use crate::pool::Pool;
use crate::{Column, Name, Result};

/// How long the table's definition is taken on trust. A change must be noticed within a second.
const TRUST: Duration = Duration::from_millis(450);
const RECOUNT: Duration = Duration::from_secs(10);
/// How long a scan, a write or DDL may be silent.
pub(super) const LONG_SILENCE: Duration = Duration::from_secs(60);
const SCAN_KEYS: usize = 8192;
const SCAN_BYTES: usize = 4 << 20;
const SAMPLE_ROWS: usize = 500;

pub(crate) struct Table {
    pub(super) objects: Objects,
    pub(super) connector: Arc<Connector>,
    column: Column,
    pool: Pool<Session>,
    /// With the time from just before it was last found to hold.
    shape: Mutex<Option<(Instant, Arc<Shape>)>>,
    counted: Mutex<Option<(Instant, u64)>>,
    sampled_up_to: Mutex<Option<Vec<u8>>>,
}

pub(super) struct Connector {
    server: Server,
    was_primary: AtomicBool,
}

impl Connector {
    pub fn connect(&self, silence: Duration) -> Result<Session> {
        let session = self.explain(Session::open(&self.server, silence))?;
        self.was_primary.store(true, Relaxed);
        Ok(session)
    }

    pub fn explain<T>(&self, result: SqlResult<T>) -> Result<T> {
        result.map_err(|failure| failure.at(&self.server.location, self.was_primary.load(Relaxed)))
    }
}

impl Table {
    pub fn open(url: &str, name: &Name, column: &Column) -> Result<Self> {
        let server = Server::parse(url)?;
        let objects = Objects::new(name, server.options.get_db_name(), &column.table)?;
        let connector = Arc::new(Connector { server, was_primary: AtomicBool::new(false) });
        let for_pool = connector.clone();
        Ok(Self {
            objects,
            connector,
            column: column.clone(),
            pool: Pool::new(move || for_pool.connect(SILENCE)),
            shape: Mutex::default(),
            counted: Mutex::default(),
            sampled_up_to: Mutex::default(),
        })
    }

    /// The table's shape, as it was at most [`TRUST`] ago.
    fn recent_shape(&self, session: &mut Session) -> SqlResult<Arc<Shape>> {
        let known = self.shape.lock().clone();
        match known {
            Some((seen, shape)) if seen.elapsed() < TRUST && !session.is_new => Ok(shape),
            _ => self.shape(session),
        }
    }

    /// The table's shape as it is now.
    pub(super) fn shape(&self, session: &mut Session) -> SqlResult<Arc<Shape>> {
        let started = Instant::now();
        session.refuse_read_only()?;
        let fingerprint = Fingerprint::read(session, &self.objects)?;
        let known = self.shape.lock().clone();
        let shape = match known {
            Some((_, shape)) if shape.fingerprint == fingerprint => shape,
            _ => Arc::new(Shape::read(session, &self.objects, &self.column, fingerprint)?),
        };
        session.is_new = false;
        let mut known = self.shape.lock();
        if known.as_ref().is_none_or(|(seen, _)| *seen < started) {
            *known = Some((started, shape.clone()));
        }
        Ok(shape)
    }

    /// Does work that can be repeated.
    fn with<T>(&self, work: impl Fn(&mut Session, &Shape) -> SqlResult<T>) -> Result<T> {
        self.pool.read(|session| {
            self.connector
                .explain(self.recent_shape(session).and_then(|shape| work(session, &shape)))
        })
    }

    /// Does slow work, on a connection of its own.
    pub(super) fn apart<T>(&self, work: impl FnOnce(&mut Session) -> SqlResult<T>) -> Result<T> {
        self.connector.explain(work(&mut self.connector.connect(LONG_SILENCE)?))
    }

    /// Installs the log and its triggers, unless they are there or would be of no use.
    pub(super) fn install(&self, session: &mut Session) -> SqlResult<()> {
        take_turn(session, &self.objects)?;
        let shape = self.shape(session)?;
        let logging = shape.logging(&self.objects);
        let is_whole = logging.is_installed(&shape.fingerprint)
            && janitor::end(session, &self.objects).is_ok();
        if shape.log.is_err() || is_whole { Ok(()) } else { logging.install(session) }
    }

    /// The next rows in the order of an index, so that the audit comes round to all of them.
    fn sample_query(&self, shape: &Shape) -> SqlResult<String> {
        let (table, name) = (&self.objects.table, &shape.field.name);
        let key = shape.log()?.keying.key(&sql::quote(name));
        let walk = shape.indexes.iter().filter(|index| index.is_ordered).find_map(|index| {
            Some((&index.terms.iter().find(|term| term.reads(name))?.stored, &index.terms))
        });
        let Some((order, terms)) = walk else {
            let start = fastrand::usize(..20) * SAMPLE_ROWS;
            return Ok(format!("SELECT {key}, NULL FROM {table} LIMIT {start}, {SAMPLE_ROWS}"));
        };
        let fixed = terms.iter().filter(|term| !term.reads(name));
        let fixed: String = fixed.map(|term| term.matches("") + " AND ").collect();
        let beyond = match &*self.sampled_up_to.lock() {
            Some(last) => format!("> {}", shape.kind.logged(&sql::bytes(last))),
            None => "IS NOT NULL".into(),
        };
        Ok(format!(
            "SELECT {key}, {} FROM {table} WHERE {fixed}{order} {beyond} ORDER BY {order} LIMIT {SAMPLE_ROWS}",
            to_bytes(order)
        ))
    }
}

impl Database for Table {
    fn location(&self) -> &str {
        &self.connector.server.location
    }

    fn start_load(&self) -> Result<LoadStart> {
        self.with(|session, _| {
            let (objects, shape) = (&self.objects, self.shape(session)?);
            shape.log()?;
            if !shape.logging(objects).is_installed(&shape.fingerprint) {
                return Err(Failure::Setup(
                    "changes to the table are not being logged, or the account lacks the TRIGGER \
                     privilege to see that they are; run bloomgate attach"
                        .into(),
                ));
            }
            // The scan will cover these rows, and any hole that they mark.
            if !janitor::stamp_all(session, objects, Duration::from_secs(4))? {
                return Err(Failure::Unavailable(
                    "the log's backlog is still being worked off".into(),
                ));
            }
            let place = Place { fingerprint: shape.hash, batch: janitor::end(session, objects)? };
            Ok(LoadStart { cursor: place.cursor(), rows: catalog::rows(session, objects)? })
        })
    }

    fn folding(&self) -> Result<Folding> {
        self.with(|session, shape| shape.log()?.keying.folding(session))
    }

    fn scan(&self, sink: &mut dyn FnMut(&KeyBuffer) -> Result<()>) -> Result<()> {
        self.apart(|session| {
            let shape = self.shape(session)?;
            let keying = &shape.log()?.keying;
            let key = keying.key(&sql::quote(&shape.field.name));
            let mut rows =
                session.query_iter(format!("SELECT {key} FROM {}", self.objects.table))?;
            let mut keys = KeyBuffer::new();
            while let Some(row) = rows.next() {
                if let Some(Value::Bytes(key)) = row?.as_ref(0) {
                    keying.push(key, &mut keys);
                }
                if keys.len() == SCAN_KEYS || keys.byte_len() >= SCAN_BYTES {
                    if let Err(error) = sink(&keys) {
                        // Dropping the rows would read the rest of the table.
                        std::mem::forget(rows);
                        return Err(error.into());
                    }
                    keys.clear();
                }
            }
            Ok(sink(&keys)?)
        })
    }

    fn poll(&self, cursor: &Cursor) -> Result<Poll> {
        self.with(|session, shape| match Place::of(cursor) {
            Some(place) if place.fingerprint == shape.hash => shape.log()?.poll(session, place),
            _ => Ok(Poll::Lost("the table, its triggers or the server have changed")),
        })
    }

    fn look_up(&self, values: &KeyBuffer) -> Result<Vec<Presence>> {
        self.with(|session, shape| shape.probe.look_up(session, values))
    }

    fn rows(&self) -> Result<u64> {
        self.with(|session, _| {
            let counted = *self.counted.lock();
            if let Some((_, rows)) = counted.filter(|(time, _)| time.elapsed() < RECOUNT) {
                // The caller takes an answer to mean that the server is there.
                return Ok(session.ping().map(|()| rows)?);
            }
            let rows = catalog::rows(session, &self.objects)?;
            *self.counted.lock() = Some((Instant::now(), rows));
            Ok(rows)
        })
    }

    fn sample(&self) -> Result<KeyBuffer> {
        self.with(|session, shape| {
            let query = self.sample_query(shape)?;
            *self.sampled_up_to.lock() = None;
            type Cell = Option<Vec<u8>>;
            let mut rows: Vec<(Cell, Cell)> = session.rows(&query)?;
            let (keying, mut keys) = (&shape.log()?.keying, KeyBuffer::new());
            rows.iter()
                .filter_map(|row| row.0.as_ref())
                .for_each(|key| keying.push(key, &mut keys));
            *self.sampled_up_to.lock() =
                rows.get_mut(SAMPLE_ROWS - 1).and_then(|last| last.1.take());
            Ok(keys)
        })
    }

    fn tend(&self) -> Result<()> {
        self.with(|session, shape| {
            if shape.fingerprint.has_log() {
                let (time, started) = (Duration::from_secs(1), Instant::now());
                janitor::stamp_all(session, &self.objects, time)?;
                while !janitor::prune(session, &self.objects)? && started.elapsed() < time / 5 {}
            }
            Ok(())
        })
    }
}
