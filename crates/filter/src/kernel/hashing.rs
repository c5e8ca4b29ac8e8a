//! Hashing one key, and many side by side.

use super::{GROUP, Simd, Source};
use crate::KeyHasher;
use crate::hash::BLOCK;

/// How many keys are fetched from the caller at a time.
const CHUNK: usize = 64;
/// Rounds out the last group.
const FILLER: &[u8] = &[0];

#[inline(always)]
fn absorb<const SPAN: usize>(simd: impl Simd, hasher: &KeyHasher, state: u64, block: &[u8]) -> u64 {
    hasher.absorb::<SPAN>(state, simd.total(simd.sums::<SPAN>(hasher, block)))
}

#[inline(always)]
pub(super) fn hash(simd: impl Simd, hasher: &KeyHasher, mut key: &[u8]) -> u64 {
    let mut state = hasher.start(key.len());
    if key.len() <= 64 {
        return absorb::<64>(simd, hasher, state, key);
    }
    while key.len() > BLOCK {
        state = absorb::<BLOCK>(simd, hasher, state, &key[..BLOCK]);
        key = &key[BLOCK..];
    }
    absorb::<BLOCK>(simd, hasher, state, key)
}

#[inline(always)]
fn hash_spans<const SPAN: usize>(
    simd: impl Simd,
    hasher: &KeyHasher,
    keys: &[&[u8]; GROUP],
) -> [u64; GROUP] {
    let mut hashes = simd.totals::<SPAN>(hasher, keys);
    for (hash, key) in hashes.iter_mut().zip(keys) {
        *hash = hasher.absorb::<SPAN>(hasher.start(key.len()), *hash);
    }
    hashes
}

/// One branch on length serves the whole group.
#[inline(always)]
fn hash_group(simd: impl Simd, hasher: &KeyHasher, keys: &[&[u8]; GROUP]) -> [u64; GROUP] {
    match keys.iter().fold(0, |lengths, key| lengths | key.len().wrapping_sub(1)) {
        ..32 => hash_spans::<32>(simd, hasher, keys),
        32..64 => hash_spans::<64>(simd, hasher, keys),
        64..BLOCK => hash_spans::<BLOCK>(simd, hasher, keys),
        _ => keys.map(|key| hasher.hash(key)),
    }
}

/// Hands out a source's hashes a group at a time. Past the source's end they mean nothing.
pub(super) struct Groups<'a> {
    hasher: &'a KeyHasher,
    source: Source<'a>,
    chunk: [[&'a [u8]; GROUP]; CHUNK / GROUP],
}

impl<'a> Groups<'a> {
    #[inline(always)]
    pub fn new(hasher: &'a KeyHasher, source: Source<'a>) -> Self {
        Self { hasher, source, chunk: [[FILLER; GROUP]; CHUNK / GROUP] }
    }

    /// Group `number`. Groups must be asked for in order.
    #[inline(always)]
    pub fn get(&mut self, simd: impl Simd, number: usize) -> [u64; GROUP] {
        match self.source.skip(number * GROUP) {
            Source::Hashes(hashes) => hashes.first_chunk().copied().unwrap_or_else(|| {
                std::array::from_fn(|index| hashes.get(index).copied().unwrap_or(0))
            }),
            Source::Keys { keys, start, end } => {
                let slot = number % self.chunk.len();
                if slot == 0 {
                    let (used, unused) =
                        self.chunk.as_flattened_mut().split_at_mut(CHUNK.min(end - start));
                    keys.gather(start, used);
                    unused.fill(FILLER);
                }
                hash_group(simd, self.hasher, &self.chunk[slot])
            }
        }
    }
}

/// Fills `hashes` from the start of `source`.
#[inline(always)]
pub(super) fn hash_many(
    simd: impl Simd,
    hasher: &KeyHasher,
    source: Source<'_>,
    hashes: &mut [u64],
) {
    let mut groups = Groups::new(hasher, source);
    for (number, hashes) in hashes.chunks_mut(GROUP).enumerate() {
        let group = groups.get(simd, number);
        match hashes.first_chunk_mut() {
            Some(whole) => *whole = group,
            None => hashes.copy_from_slice(&group[..hashes.len()]),
        }
    }
}
