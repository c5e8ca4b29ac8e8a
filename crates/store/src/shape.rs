//! All that never changes about a filter. Filters that are alike share one.

use std::collections::HashMap;
use std::num::NonZeroU16;
use std::sync::Arc;
use std::time::Duration;

use bloomgate_filter::{BareLayout, Header, KeyHasher, Keys, Plan, WindowClock};
use bloomgate_keys::Rule;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use crate::budget::{Budget, Charge};
use crate::{Growth, Result, Spec, record};

/// A filter up to this size is kept as its bits alone, until it grows.
const MAX_BARE_BYTES: u64 = 4 << 10;
const SHAPE_BYTES: u64 = 640;

pub(crate) struct Shape {
    /// With a window, that of each of the two generations.
    pub plan: Plan,
    pub hasher: KeyHasher,
    pub rule: Rule,
    pub expansion: Option<NonZeroU16>,
    /// The clock before any add.
    pub window: Option<WindowClock>,
    pub bare: Option<BareLayout>,
    /// What [`Shapes::read`] reads.
    pub encoded: Vec<u8>,
    _charge: Charge,
}

/// The plan itself is stored, so that the sizing of a later release cannot change it.
#[derive(Serialize, Deserialize)]
struct Stored<'a> {
    #[serde(with = "serde_bytes")]
    header: &'a [u8],
    expansion: Option<NonZeroU16>,
    window: Option<Duration>,
}

impl Shape {
    pub fn spec(&self) -> Spec {
        let growing = self.expansion.map_or(Growth::Automatic, Growth::Expansion);
        Spec {
            capacity: self.plan.capacity(),
            error_rate: self.plan.error_rate() * if self.window.is_some() { 2.0 } else { 1.0 },
            rule: self.rule,
            seed: None,
            window: self.window.map(WindowClock::window),
            growth: if self.plan.is_fixed() { Growth::Fixed } else { growing },
        }
    }

    pub fn hash(&self, keys: &(impl Keys + ?Sized)) -> Result<Vec<u64>> {
        Ok(self.rule.hash_many(&self.hasher, keys)?)
    }
}

/// Finds shapes again, as planning one takes far longer than creating a small filter.
pub(crate) struct Shapes {
    seed: u64,
    budget: Budget,
    by_spec: Mutex<HashMap<SpecKey, Arc<Shape>>>,
    by_bytes: Mutex<HashMap<Vec<u8>, Arc<Shape>>>,
}

type SpecKey = (u64, u64, Rule, Option<u64>, Option<Duration>, Growth);

impl Shapes {
    pub fn new(seed: u64, budget: Budget) -> Self {
        Self { seed, budget, by_spec: Mutex::default(), by_bytes: Mutex::default() }
    }

    pub fn plan(&self, spec: &Spec) -> Result<Arc<Shape>> {
        let &Spec { capacity, error_rate, rule, seed, window, growth } = spec;
        let key = (capacity, error_rate.to_bits(), rule, seed, window, growth);
        if let Some(shape) = self.by_spec.lock().get(&key) {
            return Ok(shape.clone());
        }
        let (plan, expansion) = match growth {
            Growth::Fixed => (Plan::fixed(capacity, error_rate)?, None),
            Growth::Automatic => (Plan::new(capacity, error_rate)?, None),
            Growth::Expansion(factor) => (Plan::lean(capacity, error_rate)?, Some(factor)),
        };
        let plan = if window.is_some() { plan.for_window()? } else { plan };
        let header = Header::empty(plan, seed.unwrap_or(self.seed), rule.name())?;
        let shape = self.like(&header, expansion, window)?;
        self.by_spec.lock().insert(key, shape.clone());
        Ok(shape)
    }

    /// The shape of the filter that `header` starts.
    pub fn like(
        &self,
        header: &Header,
        expansion: Option<NonZeroU16>,
        window: Option<Duration>,
    ) -> Result<Arc<Shape>> {
        let header = Header::empty(header.plan(), header.seed(), header.rule())?.to_bytes();
        let mut encoded = Vec::new();
        record::encode(&Stored { header: &header, expansion, window }, &mut encoded);
        self.read(&encoded)
    }

    pub fn read(&self, encoded: &[u8]) -> Result<Arc<Shape>> {
        let mut known = self.by_bytes.lock();
        if let Some(shape) = known.get(encoded) {
            return Ok(shape.clone());
        }
        let Stored { header, expansion, window } = record::decode(&mut &*encoded)?;
        let header = Header::read(header)?;
        let plan = header.plan();
        let is_small = window.is_none() && plan.bytes() <= MAX_BARE_BYTES;
        let shape = Arc::new(Shape {
            plan,
            hasher: KeyHasher::new(header.seed()),
            rule: header.rule().parse()?,
            expansion,
            window: window.map(WindowClock::new).transpose()?,
            bare: BareLayout::new(plan).filter(|_| is_small),
            encoded: encoded.to_vec(),
            _charge: self.budget.charge(SHAPE_BYTES)?,
        });
        known.insert(encoded.to_vec(), shape.clone());
        Ok(shape)
    }

    /// Filters keep their own shapes. The next one of a kind is merely planned again.
    pub fn forget(&self) {
        *self.by_spec.lock() = HashMap::new();
        *self.by_bytes.lock() = HashMap::new();
    }
}
