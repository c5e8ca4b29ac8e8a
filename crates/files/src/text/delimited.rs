//! The syntax of CSV and TSV. A quote opens only at a field's start; anywhere else it is text.

use std::borrow::Cow;

use super::marks::{Found, Marks};
use super::without_return;
use crate::batch::{Row, Span};

const QUOTE: u8 = b'"';

#[derive(Clone, Copy, PartialEq)]
pub(super) struct Dialect {
    pub(super) delimiter: u8,
    pub(super) newline: u8,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Field {
    /// Without the outer quotes.
    pub(super) span: Span,
    pub(super) has_doubled_quotes: bool,
}

impl Field {
    pub(super) fn value(self, text: &[u8]) -> Cow<'_, [u8]> {
        let inner = &text[self.span.range()];
        if !self.has_doubled_quotes {
            return inner.into();
        }
        // Every second piece is the second quote of a pair.
        inner.split_inclusive(|&byte| byte == QUOTE).step_by(2).flatten().copied().collect()
    }
}

pub(super) struct Record {
    pub(super) row: Row,
    pub(super) fields: usize,
    pub(super) has_text_after_quote: bool,
}

/// The records of some text, as far as they are complete.
pub(super) struct Records<'a> {
    text: &'a [u8],
    dialect: Dialect,
    marks: Marks<'a, 3>,
    /// Where the next record starts, and on which line, counted from 0.
    pub(super) start: usize,
    pub(super) line: u32,
}

impl<'a> Records<'a> {
    pub(super) fn new(
        text: &'a [u8],
        start: usize,
        dialect: Dialect,
        found: &'a mut Found,
    ) -> Self {
        let marks = Marks::new(text, start, [dialect.delimiter, dialect.newline, QUOTE], found);
        Self { text, dialect, marks, start, line: 0 }
    }

    /// Reads one record, and shows each field with its index to `visit`.
    #[inline(always)]
    pub(super) fn next(&mut self, mut visit: impl FnMut(usize, Field)) -> Option<Record> {
        let (text, Dialect { delimiter, newline }) = (self.text, self.dialect);
        let (mut field_start, mut fields, mut lines) = (self.start, 0, 1);
        let mut has_text_after_quote = false;
        loop {
            let mut mark = self.marks.next()?;
            let mut quoted = None;
            if text[mark] == QUOTE {
                if mark == field_start {
                    quoted = Some(self.quoted_field(mark, &mut lines)?);
                }
                while text[mark] == QUOTE {
                    mark = self.marks.next()?;
                }
            }
            let field = match quoted {
                Some(field) => {
                    let after = &text[field.span.end as usize + 1..mark];
                    has_text_after_quote |= !after.iter().all(u8::is_ascii_whitespace);
                    field
                }
                None => {
                    let end = if text[mark] == delimiter {
                        mark
                    } else {
                        without_return(text, field_start, mark)
                    };
                    Field { span: Span::new(field_start, end), has_doubled_quotes: false }
                }
            };
            visit(fields, field);
            (field_start, fields) = (mark + 1, fields + 1);
            if text[mark] == newline {
                let row = Row { span: Span::new(self.start, field_start), line: self.line };
                (self.start, self.line) = (field_start, self.line + lines);
                return Some(Record { row, fields, has_text_after_quote });
            }
        }
    }

    /// Takes the marks up to the quote that closes the one at `opening`.
    #[inline(always)]
    fn quoted_field(&mut self, opening: usize, lines: &mut u32) -> Option<Field> {
        let mut has_doubled_quotes = false;
        loop {
            let mark = self.marks.next()?;
            if self.text[mark] != QUOTE {
                *lines += u32::from(self.text[mark] == self.dialect.newline);
            } else if self.text.get(mark + 1) == Some(&QUOTE) {
                has_doubled_quotes = true;
                self.marks.next();
            } else {
                return Some(Field { span: Span::new(opening + 1, mark), has_doubled_quotes });
            }
        }
    }
}

impl Dialect {
    /// Where the last complete record ends, in text that starts with a record.
    ///
    /// Blocks wait for each other here, so this works backwards and rarely looks past the last row. What a run
    /// of quotes does depends on little: an even run changes nothing; an odd run after a delimiter or newline
    /// opens a field or closes one; after any other odd run we are outside quotes, whatever came before.
    pub(super) fn last_record_end(self, text: &[u8]) -> usize {
        // The last newline with an even number of opening or closing runs after it, and with an odd number.
        let mut newlines = [None, None];
        let mut parity = 0;
        let mut end = text.len();
        loop {
            let quote = memchr::memrchr(QUOTE, &text[..end]);
            let gap = quote.map_or(0, |quote| quote + 1);
            if newlines[parity].is_none() {
                newlines[parity] =
                    memchr::memrchr(self.newline, &text[gap..end]).map(|at| gap + at + 1);
            }
            let run = text[..gap].iter().rev().take_while(|&&byte| byte == QUOTE).count();
            end = gap - run;
            let at_field_start =
                end == 0 || [self.delimiter, self.newline].contains(&text[end - 1]);
            if quote.is_none() || run % 2 == 1 && !at_field_start {
                // This gap is outside quotes, and so is every later one of the same parity.
                match newlines[parity] {
                    Some(record_end) => return record_end,
                    None if end == 0 => return 0,
                    None => newlines = [None, None],
                }
            } else {
                parity ^= run % 2;
            }
        }
    }

    /// Writes complete records of another dialect in this one.
    pub(super) fn rewrite(self, text: &[u8], from: Self, line_ending: &[u8]) -> Vec<u8> {
        let mut found = Found::new();
        let mut records = Records::new(text, 0, from, &mut found);
        let mut out = Vec::with_capacity(text.len());
        while records
            .next(|index, field| self.write_field(index, &field.value(text), &mut out))
            .is_some()
        {
            out.extend_from_slice(line_ending);
        }
        out
    }

    fn write_field(self, index: usize, value: &[u8], out: &mut Vec<u8>) {
        out.extend((index > 0).then_some(self.delimiter));
        let quote = value
            .iter()
            .any(|byte| [self.delimiter, QUOTE, b'\r', b'\n'].contains(byte))
            .then_some(QUOTE);
        out.extend(quote);
        for &byte in value {
            out.extend((byte == QUOTE).then_some(QUOTE));
            out.push(byte);
        }
        out.extend(quote);
    }
}
