//! A filter of a table's keys, with the place in the log up to which it is complete.

use std::sync::Arc;

use bloomgate_filter::BloomFilter;

use crate::database::{Cursor, Database, Poll};
use crate::sieve::Sieve;
use crate::{Error, Result};

/// 126 kB at 1%: too little to save on, and a young registry is not rebuilt again and again.
const SMALLEST_CAPACITY: u64 = 100_000;

#[derive(Clone)]
pub(crate) struct Mirror {
    pub sieve: Arc<Sieve>,
    pub cursor: Cursor,
    pub tally: Tally,
}

/// What a filter was planned for, and what it has been through.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Tally {
    pub error_rate: f64,
    pub capacity: u64,
    pub added: u64,
    /// Keys that have left the table. Their bits stay.
    pub removed: u64,
}

impl Tally {
    pub fn rows(&self) -> u64 {
        self.added.saturating_sub(self.removed)
    }

    pub fn changes(&self) -> u64 {
        self.added + self.removed
    }
}

/// The capacity for a table of `rows`. With a quarter to spare, the old filter and the new one
/// together stay under 3 bytes a key at 1%.
pub(crate) fn capacity_for(rows: u64) -> u64 {
    rows.saturating_add(rows / 4).max(SMALLEST_CAPACITY)
}

pub(crate) enum CatchUp {
    Done,
    Lost(&'static str),
}

impl Mirror {
    /// Reads the whole table. `known_rows` corrects an engine whose estimate is too low. `progress` is
    /// told the keys read and expected, and can end the load.
    pub fn load(
        database: &dyn Database,
        error_rate: f64,
        known_rows: u64,
        mut progress: impl FnMut(u64, u64) -> Result<()>,
    ) -> Result<Self> {
        let start = database.start_load()?;
        let folding = database.folding()?;
        let rows = start.rows.max(known_rows);
        let capacity = capacity_for(rows);
        // A secret seed keeps anyone from working out names that always reach the database.
        let seed = getrandom::u64().map_err(|error| Error::Filter(error.to_string()))?;
        let mut filter = BloomFilter::builder(capacity, error_rate).seed(seed).build()?;
        let mut added = 0;
        database.scan(&mut |keys| {
            filter.insert_many(keys)?;
            added += keys.len() as u64;
            progress(added, rows)
        })?;
        let tally = Tally { error_rate, capacity, added, removed: 0 };
        Ok(Self {
            sieve: Arc::new(Sieve { filter: filter.into(), folding }),
            cursor: start.cursor,
            tally,
        })
    }

    /// Adds every key that was committed before this call.
    pub fn catch_up(&mut self, database: &dyn Database) -> Result<CatchUp> {
        loop {
            let changes = match database.poll(&self.cursor)? {
                Poll::Changes(changes) => changes,
                Poll::Lost(reason) => return Ok(CatchUp::Lost(reason)),
            };
            self.sieve.filter.insert_many(&changes.added)?;
            self.cursor = changes.cursor;
            self.tally.added += changes.added.len() as u64 - changes.repeats;
            self.tally.removed += changes.removed;
            if changes.is_last {
                return Ok(CatchUp::Done);
            }
        }
    }
}
