//! A place in the log: the transactions whose rows have been read.

use std::collections::BTreeMap;

use super::failure::{Failure, SqlResult};
use crate::database::Cursor;

const FORMAT: &[u8] = b"pg1";
/// `-infinity`, as a timestamp.
const BEGINNING: i64 = i64::MIN;

/// Like a transaction snapshot, except that a large transaction can be partly read.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Place {
    /// No transaction from this one on has been read.
    pub next: i64,
    /// The earlier ones that have not been read to their end, each with the time from which to go on.
    pub open: BTreeMap<i64, i64>,
}

impl Place {
    /// Reads a `pg_snapshot`: a count, `xmin`, `xmax`, and the transactions in progress.
    pub fn of_snapshot(bytes: &[u8]) -> SqlResult<Self> {
        let mut numbers = numbers(bytes.get(12..).unwrap_or_default());
        let next = numbers.next().ok_or_else(Failure::garbled)?;
        Ok(Self { next, open: numbers.map(|xid| (xid, BEGINNING)).collect() })
    }

    pub fn oldest_unread(&self) -> i64 {
        self.open.keys().next().copied().unwrap_or(self.next)
    }

    /// `epoch` names the log's history, and `fingerprint` the table's definition.
    pub fn cursor(&self, fingerprint: &[u8], epoch: i64) -> Cursor {
        let open = self.open.iter().flat_map(|(&xid, &since)| [xid, since]);
        let mut bytes = [FORMAT, fingerprint].concat();
        bytes.extend([epoch, self.next].into_iter().chain(open).flat_map(i64::to_be_bytes));
        Cursor(bytes)
    }

    /// The epoch and the place, unless the cursor has another fingerprint.
    pub fn of_cursor(cursor: &Cursor, fingerprint: &[u8]) -> Option<(i64, Self)> {
        let mut numbers = numbers(cursor.0.strip_prefix(FORMAT)?.strip_prefix(fingerprint)?);
        let (epoch, next) = (numbers.next()?, numbers.next()?);
        let open = std::iter::from_fn(|| numbers.next().zip(numbers.next())).collect();
        Some((epoch, Self { next, open }))
    }
}

fn numbers(bytes: &[u8]) -> impl Iterator<Item = i64> {
    bytes.as_chunks().0.iter().map(|&number| i64::from_be_bytes(number))
}
