//! The filter with one owner.

use std::fmt;

use crate::kernel::Source;
use crate::stack::Stack;

use crate::{Error, Forecast, KeyHasher, Keys, Plan, Stats};

/// A set that never forgets a key, and wrongly claims an absent one at no more than its error rate.
///
/// It grows when it passes its capacity, and the rate still holds. An insert fails only where the
/// rate could not be held: the filter is [fixed](Builder::fixed) and full, or cannot grow. The key
/// is then not added, and the filter is as sound as before.
pub struct BloomFilter {
    pub(crate) stack: Stack,
}

/// The options of a new filter.
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Builder {
    capacity: u64,
    error_rate: f64,
    pub(crate) seed: u64,
    fixed: bool,
}

impl Builder {
    /// Sets the hash's seed. The default is 0, so that filters built apart can merge. Where
    /// strangers choose the keys, use a random seed and keep it secret.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// Makes new keys past the capacity an error, instead of growing.
    pub fn fixed(self) -> Self {
        Self { fixed: true, ..self }
    }

    /// The size that `build` would allocate.
    pub fn plan(self) -> Result<Plan, Error> {
        Plan::checked(self.capacity, self.error_rate, self.fixed)
    }

    /// Allocates the filter.
    pub fn build(self) -> Result<BloomFilter, Error> {
        BloomFilter::with_plan(self.plan()?, self.seed)
    }
}

impl BloomFilter {
    /// A filter that holds `capacity` keys before it grows. An `error_rate` of 0.01 is 1%.
    pub fn new(capacity: u64, error_rate: f64) -> Result<Self, Error> {
        Self::builder(capacity, error_rate).build()
    }

    /// As [`BloomFilter::new`], with options.
    pub fn builder(capacity: u64, error_rate: f64) -> Builder {
        Builder { capacity, error_rate, seed: 0, fixed: false }
    }

    /// An empty filter laid out as `plan` says.
    pub fn with_plan(plan: Plan, seed: u64) -> Result<Self, Error> {
        Ok(Self { stack: Stack::new(plan, KeyHasher::new(seed))? })
    }

    /// An empty filter that can merge with this one.
    pub fn empty_like(&self) -> Result<Self, Error> {
        Self::with_plan(self.stack.plan, self.seed())
    }

    /// A copy, if there is memory for one.
    pub fn try_clone(&self) -> Result<Self, Error> {
        Ok(Self { stack: self.stack.try_clone()? })
    }

    /// Adds a key. `true` means that it was certainly new; `false`, that it was a repeat or, at
    /// the error rate, looked like one.
    #[inline]
    pub fn insert(&mut self, key: impl AsRef<[u8]>) -> Result<bool, Error> {
        let stack = &self.stack;
        if stack.first.room() == 0 || stack.first.shape.probes > 1 {
            return self.insert_slowly(key.as_ref());
        }
        Ok(stack.kernel().insert_first(stack, key.as_ref()))
    }

    #[inline(never)]
    fn insert_slowly(&mut self, key: &[u8]) -> Result<bool, Error> {
        self.insert_hash(self.stack.hasher.hash(key))
    }

    /// Whether the key may have been added. `false` is certain.
    #[inline]
    pub fn contains(&self, key: impl AsRef<[u8]>) -> bool {
        self.stack.kernel().contains(&self.stack, key.as_ref())
    }

    /// Adds the keys in order and returns how many were new. On an error, the keys before the
    /// first that did not fit are in.
    pub fn insert_many(&mut self, keys: &(impl Keys + ?Sized)) -> Result<u64, Error> {
        self.stack.insert_many(Source::keys(&keys), None)
    }

    /// As [`BloomFilter::insert_many`], and sets `new[i]` to what inserting key `i` would return.
    ///
    /// # Panics
    /// If `new` and `keys` differ in length.
    pub fn insert_many_new(
        &mut self,
        keys: &(impl Keys + ?Sized),
        new: &mut [bool],
    ) -> Result<u64, Error> {
        self.stack.insert_many(Source::keys(&keys), Some(new))
    }

