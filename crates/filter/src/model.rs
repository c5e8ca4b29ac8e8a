//! The layout's error model, and the size of a layer that follows from it.
//!
//! All arithmetic goes through `libm`, so that every platform picks the same size and filters
//! built apart can merge.

use libm::{exp, log, log1p, pow, sqrt};

use crate::memory::LINE_BYTES;

/// A probe sets one bit in each word of a line.
pub(crate) const BITS_PER_PROBE: u32 = 8;
pub(crate) const MAX_PROBES: u32 = 16;
/// A large layer is cut into this many regions, and a key stays within one of them.
pub(crate) const REGIONS: u64 = 64;
const REGIONAL_LINES: u64 = 1 << 16;
/// How much longer than a bell curve's the bad tail of a layer of few lines is taken to be.
const ANY_TAIL: f64 = 150.0;
const MILD_TAIL: f64 = 20.0;

/// Everything about a layer but its bits.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Shape {
    pub lines: u64,
    /// How many lines a key touches.
    pub probes: u32,
    pub capacity: u64,
    /// This layer's share of the filter's error rate.
    pub budget: f64,
}

impl Shape {
    /// The smallest layer that holds `capacity` keys within `budget`, if the hash allows one.
    pub fn new(capacity: u64, budget: f64) -> Option<Self> {
        let keys = with_spare_keys(capacity);
        let rate = budget - collision_rate(keys);
        if rate < budget / 100.0 {
            return None;
        }
        let fewest = ((textbook_hashes(rate) / f64::from(BITS_PER_PROBE)) as u32).max(1);
        let sized = |probes| Self {
            lines: lines_for(keys, probes, rate, ANY_TAIL),
            probes,
            capacity,
            budget,
        };
        let choices = (fewest..=(fewest + 2).min(MAX_PROBES)).map(sized);
        // Another probe is another cache miss, which is not worth paying for a small saving.
        let lean = |shape: Self| shape.bytes() as f64 * 8.0 <= 1.11 * textbook_bits(keys, rate);
        choices
            .reduce(|best, next| if lean(best) || best.lines <= next.lines { best } else { next })
    }

    /// The same layer in fewer lines, if it has one probe and a loose rate, where bad luck does the least.
    pub fn trimmed(self) -> Self {
        if self.probes > 1 || self.budget < 1e-3 {
            return self;
        }
        Self { lines: lines_for(with_spare_keys(self.capacity), 1, self.budget, MILD_TAIL), ..self }
    }

    pub fn bytes(&self) -> u64 {
        self.lines * LINE_BYTES
    }

    pub fn hashes(&self) -> u32 {
        self.probes * BITS_PER_PROBE
    }

    pub fn regions(&self) -> u64 {
        regions(self.lines)
    }

    /// The rate to expect with `keys` distinct keys in it.
    pub fn expected_rate(&self, keys: f64) -> f64 {
        (rate(self.lines, self.probes, keys, 0.0) + collision_rate(keys)).min(1.0)
    }
}

#[inline(always)]
pub(crate) fn regions(lines: u64) -> u64 {
    if lines >= REGIONAL_LINES { REGIONS } else { 1 }
}

/// The chance that an absent key has the same hash as one of `keys`.
pub(crate) fn collision_rate(keys: f64) -> f64 {
    keys / u64::MAX as f64
}

pub(crate) fn textbook_hashes(rate: f64) -> f64 {
    -log(rate) / std::f64::consts::LN_2
}

pub(crate) fn textbook_bits(keys: f64, rate: f64) -> f64 {
    keys * textbook_hashes(rate) / std::f64::consts::LN_2
}

/// The first number in `low..high` that passes, or `high`. Those that pass must follow those that fail.
pub(crate) fn first_passing(mut low: u64, mut high: u64, passes: impl Fn(u64) -> bool) -> u64 {
    while low < high {
        let middle = low.midpoint(high);
        if passes(middle) { high = middle } else { low = middle + 1 }
    }
    low
}

/// The spare keys let a layer see that it still has room as it nears its capacity.
fn with_spare_keys(capacity: u64) -> f64 {
    capacity as f64 * 1.001 + 6.0
}

fn lines_for(keys: f64, probes: u32, target: f64, tail: f64) -> u64 {
    // The promise is about each filter, not the average one, so size for an unlucky filter. With few
    // lines the bad tail is longer than a bell curve's.
    let deviations = |lines: f64| 4.5 + tail / (lines + 2.0);
    let holds = |lines| rate(lines, probes, keys, deviations(lines as f64)) <= target;
    let mut low = (textbook_bits(keys, target) as u64 / (8 * LINE_BYTES)).max(1);
    let mut high = low;
    while !holds(high) {
        (low, high) = (high + 1, high + high.div_ceil(4));
    }
    let lines = first_passing(low, high, holds);
    lines.next_multiple_of(regions(lines))
}

/// The rate of a layer that is `deviations` standard deviations worse than the average one.
fn rate(lines: u64, probes: u32, keys: f64, deviations: f64) -> f64 {
    let (mean, deviation) = probe_rate(lines as f64, keys * f64::from(probes));
    let rate = pow(mean + deviations * deviation, probes.into());
    if probes == 1 || regions(lines) == 1 {
        return rate;
    }
    // A key's probes share a region, so a crowded region counts against all of them at once.
    let steepness = f64::from(probes * BITS_PER_PROBE);
    rate * exp(steepness * steepness / 2.0 * REGIONS as f64 / keys.max(REGIONAL_LINES as f64))
}

/// The chance that one probe passes after `placed` probes were set in `lines` lines: its mean over
/// all such layers, and its standard deviation from one layer to the next.
fn probe_rate(lines: f64, placed: f64) -> (f64, f64) {
    // The chances that a probe leaves one given bit of a word clear, and two.
    const ONE_CLEAR: f64 = 63.0 / 64.0;
    const TWO_CLEAR: f64 = 62.0 / 64.0;
    let eighth_power = |x: f64| (x * x * (x * x)) * (x * x * (x * x));
    let moments = |one: f64, two: f64| {
        let fill_squared = 1.0 - (1.0 + ONE_CLEAR) * one + ONE_CLEAR * two;
        (eighth_power(1.0 - one), eighth_power(fill_squared))
    };

    let load = placed / lines;
    if lines == 1.0 || load > 400.0 {
        let (mean, square) = moments(pow(ONE_CLEAR, load), pow(TWO_CLEAR, load));
        return (mean, sqrt((square - mean * mean).max(0.0) / lines));
    }
    // Sum over a line's load, which is binomial.
    let (mut mean, mut square, mut covariance) = (0.0, 0.0, 0.0);
    let (mut chance, mut one, mut two) = (exp(placed * log1p(-1.0 / lines)), 1.0, 1.0);
    for count in (0..=placed.min(load + 10.0 * sqrt(load) + 20.0) as u32).map(f64::from) {
        let (rate, rate_squared) = moments(one, two);
        mean += chance * rate;
        square += chance * rate_squared;
        covariance += chance * rate * (count - load);
        chance *= (placed - count) / ((count + 1.0) * (lines - 1.0));
        (one, two) = (one * ONE_CLEAR, two * TWO_CLEAR);
    }
    // The loads have a fixed sum, so the part of the variance that is linear in load cancels.
    let linear = covariance * covariance / (load * (1.0 - 1.0 / lines)).max(f64::MIN_POSITIVE);
    (mean, sqrt((square - mean * mean - linear).max(0.0) / (lines - 1.0)))
}
