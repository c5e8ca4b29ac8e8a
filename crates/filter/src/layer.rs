//! One array of lines: where a hash goes in it, and how full it is.

use std::sync::OnceLock;

use libm::{exp, log, log1p, pow, sqrt};

use crate::Error;
use crate::hash::{GOLDEN, finish};
use crate::kernel::Kernel;
use crate::memory::{Line, Lines};
use crate::model::{self, Shape};
use crate::sync::{AtomicU64, Relaxed};

pub(crate) struct Layer {
    pub lines: Lines,
    pub shape: Shape,
    /// How many inserts were told "new".
    pub keys: AtomicU64,
    /// The count of keys at which the layer must be looked at before it takes another new one.
    pub limit: AtomicU64,
    full: OnceLock<()>,
    /// Once this is set, the layer's bits no longer change through a shared reference.
    pub next: OnceLock<Box<Layer>>,
}

/// A layer's geometry, copied out so that loops keep it in registers.
#[derive(Clone, Copy)]
pub(crate) struct Grid<'a> {
    pub lines: &'a [Line],
    pub probes: u32,
}

impl<'a> Grid<'a> {
    /// The line of a probe. A key's first probe is its hash.
    #[inline(always)]
    pub fn line(self, probe: u64) -> &'a Line {
        let index = line_index(probe, self.lines.len() as u64) as usize;
        // SAFETY: `Lines` is never empty, and a fraction below one of its length is an index.
        unsafe { self.lines.get_unchecked(index) }
    }

    /// Probe `number`, from 1 on, of a key. It keeps the top bits that name the key's region.
    #[inline(always)]
    pub fn later_probe(self, hash: u64, number: u32) -> u64 {
        later_probe(hash, number, self.region_bits())
    }

    /// The bits of a hash that name its region.
    #[inline(always)]
    pub fn region_bits(self) -> u64 {
        region_bits(self.lines.len() as u64)
    }
}

#[inline(always)]
pub(crate) fn line_index(probe: u64, lines: u64) -> u64 {
    ((u128::from(probe) * u128::from(lines)) >> 64) as u64
}

#[inline(always)]
pub(crate) fn later_probe(hash: u64, number: u32, region_bits: u64) -> u64 {
    let mixed = finish(finish(hash.wrapping_add(u64::from(number).wrapping_mul(GOLDEN))));
    hash & region_bits | mixed & !region_bits
}

#[inline(always)]
pub(crate) fn region_bits(lines: u64) -> u64 {
    if model::regions(lines) > 1 { !(u64::MAX / model::REGIONS) } else { 0 }
}

/// The bit that a pattern names in each word of a line.
#[inline(always)]
pub(crate) fn masks(pattern: u64) -> [u64; 8] {
    pattern.to_le_bytes().map(|byte| 1 << (byte % 64))
}

/// A probe's bits: the low six bits of byte `i` name a bit of word `i`. The product spreads the
/// probe's low bits, which do not pick the line, over all eight.
#[inline(always)]
pub(crate) fn pattern(probe: u64) -> u64 {
    probe.wrapping_mul(PATTERN_FACTOR)
}

pub(crate) const PATTERN_FACTOR: u64 = 0xd134_2543_de82_ef95;

impl Layer {
    /// An empty layer, with room.
    pub fn open(shape: Shape) -> Result<Self, Error> {
        Ok(Self { limit: AtomicU64::new(Census::empty(shape).room(0)), ..Self::new(shape)? })
    }

    /// A layer to copy bits into. It has no room, so the first new key makes the filter judge the
    /// bits instead of trusting a count.
    pub fn new(shape: Shape) -> Result<Self, Error> {
        let lines = Lines::zeroed(shape.lines)?;
        Ok(Self {
            lines,
            shape,
            keys: AtomicU64::new(0),
            limit: AtomicU64::new(0),
            full: OnceLock::new(),
            next: OnceLock::new(),
        })
    }

