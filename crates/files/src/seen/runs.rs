//! Keys on disk that can be asked about at any time: a few runs, each over twice the size of the next.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use bloomgate_filter::{BloomFilter, KeyHasher, KeyRanges, Keys};

use super::Verdict;
use super::heap::{Heap, SortedHeap};
use super::record::Chunk;
use super::run::{Run, Sorted};
use crate::Scratch;
use crate::disk::DiskFile;
use crate::error::Result;
use crate::job::filter_within;
use crate::parallel::map_in_parallel;

/// Reading this many keys in order costs about as much as looking one up.
const KEYS_A_LOOKUP: u64 = 64;

#[derive(Clone)]
pub(crate) struct Runs {
    hasher: KeyHasher,
    /// Oldest first.
    runs: Vec<Arc<Filtered>>,
    /// The memory for all the runs' filters.
    pub(crate) filter_bytes: usize,
}

/// A run gets a filter once look-ups that found nothing have cost as much as building one does.
struct Filtered {
    run: Run,
    misses: AtomicU64,
    filter: OnceLock<Option<BloomFilter>>,
}

impl Runs {
    pub(crate) fn new(seed: u64, filter_bytes: usize) -> Self {
        Self { hasher: KeyHasher::new(seed), runs: Vec::new(), filter_bytes }
    }

    /// The memory that a heap takes by the time it has become a run.
    pub(crate) fn bytes_to_add(heap: &Heap) -> usize {
        heap.bytes_soon().saturating_add(heap.len() * SortedHeap::KEY_BYTES)
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.runs.is_empty()
    }

    pub(crate) fn keys(&self) -> u64 {
        self.runs.iter().map(|filtered| filtered.run.shape.keys).sum()
    }

    pub(crate) fn bytes(&self) -> u64 {
        self.runs.iter().map(|filtered| filtered.run.shape.bytes).sum()
    }

    /// Puts a run in the place of all but the oldest `kept`.
    pub(crate) fn replace(&mut self, kept: usize, run: Run) {
        self.runs.truncate(kept);
        self.runs.push(Arc::new(Filtered {
            run,
            misses: AtomicU64::new(0),
            filter: OnceLock::new(),
        }));
    }

    /// Adds keys as a temporary run.
    pub(crate) fn add(&mut self, heap: &Heap, scratch: &Scratch) -> Result<()> {
        let (kept, run) = self.merged(heap, None, scratch.file()?)?;
        self.replace(kept, run);
        Ok(())
    }

    /// Writes new keys together with the runs that are not much larger. Says how many runs that leaves out.
    pub(crate) fn merged(
        &self,
        heap: &Heap,
        more: Option<&Self>,
        file: DiskFile,
    ) -> Result<(usize, Run)> {
        let sorted = heap.sorted(&self.hasher);
        let mut sources: Vec<&dyn Sorted> = vec![&sorted];
        let (mut keys, mut bytes) = (heap.len() as u64, heap.filled());
        let mut kept = self.runs.len();
        let mut required = more.into_iter().flat_map(|more| &more.runs);
        while let Some(Filtered { run, .. }) = required.next().map(Arc::as_ref).or_else(|| {
            let newest = self.runs[..kept]
                .last()
                .filter(|newest| newest.run.shape.bytes <= 2 * bytes + 4096)?;
            kept -= 1;
            Some(newest)
        }) {
            (keys, bytes) = (keys + run.shape.keys, bytes + run.shape.bytes);
            sources.push(run);
        }
        Ok((kept, Run::merge(file, &sources, &self.hasher, (keys, bytes))?))
    }

    /// Of the keys at `indexes`, makes the absent ones that are in a run present.
    pub(crate) fn find(
        &self,
        keys: &impl Keys,
        indexes: impl Iterator<Item = usize>,
        verdicts: &mut [Verdict],
    ) -> Result<()> {
        if self.is_empty() {
            return Ok(());
        }
        let indexes: Vec<_> = indexes.filter(|&index| verdicts[index] == Verdict::ABSENT).collect();
        let wanted: Vec<_> = indexes.iter().map(|&index| keys.key(index)).collect();
        let (mut hashes, mut chunk) = (Vec::new(), Chunk::default());
        self.hasher.hash_many(&wanted, &mut hashes);
        let mut passed = vec![true; wanted.len()];
        for filtered in &self.runs {
            match self.filter_of(filtered) {
                Some(filter) => filter.contains_hashes(&hashes, &mut passed),
                None => passed.fill(true),
            }
            let mut misses = 0;
            for at in (0..wanted.len()).filter(|&at| passed[at]) {
                let verdict = &mut verdicts[indexes[at]];
                if *verdict == Verdict::ABSENT {
                    match filtered.run.contains(wanted[at], hashes[at], &mut chunk)? {
                        true => *verdict = Verdict::PRESENT,
                        false => misses += 1,
                    }
                }
            }
            filtered.misses.fetch_add(misses, Ordering::Relaxed);
        }
        Ok(())
    }

    fn filter_of<'a>(
        &self,
        Filtered { run, misses, filter }: &'a Filtered,
    ) -> Option<&'a BloomFilter> {
        if misses.load(Ordering::Relaxed) <= run.shape.keys / KEYS_A_LOOKUP {
            return None;
        }
        let build = || {
            // Older runs took their shares of smaller totals. All of those add up to less than 1.6.
            let share = run.shape.keys as f64 / self.keys() as f64 / 1.6;
            let bytes = (self.filter_bytes as f64 * share) as usize;
            let mut filter = filter_within(bytes, run.shape.keys, self.hasher.seed())?;
            let mut chunk = Chunk::default();
            for part in 0..run.parts() {
                // Without a filter, the look-up that needs a damaged part reports it.
                run.read(part, &mut chunk).ok()?;
                filter.insert_many(&chunk.keys()).ok()?;
            }
            Some(filter)
        };
        filter.get_or_init(build).as_ref()
    }

    /// Shows all keys, some at a time, on so many threads.
    pub(crate) fn each(
        &self,
        threads: usize,
        visit: impl Fn(&KeyRanges) -> Result<()> + Sync,
    ) -> Result<()> {
        self.runs.iter().try_for_each(|filtered| {
            map_in_parallel(threads, filtered.run.parts() as usize, |chunk: &mut Chunk, part| {
                filtered.run.read(part as u64, chunk)?;
                visit(&chunk.keys())
            })
            .map(drop)
        })
    }
}
