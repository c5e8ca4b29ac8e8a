//! The filter that many threads add to.

use std::ops::Deref;
use std::sync::LazyLock;

use crate::kernel::{Bin, Scatter, Source};
use crate::model::REGIONS;
use crate::stack::checked_flags;
use crate::turns::Turns;
use crate::{BloomFilter, Error, Keys};

/// Fewer keys, or this many at a time for a small layer, take the whole filter for a few microseconds.
const STRIPED_BATCH: usize = 2048;
/// The most keys that one turn on a stripe inserts.
const BIN_SIZE: usize = 4096;

/// Enough that a writer seldom finds its stripes taken. A stripe is a run of whole regions.
static STRIPES: LazyLock<usize> = LazyLock::new(|| {
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    (4 * cores).next_power_of_two().min(REGIONS as usize)
});

/// A [`BloomFilter`] that takes inserts through `&self`, from any number of threads.
///
/// Of several threads that add one key at once, exactly one is told "new". Everything that only
/// reads comes from `BloomFilter` through `Deref`, takes no lock and holds nobody up: `contains`,
/// `contains_many`, `stats`, `save` and the rest. Each sees at least the keys whose insert returned
/// before it began.
///
/// To fill a filter on all cores, give each thread batches of some ten thousand keys, and then
/// take the filter back with [`SharedFilter::into_inner`].
#[derive(Debug)]
pub struct SharedFilter {
    filter: BloomFilter,
    pub(crate) turns: Turns,
}

impl From<BloomFilter> for SharedFilter {
    fn from(filter: BloomFilter) -> Self {
        Self { filter, turns: Turns::default() }
    }
}

impl Deref for SharedFilter {
    type Target = BloomFilter;

    fn deref(&self) -> &BloomFilter {
        &self.filter
    }
}

impl SharedFilter {
    /// See [`BloomFilter::new`].
    pub fn new(capacity: u64, error_rate: f64) -> Result<Self, Error> {
        BloomFilter::new(capacity, error_rate).map(Self::from)
    }

    /// The filter, for one owner again.
    pub fn into_inner(self) -> BloomFilter {
        self.filter
    }

    /// The filter, while no other thread can reach it.
    pub fn get_mut(&mut self) -> &mut BloomFilter {
        &mut self.filter
    }

    /// See [`BloomFilter::insert`].
    pub fn insert(&self, key: impl AsRef<[u8]>) -> Result<bool, Error> {
        self.insert_hash(self.hasher().hash(key))
    }

    /// See [`BloomFilter::insert_hash`].
    pub fn insert_hash(&self, hash: u64) -> Result<bool, Error> {
        Ok(!self.contains_hash(hash) && self.turns.alone(|| self.filter.stack.insert_hash(hash))?)
    }

    /// Adds the keys and returns how many were new. On an error, some of them are in.
    pub fn insert_many(&self, keys: &(impl Keys + ?Sized)) -> Result<u64, Error> {
        self.insert_source(Source::keys(&keys), None)
    }

    /// See [`BloomFilter::insert_many_new`].
    pub fn insert_many_new(
        &self,
        keys: &(impl Keys + ?Sized),
        new: &mut [bool],
    ) -> Result<u64, Error> {
        self.insert_source(Source::keys(&keys), Some(new))
    }

    /// [`SharedFilter::insert_many`] for keys that are already hashed.
    pub fn insert_hashes(&self, hashes: &[u64]) -> Result<u64, Error> {
        self.insert_source(Source::Hashes(hashes), None)
    }

    /// [`SharedFilter::insert_many_new`] for keys that are already hashed.
    pub fn insert_hashes_new(&self, hashes: &[u64], new: &mut [bool]) -> Result<u64, Error> {
        self.insert_source(Source::Hashes(hashes), Some(new))
    }

    fn insert_source(&self, source: Source<'_>, new: Option<&mut [bool]>) -> Result<u64, Error> {
        let (stack, mut new) = (&self.filter.stack, checked_flags(source, new));
        let (mut hashes, mut added) = (Vec::new(), 0);
        for start in (0..source.len()).step_by(STRIPED_BATCH) {
            let (rest, new) = (source.skip(start), new.as_deref_mut().map(|new| &mut new[start..]));
            if rest.len() >= STRIPED_BATCH && stack.last().shape.regions() > 1 {
                return Ok(added + self.insert_striped(rest, new, *STRIPES)?);
            }
            let block = rest.take(STRIPED_BATCH);
            hashes.resize(block.len(), 0);
            stack.kernel().hash_many(&stack.hasher, block, &mut hashes);
            let new = new.map(|new| &mut new[..block.len()]);
            added += self.turns.alone(|| stack.insert_many(Source::Hashes(&hashes), new))?;
        }
        Ok(added)
    }

    /// Sorts hashes into a bin for each stripe, and empties the fullest bin whose stripe is free.
    pub(crate) fn insert_striped(
        &self,
        source: Source<'_>,
        mut new: Option<&mut [bool]>,
        stripes: usize,
    ) -> Result<u64, Error> {
        let stack = &self.filter.stack;
        let (kernel, bin_size) = (stack.kernel(), BIN_SIZE.min(source.len()));
        let mut scatter = Scatter::new(&stack.hasher, source, stripes, bin_size, new.is_some());
        let (mut bin, mut flags, mut added) = (Bin::new(bin_size, new.is_some()), Vec::new(), 0);
        loop {
            if scatter.ready().next().is_none() {
                kernel.scatter(&mut scatter);
            }
            if scatter.ready().next().is_none() {
                return Ok(added);
            }
            let mut turn = self.turns.take(stack, scatter.ready());
            scatter.swap(turn.stripe, &mut bin);
            flags.clear();
            flags.resize(bin.indexes().len(), false);
            let (hashes, mut marks) = (bin.hashes(), new.is_some().then_some(flags.as_mut_slice()));

            let step =
                kernel.insert_many(stack, Source::Hashes(hashes), turn.room, marks.as_deref_mut());
            turn.added = step.added;
            drop(turn);

            let rest = match &hashes[step.done..] {
                [] => Ok(0),
                rest => self.turns.alone(|| {
                    stack.insert_many(
                        Source::Hashes(rest),
                        marks.map(|marks| &mut marks[step.done..]),
                    )
                }),
            };
            if let Some(new) = &mut new {
                bin.indexes().iter().zip(&flags).for_each(|(&index, &flag)| new[index] = flag);
            }
            added += step.added + rest?;
        }
    }
}
