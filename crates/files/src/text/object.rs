//! Walking the fields of a JSON object on one line.
//!
//! Plain strings and whole numbers, which is most of what rows hold, are stepped over here. Every other value
//! is left to serde_json, so a line is valid exactly when serde_json would say so.

use serde::de::IgnoredAny;
use wide::u8x16;

use crate::Cause;

/// A value as it is written.
#[derive(Clone, Copy)]
pub(super) struct Value<'a> {
    pub(super) text: &'a [u8],
    /// Known to be a whole number, or a string without escapes.
    pub(super) is_plain: bool,
}

/// Shows `visit` the name and the value of each field. The line is UTF-8 and starts with no white space.
#[inline]
pub(super) fn each_field<'a>(
    line: &'a [u8],
    mut visit: impl FnMut(Value<'a>, Value<'a>),
) -> Result<(), Cause> {
    let mut cursor = Cursor { line, at: 0 };
    if !cursor.take(b'{') {
        return Err(match line.first() {
            Some(b'[' | b'"' | b'0'..=b'9') => {
                Cause::NoSpelling("not a JSON object; JSON Lines has one object on each line")
            }
            _ => cursor.invalid(),
        });
    }
    let mut is_open = !cursor.take(b'}');
    while is_open {
        let name = cursor.value()?;
        if name.text[0] != b'"' || !cursor.take(b':') {
            return Err(cursor.invalid());
        }
        visit(name, cursor.value()?);
        is_open = cursor.take(b',');
        if !is_open && !cursor.take(b'}') {
            return Err(cursor.invalid());
        }
    }
    cursor.end()
}

/// The one value that a line holds.
pub(super) fn only_value(line: &[u8]) -> Result<Value<'_>, Cause> {
    let mut cursor = Cursor { line, at: 0 };
    let value = cursor.value()?;
    cursor.end().map(|()| value)
}

struct Cursor<'a> {
    line: &'a [u8],
    at: usize,
}

impl<'a> Cursor<'a> {
    /// The next byte that is not white space.
    #[inline(always)]
    fn peek(&mut self) -> Option<u8> {
        loop {
            match *self.line.get(self.at)? {
                b' ' | b'\t' | b'\r' | b'\n' => self.at += 1,
                byte => return Some(byte),
            }
        }
    }

    #[inline(always)]
    fn take(&mut self, byte: u8) -> bool {
        let is_next = self.line.get(self.at) == Some(&byte) || self.peek() == Some(byte);
        self.at += usize::from(is_next);
        is_next
    }

    #[inline(always)]
    fn value(&mut self) -> Result<Value<'a>, Cause> {
        let first = self.peek();
        let (line, start) = (self.line, self.at);
        let plain_end = match first {
            Some(b'"') => {
                let stops = |lane: u8x16| {
                    let is = |byte| lane.simd_eq(u8x16::splat(byte));
                    is(b'"') | is(b'\\') | lane.min(u8x16::splat(0x1F)).simd_eq(lane)
                };
                find(line, start + 1, stops)
                    .filter(|&stop| line[stop] == b'"')
                    .map(|quote| quote + 1)
            }
            Some(b'1'..=b'9') => {
                let stops = |lane: u8x16| {
                    let digit = lane - u8x16::splat(b'0');
                    digit.max(u8x16::splat(10)).simd_eq(digit)
                };
                find(line, start + 1, stops).filter(|&stop| matches!(line[stop], b',' | b'}'))
            }
            _ => None,
        };
        self.at = match plain_end {
            Some(end) => end,
            None => end_of_any_value(line, start)?,
        };
        Ok(Value { text: &line[start..self.at], is_plain: plain_end.is_some() })
    }

    fn end(&mut self) -> Result<(), Cause> {
        if self.peek().is_none() { Ok(()) } else { Err(self.invalid()) }
    }

    fn invalid(&self) -> Cause {
        Cause::NotJson { byte: self.at + 1 }
    }
}

#[inline(never)]
fn end_of_any_value(line: &[u8], start: usize) -> Result<usize, Cause> {
    let mut values = serde_json::Deserializer::from_slice(&line[start..]).into_iter::<IgnoredAny>();
    match values.next() {
        Some(Ok(_)) => Ok(start + values.byte_offset()),
        Some(Err(error)) => Err(Cause::NotJson { byte: start + error.column() }),
        None => Err(Cause::NotJson { byte: start + 1 }),
    }
}

/// The first byte from `start` on that `stops` marks. Gives up on a line shorter than a vector.
#[inline(always)]
fn find(line: &[u8], mut start: usize, stops: impl Fn(u8x16) -> u8x16) -> Option<usize> {
    let last_lane = line.len().checked_sub(16)?;
    while start < line.len() {
        let at = start.min(last_lane);
        let mask =
            stops(u8x16::from(*line[at..].first_chunk::<16>()?)).to_bitmask() >> (start - at);
        if mask != 0 {
            return Some(start + mask.trailing_zeros() as usize);
        }
        start = at + 16;
    }
    None
}
