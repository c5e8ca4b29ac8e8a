//! The memory limit. It is asked before anything is allocated.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::{Error, Result};

#[derive(Clone)]
pub(crate) struct Budget(Arc<Totals>);

struct Totals {
    limit: AtomicU64,
    used: AtomicU64,
}

/// Bytes of the budget, which go back when this is dropped.
pub(crate) struct Charge {
    budget: Budget,
    bytes: u64,
}

impl Budget {
    pub fn unlimited() -> Self {
        Self(Arc::new(Totals { limit: u64::MAX.into(), used: 0.into() }))
    }

    pub fn set_limit(&self, bytes: u64) {
        self.0.limit.store(bytes, Relaxed);
    }

    pub fn limit(&self) -> u64 {
        self.0.limit.load(Relaxed)
    }

    pub fn used(&self) -> u64 {
        self.0.used.load(Relaxed)
    }

    pub fn charge(&self, needed: u64) -> Result<Charge> {
        let limit = self.limit();
        let add = |used: u64| used.checked_add(needed).filter(|&total| total <= limit);
        let taken = self.0.used.fetch_update(Relaxed, Relaxed, add);
        taken.map_err(|used| Error::MemoryLimit { needed, used, limit })?;
        Ok(Charge { budget: self.clone(), bytes: needed })
    }

    /// A charge that is never refused, for memory that is about to take the place of as much.
    pub fn overdraw(&self, bytes: u64) -> Charge {
        let mut charge = Charge { budget: self.clone(), bytes: 0 };
        charge.settle(bytes);
        charge
    }
}

impl Charge {
    pub fn bytes(&self) -> u64 {
        self.bytes
    }

    /// Sets it to what is really held, whatever the limit.
    pub fn settle(&mut self, bytes: u64) {
        self.budget.0.used.fetch_add(bytes.wrapping_sub(self.bytes), Relaxed);
        self.bytes = bytes;
    }

    pub fn absorb(&mut self, mut other: Self) {
        self.bytes += std::mem::take(&mut other.bytes);
    }
}

impl Drop for Charge {
    fn drop(&mut self) {
        self.settle(0);
    }
}
