//! An exact set of any size, which all cores add to at once with the result that one would get in order.
//!
//! Keys are divided among shards by their hash. A batch visits the shards one after another and takes its turn
//! at each, so batches follow each other as cars do. A shard that is full spills in one of two ways: to
//! [`partitions`] if answers may wait for the end of the input, otherwise to [`runs`], which are slower to ask.

mod heap;
mod pages;
mod partitions;
mod record;
mod run;
mod runs;
mod set;
mod tape;

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};

use bloomgate_filter::{BloomFilter, KeyHasher, KeyRanges, Keys, SharedFilter};
pub(crate) use heap::Heap;
pub(crate) use partitions::Review;
use partitions::{Decider, Hybrid, Limits};
pub(crate) use run::{Run, Shape};
pub(crate) use runs::Runs;
use set::Probe;
use tape::Replay;

use crate::error::Result;
use crate::job::{filter_within, random_seed};
use crate::parallel::map_in_parallel;
use crate::pipeline::Sizes;
use crate::relay::{OnDrop, Relay, lock};
use crate::{Batch, Plan, Scratch};

/// Whether a key was in the set, or else the number of the partition that will tell.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Verdict(pub(crate) u8);

impl Verdict {
    pub(crate) const ABSENT: Self = Self(254);
    pub(crate) const PRESENT: Self = Self(255);

    #[inline]
    pub(crate) fn is_pending(self) -> bool {
        self.0 < Self::ABSENT.0
    }

    pub(crate) fn count_present(verdicts: &[Self]) -> u64 {
        verdicts.iter().map(|&verdict| u32::from(verdict == Self::PRESENT)).sum::<u32>().into()
    }

    #[inline]
    fn settled(self, partitions: &mut [Replay]) -> Result<Self> {
        partitions.get_mut(usize::from(self.0)).map_or(Ok(self), Replay::next)
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Action {
    /// Add keys, with no answer wanted. All of these come first.
    Learn,
    /// Add keys, and say which were there.
    Add,
    /// Say which keys are there.
    Find,
}

/// What the set says of a batch's keys.
pub(crate) struct Answers {
    pub(crate) verdicts: Vec<Verdict>,
    /// Each key's shard, if this batch or an earlier one may have a verdict that is pending.
    pub(crate) shards: Option<Vec<u8>>,
}

struct Shard {
    turns: Relay<()>,
    keys: RwLock<(Hybrid, Runs)>,
}

impl Shard {
    fn read(&self) -> RwLockReadGuard<'_, (Hybrid, Runs)> {
        self.keys.read().unwrap_or_else(PoisonError::into_inner)
    }

    fn write(&self) -> RwLockWriteGuard<'_, (Hybrid, Runs)> {
        self.keys.write().unwrap_or_else(PoisonError::into_inner)
    }
}

pub(crate) struct Seen {
    hasher: KeyHasher,
    /// A power of two of them.
    shards: Vec<Shard>,
    memory: usize,
    limits: Limits,
    may_wait: bool,
    /// The number of the first batch that met partitions.
    first_pending: AtomicU64,
    threads: usize,
    scratch: Scratch,
}

impl Seen {
    pub(crate) fn new(plan: &Plan, memory: usize, may_wait: bool) -> Self {
        let threads = Sizes::of(plan).threads;
        // A shard holds under 4 GiB of keys.
        let count = (4 * threads).min(64).max((memory >> 31).min(256)).next_power_of_two();
        let limits = Limits::within(memory / count);
        let shard = |_| {
            let runs = Runs::new(random_seed(), limits.set_bytes / 2);
            Shard { turns: Relay::new(()), keys: RwLock::new((Hybrid::default(), runs)) }
        };
        Self {
            hasher: KeyHasher::new(random_seed()),
            shards: (0..count).map(shard).collect(),
            memory,
            limits,
            may_wait,
            first_pending: AtomicU64::new(u64::MAX),
            threads,
            scratch: plan.scratch.clone(),
        }
    }

    pub(crate) fn threads(&self) -> usize {
        self.threads
    }

    pub(crate) fn has_spilled(&self) -> bool {
        self.waits_from(u64::MAX - 1) || self.shards.iter().any(|shard| !shard.read().1.is_empty())
    }

    fn waits_from(&self, batch: u64) -> bool {
        self.first_pending.load(Ordering::Relaxed) <= batch
    }

