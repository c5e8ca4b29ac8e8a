//! Reads and writes of the table of IDs.

use std::time::{SystemTime, UNIX_EPOCH};

use bloomgate_filter::KeyBuffer;
use rusqlite::types::ValueRef;
use rusqlite::{Connection, OptionalExtension, Statement, params};

use crate::database::{Outcome, Presence, Write};
use crate::sqlite::SCAN_BYTES;
use crate::sqlite::connection::SqlResult;
use crate::sqlite::log::Batch;

pub(super) struct Table {
    count: String,
    scan: String,
    exists: String,
    holder: String,
    insert: String,
    delete: String,
}

/// Keys are always stored as text, even the bytes that the `exact` rule allows: to SQLite a blob and a
/// text of the same bytes would be two keys.
fn text(bytes: &[u8]) -> ValueRef<'_> {
    ValueRef::Text(bytes)
}

impl Table {
    pub fn new(ids: &str) -> Self {
        Self {
            count: format!("SELECT count(*) FROM \"{ids}\""),
            // Blobs sort after all text, and no check can ask for one.
            scan: format!("SELECT key FROM \"{ids}\" WHERE key >= ?1 AND key < x'' ORDER BY key"),
            exists: format!("SELECT 1 FROM \"{ids}\" WHERE key = ?1"),
            holder: format!(
                "SELECT CAST(spelling AS BLOB), CAST(owner AS BLOB) FROM \"{ids}\" WHERE key = ?1"
            ),
            insert: format!(
                "INSERT INTO \"{ids}\" (key, spelling, owner, claimed_at) VALUES (?1, ?2, ?3, ?4)
                 ON CONFLICT (key) DO NOTHING"
            ),
            delete: format!(
                "DELETE FROM \"{ids}\" WHERE key = ?1 AND (owner IS NULL OR owner = ?2)"
            ),
        }
    }

    /// The next keys from `start` on, and the key after them if there is one. A scan goes in
    /// stretches because one long read would keep SQLite from emptying its write-ahead log.
    pub fn scan(
        &self,
        connection: &Connection,
        start: &[u8],
        limit: usize,
    ) -> SqlResult<(KeyBuffer, Option<Vec<u8>>)> {
        let mut statement = connection.prepare_cached(&self.scan)?;
        let mut rows = statement.query([text(start)])?;
        let mut keys = KeyBuffer::new();
        while let Some(row) = rows.next()? {
            let key = row.get_ref(0)?.as_bytes().map_err(rusqlite::Error::from)?;
            if keys.len() == limit || keys.byte_len() >= SCAN_BYTES {
                return Ok((keys, Some(key.to_vec())));
            }
            keys.push(key);
        }
        Ok((keys, None))
    }

    pub fn count(&self, connection: &Connection) -> SqlResult<u64> {
        Ok(connection.query_row(&self.count, [], |row| row.get::<_, i64>(0))? as u64)
    }

    pub fn contains(&self, connection: &Connection, keys: &KeyBuffer) -> SqlResult<Vec<Presence>> {
        let mut statement = connection.prepare_cached(&self.exists)?;
        keys.iter().map(|key| Ok(statement.exists([text(key)])?.into())).collect()
    }

    /// Applies `writes` in the caller's transaction, and gives what there is to log.
    pub fn write(
        &self,
        connection: &Connection,
        writes: &[Write],
    ) -> SqlResult<(Vec<Outcome>, Batch)> {
        let mut insert = connection.prepare_cached(&self.insert)?;
        let mut delete = connection.prepare_cached(&self.delete)?;
        let mut holder = connection.prepare_cached(&self.holder)?;
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs() as i64;
        let (mut outcomes, mut batch) = (Vec::with_capacity(writes.len()), Batch::default());
        for write in writes {
            outcomes.push(match write {
                Write::Claim { key, spelling, owner } => {
                    let spelling = spelling.as_deref().map(text);
                    if insert.execute(params![text(key), spelling, owner, now])? == 1 {
                        batch.add(key);
                        Outcome::Done
                    } else {
                        obstacle(&mut holder, key)?
                    }
                }
                Write::Release { key, owner } => {
                    if delete.execute(params![text(key), owner])? == 1 {
                        batch.remove();
                        Outcome::Done
                    } else {
                        obstacle(&mut holder, key)?
                    }
                }
            });
        }
        Ok((outcomes, batch))
    }
}

fn obstacle(holder: &mut Statement, key: &[u8]) -> SqlResult<Outcome> {
    let held = holder.query_row([text(key)], |row| {
        let owner: Option<Vec<u8>> = row.get(1)?;
        let owner = owner.map(|owner| String::from_utf8_lossy(&owner).into_owned());
        Ok(Outcome::Held { spelling: row.get(0)?, owner })
    });
    Ok(held.optional()?.unwrap_or(Outcome::Missing))
}
