//! Hashing keys into one bin for each stripe of a layer, so that threads can write apart.

use super::hashing::Groups;
use super::{GROUP, Group, Simd, Source};
use crate::KeyHasher;

/// The hashes of one stripe, in the order of their keys.
pub(crate) struct Bin {
    hashes: Vec<u64>,
    /// Each key's place in the source, if those are wanted.
    indexes: Vec<usize>,
}

impl Bin {
    /// Has room for a group more than `size`, so that it is checked once a group.
    pub fn new(size: usize, indexed: bool) -> Self {
        let indexes = Vec::with_capacity(if indexed { size + GROUP } else { 0 });
        Self { hashes: Vec::with_capacity(size + GROUP), indexes }
    }

    pub fn hashes(&self) -> &[u64] {
        &self.hashes
    }

    pub fn indexes(&self) -> &[usize] {
        &self.indexes
    }
}

pub(crate) struct Scatter<'a> {
    groups: Groups<'a>,
    /// The last two groups: one begun, and one finished but in no bin yet.
    stages: [Group<u64>; 2],
    step: usize,
    length: usize,
    /// A power of two of them, two or more, picked by a hash's top bits.
    bins: Vec<Bin>,
    bin_size: usize,
    indexed: bool,
    /// The length of the fullest bin.
    longest: usize,
}

impl<'a> Scatter<'a> {
    pub fn new(
        hasher: &'a KeyHasher,
        source: Source<'a>,
        bins: usize,
        bin_size: usize,
        indexed: bool,
    ) -> Self {
        assert!(bins >= 2 && bins.is_power_of_two());
        Self {
            groups: Groups::new(hasher, source),
            stages: [[0; GROUP]; 2],
            step: 0,
            length: source.len(),
            bins: (0..bins).map(|_| Bin::new(bin_size, indexed)).collect(),
            bin_size,
            indexed,
            longest: 0,
        }
    }

    /// The number and length of each bin that is worth a turn.
    pub fn ready(&self) -> impl Iterator<Item = (usize, usize)> + Clone {
        let least = if self.is_finished() { 1 } else { self.bin_size.div_ceil(2) };
        self.bins
            .iter()
            .map(|bin| bin.hashes.len())
            .enumerate()
            .filter(move |&(_, length)| length >= least)
    }

    /// Whether every key has reached a bin.
    #[inline(always)]
    fn is_finished(&self) -> bool {
        self.step == self.length.div_ceil(GROUP) + 2
    }

    /// Trades a bin for one that the caller is done with.
    pub fn swap(&mut self, number: usize, spare: &mut Bin) {
        spare.hashes.clear();
        spare.hashes.reserve(self.bin_size + GROUP);
        spare.indexes.clear();
        std::mem::swap(&mut self.bins[number], spare);
        self.longest = self.bins.iter().map(|bin| bin.hashes.len()).max().unwrap_or(0);
    }

    /// Moves one group on, unless a bin is full or none is left.
    #[inline(always)]
    fn step(&mut self, simd: impl Simd) -> bool {
        if self.longest >= self.bin_size || self.is_finished() {
            return false;
        }
        let (step, shift) = (self.step, u64::BITS - self.bins.len().trailing_zeros());
        if let Some(start) = step.checked_sub(2).map(|number| number * GROUP) {
            let (group, bins) = (&self.stages[step % 2], self.bins.as_mut_slice());
            let hashes = &group[..GROUP.min(self.length - start)];
            let mut longest = self.longest;
            let mut push = |&hash: &u64| {
                // SAFETY: the shift leaves a bin's number. No bin was full before this group, and
                // each has room for a group more than that.
                unsafe {
                    let bin = &mut bins.get_unchecked_mut((hash >> shift) as usize).hashes;
                    let length = bin.len();
                    bin.as_mut_ptr().add(length).write(hash);
                    bin.set_len(length + 1);
                    longest = longest.max(length + 1);
                }
            };
            if hashes.len() == GROUP {
                group.iter().for_each(&mut push)
            } else {
                hashes.iter().for_each(push)
            }
            self.longest = longest;
            if self.indexed {
                for (index, hash) in (start..).zip(hashes) {
                    bins[(hash >> shift) as usize].indexes.push(index);
                }
            }
        }
        self.groups.finish(simd, &mut self.stages[(step + 1) % 2]);
        if step * GROUP < self.length {
            self.groups.begin(simd, step, &mut self.stages[step % 2]);
        }
        self.step += 1;
        true
    }
}

/// Goes on until a bin is full or no key is left.
#[inline(always)]
pub(super) fn scatter(simd: impl Simd, scatter: &mut Scatter<'_>) {
    while scatter.step(simd) {}
}
