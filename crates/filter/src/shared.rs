//! The filter that many threads add to.

use std::ops::Deref;
use std::sync::PoisonError;

use crate::kernel::Source;
use crate::sync::{Mutex, RwLock};
use crate::{BloomFilter, Error, Keys};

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
    /// Inserts hold this for reading, and making room holds it for writing.
    writers: RwLock<Mutex<()>>,
}

impl From<BloomFilter> for SharedFilter {
    fn from(filter: BloomFilter) -> Self {
        Self { filter, writers: RwLock::new(Mutex::new(())) }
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

    /// See [`BloomFilter::insert`].
    pub fn insert(&self, key: impl AsRef<[u8]>) -> Result<bool, Error> {
        self.insert_hash(self.hasher().hash(key))
    }

    /// See [`BloomFilter::insert_hash`].
    pub fn insert_hash(&self, hash: u64) -> Result<bool, Error> {
        Ok(self.insert_hashes(&[hash])? == 1)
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
        let _alone = self.writers.write().unwrap_or_else(PoisonError::into_inner);
        self.filter.stack.insert_many(source, new)
    }
}
