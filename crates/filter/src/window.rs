//! The filter that forgets old keys.

use std::fs::File;
use std::io::{Read, Write};
use std::path::Path;
use std::time::{Duration, SystemTime};

use crate::file::{replace, require_end, require_exact};
use crate::format::{self, Fields, WINDOWED_MAGIC};
use crate::{BloomFilter, Builder, EXACT_RULE, Error, Keys, Stats};

/// A filter that remembers a key for at least one window after it was last added, and forgets it
/// within two. The capacity is per window.
///
/// Each call has a twin ending in `_at` that takes the time, for event time or for replaying a log.
/// An insert dated before the latest one counts as made with it, so a clock that steps back loses
/// nothing.
///
/// ```
/// use std::time::{Duration, SystemTime};
///
/// let hour = Duration::from_secs(3600);
/// let mut recent = bloomgate_filter::WindowedFilter::new(100_000, 0.01, hour)?;
/// recent.insert("alice")?;
/// assert!(recent.contains("alice"));
/// assert!(!recent.contains_at("alice", SystemTime::now() + 2 * hour));
/// # Ok::<(), bloomgate_filter::Error>(())
/// ```
#[derive(Debug)]
pub struct WindowedFilter {
    clock: WindowClock,
    /// The keys of the clock's window and of the one before. Each has half the error rate.
    generations: [BloomFilter; 2],
}

/// A windowed filter's time: the length of a window, and which one the latest insert fell in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct WindowClock {
    nanoseconds: u64,
    /// Counted in windows from 1970.
    pub epoch: u64,
}

impl WindowClock {
    /// The clock of a filter that has had no insert.
    pub fn new(window: Duration) -> Result<Self, Error> {
        let nanoseconds = u64::try_from(window.as_nanos()).ok().filter(|&length| length > 0);
        Ok(Self { nanoseconds: nanoseconds.ok_or(Error::InvalidWindow(window))?, epoch: 0 })
    }

    /// The length of a window.
    pub fn window(self) -> Duration {
        Duration::from_nanos(self.nanoseconds)
    }

    /// The clock after an insert at `now`. It never steps back.
    pub fn at(self, now: SystemTime) -> Self {
        let elapsed = now.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
        let epoch = elapsed.as_nanos() / u128::from(self.nanoseconds);
        Self { epoch: u64::try_from(epoch).unwrap_or(u64::MAX).max(self.epoch), ..self }
    }

    /// The clock after an insert in window `epoch`.
    pub fn in_epoch(self, epoch: u64) -> Self {
        Self { epoch, ..self }
    }

    /// How many of the two filters, newest first, still count when the clock has come to `later`.
    pub fn live(self, later: Self) -> usize {
        2_u64.saturating_sub(later.epoch.saturating_sub(self.epoch)) as usize
    }

    /// The start of a windowed filter's file, which two plain filters follow.
    pub fn to_bytes(self) -> Vec<u8> {
        let clock = format::section(&[&self.nanoseconds.to_le_bytes(), &self.epoch.to_le_bytes()]);
        [format::preamble(WINDOWED_MAGIC), clock].concat()
    }

    /// Reads what [`WindowClock::to_bytes`] gives. On a plain filter it fails with [`Error::WrongKind`].
    pub fn read(mut reader: impl Read) -> Result<Self, Error> {
        format::read_preamble(&mut reader, WINDOWED_MAGIC)?;
        let mut fields = Fields::read(&mut reader, 16)?;
        match (fields.integer(), fields.integer()) {
            (0, _) => Err(Error::Damaged("its header describes no possible filter")),
            (nanoseconds, epoch) => Ok(Self { nanoseconds, epoch }),
        }
    }
}

impl Builder {
    /// Allocates a filter that forgets keys after one to two times `window`.
    pub fn build_windowed(self, window: Duration) -> Result<WindowedFilter, Error> {
        let (clock, half) = (WindowClock::new(window)?, self.plan()?.for_window()?);
        crate::memory::check_available(2 * half.bytes())?;
        let generation = || BloomFilter::with_plan(half, self.seed);
        Ok(WindowedFilter { clock, generations: [generation()?, generation()?] })
    }
}

impl WindowedFilter {
    /// A filter for `capacity` keys a window, which grows in a window that has more. For options,
    /// see [`Builder::build_windowed`].
    pub fn new(capacity: u64, error_rate: f64, window: Duration) -> Result<Self, Error> {
        BloomFilter::builder(capacity, error_rate).build_windowed(window)
    }

    /// The window that it was built with.
    pub fn window(&self) -> Duration {
        self.clock.window()
    }

    /// Adds a key, or renews it. `true` means that it was certainly not remembered.
    pub fn insert(&mut self, key: impl AsRef<[u8]>) -> Result<bool, Error> {
        self.insert_at(key, SystemTime::now())
    }

    /// Whether the key may be remembered. `false` is certain.
    pub fn contains(&self, key: impl AsRef<[u8]>) -> bool {
        self.contains_at(key, SystemTime::now())
    }

    /// Adds or renews the keys and returns how many were not remembered.
    pub fn insert_many(&mut self, keys: &(impl Keys + ?Sized)) -> Result<u64, Error> {
        self.insert_many_at(keys, &mut vec![false; keys.key_count()], SystemTime::now())
    }

    /// See [`BloomFilter::contains_many`].
    pub fn contains_many(&self, keys: &(impl Keys + ?Sized), found: &mut [bool]) {
        self.contains_many_at(keys, found, SystemTime::now());
    }

