//! Keys in memory, end to end, each at a place that 32 bits can name.

use std::convert::Infallible;

use bloomgate_filter::{KeyHasher, KeyRanges, prefetch};

use super::pages::{HUGE_PAGE, Pages};
use super::record::{self, Chunk};
use super::run::Sorted;
use crate::error::Result;

const OFFSET_BITS: u32 = HUGE_PAGE.ilog2();
/// Of the 2,048 segments that a place can name, the rest are for the batch that finds the heap not yet full.
const MOST_SEGMENTS: usize = 1792;
/// Keys are shown to others so many at a time.
const STEP: usize = 1024;

#[derive(Default)]
pub(crate) struct Heap {
    /// Each with how much of it is filled. The last takes new keys.
    segments: Vec<(Pages, usize)>,
    /// What [`Heap::clear`] has left, in the order in which it is used again.
    spare: Vec<Pages>,
    bytes: usize,
    keys: usize,
}

impl Heap {
    pub(crate) fn len(&self) -> usize {
        self.keys
    }

    /// The memory that it takes with its next segment; more than any limit if it can have no more.
    pub(crate) fn bytes_soon(&self) -> usize {
        if self.segments.len() < MOST_SEGMENTS { self.bytes + self.next_size() } else { usize::MAX }
    }

    /// The size of its records.
    pub(crate) fn filled(&self) -> u64 {
        self.segments.iter().map(|&(_, filled)| filled as u64).sum()
    }

    /// Stores a key and returns its place.
    #[inline]
    pub(crate) fn push(&mut self, key: &[u8]) -> Result<u32> {
        let size = record::size(key);
        loop {
            let count = self.segments.len();
            if let Some((pages, filled)) = self.segments.last_mut()
                && let Some(room) = pages.get_mut(*filled..*filled + size)
            {
                record::write(key, room);
                let place = (count - 1) << OFFSET_BITS | *filled;
                *filled += size;
                self.keys += 1;
                return Ok(place as u32);
            }
            self.add_segment(size)?;
        }
    }

    #[cold]
    fn add_segment(&mut self, least: usize) -> Result<()> {
        assert!(self.segments.len() < 1 << (32 - OFFSET_BITS), "a batch fits the last segments");
        // Only a segment that one key fills may be longer than an offset can say.
        let pages =
            match self.spare.pop().filter(|pages| (least..=HUGE_PAGE).contains(&pages.len())) {
                Some(pages) => pages,
                None => Pages::zeroed(self.next_size().max(least))?,
            };
        self.bytes += pages.len();
        self.segments.push((pages, 0));
        Ok(())
    }

    fn next_size(&self) -> usize {
        (self.bytes / 4).next_power_of_two().clamp(4 << 10, HUGE_PAGE)
    }

    #[inline]
    fn locate(&self, place: u32) -> (&[u8], usize) {
        (&self.segments[(place >> OFFSET_BITS) as usize].0, place as usize % HUGE_PAGE)
    }

    #[inline]
    pub(super) fn get(&self, place: u32) -> &[u8] {
        let (records, at) = self.locate(place);
        &records[record::key_at(records, at).expect("a place holds a record")]
    }

    /// Asks for the two cache lines that a key of usual length may lie on.
    #[inline]
    pub(super) fn prefetch(&self, place: u32, length: usize) {
        let (records, at) = self.locate(place);
        prefetch(records.as_ptr().wrapping_add(at));
        prefetch(records.as_ptr().wrapping_add(at + length.min(64)));
    }

    /// Forgets the keys and keeps the memory.
    pub(super) fn clear(&mut self) {
        self.spare.extend(self.segments.drain(..).rev().map(|(pages, _)| pages));
        (self.bytes, self.keys) = (0, 0);
    }

    /// Shows all keys, some at a time, with their places.
    pub(super) fn each<E>(
        &self,
        mut visit: impl FnMut(&KeyRanges, &[u32]) -> Result<(), E>,
    ) -> Result<(), E> {
        let (mut ranges, mut places) = (Vec::new(), Vec::new());
        for (index, (pages, filled)) in self.segments.iter().enumerate() {
            let (records, mut at) = (&pages[..*filled], 0);
            while at < records.len() {
                ranges.clear();
                places.clear();
                for key in record::keys_from(records, at).take(STEP) {
                    places.push((index << OFFSET_BITS | at) as u32);
                    at = key.end;
                    ranges.push(key);
                }
                visit(&KeyRanges::new(records, &ranges), &places)?;
            }
        }
        Ok(())
    }

    pub(super) fn sorted(&self, hasher: &KeyHasher) -> SortedHeap<'_> {
        let (mut order, mut hashes) = (Vec::with_capacity(self.keys), Vec::new());
        let Ok(()) = self.each(|keys, places| {
            hashes.clear();
            hasher.hash_many(keys, &mut hashes);
            order.extend(hashes.iter().copied().zip(places.iter().copied()));
            Ok::<_, Infallible>(())
        });
        order.sort_unstable_by_key(|&(hash, _)| hash);
        let step = (self.keys << 16).checked_div(self.bytes).unwrap_or(1).clamp(1, STEP);
        SortedHeap { heap: self, order, step }
    }
}

/// A heap's keys in the order of their hashes.
pub(super) struct SortedHeap<'a> {
    heap: &'a Heap,
    order: Vec<(u64, u32)>,
    step: usize,
}

impl SortedHeap<'_> {
    /// The memory that sorting takes for each key.
    pub(super) const KEY_BYTES: usize = size_of::<(u64, u32)>();
}

impl Sorted for SortedHeap<'_> {
    fn parts(&self) -> u64 {
        self.order.len().div_ceil(self.step) as u64
    }

    fn read(&self, part: u64, chunk: &mut Chunk) -> Result<()> {
        chunk.bytes.clear();
        let order = &self.order[part as usize * self.step..];
        for (index, &(_, place)) in order.iter().enumerate().take(self.step) {
            if let Some(&(_, later)) = order.get(index + 16) {
                self.heap.prefetch(later, 40);
            }
            record::append(self.heap.get(place), &mut chunk.bytes);
        }
        chunk.parse();
        Ok(())
    }
}
