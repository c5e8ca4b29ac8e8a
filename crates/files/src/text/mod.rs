//! The formats made of lines: plain lines, CSV, TSV and JSON Lines.

mod blocks;
mod delimited;
mod feed;
mod header;
mod json;
mod layout;
mod marks;
mod object;
mod start;
mod table;

pub(crate) use layout::Layout;
pub(crate) use start::open;

use crate::batch::{Row, Span};
use crate::keying::Keying;
use crate::{Cause, Encoding};

/// How rows end and where their keys are.
enum Syntax {
    Lines,
    Table(table::Table),
    Json(json::Key),
}

impl Syntax {
    /// Where the last complete row ends, in text that starts with a row.
    fn last_row_end(&self, text: &[u8], newline: u8) -> usize {
        match self {
            Self::Table(table) => table.dialect.last_record_end(text),
            _ => memchr::memrchr(newline, text).map_or(0, |last| last + 1),
        }
    }

    /// Fails with the line, counted from 0, of a row that does not end.
    fn read(&self, block: &Block, keying: &mut Keying) -> Result<(), u32> {
        match self {
            Self::Lines => block.each_line(|row, start, end| match block.undecodable(row) {
                None => keying.add_in_place(row, start, end),
                Some(cause) => keying.reject(row, cause),
            }),
            Self::Table(table) => table.read(block, keying)?,
            Self::Json(key) => key.read(block, keying),
        }
        Ok(())
    }
}

/// Complete rows, at `text[start..]`.
struct Block<'a> {
    text: &'a [u8],
    start: usize,
    newline: u8,
    /// Whether the rows need no check for UTF-8 one by one.
    is_valid: bool,
    encoding: Encoding,
}

impl Block<'_> {
    /// Shows `visit` each line, and where it starts and ends without its line ending.
    #[inline(always)]
    fn each_line(&self, mut visit: impl FnMut(Row, usize, usize)) {
        let (text, mut start) = (self.text, self.start);
        let mut found = marks::Found::new();
        for (line, newline) in
            marks::Marks::new(text, start, [self.newline], &mut found).enumerate()
        {
            let row = Row { span: Span::new(start, newline + 1), line: line as u32 };
            visit(row, start, without_return(text, start, newline));
            start = newline + 1;
        }
    }

    #[inline(always)]
    fn undecodable(&self, row: Row) -> Option<Cause> {
        let is_valid = self.is_valid || str::from_utf8(&self.text[row.span.range()]).is_ok();
        (!is_valid).then_some(Cause::NotText(self.encoding))
    }
}

/// The end of `text[start..newline]` without the CR of a CRLF.
#[inline(always)]
fn without_return(text: &[u8], start: usize, newline: usize) -> usize {
    newline - usize::from(newline > start && text[newline - 1] == b'\r')
}

fn count_lines(text: &[u8], newline: u8) -> u64 {
    memchr::memchr_iter(newline, text).count() as u64
}