    /// [`WindowedFilter::insert`] at a given time.
    pub fn insert_at(&mut self, key: impl AsRef<[u8]>, now: SystemTime) -> Result<bool, Error> {
        let [current, previous] = self.advance(now);
        let hash = current.hasher().hash(key);
        Ok(current.insert_hash(hash)? && !previous.contains_hash(hash))
    }

    /// [`WindowedFilter::contains`] at a given time.
    pub fn contains_at(&self, key: impl AsRef<[u8]>, now: SystemTime) -> bool {
        let hash = self.generations[0].hasher().hash(key);
        self.live(now).iter().any(|generation| generation.contains_hash(hash))
    }

    /// [`BloomFilter::insert_many_new`] at a given time.
    pub fn insert_many_at(
        &mut self,
        keys: &(impl Keys + ?Sized),
        new: &mut [bool],
        now: SystemTime,
    ) -> Result<u64, Error> {
        let [current, previous] = self.advance(now);
        let outcome = current.insert_many_new(keys, new);
        merge_found(previous, keys, new, |new, found| new & !found);
        outcome.map(|_| new.iter().map(|&new| u64::from(new)).sum())
    }

    /// [`WindowedFilter::contains_many`] at a given time.
    pub fn contains_many_at(
        &self,
        keys: &(impl Keys + ?Sized),
        found: &mut [bool],
        now: SystemTime,
    ) {
        assert_eq!(keys.key_count(), found.len(), "there must be one answer for each key");
        found.fill(false);
        for generation in self.live(now) {
            merge_found(generation, keys, found, |before, found| before | found);
        }
    }

    /// Describes the filter. A key that was added in both of its windows counts twice.
    pub fn stats(&self) -> Stats {
        self.stats_at(SystemTime::now())
    }

    /// [`WindowedFilter::stats`] at a given time.
    pub fn stats_at(&self, now: SystemTime) -> Stats {
        let both = self.generations.each_ref().map(BloomFilter::stats);
        let (live, bytes) = (&both[..self.live(now).len()], both[0].bytes + both[1].bytes);
        Stats {
            error_rate: both[0].error_rate * 2.0,
            bytes,
            layers: both[0].layers.max(both[1].layers),
            keys_added: live.iter().map(|stats| stats.keys_added).sum(),
            estimated_keys: live.iter().map(|stats| stats.estimated_keys).sum(),
            fill: live
                .iter()
                .fold(0.0, |fill, stats| fill + stats.fill * stats.bytes as f64 / bytes as f64),
            estimated_error_rate: live
                .iter()
                .fold(0.0, |rate, stats| rate + stats.estimated_error_rate),
            grown: live.iter().any(|stats| stats.grown),
            saturated: live.len() == 2 && both[0].saturated,
            ..both[0]
        }
    }

    fn live(&self, now: SystemTime) -> &[BloomFilter] {
        &self.generations[..self.clock.live(self.clock.at(now))]
    }

    fn advance(&mut self, now: SystemTime) -> &mut [BloomFilter; 2] {
        for _ in self.live(now).len()..2 {
            self.generations[1].clear();
            self.generations.swap(0, 1);
        }
        self.clock = self.clock.at(now);
        &mut self.generations
    }

    /// See [`BloomFilter::save`].
    pub fn save(&self, path: impl AsRef<Path>) -> Result<(), Error> {
        replace(path.as_ref(), |file| self.write_with_rule(file, EXACT_RULE))
    }

    /// See [`BloomFilter::open`].
    pub fn open(path: impl AsRef<Path>) -> Result<Self, Error> {
        let mut file = File::open(path)?;
        let (filter, rule) = Self::read_with_rule(&mut file)?;
        require_exact(&rule)?;
        require_end(&mut file)?;
        Ok(filter)
    }

    /// See [`BloomFilter::write_with_rule`]. For plain keys the rule is [`EXACT_RULE`].
    pub fn write_with_rule(&self, mut writer: impl Write, rule: &str) -> Result<(), Error> {
        writer.write_all(&self.clock.to_bytes())?;
        self.generations
            .iter()
            .try_for_each(|generation| generation.write_with_rule(&mut writer, rule))
    }

    /// See [`BloomFilter::read_with_rule`].
    pub fn read_with_rule(mut reader: impl Read) -> Result<(Self, String), Error> {
        let clock = WindowClock::read(&mut reader)?;
        let mut generation = || {
            // Here anything but the magic number is damage, not a foreign file.
            let mut found = [0; 8];
            format::read_exact(&mut reader, &mut found)?;
            if found != format::MAGIC {
                return Err(Error::Damaged("a window's filter is missing"));
            }
            BloomFilter::read_with_rule(found.as_slice().chain(&mut reader))
        };
        let ((current, rule), (previous, previous_rule)) = (generation()?, generation()?);
        let alike = (current.plan(), current.seed(), &rule)
            == (previous.plan(), previous.seed(), &previous_rule);
        if !alike {
            return Err(Error::Damaged("its header describes no possible filter"));
        }
        Ok((Self { clock, generations: [current, previous] }, rule))
    }
}

fn merge_found(
    generation: &BloomFilter,
    keys: &(impl Keys + ?Sized),
    flags: &mut [bool],
    merge: impl Fn(bool, bool) -> bool,
) {
    let mut found = vec![false; flags.len()];
    generation.contains_many(keys, &mut found);
    flags.iter_mut().zip(found).for_each(|(flag, found)| *flag = merge(*flag, found));
}
