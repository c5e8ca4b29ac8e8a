//! Small filters that are nothing but their bits.

use std::iter;

use crate::layer::{Census, later_probe, line_index, masks, pattern};
use crate::{BloomFilter, Error, Plan};

/// All that small filters of one plan have in common, so that each is only a run of bytes and a
/// count, kept wherever its owner likes. A [`BloomFilter`] has some hundred bytes more.
///
/// The bytes are those in the file of a `BloomFilter` with the same keys. There are
/// [`Plan::bytes`] of them, and they start as zeros.
#[derive(Clone, Debug)]
pub struct BareLayout {
    plan: Plan,
    room: u16,
}

impl BareLayout {
    /// The layout of `plan`, unless its capacity is above 65,535.
    pub fn new(plan: Plan) -> Option<Self> {
        u16::try_from(plan.capacity()).ok().filter(|_| plan.first.regions() == 1)?;
        Some(Self { plan, room: Census::empty(plan.first).room(0) as u16 })
    }

    /// How many new keys a filter takes. For more, see [`BareLayout::to_filter`].
    pub fn room(&self) -> u16 {
        self.room
    }

    /// Whether the key of `hash` may have been added.
    #[inline]
    pub fn contains(&self, bits: &[u8], hash: u64) -> bool {
        let lines = bits.as_chunks::<8>().0.as_chunks::<8>().0;
        self.probes(hash).all(|(line, masks)| {
            let words = lines[line].map(u64::from_le_bytes);
            iter::zip(words, masks).fold(0, |clear, (word, mask)| clear | mask & !word) == 0
        })
    }

    /// Sets the bits of `hash`.
    #[inline]
    pub fn set(&self, bits: &mut [u8], hash: u64) {
        let lines = bits.as_chunks_mut::<8>().0.as_chunks_mut::<8>().0;
        for (line, masks) in self.probes(hash) {
            for (word, mask) in iter::zip(&mut lines[line], masks) {
                *word = (u64::from_le_bytes(*word) | mask).to_le_bytes();
            }
        }
    }

    #[inline]
    fn probes(&self, hash: u64) -> impl Iterator<Item = (usize, [u64; 8])> {
        let lines = self.plan.first.lines;
        (0..self.plan.first.probes).map(move |number| {
            let probe = if number == 0 { hash } else { later_probe(hash, number, 0) };
            (line_index(probe, lines) as usize, masks(pattern(probe)))
        })
    }

    /// A filter with these bits, of which `keys` inserts were new. The hashes were those of `seed`.
    pub fn to_filter(&self, seed: u64, bits: &[u8], keys: u16) -> Result<BloomFilter, Error> {
        let filter = BloomFilter::with_plan(self.plan, seed)?;
        let layer = &filter.stack.first;
        for (line, words) in layer.lines.iter().zip(bits.as_chunks::<8>().0.as_chunks::<8>().0) {
            line.store(words.map(u64::from_le_bytes));
        }
        layer.count_alone(keys);
        Ok(filter)
    }
}
