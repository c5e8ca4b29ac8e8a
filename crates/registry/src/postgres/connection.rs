//! Statements, each in one round trip, on a connection to the primary or to a pooler in front of it.
//!
//! A pooler lends each transaction another server session, and that session to the application next.
//! Behind one, nothing is prepared and settings last for one transaction.

use std::time::Duration;

use foldhash::HashMap;
use postgres_protocol::IsNull;
use postgres_protocol::message::backend::Message;
use postgres_protocol::message::frontend;

use super::failure::{Failure, SqlResult};
use super::url::Url;
use super::value::{Parameter, Row};
use super::wire::Wire;

/// `xid8` and row triggers on partitions need it.
const OLDEST_VERSION: i64 = 13;
const BINARY: Option<i16> = Some(1);

/// What a statement is like, which decides its settings and time-outs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Pace {
    /// It needs no settings, and tells a standby by itself.
    Instant,
    /// It reads a few rows by index.
    Quick,
    /// It writes.
    Write,
    /// It reads a whole table.
    Scan,
}

impl Pace {
    /// How long the server may be silent. It gives up a little sooner itself, so that no statement is
    /// left waiting there.
    fn patience(self) -> Duration {
        Duration::from_secs(if matches!(self, Self::Instant | Self::Quick) { 4 } else { 30 })
    }

    /// A statement that makes the settings, and tells whether the server is a standby.
    fn settings(self, is_local: bool) -> String {
        let (statement_timeout, lock_timeout) = match self {
            Self::Instant | Self::Quick => ("3500", "0"),
            Self::Write => ("25s", "5s"),
            Self::Scan => ("0", "5s"),
        };
        // The log is empty or huge by turns, so its statistics are never right.
        let scans = if self == Self::Scan { "on" } else { "off" };
        let settings = [
            ("statement_timeout", statement_timeout),
            ("lock_timeout", lock_timeout),
            ("enable_seqscan", scans),
            ("enable_bitmapscan", "off"),
            // Without this, a policy would hide rows without a word.
            ("row_security", "off"),
            ("jit", "off"),
            ("max_parallel_workers_per_gather", "0"),
        ];
        let session = [
            ("plan_cache_mode", "force_generic_plan"),
            ("default_transaction_isolation", "read committed"),
        ];
        let set = |(name, value): &(&str, &str)| {
            format!(", pg_catalog.set_config('{name}', '{value}', {is_local})")
        };
        let settings: String =
            settings.iter().chain(session.iter().filter(|_| !is_local)).map(set).collect();
        format!("SELECT pg_catalog.pg_is_in_recovery(){settings}")
    }
}

pub(super) struct Connection {
    wire: Wire,
    is_pooled: bool,
    /// A serializable reader could make the application's transactions fail.
    is_serializable: bool,
    is_in_transaction: bool,
    /// The name of each prepared statement.
    prepared: HashMap<String, String>,
}

impl Connection {
    /// Connects to the first of the URL's servers that is a primary.
    pub fn open(url: &Url) -> SqlResult<Self> {
        let mut result = Err(Failure::Standby);
        for (host, port) in &url.servers {
            result = result.or_else(|earlier| {
                // A primary that is down says more than a standby that is up.
                Self::open_at(url, host, *port).map_err(|failure| {
                    if let Failure::Standby = failure { earlier } else { failure }
                })
            });
        }
        result
    }

    fn open_at(url: &Url, host: &str, port: u16) -> SqlResult<Self> {
        let wire = Wire::open(url, host, port)?;
        let mut connection = Self {
            wire,
            is_pooled: true,
            is_serializable: false,
            is_in_transaction: false,
            prepared: HashMap::default(),
        };
        let sql = "SELECT pg_is_in_recovery(), pg_backend_pid(),
                   current_setting('server_version_num')::int / 10000, version(),
                   EXISTS (SELECT FROM pg_extension WHERE extname = 'citus'),
                   current_setting('transaction_isolation') = 'serializable'";
        let (is_standby, process_id, major, version, has_citus, is_serializable) =
            connection.one(Pace::Instant, sql, &[], |row| {
                Ok((
                    row.flag()?,
                    row.number()?,
                    row.number()?,
                    row.text()?,
                    row.flag()?,
                    row.flag()?,
                ))
            })?;
        if is_standby {
            return Err(Failure::Standby);
        }
        if has_citus || version.contains("CockroachDB") || version.contains("-YB-") {
            let problem = "Citus, CockroachDB and YugabyteDB are not supported: \
                           one server's snapshots do not cover all of their commits";
            return Err(Failure::Setup(problem.into()));
        }
        if major < OLDEST_VERSION {
            return Err(Failure::Setup(format!(
                "this is PostgreSQL {major}; bloomgate needs {OLDEST_VERSION} or later"
            )));
        }
        if process_id == i64::from(connection.wire.process_id) {
            connection.one(Pace::Instant, &Pace::Quick.settings(false), &[], |_| Ok(()))?;
            connection.is_pooled = false;
        }
        connection.is_serializable = is_serializable && connection.is_pooled;
        Ok(connection)
    }

