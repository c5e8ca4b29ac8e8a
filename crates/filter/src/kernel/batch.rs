//! Looking up and inserting many keys, with their cache misses overlapped.

use super::hashing::{hash, put};
use super::pipeline::{DEPTH, pipeline};
use super::{GROUP, Progress, Simd, Source, prefetch, probing};
use crate::KeyHasher;
use crate::layer::{Grid, Layer, pattern};
use crate::stack::Stack;

/// Up to this many keys do not repay the pipeline's start.
const FEW: usize = 32;
/// How many keys go through a filter's layers together.
const BLOCK: usize = 4096;
/// How many probes lie between a prefetch and its use.
const AHEAD: usize = DEPTH * GROUP;

/// Hashes up to `FEW` keys, and prefetches their first lines in every layer.
#[inline(always)]
fn hash_few(simd: impl Simd, stack: &Stack, source: Source<'_>) -> [u64; FEW] {
    let mut hashes = [0; FEW];
    for (index, slot) in hashes.iter_mut().enumerate().take(source.len()) {
        *slot = match source {
            Source::Keys { keys, start, .. } => hash(simd, &stack.hasher, keys.key(start + index)),
            Source::Hashes(hashes) => hashes[index],
        };
        stack.layers().for_each(|layer| prefetch::line(layer.grid().line(*slot)));
    }
    hashes
}

/// Sets `passed` to whether each key's first probe passes, and keeps the hashes if asked to.
#[inline(always)]
fn first_probes(
    simd: impl Simd,
    stack: &Stack,
    source: Source<'_>,
    passed: &mut [bool],
    mut hashes: Option<&mut [u64]>,
) {
    pipeline(
        simd,
        &stack.hasher,
        source,
        stack.first.grid(),
        1,
        #[inline(always)]
        |start, flight| {
            match passed[start..].first_chunk_mut() {
                Some(whole) => simd.test_group(&flight.lines, &flight.patterns, whole),
                None => {
                    for (index, passed) in passed[start..].iter_mut().enumerate() {
                        *passed = simd.test(flight.lines[index], flight.patterns[index]);
                    }
                }
            }
            if let Some(hashes) = &mut hashes {
                put(&flight.hashes, hashes, start);
            }
            true
        },
    );
}

/// Takes a block of keys through several probes or layers, one probe at a time, so that a key
/// costs no more cache misses than it takes to decide it.
#[derive(Default)]
struct Sieve {
    hashes: Vec<u64>,
    /// The indexes of the keys that are still in the running.
    live: Vec<u32>,
    probes: Vec<u64>,
}

impl Sieve {
    /// Sets `found` to whether each key is in a layer before `end`, which is not the first.
    #[inline(always)]
    fn run(
        &mut self,
        simd: impl Simd,
        stack: &Stack,
        end: Option<&Layer>,
        source: Source<'_>,
        found: &mut [bool],
    ) {
        self.hashes.resize(found.len(), 0);
        first_probes(simd, stack, source, found, Some(&mut self.hashes));
        let before_end = |layer: &&Layer| end.is_none_or(|end| !std::ptr::eq(*layer, end));
        for (position, layer) in stack.layers().take_while(before_end).enumerate() {
            let (grid, first) = (layer.grid(), position == 0);
            if first && grid.probes == 1 {
                continue;
            }
            self.select(found, first);
            if first {
                found.fill(false);
            }
            for number in u32::from(first)..grid.probes {
                self.keep_passing(simd, grid, number);
            }
            self.live.iter().for_each(|&index| found[index as usize] = true);
        }
    }

    /// Makes live the keys whose flag is `wanted`.
    #[inline(always)]
    fn select(&mut self, flags: &[bool], wanted: bool) {
        self.live.resize(flags.len(), 0);
        let (live, mut kept) = (self.live.as_mut_slice(), 0);
        for (index, &flag) in flags.iter().enumerate() {
            live[kept] = index as u32;
            kept += usize::from(flag == wanted);
        }
        self.live.truncate(kept);
    }

    /// Sets `probes` to probe `number` of each live key.
    #[inline(always)]
    fn aim(&mut self, grid: Grid<'_>, number: u32) {
        self.probes.resize(self.live.len(), 0);
        let hashes = self.hashes.as_slice();
        for (probe, &index) in self.probes.iter_mut().zip(&self.live) {
            *probe = hashes[index as usize];
        }
        if number > 0 {
            for probe in &mut self.probes {
                *probe = grid.later_probe(*probe, number);
            }
        }
    }

