//! Reads the change log.
//!
//! Row numbers are drawn before commit, so they say nothing about its order. Instead a row starts with
//! `batch` NULL and is shown to every poll, until the janitor stamps it, once committed, with a batch
//! number that is higher than all before. A cursor is the last batch that was read. Batch numbers come
//! from the clock, so a restored copy does not draw the same ones again.

use bloomgate_filter::KeyBuffer;
use mysql::prelude::Queryable;

use super::failure::SqlResult;
use super::janitor::BATCH_ROWS;
use super::keying::Keying;
use super::session::{Session, typed};
use super::sql::Objects;
use crate::database::{Changes, Cursor, Poll};

/// What a row of the log tells.
pub(super) mod kind {
    pub const FILLER: u8 = 0;
    pub const ADDED: u8 = 1;
    pub const REMOVED: u8 = 2;
    pub const REPLACED: u8 = ADDED | REMOVED;
    /// Changes before this one are missing: the column could not be read, the triggers were gone, or
    /// they have pruned the log.
    pub const HOLE: u8 = 4;
}

const STRETCH_ROWS: usize = 4 * BATCH_ROWS;
/// A little more than the triggers keep.
const MOST_UNSTAMPED: usize = 1_200_000;

#[derive(Clone, Copy)]
pub(super) struct Place {
    pub fingerprint: u32,
    pub batch: u64,
}

impl Place {
    pub fn cursor(self) -> Cursor {
        Cursor([&self.fingerprint.to_le_bytes()[..], &self.batch.to_le_bytes()].concat())
    }

    pub fn of(cursor: &Cursor) -> Option<Self> {
        let (fingerprint, batch) = cursor.0.split_first_chunk()?;
        let batch = u64::from_le_bytes(batch.try_into().ok()?);
        Some(Self { fingerprint: u32::from_le_bytes(*fingerprint), batch })
    }
}

pub(super) struct Log {
    pub keying: Keying,
    unstamped: String,
    stamped: String,
    history: String,
}

/// A batch, a kind and a key.
type Entry = (u64, Option<u8>, Option<Vec<u8>>);

impl Log {
    pub fn new(Objects { log, state, .. }: &Objects, keying: Keying) -> Self {
        let key = keying.logged_key("l.value");
        let by_batch = format!("{log} AS l FORCE INDEX (batch)");
        Self {
            keying,
            // One statement, so one snapshot: no row is stamped between reading the two.
            unstamped: format!(
                "SELECT s.batch, l.kind, {key} FROM {state} AS s LEFT JOIN {by_batch} \
                 ON l.batch IS NULL WHERE s.id = 1 LIMIT {MOST_UNSTAMPED}"
            ),
            stamped: format!(
                "SELECT l.batch, l.kind, {key} FROM {by_batch} WHERE l.batch > ? \
                 ORDER BY l.batch LIMIT {STRETCH_ROWS}"
            ),
            history: format!(
                "SELECT pruned, (SELECT 1 FROM {by_batch} WHERE l.batch = ? LIMIT 1) FROM {state} \
                 WHERE id = 1"
            ),
        }
    }

    /// Only reads, and so never waits for a lock. While nothing is stamped it is one statement.
    pub fn poll(&self, session: &mut Session, mut place: Place) -> SqlResult<Poll> {
        let (mut end, mut rows, mut has_hole) = (None, 0, false);
        let mut unstamped = KeyBuffer::new();
        for row in session.exec_iter(&self.unstamped, ())? {
            let entry: Entry = typed(row?)?;
            (end, rows) = (Some(entry.0), rows + 1);
            has_hole |= self.read(&entry, &mut unstamped);
        }
        let Some(end) = end else { return Ok(Poll::Lost("the log's record is gone")) };
        if rows == MOST_UNSTAMPED {
            return Ok(Poll::Lost("the log has grown by over a million rows at once"));
        }

        let (mut added, mut removed) = (KeyBuffer::new(), 0);
        if end != place.batch {
            let entries = match self.stamped(session, place.batch)? {
                Ok(entries) => entries,
                Err(reason) => return Ok(Poll::Lost(reason)),
            };
            for entry @ (batch, kind, _) in &entries {
                has_hole |= self.read(entry, &mut added);
                removed += u64::from(kind.unwrap_or_default() & kind::REMOVED != 0);
                place.batch = *batch;
            }
        }
        if has_hole {
            return Ok(Poll::Lost("the log has missed some changes"));
        }
        unstamped.iter().for_each(|key| added.push(key));
        Ok(Poll::Changes(Changes {
            added,
            repeats: unstamped.len() as u64,
            removed,
            cursor: place.cursor(),
            is_last: place.batch >= end,
        }))
    }

    /// Takes the entry's key, and says whether the entry marks a hole.
    fn read(&self, (_, kind, key): &Entry, keys: &mut KeyBuffer) -> bool {
        if let Some(key) = key {
            self.keying.push(key, keys);
        }
        *kind == Some(kind::HOLE)
    }

    /// One or more whole batches after `batch`, or why the log does not go on from there.
    fn stamped(
        &self,
        session: &mut Session,
        batch: u64,
    ) -> SqlResult<Result<Vec<Entry>, &'static str>> {
        let mut entries: Vec<Entry> = session.prepared_rows(&self.stamped, (batch,))?;
        if let Some(&(cut, ..)) = entries.get(STRETCH_ROWS - 1) {
            entries.retain(|entry| entry.0 != cut);
        }
        // Asked after the read, so that nothing can have been pruned under it.
        let history: Option<(u64, Option<u8>)> =
            session.prepared_rows(&self.history, (batch,))?.pop();
        Ok(match history {
            Some((pruned, _)) if pruned > batch => {
                Err("the log has been pruned past the filter, or is a new one")
            }
            Some((pruned, is_there))
                if (pruned == batch || is_there.is_some()) && !entries.is_empty() =>
            {
                Ok(entries)
            }
            _ => Err("the database was restored, or replaced by a copy that was behind"),
        })
    }
}
