//! Finding a capacity for keys that nobody has counted.

use hyperloglockless::{DefaultHasher, HyperLogLog};

const PRECISION: u8 = 16;

/// Counts keys by their hashes in 64 KiB, to size a filter for them.
#[derive(Clone, Debug)]
pub struct KeyCounter {
    keys: u64,
    distinct: HyperLogLog,
}

impl Default for KeyCounter {
    fn default() -> Self {
        Self { keys: 0, distinct: HyperLogLog::seeded(PRECISION, 0) }
    }
}

impl KeyCounter {
    /// How far [`KeyCounter::capacity`] lies above its estimate: seven times the standard error.
    pub const MARGIN: f64 = 1.03;

    /// Counts hashes from one [`KeyHasher`](crate::KeyHasher).
    pub fn count(&mut self, hashes: &[u64]) {
        self.keys += hashes.len() as u64;
        hashes.iter().for_each(|&hash| self.distinct.insert_hash(hash));
    }

    /// The number of keys or, if many are repeats, a little more than the number of distinct ones. At least 1.
    pub fn capacity(&self) -> u64 {
        self.keys.min((self.distinct.raw_count() * Self::MARGIN).ceil() as u64).max(1)
    }

    /// Its state, for [`KeyCounter::merge`] in another process of the same release.
    pub fn to_bytes(&self) -> Vec<u8> {
        self.keys.to_le_bytes().into_iter().chain(self.distinct.iter()).collect()
    }

    /// Counts what another counter has counted. `None` if these are not its bytes.
    pub fn merge(&mut self, bytes: &[u8]) -> Option<()> {
        let (&keys, registers) = bytes.split_first_chunk()?;
        if registers.len() != 1 << PRECISION || registers.iter().any(|&register| register > 65) {
            return None;
        }
        self.keys = self.keys.checked_add(u64::from_le_bytes(keys))?;
        // A union reads only the other's registers.
        let other = HyperLogLog::from_parts(registers.into(), DefaultHasher::default(), 0, 0.0);
        self.distinct.union(&other).ok()
    }
}
