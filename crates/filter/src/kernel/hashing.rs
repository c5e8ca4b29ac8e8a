//! Hashing one key, and many side by side.

use super::{GROUP, Simd, Source};
use crate::KeyHasher;
use crate::hash::BLOCK;

/// How many keys are fetched from the caller at a time.
pub(super) const CHUNK: usize = 32;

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
    match keys.iter().fold(0, |lengths, key| lengths | key.len()) {
        ..32 => hash_spans::<32>(simd, hasher, keys),
        32..64 => hash_spans::<64>(simd, hasher, keys),
        64..BLOCK => hash_spans::<BLOCK>(simd, hasher, keys),
        _ => {
            let mut hashes = [0; GROUP];
            for (slot, key) in hashes.iter_mut().zip(keys) {
                *slot = hash(simd, hasher, key);
            }
            hashes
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
    let (keys, start) = match source {
        Source::Keys { keys, start, .. } => (keys, start),
        Source::Hashes(ready) => return hashes.copy_from_slice(&ready[..hashes.len()]),
    };
    let mut chunk = [&[][..]; CHUNK];
    for (start, hashes) in (start..).step_by(CHUNK).zip(hashes.chunks_mut(CHUNK)) {
        let chunk = &mut chunk[..hashes.len()];
        keys.gather(start, chunk);
        let ((groups, rest), (group_hashes, rest_hashes)) =
            (chunk.as_chunks(), hashes.as_chunks_mut());
        for (group, hashes) in groups.iter().zip(group_hashes) {
            *hashes = hash_group(simd, hasher, group);
        }
        for (key, slot) in rest.iter().zip(rest_hashes) {
            *slot = hash(simd, hasher, key);
        }
    }
}
