//! A run of rows from one input, with their keys.

use std::fs::File;
use std::ops::Range;
use std::sync::Arc;

use bloomgate_filter::Keys;

use crate::error::excerpt;
use crate::scan::Source;
use crate::{Cause, Error};

/// A range of a batch's bytes.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) struct Span {
    pub(crate) start: u32,
    pub(crate) end: u32,
}

impl Span {
    #[inline]
    pub(crate) fn new(start: usize, end: usize) -> Self {
        Self { start: start as u32, end: end as u32 }
    }

    #[inline]
    pub(crate) fn range(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Row {
    /// The row as it came, with its line ending.
    pub(crate) span: Span,
    /// Counted from the batch's first line.
    pub(crate) line: u32,
}

/// What became of each row of a batch.
#[derive(Default)]
pub(crate) struct Rows {
    pub(crate) keyed: Vec<Row>,
    /// One for each of `keyed`.
    pub(crate) keys: Vec<Span>,
    /// By index into `keys`, for the keys that are not their own spelling.
    pub(crate) spellings: Vec<(u32, Span)>,
    pub(crate) empty: Vec<Row>,
    pub(crate) rejected: Vec<(Row, Span, Cause)>,
    /// Keys and spellings that stand nowhere in the input. They are appended to it once all are known.
    pub(crate) made: Vec<u8>,
}

/// Consecutive rows of one input. Indexes count only the rows that have a key.
///
/// A batch can be passed to a filter's batch calls as it is.
pub struct Batch {
    pub(crate) source: Arc<Source>,
    /// Never shortened between blocks, so that it need not be zeroed again.
    pub(crate) bytes: Vec<u8>,
    pub(crate) rows: Rows,
    pub(crate) first_line: u64,
    pub(crate) bytes_read: u64,
    /// Its place among all batches of the scan, from 0.
    pub(crate) number: u64,
    /// A file that holds the rows as they are here, and what to add, wrapping, to a span for their place in it.
    pub(crate) stored: Option<(Arc<File>, u64)>,
}

/// A row that could not be read, or whose key was rejected.
#[derive(Clone, Copy, Debug)]
pub struct Rejected<'a> {
    /// The line on which the row starts; for Parquet, the row's number.
    pub line: u64,
    /// The key as it was spelled, or the whole row if it has none.
    pub spelling: &'a [u8],
    /// The reason.
    pub cause: &'a Cause,
}

impl Batch {
    /// The number of keys. An input's first batch is delivered even if it has none.
    #[inline]
    pub fn len(&self) -> usize {
        self.rows.keys.len()
    }

    /// Whether there are no keys.
    pub fn is_empty(&self) -> bool {
        self.rows.keys.is_empty()
    }

    /// A row's key, after the rule.
    #[inline]
    pub fn key(&self, index: usize) -> &[u8] {
        &self.bytes[self.rows.keys[index].range()]
    }

    /// All keys, in order.
    pub fn keys(&self) -> impl ExactSizeIterator<Item = &[u8]> {
        self.rows.keys.iter().map(|key| &self.bytes[key.range()])
    }

    /// A row's key before the rule: decoded and unquoted, but not trimmed. Commas join a composite key's parts.
    pub fn spelling(&self, index: usize) -> &[u8] {
        match self.rows.spellings.binary_search_by_key(&index, |&(index, _)| index as usize) {
            Ok(found) => &self.bytes[self.rows.spellings[found].1.range()],
            Err(_) => self.key(index),
        }
    }

    /// The line on which a row starts, counted from 1; for Parquet, the row's number.
    pub fn line(&self, index: usize) -> u64 {
        self.first_line + u64::from(self.rows.keyed[index].line)
    }

    /// The input's path as it was given, or `standard input`.
    pub fn file(&self) -> &str {
        &self.source.name
    }

    /// The invalid rows, in order. There are none unless the plan skips them.
    pub fn rejected(&self) -> impl ExactSizeIterator<Item = Rejected<'_>> {
        self.rows.rejected.iter().map(|(row, spelling, cause)| Rejected {
            line: self.first_line + u64::from(row.line),
            spelling: &self.bytes[spelling.range()],
            cause,
        })
    }

    /// The number of rows whose key is empty.
    pub fn empty_rows(&self) -> usize {
        self.rows.empty.len()
    }

    /// How far the scan has come, towards [`Plan::total_bytes`](crate::Plan::total_bytes).
    pub fn bytes_read(&self) -> u64 {
        self.source.bytes_before + self.bytes_read
    }

    pub(crate) fn new(source: Arc<Source>) -> Self {
        Self {
            source,
            bytes: Vec::new(),
            rows: Rows::default(),
            first_line: 1,
            bytes_read: 0,
            number: 0,
            stored: None,
        }
    }

    pub(crate) fn clear(&mut self) {
        let Rows { keyed, keys, spellings, empty, rejected, made } = &mut self.rows;
        keyed.clear();
        keys.clear();
        spellings.clear();
        empty.clear();
        rejected.clear();
        made.clear();
    }

    /// Puts the made keys where their spans expect them: after the text that was parsed.
    pub(crate) fn append_made(&mut self, text_end: usize) {
        let end = text_end + self.rows.made.len();
        self.bytes.resize(end.max(self.bytes.len()), 0);
        self.bytes[text_end..end].copy_from_slice(&self.rows.made);
    }

    pub(crate) fn first_rejection(&self) -> Option<Error> {
        self.rejected().next().map(|Rejected { line, spelling, cause }| Error::Row {
            file: self.source.name.clone(),
            unit: self.source.layout.unit(),
            line,
            spelling: excerpt(spelling),
            cause: cause.clone(),
        })
    }

    /// Drops the first invalid row and all after it, so that what is delivered before an error does not
    /// depend on where the blocks end.
    pub(crate) fn stop_at_rejection(&mut self) -> Option<Error> {
        let error = self.first_rejection()?;
        let rows = &mut self.rows;
        let line = rows.rejected[0].0.line;
        rows.keyed.retain(|row| row.line < line);
        rows.empty.retain(|row| row.line < line);
        rows.keys.truncate(rows.keyed.len());
        rows.rejected.clear();
        Some(error)
    }
}

impl Keys for Batch {
    #[inline]
    fn key_count(&self) -> usize {
        self.len()
    }

    #[inline]
    fn key(&self, index: usize) -> &[u8] {
        self.key(index)
    }

    #[inline]
    fn gather<'a>(&'a self, start: usize, keys: &mut [&'a [u8]]) {
        let bytes = &self.bytes[..];
        for (span, key) in self.rows.keys[start..].iter().zip(keys) {
            *key = &bytes[span.range()];
        }
    }
}
