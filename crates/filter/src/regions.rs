//! Building one filter on many machines, none of which holds all of it.
//!
//! The top bits of a hash name a region of a large layer, and all of a key's bits lie in that region.

use crate::layer::{Layer, later_probe, line_index, masks, pattern, region_bits};
use crate::memory::{self, LINE_BYTES};
use crate::model::{REGIONS, Shape};
use crate::stack::Stack;
use crate::sync::Relaxed;
use crate::{BloomFilter, Error, KeyHasher, Plan};

/// The bits of one region of a filter.
///
/// Sort the keys' hashes by [`Region::group_of`], which needs no plan. Then fill a region from each
/// group, anywhere, and give their bits to an [`Assembly`].
#[derive(Debug)]
pub struct Region {
    shape: Shape,
    index: u32,
    /// The lines, as a file holds them.
    bits: Vec<u8>,
}

impl Region {
    /// How many groups there are.
    pub const GROUPS: u32 = REGIONS as u32;

    /// The group of a hash. Hashes in ascending order are in order of group.
    pub fn group_of(hash: u64) -> u32 {
        line_index(hash, REGIONS) as u32
    }

    /// The empty region for a group's hashes. Under 4 MiB a filter is one region, which all groups share.
    pub fn new(plan: Plan, group: u32) -> Result<Self, Error> {
        let shape = plan.first;
        let bytes = shape.bytes() / shape.regions();
        memory::check_available(bytes)?;
        Ok(Self { shape, index: group % plan.regions(), bits: vec![0; bytes as usize] })
    }

    /// Which of the plan's regions it is.
    pub fn index(&self) -> u32 {
        self.index
    }

    /// Adds keys by their hashes, fastest in ascending order. Fails at a hash of another region.
    pub fn insert_hashes(&mut self, hashes: impl IntoIterator<Item = u64>) -> Result<(), Error> {
        let Shape { lines: all_lines, probes, .. } = self.shape;
        let lines = self.bits.as_chunks_mut::<{ LINE_BYTES as usize }>().0;
        let first = u64::from(self.index) * lines.len() as u64;
        for hash in hashes {
            let later = (1..probes).map(|number| later_probe(hash, number, region_bits(all_lines)));
            for probe in std::iter::once(hash).chain(later) {
                let line = lines
                    .get_mut(line_index(probe, all_lines).wrapping_sub(first) as usize)
                    .ok_or(Error::WrongRegion("a hash belongs to another region"))?;
                for (word, mask) in line.as_chunks_mut().0.iter_mut().zip(masks(pattern(probe))) {
                    *word = (u64::from_le_bytes(*word) | mask).to_le_bytes();
                }
            }
        }
        Ok(())
    }

    /// Its bits. Two copies of one region merge by a bitwise or.
    pub fn into_bits(self) -> Vec<u8> {
        self.bits
    }
}

/// A filter that is being put together from its [`Region`]s.
pub struct Assembly {
    stack: Stack,
}

impl Assembly {
    /// Allocates the whole filter. The hashes must have been made with this seed.
    pub fn new(plan: Plan, seed: u64) -> Result<Self, Error> {
        let stack = Stack { hasher: KeyHasher::new(seed), plan, first: Layer::new(plan.first)? };
        Ok(Self { stack })
    }

    /// Sets the bits of a region of the same plan. One may come more than once or, if empty, never.
    pub fn add(&mut self, index: u32, bits: &[u8]) -> Result<(), Error> {
        let all = &self.stack.first.lines;
        let lines = all.chunks(all.len() / self.stack.plan.regions() as usize).nth(index as usize);
        let lines = lines.filter(|lines| size_of_val(*lines) == bits.len());
        let lines = lines.ok_or(Error::WrongRegion("a region was made for another plan"))?;
        for (line, more) in lines.iter().zip(bits.as_chunks::<8>().0.as_chunks::<8>().0) {
            let old = line.load();
            line.store(std::array::from_fn(|word| old[word] | u64::from_le_bytes(more[word])));
        }
        Ok(())
    }

    /// The filter, with the bits that adding every key to one filter would have set. It fails with
    /// [`Error::UnionTooFull`] if there were too many keys for the plan.
    pub fn finish(self) -> Result<BloomFilter, Error> {
        let stack = self.stack;
        let census = stack.first.census(None, stack.kernel());
        if census.rate() > stack.first.shape.budget {
            let error_rate = stack.plan.error_rate;
            return Err(Error::UnionTooFull { merged: census.rate().min(1.0), error_rate });
        }
        stack.first.keys.store(census.fewest_keys(), Relaxed);
        Ok(BloomFilter { stack })
    }
}
