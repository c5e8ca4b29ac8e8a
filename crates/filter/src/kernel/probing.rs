//! Looking up and inserting one key, and counting bits.

use super::hashing::hash;
use super::{Simd, Tally};
use crate::layer::{Grid, pattern};
use crate::memory::Line;
use crate::stack::Stack;

#[inline(always)]
pub(super) fn test(simd: impl Simd, grid: Grid<'_>, hash: u64) -> bool {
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
pub(super) fn set(simd: impl Simd, grid: Grid<'_>, hash: u64) -> bool {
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
