//! A filter's file in pieces, for a caller that cannot wait inside a `Read` or a `Write`.

use crate::format::CHECKSUM_BYTES;
use crate::memory::LINE_BYTES;
use crate::{BloomFilter, Error, Header};

const LINE: usize = LINE_BYTES as usize;

/// A place among the bits of a file.
#[derive(Debug, Default)]
struct Cursor {
    layer: usize,
    line: usize,
    checksum: crc32fast::Hasher,
}

impl Cursor {
    /// Moves to the next layer, and returns the checksum of this one.
    fn end_layer(&mut self) -> [u8; CHECKSUM_BYTES] {
        (self.layer, self.line) = (self.layer + 1, 0);
        std::mem::take(&mut self.checksum).finalize().to_le_bytes()
    }
}

/// Gives a filter's file piece by piece, while keys may be added to the filter.
///
/// The layers and counts are those at [`Encoder::new`]. The bits are those and perhaps more.
#[derive(Debug)]
pub struct Encoder {
    header: Vec<u8>,
    cursor: Cursor,
    remaining: u64,
}

impl Encoder {
    /// Starts the file of `filter`, whose keys went through `rule`.
    pub fn new(filter: &BloomFilter, rule: &str) -> Result<Self, Error> {
        let header = Header::of(&filter.stack, rule)?;
        let bytes = header.to_bytes();
        let remaining = bytes.len() as u64 + header.remaining_bytes();
        Ok(Self { header: bytes, cursor: Cursor::default(), remaining })
    }

    /// How much of the file is still to come.
    pub fn remaining_bytes(&self) -> u64 {
        self.remaining
    }

    /// Appends about `wanted` more bytes to `out`. `filter` must be the one that it started with.
    pub fn encode(&mut self, filter: &BloomFilter, out: &mut Vec<u8>, wanted: usize) {
        let start = out.len();
        out.append(&mut self.header);
        let cursor = &mut self.cursor;
        for layer in filter.stack.layers().skip(cursor.layer) {
            let written = out.len() - start;
            if written >= wanted || written as u64 == self.remaining {
                break;
            }
            let lines = &layer.lines[cursor.line..];
            let lines = &lines[..lines.len().min((wanted - written).div_ceil(LINE))];
            // Each line is read once, so the checksum is of what was written.
            out.reserve(lines.len() * LINE + CHECKSUM_BYTES);
            for line in lines {
                out.extend_from_slice(line.load().map(u64::to_le_bytes).as_flattened());
            }
            cursor.checksum.update(&out[start + written..]);
            cursor.line += lines.len();
            if cursor.line == layer.lines.len() {
                out.extend(cursor.end_layer());
            }
        }
        self.remaining -= (out.len() - start) as u64;
    }
}

/// Takes the bits that follow a [`Header`] in pieces of any size. See [`Header::decoder`].
#[derive(Debug)]
pub struct Decoder {
    filter: BloomFilter,
    cursor: Cursor,
    /// The start of a line or checksum that a piece ended in.
    partial: Vec<u8>,
    remaining: u64,
    damaged: bool,
}

impl Decoder {
    pub(crate) fn new(filter: BloomFilter, remaining: u64) -> Self {
        Self { filter, cursor: Cursor::default(), partial: Vec::new(), remaining, damaged: false }
    }

    /// How much of the file is still to come.
    pub fn remaining_bytes(&self) -> u64 {
        self.remaining
    }

    /// Takes bytes up to the end of the filter, and returns how many that was.
    pub fn feed(&mut self, bytes: &[u8]) -> Result<usize, Error> {
        let taken = (bytes.len() as u64).min(self.remaining) as usize;
        self.remaining -= taken as u64;
        let mut bytes = &bytes[..taken];
        while let Some(layer) = self.filter.stack.layers().nth(self.cursor.layer) {
            let (cursor, partial) = (&mut self.cursor, &mut self.partial);
            let lines = &layer.lines[cursor.line..];
            let unit = if lines.is_empty() { CHECKSUM_BYTES } else { LINE };
            let whole = if partial.is_empty() && bytes.len() >= unit {
                bytes.split_off(..unit * (bytes.len() / unit).min(lines.len().max(1)))
            } else {
                let (head, tail) = bytes.split_at(bytes.len().min(unit - partial.len()));
                partial.extend_from_slice(head);
                bytes = tail;
                (partial.len() == unit).then_some(partial.as_slice())
            };
            let Some(whole) = whole else { break };
            if lines.is_empty() {
                self.damaged |= whole != cursor.end_layer();
            } else {
                for (line, bytes) in lines.iter().zip(whole.as_chunks::<LINE>().0) {
                    let words = bytes.as_chunks().0;
                    line.store(std::array::from_fn(|index| u64::from_le_bytes(words[index])));
                }
                cursor.checksum.update(whole);
                cursor.line += whole.len() / LINE;
            }
            partial.clear();
        }
        self.check().map(|()| taken)
    }

    fn check(&self) -> Result<(), Error> {
        if self.damaged {
            return Err(Error::Damaged("its bits do not match their checksum"));
        }
        Ok(())
    }

    /// The filter, if all of it has come and was sound.
    pub fn finish(self) -> Result<BloomFilter, Error> {
        self.check()?;
        if self.remaining == 0 { Ok(self.filter) } else { Err(Error::Truncated) }
    }
}