    pub(crate) fn learn(&self, keys: &impl Keys) -> Result<()> {
        let hashes = self.hash(keys);
        let dealt = self.deal(&hashes, 0..hashes.len());
        let mut verdicts = vec![Verdict::ABSENT; hashes.len()];
        self.shards.iter().enumerate().try_for_each(|(index, shard)| {
            self.give(shard, 0, Action::Learn, keys, dealt.of(index), &mut verdicts)
        })
    }

    pub(crate) fn end_learning(&self) -> Result<()> {
        self.shards.iter().try_for_each(|shard| shard.write().0.end_learning())
    }

    /// A filter of all that was learnt, for [`Seen::find`], if a useful one fits in `bytes`.
    pub(crate) fn filter(&self, bytes: usize) -> Result<Option<BloomFilter>> {
        let count = |shard: &Shard| {
            let (hybrid, runs) = &*shard.read();
            let waiting: u64 = hybrid.partitions.iter().map(|partition| partition.known.keys).sum();
            hybrid.set.heap.len() as u64 + waiting + runs.keys()
        };
        let keys = self.shards.iter().map(count).sum();
        let Some(filter) = filter_within(bytes, keys, self.hasher.seed()) else { return Ok(None) };
        let filter = SharedFilter::from(filter);
        let insert = |keys: &KeyRanges| Ok(filter.insert_many(keys).map(drop)?);
        map_in_parallel(self.threads, self.shards.len(), |(), index| {
            let (hybrid, runs) = &*self.shards[index].read();
            runs.each(1, insert)?;
            hybrid.set.heap.each(|keys, _| insert(keys))?;
            let mut tapes = hybrid.partitions.iter().map(|partition| &partition.known);
            tapes.try_for_each(|tape| tape.each_chunk(|chunk| insert(&chunk.keys())))
        })?;
        Ok(Some(filter.into_inner()))
    }

    /// Adds a batch's keys. Every batch of the scan must come here, as later ones wait for it.
    pub(crate) fn add(&self, batch: &Batch) -> Result<Answers> {
        let hashes = self.hash(batch);
        self.ask_in_turn(Action::Add, batch, &hashes, &self.deal(&hashes, 0..batch.len()))
    }

    /// Looks up the keys that pass the filter, and counts them. Every batch of the scan must come here.
    pub(crate) fn find(
        &self,
        batch: &Batch,
        filter: Option<&BloomFilter>,
    ) -> Result<(Answers, usize)> {
        let hashes = self.hash(batch);
        let mut passed = vec![true; batch.len()];
        if let Some(filter) = filter {
            filter.contains_hashes(&hashes, &mut passed);
        }
        let (mut indexes, mut count) = (vec![0; batch.len()], 0);
        for (index, &passed) in passed.iter().enumerate() {
            indexes[count] = index as u32;
            count += usize::from(passed);
        }
        let dealt = self.deal(&hashes, indexes[..count].iter().map(|&index| index as usize));
        if self.waits_from(0) {
            return Ok((self.ask_in_turn(Action::Find, batch, &hashes, &dealt)?, count));
        }
        let mut verdicts = vec![Verdict::ABSENT; batch.len()];
        for (index, shard) in self.shards.iter().enumerate() {
            let ((hybrid, runs), probes) = (&*shard.read(), dealt.of(index));
            hybrid.set.find(batch, probes, &mut verdicts);
            runs.find(batch, probes.iter().map(|probe| probe.index as usize), &mut verdicts)?;
        }
        Ok((Answers { verdicts, shards: None }, count))
    }

    fn ask_in_turn(
        &self,
        action: Action,
        batch: &Batch,
        hashes: &[u64],
        dealt: &Dealt,
    ) -> Result<Answers> {
        let mut verdicts = vec![Verdict::ABSENT; batch.len()];
        let next = std::cell::Cell::new(0);
        let _pass_on_after_a_failure = OnDrop(|| {
            self.shards[next.get()..]
                .iter()
                .for_each(|shard| shard.turns.take_turn(batch.number, |()| {}));
        });
        for (index, shard) in self.shards.iter().enumerate() {
            next.set(index + 1);
            shard.turns.take_turn(batch.number, |()| {
                self.give(shard, batch.number, action, batch, dealt.of(index), &mut verdicts)
            })?;
        }
        let shards = || hashes.iter().map(|&hash| self.shard_of(hash) as u8).collect();
        Ok(Answers { verdicts, shards: self.waits_from(batch.number).then(shards) })
    }

