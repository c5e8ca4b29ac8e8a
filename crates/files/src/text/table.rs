//! The keys of CSV and TSV rows.

use super::Block;
use super::delimited::{Dialect, Field, Records};
use super::marks::Found;
use crate::Cause;
use crate::keying::Keying;

/// The shape of a table, and where its key is.
pub(super) struct Table {
    pub(super) dialect: Dialect,
    pub(super) width: usize,
    pub(super) key_columns: Vec<usize>,
    /// The fewest fields that a row may have. Spreadsheets leave out empty ones at the end.
    pub(super) needed: usize,
    /// The key is all of several columns.
    pub(super) is_record: bool,
}

impl Table {
    /// Fails with the line, counted from 0, of a record that does not end.
    pub(super) fn read(&self, block: &Block, keying: &mut Keying) -> Result<(), u32> {
        let text = block.text;
        let mut found = Found::new();
        let mut records = Records::new(text, block.start, self.dialect, &mut found);
        let mut fields = vec![Field::default(); self.width];
        let mut parts = Vec::new();
        loop {
            let mut overflows = false;
            let Some(record) = records.next(|index, field| match fields.get_mut(index) {
                Some(slot) => *slot = field,
                None => overflows |= !text[field.span.range()].trim_ascii().is_empty(),
            }) else {
                return if records.start == text.len() { Ok(()) } else { Err(records.line) };
            };
            let (row, found) = (record.row, record.fields);
            if let Some(cause) = block.undecodable(row) {
                keying.reject(row, cause);
            } else if record.has_text_after_quote {
                keying.reject(row, Cause::TextAfterQuote);
            } else if overflows {
                keying.reject(row, Cause::TooManyFields { found, expected: self.width });
            } else if found < self.needed {
                if fields[..found]
                    .iter()
                    .all(|field| text[field.span.range()].trim_ascii().is_empty())
                {
                    keying.add_empty(row);
                } else {
                    keying.reject(row, Cause::TooFewFields { found, needed: self.needed });
                }
            } else if let [column] = self.key_columns[..]
                && let Field { span, has_doubled_quotes: false } = fields[column]
            {
                keying.add_in_place(row, span.start as usize, span.end as usize);
            } else {
                let field =
                    |column: usize| if column < found { fields[column] } else { Field::default() };
                parts.clear();
                if self.is_record {
                    parts.extend(
                        (0..found.clamp(2, self.width)).map(|column| field(column).value(text)),
                    );
                    keying.add_record(row, &parts);
                } else {
                    parts.extend(self.key_columns.iter().map(|&column| field(column).value(text)));
                    keying.add_parts(row, &parts);
                }
            }
        }
    }
}
