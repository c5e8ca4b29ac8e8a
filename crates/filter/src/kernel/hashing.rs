//! Hashing one key, and many side by side.

use super::{GROUP, Group, Simd, Source, fence, prefetch};
use crate::hash::{BLOCK, finish};
use crate::{KeyHasher, Keys};

/// How many groups are fetched from the caller at a time, and how far ahead their bytes are prefetched.
const CHUNK: usize = 8;
/// Rounds out the last group.
const FILLER: &[u8] = &[0];

#[inline(always)]
pub(super) fn absorb<const SPAN: usize>(
    simd: impl Simd,
    hasher: &KeyHasher,
    state: u64,
    block: &[u8],
) -> u64 {
    state
        .wrapping_add(hasher.padding::<SPAN>())
        .wrapping_add(simd.total(simd.sums::<SPAN>(hasher, block)))
}

/// The hash of a key of at most `SPAN` bytes.
#[inline(always)]
pub(super) fn hash_span<const SPAN: usize>(simd: impl Simd, hasher: &KeyHasher, key: &[u8]) -> u64 {
    finish(absorb::<SPAN>(simd, hasher, hasher.start(key.len()), key))
}

/// All of a key's hash but the last `finish`.
#[inline(always)]
fn state(simd: impl Simd, hasher: &KeyHasher, mut key: &[u8]) -> u64 {
    let mut state = hasher.start(key.len());
    while key.len() > BLOCK {
        prefetch::bytes(key.as_ptr().wrapping_add(8 * BLOCK));
        prefetch::bytes(key.as_ptr().wrapping_add(8 * BLOCK + 64));
        state = finish(absorb::<BLOCK>(simd, hasher, state, &key[..BLOCK]));
        key = &key[BLOCK..];
    }
    absorb::<BLOCK>(simd, hasher, state, key)
}

#[inline(always)]
pub(super) fn hash(simd: impl Simd, hasher: &KeyHasher, key: &[u8]) -> u64 {
    match key.len() {
        ..=64 => hash_span::<64>(simd, hasher, key),
        _ => finish(state(simd, hasher, key)),
    }
}

/// Hashes a source a group at a time, in two steps, so that a loop can keep them an iteration apart
/// and the CPU never waits on one long chain of instructions.
pub(super) struct Groups<'a> {
    hasher: &'a KeyHasher,
    source: Source<'a>,
    /// The chunk being hashed and the next.
    keys: [Group<&'a [u8]>; 2 * CHUNK],
}

impl<'a> Groups<'a> {
    #[inline(always)]
    pub fn new(hasher: &'a KeyHasher, source: Source<'a>) -> Self {
        let mut groups = Self { hasher, source, keys: [[FILLER; GROUP]; 2 * CHUNK] };
        if let Source::Keys { keys, start, end } = source {
            gather(keys, start, end, &mut groups.keys[..CHUNK]);
        }
        groups
    }

    /// The first step for group `number`. Groups must be begun in order. Past the source's end,
    /// values mean nothing.
    #[inline(always)]
    pub fn begin(&mut self, simd: impl Simd, number: usize, values: &mut Group<u64>) {
        let (keys, start, end) = match self.source {
            Source::Keys { keys, start, end } => (keys, start, end),
            Source::Hashes(hashes) => {
                let rest = &hashes[number * GROUP..];
                prefetch::bytes(rest.as_ptr().wrapping_add(4 * CHUNK * GROUP).cast());
                return match rest.first_chunk() {
                    Some(whole) => *values = *whole,
                    None => values[..rest.len()].copy_from_slice(rest),
                };
            }
        };
        let ahead = (number + CHUNK) % (2 * CHUNK);
        if number.is_multiple_of(CHUNK) {
            gather(keys, start + (number + CHUNK) * GROUP, end, &mut self.keys[ahead..][..CHUNK]);
        }
        let (hasher, now, ahead) =
            (self.hasher, &self.keys[number % (2 * CHUNK)], &self.keys[ahead]);
        for key in ahead {
            prefetch::bytes(key.as_ptr());
        }
        // One branch on length serves the whole group.
        if simd.all_within(now, 32) {
            fence();
            simd.states::<32>(hasher, now, values);
        } else if simd.all_within(now, 64) {
            fence();
            simd.states::<64>(hasher, now, values);
        } else {
            fence();
            for key in ahead {
                prefetch::bytes(key.as_ptr().wrapping_add(64));
            }
            if simd.all_within(now, BLOCK) {
                fence();
                simd.states::<BLOCK>(hasher, now, values);
            } else {
                for (value, key) in values.iter_mut().zip(now) {
                    *value = state(simd, hasher, key);
                }
            }
        }
    }

    /// The second step, which leaves hashes.
    #[inline(always)]
    pub fn finish(&self, simd: impl Simd, values: &mut Group<u64>) {
        if matches!(self.source, Source::Keys { .. }) {
            simd.finish(values);
        }
    }
}

#[inline(always)]
fn gather<'a>(keys: &'a dyn Keys, start: usize, end: usize, chunk: &mut [Group<&'a [u8]>]) {
    if start < end {
        let count = (CHUNK * GROUP).min(end - start);
        keys.gather(start, &mut chunk.as_flattened_mut()[..count]);
        chunk.as_flattened_mut()[count..count.next_multiple_of(GROUP)].fill(FILLER);
    }
}

/// Copies as much of a group as fits from `start` on.
#[inline(always)]
pub(super) fn put<T: Copy>(group: &Group<T>, all: &mut [T], start: usize) {
    let rest = &mut all[start..];
    match rest.first_chunk_mut() {
        Some(whole) => *whole = *group,
        None => rest.copy_from_slice(&group[..rest.len()]),
    }
}

/// `hashes` is as long as `source`.
#[inline(always)]
pub(super) fn hash_many(
    simd: impl Simd,
    hasher: &KeyHasher,
    source: Source<'_>,
    hashes: &mut [u64],
) {
    let (mut groups, mut values) = (Groups::new(hasher, source), [0; GROUP]);
    for number in 0..hashes.len().div_ceil(GROUP) {
        groups.begin(simd, number, &mut values);
        groups.finish(simd, &mut values);
        put(&values, hashes, number * GROUP);
    }
}
