//! Printing chosen rows as they came.

use std::io::Write;
use std::sync::Arc;

use crate::batch::Row;
use crate::scan::{Layout, Source};
use crate::{Batch, Error};

/// A copy of some rows of a batch, for a [`RowWriter`].
pub struct Selection {
    source: Arc<Source>,
    rows: usize,
    text: Vec<u8>,
}

impl Selection {
    /// The number of rows.
    pub fn len(&self) -> usize {
        self.rows
    }

    /// Whether there are no rows.
    pub fn is_empty(&self) -> bool {
        self.rows == 0
    }
}

impl Batch {
    /// Copies the rows for whose index `keep` is true. It is asked once for each, in order.
    /// Where the answer is known in `work`, select there, so that the copying runs on all cores.
    pub fn select(&self, keep: impl FnMut(usize) -> bool) -> Selection {
        self.copy(&self.kept(keep))
    }

    /// As [`Batch::select`], and keeps every row whose key is empty, in its place.
    pub fn select_with_empty(&self, keep: impl FnMut(usize) -> bool) -> Selection {
        let mut rows = self.kept(keep);
        if !self.rows.empty.is_empty() {
            rows.extend_from_slice(&self.rows.empty);
            rows.sort_by_key(|row| row.line);
        }
        self.copy(&rows)
    }

    fn kept(&self, mut keep: impl FnMut(usize) -> bool) -> Vec<Row> {
        // No branch on `keep`, which is as good as random.
        let mut rows = self.rows.keyed.clone();
        let mut count = 0;
        for (index, &row) in self.rows.keyed.iter().enumerate() {
            rows[count] = row;
            count += usize::from(keep(index));
        }
        rows.truncate(count);
        rows
    }

    fn copy(&self, rows: &[Row]) -> Selection {
        let mut text = Vec::with_capacity(rows.iter().map(|row| row.span.range().len()).sum());
        for run in rows.chunk_by(|row, next| row.span.end == next.span.start) {
            text.extend_from_slice(
                &self.bytes[run[0].span.start as usize..run[run.len() - 1].span.end as usize],
            );
        }
        Selection { source: self.source.clone(), rows: rows.len(), text }
    }
}

/// Prints selections under one header, in the first input's format and encoding.
///
/// Give it the selection of every batch, also an empty one: the first brings the header. Text is written and
/// flushed a selection at a time, so the output needs no buffer of its own.
pub struct RowWriter<W> {
    output: W,
    first: Option<Arc<Source>>,
}

impl<W: Write> RowWriter<W> {
    /// A writer that has printed nothing yet.
    pub fn new(output: W) -> Self {
        Self { output, first: None }
    }

    /// Prints the rows, after the header if this is the first call.
    pub fn write(&mut self, selection: Selection) -> Result<(), Error> {
        let source = &selection.source;
        let Layout::Text(layout) = &source.layout;
        if layout.is_vacant {
            return Ok(());
        }
        let is_first = self.first.is_none();
        let first = self.first.get_or_insert_with(|| source.clone());
        let Layout::Text(first_layout) = &first.layout;
        let refuse = |problem| Error::Input {
            file: source.name.clone(),
            problem: format!("its rows cannot be printed with those of {}: {problem}", first.name),
        };
        if is_first {
            let preamble = layout.preamble();
            self.output
                .write_all(&layout.print(&preamble, layout).map_err(refuse)?)
                .map_err(Error::Write)?;
        }
        let text = first_layout.print(&selection.text, layout).map_err(refuse)?;
        self.output.write_all(&text).and_then(|()| self.output.flush()).map_err(Error::Write)
    }

    /// Completes the output and returns it. Parquet is not valid without this.
    pub fn finish(mut self) -> Result<W, Error> {
        self.output.flush().map_err(Error::Write)?;
        Ok(self.output)
    }
}
