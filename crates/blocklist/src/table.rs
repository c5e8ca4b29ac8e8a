//! The entries, which confirm what the filter suspects.
//!
//! They are sorted with their hosts spelled backwards, so that neighbours share a start, and each
//! is stored as its difference from the one before. Every eighth is whole and starts a group. A hash
//! index leads from a key to its group. The bytes are used as the file has them.

use crate::keys::path_start;

const GROUP: usize = 8;
const SLOT_BYTES: usize = 4;
const VACANT: u32 = u32::MAX;
/// Keeps every offset below [`VACANT`], whatever the lengths add.
pub(crate) const MAX_BYTES: usize = 2 << 30;

pub(crate) struct Table {
    /// For each entry: how many bytes it shares with the last, how many follow, and those.
    pub entries: Vec<u8>,
    /// Slots of a group's offset, with bits of the key's hash above it. Probed linearly.
    pub index: Vec<u8>,
}

/// Turns a key into its stored form, or back.
pub(crate) fn flip(key: &mut [u8]) {
    let host_end = path_start(key);
    key[..host_end].reverse();
}

impl Table {
    /// Takes distinct stored forms in order, and the hashes of their keys.
    pub fn new<'a>(sorted: impl Iterator<Item = &'a [u8]>, hashes: &[u64]) -> Self {
        let (mut entries, mut groups, mut last) = (Vec::new(), Vec::new(), &[][..]);
        for (number, entry) in sorted.enumerate() {
            if number % GROUP == 0 {
                groups.push(entries.len() as u32);
                last = &[];
            }
            let shared = common_length(last, entry);
            write_length(shared, &mut entries);
            write_length(entry.len() - shared, &mut entries);
            entries.extend_from_slice(&entry[shared..]);
            last = entry;
        }
        entries.shrink_to_fit();

        let mut slots = vec![VACANT.to_le_bytes(); hashes.len() + hashes.len() / 5 + 1];
        let offset_mask = offset_mask(&entries);
        for (number, &hash) in hashes.iter().enumerate() {
            let mut at = home(hash, slots.len());
            while slots[at] != VACANT.to_le_bytes() {
                at = if at + 1 == slots.len() { 0 } else { at + 1 };
            }
            slots[at] = (hash as u32 & !offset_mask | groups[number / GROUP]).to_le_bytes();
        }
        Self { entries, index: slots.into_flattened() }
    }

    /// `spare` is for the key's stored form.
    pub fn contains(&self, key: &[u8], hash: u64, spare: &mut Vec<u8>) -> bool {
        spare.clear();
        spare.extend_from_slice(key);
        flip(spare);
        let slots = self.index.as_chunks::<SLOT_BYTES>().0;
        let (before, from_home) = slots.split_at(home(hash, slots.len()));
        let offset_mask = offset_mask(&self.entries);
        (from_home.iter().chain(before))
            .map(|&slot| u32::from_le_bytes(slot))
            .take_while(|&slot| slot != VACANT)
            .filter(|&slot| (slot ^ hash as u32) & !offset_mask == 0)
            .any(|slot| self.group_holds((slot & offset_mask) as usize, spare))
    }

    /// Follows how much of `wanted` each entry starts with, and so never spells one out.
    fn group_holds(&self, offset: usize, wanted: &[u8]) -> bool {
        let mut matched = 0;
        for (shared, rest) in
            differences(self.entries.get(offset..).unwrap_or_default()).take(GROUP)
        {
            if shared <= matched {
                matched = shared + common_length(rest, &wanted[shared..]);
                if matched == wanted.len() && matched == shared + rest.len() {
                    return true;
                }
            }
        }
        false
    }

    pub fn for_each_key(&self, mut visit: impl FnMut(&[u8])) {
        let mut entry = Vec::new();
        for (shared, rest) in differences(&self.entries) {
            entry.truncate(shared);
            entry.extend_from_slice(rest);
            flip(&mut entry);
            visit(&entry);
            flip(&mut entry);
        }
    }

    pub fn bytes(&self) -> u64 {
        (self.entries.len() + self.index.len()) as u64
    }
}

/// Enough low bits for the length of `entries`, so that no offset has them all set.
fn offset_mask(entries: &[u8]) -> u32 {
    u32::MAX.unbounded_shr((entries.len() as u32).leading_zeros())
}

fn home(hash: u64, slots: usize) -> usize {
    ((u128::from(hash) * slots as u128) >> 64) as usize
}

fn common_length(left: &[u8], right: &[u8]) -> usize {
    left.iter().zip(right).take_while(|(left, right)| left == right).count()
}

/// One byte below 128, or else two, with the top bit of the first set.
fn write_length(length: usize, out: &mut Vec<u8>) {
    match length {
        ..0x80 => out.push(length as u8),
        _ => out.extend((length as u16 | 0x8000).to_be_bytes()),
    }
}

fn read_length(bytes: &[u8]) -> Option<(usize, &[u8])> {
    match *bytes {
        [length @ ..0x80, ref rest @ ..] => Some((length.into(), rest)),
        [high, low, ref rest @ ..] => Some((u16::from_be_bytes([high & 0x7f, low]).into(), rest)),
        _ => None,
    }
}

fn differences(mut bytes: &[u8]) -> impl Iterator<Item = (usize, &[u8])> {
    std::iter::from_fn(move || {
        let (shared, rest) = read_length(bytes)?;
        let (length, rest) = read_length(rest)?;
        let (difference, rest) = rest.split_at_checked(length)?;
        bytes = rest;
        Some((shared, difference))
    })
}
