//! The layers of a filter, or of one window of it.

use std::sync::{Arc, Weak};

use bloomgate_filter::{BloomFilter, LayerPlan, SharedFilter};
use parking_lot::Mutex;

use crate::budget::{Budget, Charge};
use crate::record::{self, Record, Slot};
use crate::shape::Shape;
use crate::{Error, Result, Stopped};

/// What a generation takes beside its bits.
const OVERHEAD_BYTES: u64 = 512;

/// Its bits only ever gain keys, so whoever holds it can read it while adds go on. Only the store's
/// one writer changes it.
pub(crate) struct Generation {
    pub filter: SharedFilter,
    charge: Mutex<Charge>,
    /// The file that it was last written to, and how it stood then.
    saved: Mutex<Option<(u64, Stamp)>>,
    tap: Mutex<Weak<Tap>>,
}

/// Differs after every change to a generation.
pub(crate) type Stamp = (u64, u32);

/// The new hashes since a merge began to read a generation.
pub(crate) type Tap = Mutex<Vec<u64>>;

impl Generation {
    pub fn new(filter: BloomFilter, mut charge: Charge) -> Arc<Self> {
        charge.settle(filter.bytes() + OVERHEAD_BYTES);
        let (charge, saved, tap) = (charge.into(), Mutex::default(), Mutex::default());
        Arc::new(Self { filter: filter.into(), charge, saved, tap })
    }

    pub fn empty(shape: &Shape, charge: Charge) -> Result<Arc<Self>> {
        Ok(Self::new(BloomFilter::with_plan(shape.plan, shape.hasher.seed())?, charge))
    }

    pub fn copy(&self, budget: &Budget) -> Result<Arc<Self>> {
        let charge = budget.charge(self.bytes())?;
        Ok(Self::new(self.filter.try_clone()?, charge))
    }

    pub fn bytes(&self) -> u64 {
        self.charge.lock().bytes()
    }

    pub fn stamp(&self) -> Stamp {
        (self.filter.keys_added(), self.filter.layers())
    }

    /// The file that holds it as it is now.
    pub fn file(&self) -> Option<u64> {
        self.saved.lock().filter(|&(_, stamp)| stamp == self.stamp()).map(|(file, _)| file)
    }

    pub fn note_file(&self, file: u64, stamp: Stamp) {
        *self.saved.lock() = Some((file, stamp));
    }

    pub fn tap(&self) -> Arc<Tap> {
        let mut shared = self.tap.lock();
        let tap = shared.upgrade().unwrap_or_default();
        *shared = Arc::downgrade(&tap);
        tap
    }

    /// Adds the hashes, growing if need be, and appends the records that would do it again.
    pub fn add(
        &self,
        (slot, shape): (Slot, &Shape),
        hashes: &[u64],
        new: &mut [bool],
        budget: &Budget,
        records: &mut Vec<u8>,
    ) -> Result<(), Stopped> {
        let mut done = 0;
        loop {
            let (rest, flags) = (&hashes[done..], &mut new[done..]);
            let step = self.filter.insert_hashes_without_growing(rest, flags);
            record::added(slot, &rest[..step], flags, records);
            if let Some(tap) = self.tap.lock().upgrade() {
                tap.lock().extend(&rest[..step]);
            }
            done += step;
            if done == hashes.len() {
                return Ok(());
            }
            let layer = self.filter.next_layer(shape.expansion).map_err(|error| match error {
                bloomgate_filter::Error::Full { .. } => Error::Full,
                error => Error::CannotGrow(error),
            });
            let layer = layer.and_then(|layer| self.grow(layer, budget).map(|()| layer));
            let layer = layer.map_err(|error| Stopped { done, error })?.to_bytes();
            record::encode(&Record::Grow { slot, layer }, records);
        }
    }

    pub fn grow(&self, layer: LayerPlan, budget: &Budget) -> Result<()> {
        let charge = budget.charge(layer.bytes())?;
        self.filter.add_layer(layer)?;
        self.charge.lock().absorb(charge);
        Ok(())
    }
}
