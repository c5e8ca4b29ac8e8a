//! Sizes worked out before anything is allocated.

use crate::model::{self, Shape};
use crate::{Error, Forecast, memory};

/// The size and layout of a filter. Any two of capacity, error rate and memory give the third.
///
/// ```
/// let plan = bloomgate_filter::Plan::new(1_000_000_000, 0.01)?;
/// assert!(plan.bytes() <= 1_300_000_000);
/// assert_eq!(plan.textbook_hashes(), 7);
/// # Ok::<(), bloomgate_filter::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Plan {
    pub(crate) error_rate: f64,
    pub(crate) fixed: bool,
    pub(crate) first: Shape,
}

impl Plan {
    /// The largest capacity. A filter may grow past it.
    pub const MAX_CAPACITY: u64 = 10_000_000_000_000;
    /// The lowest error rate. The 64-bit hash allows it for up to 18 million keys.
    pub const MIN_ERROR_RATE: f64 = 1e-12;
    /// The highest error rate.
    pub const MAX_ERROR_RATE: f64 = 0.5;

    /// The error rate where none is asked for.
    pub const DEFAULT_ERROR_RATE: f64 = 0.01;

    /// Works out whichever is left out. With the capacity or the memory alone, the rate is the default.
    pub fn solve(
        capacity: Option<u64>,
        error_rate: Option<f64>,
        bytes: Option<u64>,
    ) -> Result<Self, Error> {
        let rate = error_rate.unwrap_or(Self::DEFAULT_ERROR_RATE);
        match (capacity, error_rate, bytes) {
            (None, _, None) => Err(Error::NothingToPlan),
            (None, _, Some(bytes)) => Self::for_memory_and_rate(bytes, rate),
            (Some(capacity), None, Some(bytes)) => Self::for_memory_and_capacity(bytes, capacity),
            (Some(capacity), ..) => Self::new(capacity, rate)?.within(bytes.unwrap_or(u64::MAX)),
        }
    }

    /// The plan of a filter that holds `capacity` keys before it grows.
    pub fn new(capacity: u64, error_rate: f64) -> Result<Self, Error> {
        Self::checked(capacity, error_rate, false)
    }

    /// The plan of a filter that never grows. It is a little smaller, as it saves no rate for later.
    pub fn fixed(capacity: u64, error_rate: f64) -> Result<Self, Error> {
        Self::checked(capacity, error_rate, true)
    }

    /// As [`Plan::new`], for where there are many small filters: a small one is smaller, as it
    /// saves only half of the rate for growth.
    pub fn lean(capacity: u64, error_rate: f64) -> Result<Self, Error> {
        let usual = Self::new(capacity, error_rate)?;
        let lean = Self::layer(capacity, error_rate, 0.5).map(Shape::trimmed);
        let lean = lean.filter(|lean| lean.lines < usual.first.lines);
        Ok(Self { first: lean.unwrap_or(usual.first), ..usual })
    }

    /// The plan of each of the two filters in a windowed one with this plan.
    pub fn for_window(&self) -> Result<Self, Error> {
        Self::sharing(self.capacity(), self.error_rate / 2.0, self.fixed)
    }

    /// The plan with the largest capacity that fits in `bytes`.
    pub fn for_memory_and_rate(bytes: u64, error_rate: f64) -> Result<Self, Error> {
        Self::new(1, error_rate)?.within(bytes)?;
        let plan = |capacity| Self::new(capacity, error_rate)?.within(bytes);
        plan(model::first_passing(2, Self::MAX_CAPACITY + 1, |keys| plan(keys).is_err()) - 1)
    }

    /// The plan with the lowest error rate, to three digits, that fits in `bytes`.
    pub fn for_memory_and_capacity(bytes: u64, capacity: u64) -> Result<Self, Error> {
        Self::new(capacity, Self::MAX_ERROR_RATE)?.within(bytes)?;
        // Step 0 is 1.00e-12, step 1 is 1.01e-12, step 900 is 1.00e-11, and the last is 0.5.
        let rate =
            |step: u64| (100 + step % 900) as f64 / 10_u64.pow(14 - step as u32 / 900) as f64;
        let plan = |step| Self::new(capacity, rate(step))?.within(bytes);
        plan(model::first_passing(0, 11 * 900 + 400, |step| plan(step).is_ok()))
    }

