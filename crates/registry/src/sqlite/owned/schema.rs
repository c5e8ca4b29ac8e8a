//! The tables and triggers of an owned registry. `docs/registries.md` describes them for users.

use std::sync::atomic::{AtomicI64, Ordering::Relaxed};

use bloomgate_keys::Rule;
use rusqlite::{Connection, OptionalExtension, TransactionBehavior};

use super::key_form::is_certainly_a_key;
use crate::sqlite::connection::{self, Failure, SqlResult};
use crate::sqlite::log::{Log, Trigger};
use crate::{Name, record};

const FORMAT: i64 = 1;

pub(super) struct Schema {
    name: Name,
    rule: Rule,
    /// The table of IDs, unquoted. A [`Name`] needs no escaping inside quotes.
    pub ids: String,
    pub log: Log,
    /// The last version of the schema in which the registry was found sound.
    verified: AtomicI64,
}

impl Schema {
    pub fn new(name: &Name, rule: Rule) -> Self {
        let log = Log::new(name);
        Self { name: name.clone(), rule, ids: log.owned_table(), log, verified: AtomicI64::new(-1) }
    }

    /// Creates the registry unless it is there, and says whether it did. Opening one that is there
    /// writes nothing, so it works on a full disk and beside a long transaction.
    pub fn create(&self, connection: &mut Connection) -> SqlResult<bool> {
        if self.is_recorded(connection)? {
            return Ok(false);
        }
        let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
        if self.is_recorded(&transaction)? {
            return Ok(false);
        }
        let Self { name, rule, ids, .. } = self;
        transaction.execute_batch(&format!(
            "CREATE TABLE IF NOT EXISTS bloomgate_registries (
                 name TEXT PRIMARY KEY NOT NULL,
                 rule TEXT NOT NULL,
                 format INTEGER NOT NULL
             ) WITHOUT ROWID;
             INSERT INTO bloomgate_registries VALUES ('{name}', '{rule}', {FORMAT});
             CREATE TABLE \"{ids}\" (
                 key TEXT PRIMARY KEY NOT NULL,
                 spelling TEXT,
                 owner TEXT,
                 claimed_at INTEGER DEFAULT (strftime('%s', 'now'))
             ) WITHOUT ROWID;"
        ))?;
        self.install_logging(&transaction)?;
        transaction.commit()?;
        Ok(true)
    }

    /// Whether the registry exists. One that this release must not touch is an error.
    fn is_recorded(&self, connection: &Connection) -> SqlResult<bool> {
        if !connection::has_table(connection, "bloomgate_registries")? {
            return Ok(false);
        }
        let Self { name, rule, .. } = self;
        let recorded: Option<(String, i64)> = connection
            .query_row(
                "SELECT rule, format FROM bloomgate_registries WHERE name = ?1",
                [name.as_str()],
                |row| Ok((row.get(0)?, row.get(1)?)),
            )
            .optional()?;
        let Some((stored_rule, format)) = recorded else { return Ok(false) };
        record::verify(name, *rule, &stored_rule, format, FORMAT).map_err(Failure::Setup)?;
        self.require_unique_key(connection).map(|()| true)
    }

    /// The filter compares bytes, so the index that has the last word must do the same.
    fn require_unique_key(&self, connection: &Connection) -> SqlResult<()> {
        let ids = &self.ids;
        if !connection::has_table(connection, ids)? {
            return Err(Failure::Setup(format!(
                "the table {ids} is missing; restore it from a backup"
            )));
        }
        let is_only_bytewise: bool = connection.query_row(
            "SELECT ifnull(min(c.name IS 'key' AND upper(c.coll) = 'BINARY' AND NOT i.partial), 0)
             FROM pragma_index_list(?1) i, pragma_index_xinfo(i.name) c WHERE i.\"unique\" AND c.key",
            [ids],
            |row| row.get(0),
        )?;
        if !is_only_bytewise {
            return Err(Failure::Setup(format!(
                "{ids} must have a UNIQUE index on key with the BINARY collation, and no other UNIQUE index"
            )));
        }
        Ok(())
    }

    /// Refuses a table that someone has altered so that its answers could be wrong.
    pub fn verify(&self, connection: &Connection) -> SqlResult<()> {
        let version = connection::schema_version(connection)?;
        if version != self.verified.load(Relaxed) {
            if !self.is_recorded(connection)? {
                return Err(Failure::Setup(format!(
                    "registry {} is no longer in this file",
                    self.name
                )));
            }
            self.verified.store(version, Relaxed);
        }
        Ok(())
    }

    /// Makes a new log and its triggers, in the caller's transaction.
    pub fn install_logging(&self, connection: &Connection) -> SqlResult<()> {
        Ok(connection
            .execute_batch(&self.log.install_sql(&format!("\"{}\"", self.ids), &self.triggers()))?)
    }

    pub fn triggers(&self) -> Vec<Trigger> {
        let Self { rule, ids, log, .. } = self;
        let guard = format!(
            "SELECT RAISE(ABORT, 'key may not be in the form that the {rule} rule gives it; \
             store it with bloomgate import, which applies the rule') WHERE NOT ({})",
            is_certainly_a_key(*rule)
        );
        // Logging before the insert lets the count ignore what OR IGNORE and OR REPLACE find there.
        let is_new = format!("(NOT EXISTS (SELECT 1 FROM \"{ids}\" WHERE key = NEW.key))");
        log.triggers([
            (
                format!("BEFORE INSERT ON \"{ids}\""),
                format!("{guard}; {}", log.append_sql("NEW.key", &is_new)),
            ),
            (
                format!("AFTER UPDATE OF key ON \"{ids}\""),
                format!("{guard}; {}", log.append_sql("NEW.key", "0")),
            ),
            (format!("AFTER DELETE ON \"{ids}\""), log.append_sql("NULL", "-1")),
        ])
    }
}
