//! One named filter.

use std::num::NonZeroU64;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use bloomgate_filter::{Forecast, WindowClock};

use crate::budget::Budget;
use crate::generation::Generation;
use crate::shape::Shape;
use crate::{Error, Info, MAX_NAME_BYTES, Result};

/// A slot, a place in the index, and what the allocator adds to a name and to bits.
const OVERHEAD_BYTES: u64 = size_of::<Entry>() as u64 + 32;

/// A clone shares its generations with the original.
#[derive(Clone)]
pub(crate) struct Entry {
    pub name: Box<[u8]>,
    pub shape: Arc<Shape>,
    /// In milliseconds since 1970.
    pub expires_at: Option<NonZeroU64>,
    pub body: Body,
}

#[derive(Clone)]
pub(crate) enum Body {
    /// A small filter that has never been full.
    Bare {
        bits: Box<[u8]>,
        keys: u16,
    },
    Plain(Arc<Generation>),
    /// The clock, and the generations of its window and of the one before.
    Windowed(Arc<(WindowClock, [Arc<Generation>; 2])>),
}

pub(crate) fn checked_name(name: &[u8]) -> Result<Box<[u8]>> {
    if name.len() > MAX_NAME_BYTES { Err(Error::NameTooLong(name.len())) } else { Ok(name.into()) }
}

impl Body {
    pub fn empty(shape: &Shape, budget: &Budget) -> Result<Self> {
        let bytes = shape.plan.bytes();
        if shape.bare.is_some() {
            return Ok(Self::Bare { bits: vec![0; bytes as usize].into(), keys: 0 });
        }
        let count = 1 + usize::from(shape.window.is_some());
        let charges = (0..count).map(|_| budget.charge(bytes)).collect::<Result<Vec<_>>>()?;
        let generations = charges.into_iter().map(|charge| Generation::empty(shape, charge));
        Self::of(shape.window, generations.collect::<Result<_>>()?)
    }

    pub fn of(clock: Option<WindowClock>, generations: Vec<Arc<Generation>>) -> Result<Self> {
        match (clock, &generations[..]) {
            (None, [only]) => Ok(Self::Plain(only.clone())),
            (Some(clock), [current, previous]) => {
                Ok(Self::Windowed(Arc::new((clock, [current.clone(), previous.clone()]))))
            }
            _ => Err(bloomgate_filter::Error::Truncated.into()),
        }
    }

    pub fn generations(&self) -> &[Arc<Generation>] {
        match self {
            Self::Bare { .. } => &[],
            Self::Plain(generation) => std::slice::from_ref(generation),
            Self::Windowed(windowed) => &windowed.1,
        }
    }

    pub fn clock(&self) -> Option<WindowClock> {
        if let Self::Windowed(windowed) = self { Some(windowed.0) } else { None }
    }

    /// The window that an add would fall in, if it is later than that of the last.
    pub fn next_epoch(&self, now_ms: u64) -> Option<u64> {
        let clock = self.clock()?;
        let later = clock.at(SystemTime::UNIX_EPOCH + Duration::from_millis(now_ms));
        (later != clock).then_some(later.epoch)
    }

    /// The generations that are not forgotten in window `epoch`, newest first.
    fn live_in(&self, epoch: Option<u64>) -> &[Arc<Generation>] {
        match self.clock().zip(epoch) {
            Some((clock, epoch)) => &self.generations()[..clock.live(clock.in_epoch(epoch))],
            None => self.generations(),
        }
    }

    pub fn live(&self, now_ms: u64) -> &[Arc<Generation>] {
        self.live_in(self.next_epoch(now_ms))
    }
}

impl Entry {
    /// The memory that it takes beside its generations.
    pub fn own_bytes(&self) -> u64 {
        let bits = if let Body::Bare { bits, .. } = &self.body { bits.len() } else { 0 };
        OVERHEAD_BYTES + (self.name.len() + bits) as u64
    }

    pub fn has_expired(&self, now_ms: u64) -> bool {
        self.expires_at.is_some_and(|at| at.get() <= now_ms)
    }

    /// Its body with generations, also if it is bare.
    pub fn unbared(&self, budget: &Budget) -> Result<Body> {
        let (Body::Bare { bits, keys }, Some(layout)) = (&self.body, &self.shape.bare) else {
            return Ok(self.body.clone());
        };
        let filter = layout.to_filter(self.shape.hasher.seed(), bits, *keys)?;
        Ok(Body::Plain(Generation::new(filter, budget.overdraw(0))))
    }

    /// Its body in window `epoch`. A snapshot may be reading the old generations, so none is cleared.
    pub fn turned(&self, epoch: u64, budget: &Budget) -> Result<Body> {
        let kept = self.body.live_in(Some(epoch));
        let fresh = (kept.len()..2).map(|_| Generation::empty(&self.shape, budget.overdraw(0)));
        let generations = fresh.chain(kept.iter().cloned().map(Ok)).collect::<Result<_>>()?;
        Body::of(self.body.clock().map(|clock| clock.in_epoch(epoch)), generations)
    }

    /// Adds hashes to a bare filter until one finds no room, and returns how many it dealt with.
    pub fn add_bare(&mut self, hashes: &[u64], new: &mut [bool]) -> usize {
        let (Body::Bare { bits, keys }, Some(layout)) = (&mut self.body, &self.shape.bare) else {
            return 0;
        };
        for (index, &hash) in hashes.iter().enumerate() {
            new[index] = !layout.contains(bits, hash);
            if new[index] {
                if *keys == layout.room() {
                    return index;
                }
                layout.set(bits, hash);
                *keys += 1;
            }
        }
        hashes.len()
    }

    pub fn contains(&self, hashes: &[u64], found: &mut [bool], now_ms: u64) {
        if let (Body::Bare { bits, .. }, Some(layout)) = (&self.body, &self.shape.bare) {
            found
                .iter_mut()
                .zip(hashes)
                .for_each(|(found, &hash)| *found = layout.contains(bits, hash));
            return;
        }
        let Some((newest, older)) = self.body.live(now_ms).split_first() else {
            return found.fill(false);
        };
        newest.filter.contains_hashes(hashes, found);
        for generation in older {
            let mut also = vec![false; hashes.len()];
            generation.filter.contains_hashes(hashes, &mut also);
            found.iter_mut().zip(also).for_each(|(found, also)| *found |= also);
        }
    }

    pub fn info(&self, now_ms: u64) -> Info {
        let (spec, generations) = (self.shape.spec(), self.body.generations());
        let live = self.body.live(now_ms).iter().map(|generation| &generation.filter);
        let bare_keys = if let Body::Bare { keys, .. } = self.body { keys } else { 0 };
        Info {
            spec,
            total_capacity: live
                .clone()
                .map(|it| it.total_capacity())
                .max()
                .unwrap_or(spec.capacity),
            layers: live.clone().map(|it| it.layers()).max().unwrap_or(1),
            keys_added: u64::from(bare_keys) + live.map(|it| it.keys_added()).sum::<u64>(),
            bytes: self.own_bytes() + generations.iter().map(|it| it.bytes()).sum::<u64>(),
            expires_at_ms: self.expires_at.map(u64::from),
        }
    }

    pub fn forecast(&self, now_ms: u64) -> Forecast {
        if let Body::Bare { keys, .. } = self.body {
            return self.shape.plan.forecast(keys.into());
        }
        let each = self.body.live(now_ms).iter().map(|generation| generation.filter.forecast());
        each.fold(Forecast::default(), |all, one| Forecast {
            fill: all.fill.max(one.fill),
            error_rate: all.error_rate + one.error_rate,
        })
    }
}