    #[inline(always)]
    fn keep_passing(&mut self, simd: impl Simd, grid: Grid<'_>, number: u32) {
        self.aim(grid, number);
        let (live, probes, mut kept) = (self.live.as_mut_slice(), self.probes.as_slice(), 0);
        for &probe in probes.iter().take(AHEAD) {
            prefetch::line(grid.line(probe));
        }
        for (position, &probe) in probes.iter().enumerate() {
            if let Some(&ahead) = probes.get(position + AHEAD) {
                prefetch::line(grid.line(ahead));
            }
            live[kept] = live[position];
            kept += usize::from(simd.test(grid.line(probe), pattern(probe)));
        }
        self.live.truncate(kept);
    }
}

#[inline(always)]
pub(super) fn contains_many(
    simd: impl Simd,
    stack: &Stack,
    source: Source<'_>,
    found: &mut [bool],
) {
    if source.len() <= FEW {
        let hashes = hash_few(simd, stack, source);
        for (found, hash) in found.iter_mut().zip(hashes) {
            *found = probing::contains_hash(simd, stack, hash);
        }
        return;
    }
    if stack.is_one_probe() {
        return first_probes(simd, stack, source, found, None);
    }
    let mut sieve = Sieve::default();
    for (start, found) in (0..).step_by(BLOCK).zip(found.chunks_mut(BLOCK)) {
        sieve.run(simd, stack, None, source.skip(start).take(BLOCK), found);
    }
}

#[inline(always)]
pub(super) fn insert_many(
    simd: impl Simd,
    stack: &Stack,
    source: Source<'_>,
    room: u64,
    mut new: Option<&mut [bool]>,
) -> Progress {
    if source.len() <= FEW && source.len() as u64 <= room {
        let mut added = 0;
        for (index, &hash) in hash_few(simd, stack, source)[..source.len()].iter().enumerate() {
            let flag = probing::insert_hash(simd, stack, hash);
            added += u64::from(flag);
            if let Some(new) = &mut new {
                new[index] = flag;
            }
        }
        return Progress { done: source.len(), added };
    }
    let last = stack.last();
    if std::ptr::eq(last, &stack.first) {
        return stack.kernel().insert_into(&stack.hasher, last, source, room, new);
    }
    let (mut total, mut sieve) = (Progress::default(), Sieve::default());
    let mut flags = vec![false; source.len().min(BLOCK)];
    while total.done < source.len() {
        let block = source.skip(total.done).take(BLOCK);
        sieve.run(simd, stack, Some(last), block, &mut flags[..block.len()]);
        sieve.select(&flags[..block.len()], false);
        sieve.aim(last.grid(), 0);

        let (absent, flags) = (Source::Hashes(&sieve.probes), &mut flags[..sieve.live.len()]);
        let step = stack.kernel().insert_into(
            &stack.hasher,
            last,
            absent,
            room - total.added,
            Some(flags),
        );
        if let Some(new) = &mut new {
            for (&index, &flag) in sieve.live.iter().zip(&flags[..step.done]) {
                new[total.done + index as usize] = flag;
            }
        }
        let refused = sieve.live.get(step.done).map(|&index| index as usize);
        total += Progress { done: refused.unwrap_or(block.len()), added: step.added };
        if refused.is_some() {
            break;
        }
    }
    total
}

#[inline(always)]
pub(super) fn insert_into(
    simd: impl Simd,
    hasher: &KeyHasher,
    layer: &Layer,
    source: Source<'_>,
    room: u64,
    mut new: Option<&mut [bool]>,
) -> Progress {
    let (grid, length) = (layer.grid(), source.len());
    let mut progress = Progress { done: length, added: 0 };
    pipeline(
        simd,
        hasher,
        source,
        grid,
        grid.probes,
        #[inline(always)]
        |start, flight| {
            let mut group = [false; GROUP];
            if length - start >= GROUP && room - progress.added >= GROUP as u64 {
                let mut flags = simd.set_group(&flight.lines, &flight.patterns);
                for number in 1..grid.probes {
                    let mut later = *flight;
                    later.aim_later(simd, grid, number);
                    flags |= simd.set_group(&later.lines, &later.patterns);
                }
                group = flags.to_le_bytes().map(|flag| flag & 1 == 1);
                progress.added += u64::from(flags.count_ones());
            } else {
                for (index, &hash) in flight.hashes.iter().enumerate().take(length - start) {
                    if progress.added == room && !probing::test(simd, grid, hash) {
                        progress.done = start + index;
                        break;
                    }
                    group[index] = probing::set(simd, grid, hash);
                    progress.added += u64::from(group[index]);
                }
            }
            if let Some(new) = &mut new {
                put(&group, new, start);
            }

            progress.done == length
        },
    );
    progress
}
