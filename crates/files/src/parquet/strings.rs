//! The values of a string column, straight from its pages.
//!
//! The parquet crate gives each value a counted reference to its page, which costs more than all else that we do
//! with a key. The plain and dictionary encodings are read here; the crate keeps the rarer ones.

use bytes::Bytes;
use parquet::basic::{Encoding, Type};
use parquet::column::page::{Page, PageReader};
use parquet::errors::{ParquetError, Result};
use parquet::file::metadata::ColumnChunkMetaData;

use super::runs::Runs;
use super::{ends_early, short_column};

pub(super) struct Strings {
    pages: Box<dyn PageReader>,
    /// The definition level of a value that is not null.
    present: u32,
    dictionary: Bytes,
    /// Where each entry's length stands.
    entries: Vec<u32>,
    /// What is left of the current page.
    rows: usize,
    levels: Runs,
    values: Values,
}

enum Values {
    Plain(Bytes),
    Indexes(Runs),
}

/// Takes a value, which its length precedes, off the front.
#[inline(always)]
fn take_plain<'a>(values: &mut &'a [u8]) -> Result<&'a [u8]> {
    let (length, rest) = values.split_first_chunk().ok_or_else(ends_early)?;
    rest.split_at_checked(u32::from_le_bytes(*length) as usize).ok_or_else(ends_early).map(
        |(value, rest)| {
            *values = rest;
            value
        },
    )
}

fn unsupported(encoding: Encoding) -> ParquetError {
    ParquetError::General(format!("a page has the unexpected encoding {encoding}"))
}

impl Strings {
    /// Whether this reads a column that is not repeated.
    #[allow(
        deprecated,
        reason = "writers still list BIT_PACKED for the levels that a column lacks"
    )]
    pub(super) fn can_read(chunk: &ColumnChunkMetaData) -> bool {
        use Encoding::{BIT_PACKED, PLAIN, PLAIN_DICTIONARY, RLE, RLE_DICTIONARY};
        let is_known = |encoding| {
            matches!(encoding, PLAIN | PLAIN_DICTIONARY | RLE_DICTIONARY | RLE | BIT_PACKED)
        };
        let has_known_levels =
            chunk.column_descr().max_def_level() == 0 || chunk.encodings().any(|used| used == RLE);
        chunk.column_type() == Type::BYTE_ARRAY
            && has_known_levels
            && chunk.encodings().any(|used| !matches!(used, RLE | BIT_PACKED))
            && chunk.encodings().all(is_known)
    }

    pub(super) fn new(pages: Box<dyn PageReader>, present: i16) -> Self {
        Self {
            pages,
            present: present.unsigned_abs().into(),
            dictionary: Bytes::new(),
            entries: Vec::new(),
            rows: 0,
            levels: Runs::default(),
            values: Values::Plain(Bytes::new()),
        }
    }

    /// Shows `visit` the next rows' values. A null is empty.
    #[inline(always)]
    pub(super) fn each(
        &mut self,
        mut rows: usize,
        mut visit: impl FnMut(&[u8]) -> Result<()>,
    ) -> Result<()> {
        let (mut levels, mut indexes) = (Vec::new(), Vec::new());
        while rows > 0 {
            while self.rows == 0 {
                self.turn_page()?;
            }
            let (count, present) = (rows.min(self.rows), self.present);
            (rows, self.rows) = (rows - count, self.rows - count);
            levels.clear();
            if present == 0 {
                levels.resize(count, 0);
            } else {
                self.levels.read(count, &mut levels)?;
            }
            match &mut self.values {
                Values::Plain(values) => {
                    let mut rest = &values[..];
                    for &level in &levels {
                        visit(if level == present { take_plain(&mut rest)? } else { b"" })?;
                    }
                    *values = values.slice(values.len() - rest.len()..);
                }
                Values::Indexes(runs) => {
                    indexes.clear();
                    runs.read(
                        levels.iter().filter(|&&level| level == present).count(),
                        &mut indexes,
                    )?;
                    let mut entries = indexes.iter().map(|&index| self.entries.get(index as usize));
                    for &level in &levels {
                        if level == present {
                            let &start = entries.next().flatten().ok_or_else(ends_early)?;
                            visit(take_plain(&mut &self.dictionary[start as usize..])?)?;
                        } else {
                            visit(b"")?;
                        }
                    }
                }
            }
        }
        Ok(())
    }

    fn turn_page(&mut self) -> Result<()> {
        // The old page's memory can then serve the new one.
        (self.levels, self.values) = (Runs::default(), Values::Plain(Bytes::new()));
        let page = self.pages.get_next_page()?.ok_or_else(short_column)?;
        let bytes = page.buffer();
        let levels = match page {
            Page::DictionaryPage { num_values, .. } => {
                let mut rest = &bytes[..];
                let entry = |_| {
                    let start = (bytes.len() - rest.len()) as u32;
                    take_plain(&mut rest).map(|_| start)
                };
                self.entries = (0..num_values).map(entry).collect::<Result<_>>()?;
                self.dictionary = bytes.clone();
                return Ok(());
            }
            Page::DataPage { .. } if self.present == 0 => 0..0,
            Page::DataPage { def_level_encoding: Encoding::RLE, .. } => {
                4..4 + take_plain(&mut &bytes[..])?.len()
            }
            Page::DataPage { def_level_encoding, .. } => {
                return Err(unsupported(def_level_encoding));
            }
            Page::DataPageV2 {
                rep_levels_byte_len: start, def_levels_byte_len: length, ..
            } => start as usize..start as usize + length as usize,
        };
        let values = bytes.get(levels.end..).ok_or_else(ends_early)?;
        self.values = match (page.encoding(), values.first()) {
            (Encoding::PLAIN, _) | (_, None) => Values::Plain(bytes.slice(levels.end..)),
            (Encoding::PLAIN_DICTIONARY | Encoding::RLE_DICTIONARY, Some(&width @ ..=32)) => {
                Values::Indexes(Runs::new(bytes.slice(levels.end + 1..), width.into()))
            }
            (encoding, _) => return Err(unsupported(encoding)),
        };
        self.levels = Runs::new(bytes.slice(levels), u32::BITS - self.present.leading_zeros());
        self.rows = page.num_values() as usize;
        Ok(())
    }
}