    /// Sets `found[i]` to whether key `i` may have been added.
    ///
    /// # Panics
    /// If `found` and `keys` differ in length.
    pub fn contains_many(&self, keys: &(impl Keys + ?Sized), found: &mut [bool]) {
        self.stack.contains_many(Source::keys(&keys), found);
    }

    /// The source of hashes for the calls that take them. No other hash will do.
    pub fn hasher(&self) -> &KeyHasher {
        &self.stack.hasher
    }

    /// [`BloomFilter::insert`] for a key that is already hashed.
    pub fn insert_hash(&mut self, hash: u64) -> Result<bool, Error> {
        self.stack.insert_hash(hash)
    }

    /// [`BloomFilter::contains`] for a key that is already hashed.
    #[inline]
    pub fn contains_hash(&self, hash: u64) -> bool {
        self.stack.kernel().contains_hash(&self.stack, hash)
    }

    /// [`BloomFilter::insert_many`] for keys that are already hashed.
    pub fn insert_hashes(&mut self, hashes: &[u64]) -> Result<u64, Error> {
        self.stack.insert_many(Source::Hashes(hashes), None)
    }

    /// [`BloomFilter::insert_many_new`] for keys that are already hashed.
    pub fn insert_hashes_new(&mut self, hashes: &[u64], new: &mut [bool]) -> Result<u64, Error> {
        self.stack.insert_many(Source::Hashes(hashes), Some(new))
    }

    /// [`BloomFilter::contains_many`] for keys that are already hashed.
    pub fn contains_hashes(&self, hashes: &[u64], found: &mut [bool]) {
        self.stack.contains_many(Source::Hashes(hashes), found);
    }

    /// Adds every key of `other`, which must have the same capacity, error rate and seed. If it
    /// has not, or the result would break the rate, this fails and changes nothing.
    pub fn union(&mut self, other: &Self) -> Result<(), Error> {
        self.stack.union(&other.stack)
    }

    /// Forgets every key, and gives back the memory of any growth.
    pub fn clear(&mut self) {
        self.stack.first.reset(self.stack.plan.first);
    }

    /// The capacity, error rate and first size that it was built with.
    pub fn plan(&self) -> Plan {
        self.stack.plan
    }

    /// The hash's seed.
    pub fn seed(&self) -> u64 {
        self.stack.hasher.seed()
    }

    /// How many inserts were told "new". After a union it is an estimate.
    pub fn keys_added(&self) -> u64 {
        self.stack.keys_added()
    }

    /// Whether it has outgrown its capacity.
    pub fn has_grown(&self) -> bool {
        self.stack.first.next().is_some()
    }

    /// How many layers it has: one more each time it grows.
    pub fn layers(&self) -> u32 {
        self.stack.layers().count() as u32
    }

    /// The capacity of all its layers.
    pub fn total_capacity(&self) -> u64 {
        self.stack.total_capacity()
    }

    /// The size of its bits.
    pub fn bytes(&self) -> u64 {
        self.stack.bytes()
    }

    /// Its fill and rate, at a cost that does not depend on its size.
    pub fn forecast(&self) -> Forecast {
        Forecast::of(self.stack.layers().map(|layer| (layer.shape, layer.keys())))
    }

    /// Describes the filter. This reads every bit.
    pub fn stats(&self) -> Stats {
        self.stack.stats()
    }
}

/// Filters are equal when they were built alike and have the same bits, so that they answer alike.
impl PartialEq for BloomFilter {
    fn eq(&self, other: &Self) -> bool {
        let probes = |filter: &Self| -> Vec<_> {
            filter.stack.layers().map(|layer| (layer.shape.lines, layer.shape.probes)).collect()
        };
        (self.plan(), self.seed(), probes(self)) == (other.plan(), other.seed(), probes(other))
            && self.stack.layers().zip(other.stack.layers()).all(|(ours, theirs)| {
                ours.lines.iter().zip(theirs.lines.iter()).all(|(a, b)| a.load() == b.load())
            })
    }
}

impl fmt::Debug for BloomFilter {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("BloomFilter")
            .field("capacity", &self.plan().capacity())
            .field("error_rate", &self.plan().error_rate())
            .field("bytes", &self.bytes())
            .field("keys_added", &self.keys_added())
            .finish_non_exhaustive()
    }
}
