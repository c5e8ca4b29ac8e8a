//! Printing chosen rows as they came.

use std::io::Write;
use std::sync::Arc;

use crate::batch::Row;
use crate::scan::{Layout, Source};
use crate::{Batch, Error, parquet};

/// Some rows of a batch, for a [`RowWriter`].
pub struct Selection {
    pub(crate) source: Arc<Source>,
    pub(crate) rows: usize,
    pub(crate) text: Vec<u8>,
    /// For Parquet, the rows' places in their file. The scan has read only their keys.
    pub(crate) indexes: Vec<u64>,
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
        let (mut text, mut indexes) = (Vec::new(), Vec::new());
        if let Layout::Parquet(_) = self.source.layout {
            indexes.extend(rows.iter().map(|row| self.first_line - 1 + u64::from(row.line)));
        } else {
            text.reserve(rows.iter().map(|row| row.span.range().len()).sum());
            for run in rows.chunk_by(|row, next| row.span.end == next.span.start) {
                let (start, end) = (run[0].span.start, run[run.len() - 1].span.end);
                text.extend_from_slice(&self.bytes[start as usize..end as usize]);
            }
        }
        Selection { source: self.source.clone(), rows: rows.len(), text, indexes }
    }
}

/// Prints selections under one header, in the first input's format and encoding.
///
/// Give it the selection of every batch, also an empty one: the first brings the header. Text is written and
/// flushed a selection at a time, so the output needs no buffer of its own.
pub struct RowWriter<W> {
    output: W,
    first: Option<Arc<Source>>,
    parquet: Option<parquet::Writer>,
}

impl<W: Write> RowWriter<W> {
    /// A writer that has printed nothing yet.
    pub fn new(output: W) -> Self {
        Self { output, first: None, parquet: None }
    }

    /// Prints the rows, after the header if this is the first call.
    pub fn write(&mut self, selection: Selection) -> Result<(), Error> {
        let source = &selection.source;
        if source.layout.is_vacant() {
            return Ok(());
        }
        let is_first = self.first.is_none();
        let first = self.first.get_or_insert_with(|| source.clone());
        let refuse = |problem: &str| Error::Input {
            file: source.name.clone(),
            problem: format!("its rows cannot be printed with those of {}: {problem}", first.name),
        };
        match (&first.layout, &source.layout) {
            (Layout::Text(first), Layout::Text(layout)) => {
                let preamble = if is_first { first.preamble() } else { Vec::new() };
                for (text, from) in [(&preamble, first), (&selection.text, layout)] {
                    let printed = first.print(text, from).map_err(|problem| refuse(&problem))?;
                    self.output.write_all(&printed).map_err(Error::Write)?;
                }
                self.output.flush().map_err(Error::Write)
            }
            (Layout::Parquet(first), Layout::Parquet(table)) if first.has_schema_of(table) => {
                let writer = match &mut self.parquet {
                    Some(writer) => writer,
                    none => none.insert(parquet::Writer::like(table, &source.name)?),
                };
                writer.keep(table, &source.name, &selection.indexes, &mut self.output)
            }
            (Layout::Parquet(_), Layout::Parquet(_)) => Err(refuse("their columns' types differ")),
            _ => Err(refuse("their formats differ")),
        }
    }

    /// Completes the output and returns it. Parquet is not valid without this.
    pub fn finish(mut self) -> Result<W, Error> {
        if let Some(parquet) = self.parquet {
            parquet.finish(&mut self.output)?;
        }
        self.output.flush().map_err(Error::Write)?;
        Ok(self.output)
    }
}