    fn give(
        &self,
        shard: &Shard,
        batch: u64,
        action: Action,
        keys: &impl Keys,
        probes: &[Probe],
        verdicts: &mut [Verdict],
    ) -> Result<()> {
        if probes.is_empty() {
            return Ok(());
        }
        let (hybrid, runs) = &mut *shard.write();
        if self.may_wait {
            hybrid.take(action, keys, probes, verdicts, (self.limits, &self.scratch))?;
            if !hybrid.partitions.is_empty() && !self.waits_from(batch) {
                self.first_pending.fetch_min(batch, Ordering::Relaxed);
            }
            return Ok(());
        }
        let limit = self.limits.set_bytes - if runs.is_empty() { 0 } else { runs.filter_bytes };
        if !hybrid.set.has_room(probes.len(), limit) {
            // The table goes first, which leaves its memory for sorting.
            let heap = std::mem::take(&mut hybrid.set).heap;
            runs.add(&heap, &self.scratch)?;
        }
        hybrid.set.insert(keys, probes, verdicts)?;
        match action {
            Action::Learn => Ok(()),
            _ => runs.find(keys, probes.iter().map(|probe| probe.index as usize), verdicts),
        }
    }

    fn hash(&self, keys: &impl Keys) -> Vec<u64> {
        let mut hashes = Vec::new();
        self.hasher.hash_many(keys, &mut hashes);
        hashes
    }

    #[inline]
    fn shard_of(&self, hash: u64) -> usize {
        hash as usize & (self.shards.len() - 1) & 255
    }

    fn deal(&self, hashes: &[u64], indexes: impl ExactSizeIterator<Item = usize> + Clone) -> Dealt {
        let mut ends = [0; 256];
        indexes.clone().for_each(|index| ends[self.shard_of(hashes[index])] += 1);
        let mut start = 0;
        for end in &mut ends {
            (*end, start) = (start, start + *end);
        }
        let mut probes = vec![Probe::default(); indexes.len()];
        for index in indexes {
            let end = &mut ends[self.shard_of(hashes[index])];
            probes[*end as usize] = Probe::new(hashes[index], index);
            *end += 1;
        }
        Dealt { probes, ends }
    }

    /// Decides all that is pending, on all cores.
    pub(crate) fn decide(self, action: Action, review: Review) -> Result<Decisions> {
        let mut waiting = Vec::new();
        let mut starts = Vec::new();
        for shard in self.shards {
            starts.push(waiting.len());
            let partitions = shard.write().0.end_asking()?;
            waiting.extend(partitions.into_iter().map(|partition| Mutex::new(Some(partition))));
        }
        // More threads would each have too little memory.
        let threads = self.threads.min(1 + (self.memory >> 23));
        let decider = Decider {
            action,
            limits: Limits::within(self.memory / 8 * 7 / threads),
            scratch: &self.scratch,
            review,
            file: Arc::new(self.scratch.file()?),
            piece_bytes: self.limits.piece_bytes,
        };
        let partitions = map_in_parallel(threads, waiting.len(), |hybrid, index| {
            let partition = lock(&waiting[index]).take().expect("each number comes once");
            decider.decide(partition, hybrid)
        })?;
        Ok(Decisions { partitions, starts })
    }
}

/// Probes grouped by shard, each group in the batch's order.
struct Dealt {
    probes: Vec<Probe>,
    ends: [u32; 256],
}

impl Dealt {
    fn of(&self, shard: usize) -> &[Probe] {
        let start = shard.checked_sub(1).map_or(0, |before| self.ends[before]);
        &self.probes[start as usize..self.ends[shard] as usize]
    }
}

/// The final verdicts, to be taken in the order in which the pending ones were given.
pub(crate) struct Decisions {
    partitions: Vec<Replay>,
    /// Where each shard's partitions start.
    starts: Vec<usize>,
}

impl Decisions {
    #[inline]
    pub(crate) fn next(&mut self, shard: u8, pending: Verdict) -> Result<Verdict> {
        self.partitions[self.starts[usize::from(shard)] + usize::from(pending.0)].next()
    }
}
