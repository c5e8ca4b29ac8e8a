//! The Rust libraries under test, behind one trait.

use std::hint::black_box;
use std::thread;

use bloomgate_filter::{BloomFilter, PackedKeys, SharedFilter};
use fastrand::Rng;

use crate::keys::KeySet;

pub const ERROR_RATE: f64 = 0.01;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Call {
    Single,
    Batch,
    TwoCores,
}

/// A filter that is as full as at its capacity, or will be once the timed keys are in.
pub trait Contender {
    fn calls(&self) -> &'static [Call] {
        &[Call::Single]
    }

    /// Forgets the timed keys, if repeating a key could be cheaper than adding it.
    fn rewind(&mut self) {}

    fn insert(&mut self, call: Call, keys: &KeySet);

    fn contains(&self, call: Call, keys: &KeySet, found: &mut [bool]);
}

fn each(keys: &KeySet, found: &mut [bool], contains: impl Fn(&[u8]) -> bool) {
    keys.iter().zip(found).for_each(|(key, found)| *found = contains(key));
}

pub struct Bloomgate {
    start: BloomFilter,
    filter: Option<BloomFilter>,
}

impl Bloomgate {
    /// Leaves room for `spare` keys and 2% more. Near its capacity a filter counts its bits, and a short
    /// run would be charged for what happens once in its life.
    pub fn new(capacity: u64, spare: u64) -> anyhow::Result<Self> {
        let mut filter = BloomFilter::new(capacity, ERROR_RATE)?;
        let mut random = Rng::with_seed(0);
        let mut hashes = vec![0; 1 << 14];
        for _ in 0..(capacity - spare).saturating_sub(capacity / 50) / hashes.len() as u64 {
            hashes.fill_with(|| random.u64(..));
            filter.insert_hashes(&hashes)?;
        }
        Ok(Self { start: filter, filter: None })
    }
}

impl Contender for Bloomgate {
    fn calls(&self) -> &'static [Call] {
        &[Call::Batch, Call::TwoCores, Call::Single]
    }

    fn rewind(&mut self) {
        self.filter = None;
        let copy = SharedFilter::from(self.start.try_clone().expect("there is memory for a copy"));
        // A copy counts its bits before its first insert.
        assert!(copy.has_room());
        self.filter = Some(copy.into_inner());
    }

    fn insert(&mut self, call: Call, keys: &KeySet) {
        const ROOM: &str = "the filter has room";
        let mut filter = self.filter.take().expect("it is always put back");
        match call {
            Call::Single => keys.iter().for_each(|key| _ = filter.insert(key).expect(ROOM)),
            Call::Batch => _ = filter.insert_many(&keys.all()).expect(ROOM),
            Call::TwoCores => {
                let shared = SharedFilter::from(filter);
                let insert = |keys: PackedKeys<'_, usize>| shared.insert_many(&keys).expect(ROOM);
                let [left, right] = keys.halves();
                both(|| _ = insert(left), || _ = insert(right));
                filter = shared.into_inner();
            }
        }
        self.filter = Some(filter);
    }

    fn contains(&self, call: Call, keys: &KeySet, found: &mut [bool]) {
        let filter = self.filter.as_ref().expect("it is always put back");
        match call {
            Call::Single => each(keys, found, |key| filter.contains(key)),
            Call::Batch => filter.contains_many(&keys.all(), found),
            Call::TwoCores => {
                let ([left, right], (first, second)) =
                    (keys.halves(), found.split_at_mut(keys.len() / 2));
                both(
                    || filter.contains_many(&left, first),
                    || filter.contains_many(&right, second),
                );
            }
        }
    }
}

pub fn both(there: impl FnOnce() + Send, here: impl FnOnce()) {
    thread::scope(|scope| {
        scope.spawn(there);
        here();
    });
}

/// Parquet's layout at 11 bits a key, which is what it needs for 1%.
pub struct Sbbf<H>(sbbf_rs_safe::Filter, H);

impl<H> Sbbf<H> {
    pub fn new(capacity: u64, hash: H) -> Self {
        let mut filter = sbbf_rs_safe::Filter::new(11, capacity as usize);
        Rng::with_seed(0).fill(filter.as_bytes_mut());
        Self(filter, hash)
    }
}

impl<H: Fn(&[u8]) -> u64> Contender for Sbbf<H> {
    fn insert(&mut self, _: Call, keys: &KeySet) {
        keys.iter().for_each(|key| _ = black_box(self.0.insert_hash(self.1(key))));
    }

    fn contains(&self, _: Call, keys: &KeySet, found: &mut [bool]) {
        each(keys, found, |key| self.0.contains_hash(self.1(key)));
    }
}

pub struct Fastbloom<H>(fastbloom::BloomFilter, H);

impl<H> Fastbloom<H> {
    /// A miss stops at its first clear bit, so a filter that the timed keys will not fill is `prefilled`.
    pub fn new(capacity: u64, prefilled: bool, hash: H) -> Self {
        let words = fastbloom::optimal_size(capacity as usize, ERROR_RATE).div_ceil(64);
        let mut random = Rng::with_seed(0);
        let bits = (0..words).map(|_| if prefilled { random.u64(..) } else { 0 }).collect();
        Self(fastbloom::BloomFilter::from_vec(bits).expected_items(capacity as usize), hash)
    }
}

impl<H: Fn(&[u8]) -> u64> Contender for Fastbloom<H> {
    fn insert(&mut self, _: Call, keys: &KeySet) {
        keys.iter().for_each(|key| _ = black_box(self.0.insert_hash(self.1(key))));
    }

    fn contains(&self, _: Call, keys: &KeySet, found: &mut [bool]) {
        each(keys, found, |key| self.0.contains_hash(self.1(key)));
    }
}

/// The fastest hash that the Rust peers can use: it is not stable between releases.
#[inline(always)]
pub fn rapidhash(key: &[u8]) -> u64 {
    use std::hash::Hasher;
    let mut hasher = rapidhash::quality::RapidHasher::default_const();
    hasher.write(key);
    hasher.finish()
}
