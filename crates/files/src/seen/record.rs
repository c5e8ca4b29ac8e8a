//! A key as it is stored, in memory and on disk: its length, then its bytes.

use std::ops::Range;

use bloomgate_filter::{KeyHasher, KeyRanges};

/// In place of a length, this byte says that the next four hold it.
const LONG: u8 = 255;

#[inline]
pub(super) fn size(key: &[u8]) -> usize {
    key.len() + if key.len() < LONG.into() { 1 } else { 5 }
}

/// Fills `record`, which has the key's [`size`].
#[inline]
pub(super) fn write(key: &[u8], record: &mut [u8]) {
    let (length, bytes) = record.split_at_mut(record.len() - key.len());
    if let [short] = length {
        *short = key.len() as u8;
    } else {
        length[0] = LONG;
        length[1..].copy_from_slice(&(key.len() as u32).to_le_bytes());
    }
    bytes.copy_from_slice(key);
}

#[inline]
pub(super) fn append(key: &[u8], records: &mut Vec<u8>) {
    if key.len() < LONG.into() {
        records.push(key.len() as u8);
    } else {
        records.push(LONG);
        records.extend((key.len() as u32).to_le_bytes());
    }
    records.extend_from_slice(key);
}

/// Where the key of the record at `at` is, if a whole record is there.
#[inline]
pub(super) fn key_at(records: &[u8], at: usize) -> Option<Range<usize>> {
    let (start, length) = match *records.get(at)? {
        LONG => (at + 5, u32::from_le_bytes(*records[at + 1..].first_chunk()?) as usize),
        short => (at + 1, short.into()),
    };
    (length <= records.len() - start).then_some(start..start + length)
}

/// Where the keys are, from the record at `at` to the end.
#[inline]
pub(super) fn keys_from(records: &[u8], mut at: usize) -> impl Iterator<Item = Range<usize>> {
    std::iter::from_fn(move || key_at(records, at).inspect(|key| at = key.end))
}

/// Some records that were read back, in a buffer that is used again.
#[derive(Default)]
pub(crate) struct Chunk {
    pub(super) bytes: Vec<u8>,
    pub(super) ranges: Vec<Range<usize>>,
    pub(super) hashes: Vec<u64>,
}

impl Chunk {
    /// Finds the keys, once `bytes` holds nothing but records.
    pub(super) fn parse(&mut self) {
        self.ranges.clear();
        self.ranges.extend(keys_from(&self.bytes, 0));
    }

    pub(super) fn hash(&mut self, hasher: &KeyHasher) {
        self.hashes.clear();
        hasher.hash_many(&KeyRanges::new(&self.bytes, &self.ranges), &mut self.hashes);
    }

    pub(crate) fn keys(&self) -> KeyRanges<'_> {
        KeyRanges::new(&self.bytes, &self.ranges)
    }
}
