//! From blocks of bytes to batches of whole rows.
//!
//! A block's only serial step is to take the unfinished row of the block before it and leave its own.

use std::ops::Range;

use super::blocks::{Blocks, HEADROOM};
use super::{Block, Syntax, count_lines};
use crate::error::Fault;
use crate::keying::{KeyForm, Keying};
use crate::relay::Relay;
use crate::scan::Feed;
use crate::{Batch, Cause, Encoding, MAX_ROW_BYTES};

pub(super) struct TextFeed {
    pub(super) blocks: Blocks,
    /// `None` once a block has failed.
    pub(super) carry: Relay<Option<Carry>>,
    pub(super) syntax: Syntax,
    pub(super) form: KeyForm,
    pub(super) encoding: Encoding,
    pub(super) line_ending: &'static [u8],
    pub(super) takes_any_bytes: bool,
}

/// The row that earlier blocks have begun.
pub(super) struct Carry {
    pub(super) text: Vec<u8>,
    pub(super) line: u64,
}

impl Feed for TextFeed {
    fn fill(&self, block: u64, batch: &mut Batch) -> Result<(), Fault> {
        let newline = self.newline();
        let read = self.blocks.read(block, &mut batch.bytes).map(|extent| {
            let lines = count_lines(&batch.bytes[HEADROOM..extent.end], newline);
            (extent, lines)
        });
        let Range { start, end } = self.carry.take_turn(block, |slot| {
            let Some(mut carry) = slot.take() else { return Ok(0..0) };
            let (extent, lines) = read?;
            (batch.first_line, batch.bytes_read) = (carry.line, extent.bytes_read);
            let rows = self.complete_rows(
                &mut carry,
                &mut batch.bytes,
                extent.end,
                lines,
                extent.is_last,
            )?;
            // The last row may have been given an ending that the file lacks.
            batch.stored = self.blocks.large_file().filter(|_| !extent.is_last).map(|file| {
                let rows_end = extent.bytes_read - carry.text.len() as u64;
                (file.clone(), rows_end.wrapping_sub(rows.end as u64))
            });
            *slot = Some(carry);
            Ok::<_, Fault>(rows)
        })?;

        let text = &batch.bytes[..end];
        let mut keying = Keying::new(self.form, text, start, &mut batch.rows);
        let is_valid = self.takes_any_bytes
            || keying.is_plain()
            || simdutf8::basic::from_utf8(&text[start..]).is_ok();
        let block = Block { text, start, newline, is_valid, encoding: self.encoding };
        let result = self.syntax.read(&block, &mut keying);
        batch.append_made(end);
        result.map_err(|line| Fault::Line(batch.first_line + u64::from(line), Cause::UnclosedQuote))
    }
}

impl TextFeed {
    fn newline(&self) -> u8 {
        self.line_ending[self.line_ending.len() - 1]
    }

    /// Puts the carried text before the block, which has `lines` newlines, and carries on what follows its
    /// last complete row. Returns where the complete rows are.
    fn complete_rows(
        &self,
        carry: &mut Carry,
        buffer: &mut Vec<u8>,
        mut end: usize,
        lines: u64,
        is_last: bool,
    ) -> Result<Range<usize>, Fault> {
        let newline = self.newline();
        let too_long = Fault::Line(carry.line, Cause::RowTooLong);
        if lines == 0 && !is_last {
            carry.text.extend_from_slice(&buffer[HEADROOM..end]);
            return if carry.text.len() > MAX_ROW_BYTES { Err(too_long) } else { Ok(0..0) };
        }

        let carried = carry.text.len();
        let start = HEADROOM.saturating_sub(carried);
        buffer.splice(start..HEADROOM, carry.text.iter().copied());
        end += carried.saturating_sub(HEADROOM);
        let text = &buffer[start..end];
        if text.len() > MAX_ROW_BYTES
            && self.syntax.last_row_end(&text[..MAX_ROW_BYTES], newline) == 0
        {
            return Err(too_long);
        }
        if is_last {
            // Every row then has an ending, for the parsers and for printing another input after it.
            let ending: &[u8] = match text.last() {
                None => b"",
                Some(&last) if last == newline => b"",
                Some(b'\r') => b"\n",
                Some(_) => self.line_ending,
            };
            buffer.truncate(end);
            buffer.extend_from_slice(ending);
            return Ok(start..buffer.len());
        }

        let rows_end = start + self.syntax.last_row_end(text, newline);
        carry.line += count_lines(&carry.text, newline) + lines
            - count_lines(&buffer[rows_end..end], newline);
        carry.text.clear();
        carry.text.extend_from_slice(&buffer[rows_end..end]);
        Ok(start..rows_end)
    }
}
