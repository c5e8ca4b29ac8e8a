//! What a registry needs from a database engine.
//!
//! The calls block, and take groups. A registry makes them from a few threads of its own, and shares
//! each poll, query or commit among many requests, so an engine needs only a few connections.

use std::num::NonZeroU64;

use bloomgate_filter::KeyBuffer;

use crate::Result;

/// A place in an engine's change log. Only the engine reads it, so it can hold a row number or a
/// transaction snapshot, with whatever shows that the table is still the one that was loaded.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Cursor(pub Vec<u8>);

/// Where a load starts from.
#[derive(Debug)]
pub struct LoadStart {
    /// Every key that a later scan misses is in the log after this place.
    pub cursor: Cursor,
    /// The number of rows. An estimate will do.
    pub rows: u64,
}

/// What the log holds after a cursor.
#[derive(Debug)]
pub enum Poll {
    /// The next stretch of the log.
    Changes(Changes),
    /// The log cannot bring a filter up to date from this cursor, for the reason given.
    Lost(&'static str),
}

/// A stretch of the log, of bounded size.
#[derive(Debug)]
pub struct Changes {
    /// Keys that may have entered the table. One too many is harmless.
    pub added: KeyBuffer,
    /// How many keys left the table.
    pub removed: u64,
    /// Where the next poll starts.
    pub cursor: Cursor,
    /// Whether the stretch reaches everything that was committed when the poll began.
    pub is_last: bool,
}

/// A UNIQUE column with a log of its changes.
pub trait Database: Send + Sync + 'static {
    /// Where the table is, fit to print: without a password.
    fn location(&self) -> &str;

    /// A value that is different after every commit, if the engine can read one without I/O.
    /// While it stays the same, checks need no poll.
    fn commit_mark(&self) -> Option<NonZeroU64>;

    /// Makes sure that changes are being logged, and gives the end of the log.
    fn start_load(&self) -> Result<LoadStart>;

    /// Passes every key in the table to `sink`, a bounded batch at a time.
    fn scan(&self, sink: &mut dyn FnMut(&KeyBuffer) -> Result<()>) -> Result<()>;

    /// Reads the log after `cursor`.
    fn poll(&self, cursor: &Cursor) -> Result<Poll>;

    /// Whether the UNIQUE index would refuse each key.
    fn contains(&self, keys: &KeyBuffer) -> Result<Vec<bool>>;

    /// The number of rows, without counting them. An estimate will do.
    fn rows(&self) -> Result<u64>;
}

/// A table that bloomgate created, and so may write to.
pub trait OwnedTable: Database {
    /// Applies the writes in order, in one transaction that is on disk when this returns.
    fn write(&self, writes: &[Write]) -> Result<Vec<Outcome>>;
}

/// A change to an owned table.
#[derive(Debug)]
pub enum Write {
    /// Inserts a key, unless the UNIQUE index refuses it.
    Claim {
        /// The key that the rule made.
        key: Vec<u8>,
        /// The ID as it was given, where that differs from the key.
        spelling: Option<Vec<u8>>,
        /// Who may repeat and release the claim.
        owner: Option<String>,
    },
    /// Deletes a key, unless someone else owns it.
    Release {
        /// The key that the rule made.
        key: Vec<u8>,
        /// Who asks.
        owner: Option<String>,
    },
}

impl Write {
    pub(crate) fn claim(key: &[u8], spelling: &[u8], owner: Option<&str>) -> Self {
        let spelling = (spelling != key).then(|| spelling.to_vec());
        Self::Claim { key: key.to_vec(), spelling, owner: owner.map(String::from) }
    }
}

/// What a [`Write`] met.
#[derive(Debug, PartialEq, Eq)]
pub enum Outcome {
    /// The row was inserted or deleted.
    Done,
    /// A release found no row.
    Missing,
    /// This row was in the way, and is unchanged.
    Held {
        /// The row's ID as it was given, where that differs from the key.
        spelling: Option<Vec<u8>>,
        /// The row's owner.
        owner: Option<String>,
    },
}