    #[inline(always)]
    pub fn grid(&self) -> Grid<'_> {
        Grid { lines: &self.lines, probes: self.shape.probes }
    }

    #[inline(always)]
    pub fn next(&self) -> Option<&Layer> {
        self.next.get().map(Box::as_ref)
    }

    #[inline(always)]
    pub fn keys(&self) -> u64 {
        self.keys.load(Relaxed)
    }

    /// How many new keys it takes for now. Only the last layer ever has room.
    #[inline(always)]
    pub fn room(&self) -> u64 {
        self.limit.load(Relaxed).saturating_sub(self.keys())
    }

    /// Counts new keys without the cost of an atomic addition. The caller keeps other writers out.
    #[inline(always)]
    pub fn count_alone<T: Into<u64> + Copy>(&self, added: T) -> T {
        self.keys.store(self.keys() + added.into(), Relaxed);
        added
    }

    /// Makes it as [`Layer::open`] would, for a shape of the same size.
    pub fn reset(&mut self, shape: Shape) {
        self.lines.iter().for_each(|line| line.store([0; 8]));
        (self.shape, self.full, self.next) = (shape, OnceLock::new(), OnceLock::new());
        self.keys.store(0, Relaxed);
        self.limit.store(Census::empty(shape).room(0), Relaxed);
    }

    pub fn copy(&self) -> Result<Self, Error> {
        let copy = Self::new(self.shape)?;
        copy.keys.store(self.keys(), Relaxed);
        copy.absorb(self);
        Ok(copy)
    }

    /// Sets every bit that `other` has set. The caller keeps other writers out.
    pub fn absorb(&self, other: &Self) {
        for (ours, theirs) in self.lines.iter().zip(other.lines.iter()) {
            let (old, more) = (ours.load(), theirs.load());
            ours.store(std::array::from_fn(|index| old[index] | more[index]));
        }
    }

    /// See [`Census::room`]. A full layer remembers, so that refusing a key costs no second census.
    pub fn measure_room(&self, kernel: &Kernel) -> u64 {
        if self.keys() >= self.shape.capacity || self.full.get().is_some() {
            return 0;
        }
        let room = self.census(None, kernel).room(self.keys());
        if room == 0 {
            self.full.get_or_init(|| ());
        }
        room
    }

    /// Counts the bits of this layer or, with `other`, of their union.
    pub fn census(&self, other: Option<&Layer>, kernel: &Kernel) -> Census {
        let size = (self.shape.lines / self.shape.regions()) as usize;
        let others = other.unwrap_or(self).lines.chunks(size);
        let (mut ones, mut passing) = (0, 0.0);
        for (ours, theirs) in self.lines.chunks(size).zip(others) {
            let tally = kernel.tally(ours, theirs);
            ones += tally.ones;
            let probe_rate = tally.patterns as f64 / (1_u64 << 48) as f64 / size as f64;
            passing += pow(probe_rate, self.shape.probes.into());
        }
        Census { shape: self.shape, ones, passing: passing / self.shape.regions() as f64 }
    }
}

/// What a layer's bits say about it.
pub(crate) struct Census {
    shape: Shape,
    pub ones: u64,
    /// The share of all hashes that pass.
    passing: f64,
}

impl Census {
    pub fn empty(shape: Shape) -> Self {
        Self { shape, ones: 0, passing: 0.0 }
    }

    fn bits(&self) -> f64 {
        self.shape.bytes() as f64 * 8.0
    }

    /// How many times the average bit was set.
    fn load(&self) -> f64 {
        -log1p(-(self.ones as f64).min(self.bits() - 0.5) / self.bits())
    }

    /// The number of distinct keys that would set this many bits.
    pub fn keys(&self) -> f64 {
        let per_probe = -log1p(-f64::from(model::BITS_PER_PROBE) / self.bits());
        self.load() / per_probe / f64::from(self.shape.probes)
    }

    /// A count that the number of distinct keys all but certainly reaches.
    pub fn fewest_keys(&self) -> u64 {
        let variance = self.bits() * (exp(self.load()) - self.load() - 1.0).max(0.0);
        (self.keys() - 5.0 * sqrt(variance) / f64::from(self.shape.hashes())).round() as u64
    }

    /// The layer's error rate as it stands.
    pub fn rate(&self) -> f64 {
        self.passing + model::collision_rate(self.keys())
    }

    /// How many more new keys the layer can take before it must be looked at again, when `counted`
    /// were new so far. At 0 it is full.
    ///
    /// A false positive adds a key that nobody counts, so near the capacity the bits decide.
    pub fn room(&self, counted: u64) -> u64 {
        let Shape { capacity, budget, .. } = self.shape;
        // While a layer fills, its rate averages under a third of its last one.
        let planned = (capacity as f64 * (1.0 - budget / 3.0)).ceil() as u64;
        let by_plan = planned.saturating_sub(counted.max(self.keys().round() as u64));
        by_plan.max(self.room_by_rate()).min(capacity.saturating_sub(counted))
    }

    /// Most of the way to the budget, with a margin for luck, or 0 when that is not worth another census.
    fn room_by_rate(&self) -> u64 {
        if self.ones == 0 {
            return 0;
        }
        // The rate rises as this power of the keys, and less steeply the fuller the layer gets.
        let steepness = f64::from(self.shape.hashes()) * self.load() / (exp(self.load()) - 1.0);
        let growth = exp(log(self.shape.budget / self.rate()) / steepness) - 1.0;
        let new_keys = growth * self.keys() * (1.0 - self.shape.budget);
        let room = (0.75 * new_keys).min(new_keys - 2.0 * sqrt(new_keys.max(0.0))) as u64;
        if room > self.shape.capacity / 10_000 { room } else { 0 }
    }
}
