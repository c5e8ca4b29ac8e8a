//! How a text input is written, so that its rows can be printed the same way.

use std::borrow::Cow;

use super::delimited::Dialect;
use super::header::Header;
use crate::Encoding;
use crate::encoding::UTF_8_MARK;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Lines,
    Table(Dialect),
    Json,
}

pub(crate) struct Layout {
    pub(super) kind: Kind,
    pub(super) encoding: Encoding,
    pub(super) is_marked: bool,
    pub(super) line_ending: &'static [u8],
    pub(crate) header: Option<Header>,
    /// The input has neither a header nor rows, so it has no say in the output.
    pub(crate) is_vacant: bool,
}

impl Layout {
    /// What comes before the rows, in UTF-8.
    pub(crate) fn preamble(&self) -> Vec<u8> {
        let mark = if self.is_marked { UTF_8_MARK } else { b"" };
        [mark, self.header.as_ref().map_or(b"", |header| &header.text)].concat()
    }

    /// The bytes that print rows of another input, or of this one, among this one's.
    pub(crate) fn print<'a>(&self, rows: &'a [u8], from: &Self) -> Result<Cow<'a, [u8]>, String> {
        let ends_alike = self.line_ending.last() == from.line_ending.last();
        let rows: Cow<[u8]> = match (self.kind, from.kind) {
            (ours, theirs) if ours == theirs && ends_alike => rows.into(),
            (Kind::Table(ours), Kind::Table(theirs)) => {
                ours.rewrite(rows, theirs, self.line_ending).into()
            }
            (ours, theirs) if ours == theirs => {
                return Err("only one of them ends lines with a bare CR".into());
            }
            _ => return Err("their formats differ".into()),
        };
        let encoded = match rows {
            Cow::Borrowed(rows) => self.encoding.encode(rows),
            Cow::Owned(rows) => {
                self.encoding.encode(&rows).map(|encoded| encoded.into_owned().into())
            }
        };
        encoded.ok_or_else(|| format!("it has text that cannot be written in {}", self.encoding))
    }
}