    pub(crate) fn checked(capacity: u64, error_rate: f64, fixed: bool) -> Result<Self, Error> {
        if !(1..=Self::MAX_CAPACITY).contains(&capacity) {
            return Err(Error::InvalidCapacity(capacity));
        }
        if !(Self::MIN_ERROR_RATE..=Self::MAX_ERROR_RATE).contains(&error_rate) {
            return Err(Error::InvalidErrorRate(error_rate));
        }
        Self::sharing(capacity, error_rate, fixed)
    }

    /// As `checked`, for a rate that is a share of one that was checked.
    pub(crate) fn sharing(capacity: u64, error_rate: f64, fixed: bool) -> Result<Self, Error> {
        // A small first layer's bits cost nothing, and nor does a smaller share of a very low rate,
        // so those leave more to later layers.
        let most = if error_rate < 1e-9 { 0.5 } else { 0.95 };
        let share = if fixed { 1.0 } else { (0.95 * capacity as f64 / 1e4).clamp(0.25, most) };
        let first = Self::layer(capacity, error_rate, share)
            .ok_or(Error::RateBeyondHash { keys: capacity, error_rate })?;
        Ok(Self { error_rate, fixed, first })
    }

    /// The layer to add after layers that hold `capacity` keys and have used `spent` of the rate.
    /// It is for `added` keys, and takes `share` of the rate that is left.
    pub(crate) fn next_layer(
        &self,
        capacity: u64,
        spent: f64,
        added: u64,
        share: f64,
    ) -> Result<Shape, Error> {
        if self.fixed {
            return Err(Error::Full { capacity });
        }
        let (error_rate, left) = (self.error_rate, self.error_rate - spent);
        // Near the end of what the hash allows, steps get smaller.
        let allowed = added.min((left / 2.0 / model::collision_rate(1.0)) as u64);
        (allowed >= added.div_ceil(32))
            .then(|| Self::layer(allowed, left, share))
            .flatten()
            .ok_or(Error::RateBeyondHash { keys: capacity + 1, error_rate })
    }

    /// A layer that takes from `rate` what its hashes' collisions cost, and `share` of the rest.
    fn layer(capacity: u64, rate: f64, share: f64) -> Option<Shape> {
        let spare = rate - model::collision_rate(capacity as f64 * 1.01);
        Shape::new(capacity, rate - spare * (1.0 - share)).filter(|_| spare > 0.0)
    }

    fn within(self, bytes: u64) -> Result<Self, Error> {
        let needed = self.bytes();
        if needed <= bytes { Ok(self) } else { Err(Error::MemoryTooSmall { bytes, needed }) }
    }

    /// Fails if this machine or container has too little memory left for the filter.
    pub fn check_memory(&self) -> Result<(), Error> {
        memory::check_available(self.bytes())
    }

    /// How many keys the filter holds before it grows or, if fixed, is full.
    pub fn capacity(&self) -> u64 {
        self.first.capacity
    }

    /// The highest share of absent keys that the filter reports as present.
    pub fn error_rate(&self) -> f64 {
        self.error_rate
    }

    /// Whether the filter refuses keys past its capacity instead of growing.
    pub fn is_fixed(&self) -> bool {
        self.fixed
    }

    /// The size of its bits, before any growth.
    pub fn bytes(&self) -> u64 {
        self.first.bytes()
    }

    /// How many bits a key sets.
    pub fn hashes(&self) -> u32 {
        self.first.hashes()
    }

    /// How many cache lines a key touches.
    pub fn lines_per_key(&self) -> u32 {
        self.first.probes
    }

    /// In how many [`Region`](crate::Region)s it can be built: 1 or 64.
    pub fn regions(&self) -> u32 {
        self.first.regions() as u32
    }

    /// The size of the classic filter for this capacity and rate: −n ln p / (ln 2)².
    pub fn textbook_bits(&self) -> u64 {
        model::textbook_bits(self.capacity() as f64, self.error_rate).ceil() as u64
    }

    /// How many hashes the classic filter uses: −log₂ p, rounded.
    pub fn textbook_hashes(&self) -> u32 {
        model::textbook_hashes(self.error_rate).round() as u32
    }

    /// What to expect of these bits with `keys` keys in them.
    pub fn forecast(&self, keys: u64) -> Forecast {
        Forecast::of([(self.first, keys)])
    }

    /// The rate that these bits would have with `keys` keys forced into them and no growth.
    pub fn error_rate_at(&self, keys: u64) -> f64 {
        self.first.expected_rate(keys as f64)
    }
}
