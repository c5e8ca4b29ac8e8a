//! The sole right to change filters. Each change goes to memory and to the log in one order.

use std::num::NonZeroU64;
use std::ops::Deref;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::{RwLockUpgradableReadGuard, RwLockWriteGuard};

use crate::entry::{Body, Entry};
use crate::image::{self, Saved};
use crate::keyspace::Keyspace;
use crate::record::{self, Content, Record, Slot};
use crate::store::Core;
use crate::{Error, Result, Stopped, Ticket};

/// Readers go on beside it until it changes more than the bits of a generation. Its records reach the
/// log together, when it is finished or dropped.
pub(crate) struct Writer<'s> {
    core: &'s Core,
    now_ms: u64,
    records: Vec<u8>,
    beside_readers: Option<RwLockUpgradableReadGuard<'s, Keyspace>>,
    alone: Option<RwLockWriteGuard<'s, Keyspace>>,
    /// Freed after the lock, as it may be gigabytes.
    garbage: (Vec<Body>, Vec<Keyspace>),
}

impl<'s> Writer<'s> {
    pub fn new(core: &'s Core, now_ms: u64) -> Self {
        let beside_readers = Some(core.keyspace.upgradable_read());
        Self {
            core,
            now_ms,
            records: Vec::new(),
            beside_readers,
            alone: None,
            garbage: <_>::default(),
        }
    }

    /// Keeps readers out from now on.
    pub fn keyspace(&mut self) -> &mut Keyspace {
        if let Some(guard) = self.beside_readers.take() {
            self.alone = Some(RwLockUpgradableReadGuard::upgrade(guard));
        }
        self.alone.as_mut().expect("one of the guards is held")
    }

    pub fn finish(mut self) -> Ticket {
        self.core.log.append(&std::mem::take(&mut self.records))
    }

    pub fn recorded_bytes(&self) -> usize {
        self.records.len()
    }

    fn record(&mut self, record: Record) {
        record::encode(&record, &mut self.records);
    }

    /// Finds a filter. One that has expired is removed.
    pub fn slot_of(&mut self, name: &[u8]) -> Option<Slot> {
        let (slot, entry) = self.find(name)?;
        if entry.has_expired(self.now_ms) {
            self.remove_expired(slot);
            return None;
        }
        Some(slot)
    }

    pub fn entry(&self, slot: Slot) -> Result<&Entry> {
        self.get(slot).ok_or(Error::NotFound)
    }

    /// Adds an empty filter whose name is free.
    pub fn create(&mut self, entry: Entry) -> Result<Slot> {
        let slot = self.vacancy();
        drop(self.core.budget.charge(entry.own_bytes())?);
        image::put(slot, &entry, Content::Empty, &mut self.records);
        self.keyspace().put(slot, entry);
        Ok(slot)
    }

    /// Puts a filter in place of any of its name, with `late` hashes that came after it was saved.
    /// After an error, nothing has changed.
    pub fn put(&mut self, saved: Saved, late: &[u64]) -> Result<()> {
        let (core, slot) = (self.core, self.slot_of(&saved.entry.name));
        let (slot, mut records) = (slot.unwrap_or(self.vacancy()), Vec::new());
        drop(core.budget.charge(saved.entry.own_bytes())?);
        saved.record(slot, &mut records);
        if let Some(current) = saved.entry.body.generations().first() {
            let (whose, mut new) = ((slot, &*saved.entry.shape), vec![false; late.len()]);
            current
                .add(whose, late, &mut new, &core.budget, &mut records)
                .map_err(|it| it.error)?;
        }
        saved.files.into_iter().for_each(|file| file.keep(core.log.position()));
        self.records.append(&mut records);
        let old = self.keyspace().put(slot, saved.entry);
        self.discard(old.map(|old| old.body));
        Ok(())
    }

    pub fn delete(&mut self, slot: Slot) {
        self.record(Record::Delete { slot });
        let old = self.keyspace().remove(slot);
        self.discard(old.map(|old| old.body));
    }

