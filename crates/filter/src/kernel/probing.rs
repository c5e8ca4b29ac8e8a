//! Looking keys up and inserting them.

use super::hashing::{hash, hash_many};
use super::{Progress, Simd, Source, Tally};
use crate::layer::{Grid, pattern};
use crate::memory::Line;
use crate::stack::Stack;

#[inline(always)]
fn test(simd: impl Simd, grid: Grid<'_>, hash: u64) -> bool {
    let mut probe = hash;
    for number in 1..grid.probes {
        if !simd.test(grid.line(probe), pattern(probe)) {
            return false;
        }
        probe = grid.later_probe(hash, number);
    }
    simd.test(grid.line(probe), pattern(probe))
}

#[inline(always)]
fn set(simd: impl Simd, grid: Grid<'_>, hash: u64) -> bool {
    let mut new = simd.set(grid.line(hash), pattern(hash));
    for number in 1..grid.probes {
        let probe = grid.later_probe(hash, number);
        new |= simd.set(grid.line(probe), pattern(probe));
    }
    new
}

#[inline(always)]
pub(super) fn contains(simd: impl Simd, stack: &Stack, key: &[u8]) -> bool {
    contains_hash(simd, stack, hash(simd, &stack.hasher, key))
}

#[inline(always)]
pub(super) fn contains_hash(simd: impl Simd, stack: &Stack, hash: u64) -> bool {
    let mut layer = &stack.first;
    while let Some(next) = layer.next() {
        if test(simd, layer.grid(), hash) {
            return true;
        }
        layer = next;
    }
    test(simd, layer.grid(), hash)
}

#[inline(always)]
pub(super) fn insert(simd: impl Simd, stack: &Stack, key: &[u8]) -> bool {
    let new = insert_hash(simd, stack, hash(simd, &stack.hasher, key));
    stack.count_alone(stack.last(), new.into());
    new
}

#[inline(always)]
pub(super) fn insert_hash(simd: impl Simd, stack: &Stack, hash: u64) -> bool {
    let mut layer = &stack.first;
    while let Some(next) = layer.next() {
        if test(simd, layer.grid(), hash) {
            return false;
        }
        layer = next;
    }
    set(simd, layer.grid(), hash)
}

#[inline(always)]
pub(super) fn contains_many(
    simd: impl Simd,
    stack: &Stack,
    source: Source<'_>,
    found: &mut [bool],
) {
    let mut hashes = [0; 64];
    for (start, found) in (0..).step_by(64).zip(found.chunks_mut(64)) {
        hash_many(simd, &stack.hasher, source.skip(start), &mut hashes[..found.len()]);
        for (found, &hash) in found.iter_mut().zip(&hashes) {
            simd.prefetch(stack.first.grid().line(hash));
            *found = contains_hash(simd, stack, hash);
        }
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
    let mut progress = Progress::default();
    let mut hashes = [0; 64];
    while progress.done < source.len() {
        let hashes = &mut hashes[..(source.len() - progress.done).min(64)];
        hash_many(simd, &stack.hasher, source.skip(progress.done), hashes);
        for &hash in hashes.iter() {
            if progress.added == room && !contains_hash(simd, stack, hash) {
                return progress;
            }
            let added = insert_hash(simd, stack, hash);
            if let Some(new) = &mut new {
                new[progress.done] = added;
            }
            progress += Progress { done: 1, added: added.into() };
        }
    }
    progress
}

#[inline(always)]
pub(super) fn tally(_simd: impl Simd, ours: &[Line], theirs: &[Line]) -> Tally {
    let mut tally = Tally { ones: 0, patterns: 0 };
    for (ours, theirs) in ours.iter().zip(theirs) {
        let mut patterns = 1;
        for (ours, theirs) in ours.load().into_iter().zip(theirs.load()) {
            let ones = u64::from((ours | theirs).count_ones());
            tally.ones += ones;
            patterns *= ones;
        }
        tally.patterns += u128::from(patterns);
    }
    tally
}
