//! Creating filters, adding keys and looking them up.

use std::sync::Arc;

use bloomgate_filter::Keys;

use super::Session;
use crate::budget::Budget;
use crate::entry::{Body, Entry, checked_name};
use crate::shape::Shape;
use crate::{Error, Result, Spec, Stopped};

fn empty(name: &[u8], shape: Arc<Shape>, budget: &Budget) -> Result<Entry> {
    let (name, body) = (checked_name(name)?, Body::empty(&shape, budget)?);
    Ok(Entry { name, shape, expires_at: None, body })
}

impl Session<'_> {
    /// Creates an empty filter.
    pub fn create(&mut self, name: &[u8], spec: &Spec) -> Result<()> {
        let (shape, budget) = (self.core.shapes.plan(spec)?, &self.core.budget);
        self.write(|writer| match writer.slot_of(name) {
            Some(_) => Err(Error::Exists),
            None => writer.create(empty(name, shape, budget)?).map(drop),
        })
    }

    /// Sets `found[i]` to whether key `i` may have been added, and says whether the filter exists. One
    /// that does not has no keys.
    pub fn contains(
        &self,
        name: &[u8],
        keys: &(impl Keys + ?Sized),
        found: &mut [bool],
    ) -> Result<bool> {
        let looked_up = self.with(name, |entry| {
            entry.shape.hash(keys).map(|hashes| entry.contains(&hashes, found, self.now_ms))
        });
        if looked_up.is_none() {
            found.fill(false);
        }
        looked_up.transpose().map(|filter| filter.is_some())
    }

    /// Adds the keys in order, and sets `new[i]` to whether key `i` was certainly new. If the filter's rule
    /// rejects one, none is added. With a `spec`, a filter that is missing is created.
    pub fn add(
        &mut self,
        name: &[u8],
        keys: &(impl Keys + ?Sized),
        new: &mut [bool],
        spec: Option<&Spec>,
    ) -> Result<(), Stopped> {
        let core = self.core;
        let planned = || core.shapes.plan(spec.ok_or(Error::NotFound)?);
        // Hashing is much of the work, and needs no lock.
        let expected = self.with(name, |entry| entry.shape.clone()).map_or_else(planned, Ok)?;
        let hashes = expected.hash(keys)?;
        self.write(|writer| {
            let slot = writer.slot_of(name);
            let shape = slot.map_or_else(planned, |slot| Ok(writer.entry(slot)?.shape.clone()))?;
            let hashes = if Arc::ptr_eq(&shape, &expected) { hashes } else { shape.hash(keys)? };
            let slot = match slot {
                Some(slot) => slot,
                None => writer.create(empty(name, shape, &core.budget)?)?,
            };
            writer.add(slot, &hashes, new)
        })
    }
}