    pub fn remove_expired(&mut self, slot: Slot) {
        self.core.expired.fetch_add(1, Relaxed);
        self.delete(slot);
    }

    pub fn clear(&mut self) {
        self.record(Record::Clear);
        self.core.discarded_bytes.fetch_add(self.core.budget.used(), Relaxed);
        let empty = Keyspace::new(Vec::new(), &self.core.budget);
        let old = std::mem::replace(self.keyspace(), empty);
        self.garbage.1.push(old);
    }

    pub fn expire(&mut self, slot: Slot, at: Option<NonZeroU64>) {
        self.record(Record::Expire { slot, at });
        self.keyspace().change(slot, |entry| entry.expires_at = at);
    }

    /// The name must be free.
    pub fn rename(&mut self, slot: Slot, name: Box<[u8]>) {
        self.record(Record::Rename { slot, name: &name });
        self.keyspace().change(slot, |entry| entry.name = name);
    }

    /// Gives a bare filter generations. That changes no answer, so it needs no record.
    pub fn unbare(&mut self, slot: Slot) -> Result<()> {
        let entry = self.entry(slot)?;
        if let Body::Bare { .. } = entry.body {
            let body = entry.unbared(&self.core.budget)?;
            drop(self.core.budget.charge(0)?);
            self.replace_body(slot, body);
        }
        Ok(())
    }

    pub fn add(&mut self, slot: Slot, hashes: &[u64], new: &mut [bool]) -> Result<(), Stopped> {
        let (budget, entry, mut done) = (&self.core.budget, self.entry(slot)?, 0);
        if let Some(epoch) = entry.body.next_epoch(self.now_ms) {
            let body = entry.turned(epoch, budget)?;
            self.record(Record::Turn { slot, epoch });
            self.replace_body(slot, body);
        } else if let Body::Bare { .. } = entry.body {
            done = self.keyspace().add_bare(slot, hashes, new);
            record::added(slot, &hashes[..done], new, &mut self.records);
            if done == hashes.len() {
                return Ok(());
            }
            self.unbare(slot).map_err(|error| Stopped { done, error })?;
        }

        let mut records = std::mem::take(&mut self.records);
        let (entry, hashes, new) = (self.entry(slot), &hashes[done..], &mut new[done..]);
        let added = entry.map_err(Stopped::from).and_then(|entry| {
            let generations = entry.body.generations();
            let added = generations[0].add((slot, &entry.shape), hashes, new, budget, &mut records);
            // A key of the window before is renewed, and is not new.
            if let Some(previous) = generations.get(1) {
                let mut old = vec![false; hashes.len()];
                previous.filter.contains_hashes(hashes, &mut old);
                new.iter_mut().zip(old).for_each(|(new, old)| *new &= !old);
            }
            added
        });
        self.records = records;
        added.map_err(|stopped| Stopped { done: done + stopped.done, ..stopped })
    }

    fn replace_body(&mut self, slot: Slot, body: Body) {
        let old = self.keyspace().change(slot, |entry| std::mem::replace(&mut entry.body, body));
        self.garbage.0.extend(old);
    }

    /// A snapshot will give the disk back that the filter took.
    fn discard(&mut self, body: Option<Body>) {
        let bytes = body.iter().flat_map(Body::generations).map(|generation| generation.bytes());
        self.core.discarded_bytes.fetch_add(bytes.sum(), Relaxed);
        self.garbage.0.extend(body);
    }
}

impl Deref for Writer<'_> {
    type Target = Keyspace;

    fn deref(&self) -> &Keyspace {
        self.beside_readers.as_deref().or(self.alone.as_deref()).expect("one of the guards is held")
    }
}

impl Drop for Writer<'_> {
    fn drop(&mut self) {
        if !self.records.is_empty() {
            let _ = self.core.log.append(&self.records);
        }
    }
}