    /// Runs a statement, and passes its rows on as they arrive. After an error from the server the
    /// connection can still be used.
    pub fn each(
        &mut self,
        pace: Pace,
        sql: &str,
        parameters: &[Parameter],
        mut on_row: impl FnMut(&mut Row) -> SqlResult<()>,
    ) -> SqlResult<()> {
        // Statements that share a Sync share a transaction.
        let is_alone = !self.is_in_transaction;
        if is_alone && self.is_serializable {
            let isolation = "SET transaction_isolation = 'read committed'";
            frontend::parse("", isolation, [], &mut self.wire.outbox)?;
            self.execute("", &[])?;
        }
        let mut is_in_settings = is_alone
            && match pace {
                Pace::Instant => false,
                Pace::Quick => self.is_pooled,
                Pace::Write | Pace::Scan => true,
            };
        if is_in_settings {
            frontend::parse("", &pace.settings(true), [], &mut self.wire.outbox)?;
            self.execute("", &[])?;
        }
        let mut new_name = None;
        let name = match self.prepared.get(sql) {
            Some(name) => name.clone(),
            None => {
                new_name = (!is_in_settings && !self.is_pooled)
                    .then(|| format!("s{}", self.prepared.len()));
                let name = new_name.clone().unwrap_or_default();
                let types = parameters.iter().map(|parameter| parameter.oid);
                frontend::parse(&name, sql, types, &mut self.wire.outbox)?;
                name
            }
        };
        self.execute(&name, parameters)?;
        frontend::sync(&mut self.wire.outbox);
        let prepared = &mut self.prepared;
        let pace = if is_alone { pace } else { Pace::Write };
        exchange(&mut self.wire, pace, |message| match message {
            Message::DataRow(row) if std::mem::take(&mut is_in_settings) => {
                if Row(row.buffer()).flag()? { Err(Failure::Standby) } else { Ok(()) }
            }
            Message::DataRow(row) => on_row(&mut Row(row.buffer())),
            Message::ParseComplete => {
                prepared.extend(new_name.take().map(|name| (sql.into(), name)));
                Ok(())
            }
            _ => Ok(()),
        })
    }

    pub fn all<T>(
        &mut self,
        pace: Pace,
        sql: &str,
        parameters: &[Parameter],
        mut read: impl FnMut(&mut Row) -> SqlResult<T>,
    ) -> SqlResult<Vec<T>> {
        let mut rows = Vec::new();
        self.each(pace, sql, parameters, |row| read(row).map(|row| rows.push(row)))?;
        Ok(rows)
    }

    pub fn one<T>(
        &mut self,
        pace: Pace,
        sql: &str,
        parameters: &[Parameter],
        read: impl FnMut(&mut Row) -> SqlResult<T>,
    ) -> SqlResult<T> {
        self.all(pace, sql, parameters, read)?.pop().ok_or_else(Failure::garbled)
    }

    /// Runs statements that take no parameters and whose rows do not matter.
    pub fn script(&mut self, sql: &str) -> SqlResult<()> {
        frontend::query(sql, &mut self.wire.outbox)?;
        exchange(&mut self.wire, Pace::Write, |_| Ok(()))
    }

    /// Does `work` in one transaction, which is on disk when this returns.
    pub fn transact<T>(&mut self, work: impl FnOnce(&mut Self) -> SqlResult<T>) -> SqlResult<T> {
        let begin = format!(
            "BEGIN ISOLATION LEVEL READ COMMITTED; {};
             SELECT set_config('synchronous_commit', 'on', true)
             WHERE current_setting('synchronous_commit') = 'off'",
            Pace::Write.settings(true)
        );
        self.is_in_transaction = true;
        let result = self.script(&begin).and_then(|()| work(self));
        self.is_in_transaction = false;
        match result {
            Ok(done) => self.script("COMMIT").map(|()| done),
            Err(failure @ (Failure::Server { .. } | Failure::Setup(_))) => {
                self.script("ROLLBACK").and(Err(failure))
            }
            Err(failure) => Err(failure),
        }
    }

    fn execute(&mut self, statement: &str, parameters: &[Parameter]) -> SqlResult<()> {
        let outbox = &mut self.wire.outbox;
        let put = |parameter: &Parameter, outbox: &mut bytes::BytesMut| {
            outbox.extend_from_slice(&parameter.bytes);
            Ok(IsNull::No)
        };
        frontend::bind("", statement, BINARY, parameters, put, BINARY, outbox)
            .map_err(|_| std::io::Error::other("a statement is too large to send"))?;
        Ok(frontend::execute("", 0, outbox)?)
    }
}

/// Sends what is in the outbox, and reads until the server is ready for more.
fn exchange(
    wire: &mut Wire,
    pace: Pace,
    mut on_message: impl FnMut(Message) -> SqlResult<()>,
) -> SqlResult<()> {
    wire.set_patience(pace.patience())?;
    wire.send()?;
    let mut failure = None;
    loop {
        match wire.receive() {
            Ok(Message::ReadyForQuery(_)) => return failure.map_or(Ok(()), Err),
            Ok(Message::ErrorResponse(body)) => failure = Some(Failure::from_response(&body)),
            Ok(message) => on_message(message)?,
            // A server that hangs up says why first.
            Err(error) => return Err(failure.unwrap_or(error.into())),
        }
    }
}
