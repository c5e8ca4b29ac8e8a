//! The filters, by name and by slot.
//!
//! A filter keeps its slot for life. The log names it by that, and listings and snapshots walk the slots.

use std::collections::BTreeSet;
use std::hash::{BuildHasher, RandomState};

use hashbrown::HashTable;

use crate::budget::{Budget, Charge};
use crate::entry::Entry;
use crate::record::Slot;

pub(crate) struct Keyspace {
    slots: Vec<Option<Entry>>,
    free: Vec<Slot>,
    index: HashTable<Slot>,
    hasher: RandomState,
    expiries: BTreeSet<(u64, Slot)>,
    /// For the entries' own bytes.
    charge: Charge,
}

fn name_in(slots: &[Option<Entry>], slot: Slot) -> &[u8] {
    slots[slot as usize].as_ref().map_or(&[], |entry| &entry.name)
}

impl Keyspace {
    pub fn new(slots: Vec<Option<Entry>>, budget: &Budget) -> Self {
        let mut keyspace = Self {
            index: HashTable::with_capacity(slots.len()),
            slots,
            free: Vec::new(),
            hasher: RandomState::new(),
            expiries: BTreeSet::new(),
            charge: budget.overdraw(0),
        };
        for slot in (0..keyspace.end()).rev() {
            match keyspace.slots[slot as usize].take() {
                Some(entry) => keyspace.place(slot, entry),
                None => keyspace.free.push(slot),
            }
        }
        keyspace
    }

    /// One more than the highest slot there has been.
    pub fn end(&self) -> Slot {
        self.slots.len() as Slot
    }

    pub fn get(&self, slot: Slot) -> Option<&Entry> {
        self.slots.get(slot as usize)?.as_ref()
    }

    /// Finds a filter also if it has expired.
    pub fn find(&self, name: &[u8]) -> Option<(Slot, &Entry)> {
        let is_it = |&slot: &Slot| name_in(&self.slots, slot) == name;
        let slot = *self.index.find(self.hasher.hash_one(name), is_it)?;
        Some((slot, self.get(slot)?))
    }

    pub fn live(&self, name: &[u8], now_ms: u64) -> Option<&Entry> {
        self.find(name).map(|(_, entry)| entry).filter(|entry| !entry.has_expired(now_ms))
    }

    pub fn count(&self, now_ms: u64) -> usize {
        self.index.len() - self.expired(now_ms).count()
    }

    pub fn expiring(&self) -> usize {
        self.expiries.len()
    }

    pub fn expired(&self, now_ms: u64) -> impl Iterator<Item = Slot> {
        self.expiries.range(..=(now_ms, Slot::MAX)).map(|&(_, slot)| slot)
    }

    /// The slot that the next new filter gets.
    pub fn vacancy(&self) -> Slot {
        self.free.last().copied().unwrap_or(self.end())
    }

    /// Puts a filter in its slot or in the [vacancy](Self::vacancy), and returns what was there.
    pub fn put(&mut self, slot: Slot, entry: Entry) -> Option<Entry> {
        let old = self.lift(slot);
        if old.is_none() && self.free.pop().is_none() {
            self.slots.push(None);
        }
        self.place(slot, entry);
        old
    }

    pub fn remove(&mut self, slot: Slot) -> Option<Entry> {
        self.lift(slot).inspect(|_| self.free.push(slot))
    }

    /// Changes a filter's name, expiry or size.
    pub fn change<T>(&mut self, slot: Slot, change: impl FnOnce(&mut Entry) -> T) -> Option<T> {
        let mut entry = self.lift(slot)?;
        let outcome = change(&mut entry);
        self.place(slot, entry);
        Some(outcome)
    }

    pub fn add_bare(&mut self, slot: Slot, hashes: &[u64], new: &mut [bool]) -> usize {
        self.slots[slot as usize].as_mut().map_or(0, |entry| entry.add_bare(hashes, new))
    }

    fn place(&mut self, slot: Slot, entry: Entry) {
        let Self { slots, index, hasher, .. } = self;
        let hash = hasher.hash_one(&*entry.name);
        self.expiries.extend(entry.expires_at.map(|at| (at.get(), slot)));
        self.charge.settle(self.charge.bytes() + entry.own_bytes());
        slots[slot as usize] = Some(entry);
        index.insert_unique(hash, slot, |&slot| hasher.hash_one(name_in(slots, slot)));
    }

    fn lift(&mut self, slot: Slot) -> Option<Entry> {
        let entry = self.slots.get_mut(slot as usize)?.take()?;
        if let Ok(found) =
            self.index.find_entry(self.hasher.hash_one(&*entry.name), |&it| it == slot)
        {
            found.remove();
        }
        entry.expires_at.map(|at| self.expiries.remove(&(at.get(), slot)));
        self.charge.settle(self.charge.bytes() - entry.own_bytes());
        Some(entry)
    }
}
