//! The kernel for any CPU.

use super::{Kernel, Simd, kernel};
use crate::KeyHasher;
use crate::hash::word_term;
use crate::layer::masks;
use crate::memory::Line;

pub(super) static KERNEL: Kernel = kernel!("portable", Portable, true, #[inline]);

#[derive(Clone, Copy)]
struct Portable;

#[inline(always)]
fn covers(words: [u64; 8], masks: [u64; 8]) -> bool {
    words.iter().zip(masks).fold(0, |missing, (word, mask)| missing | (mask & !word)) == 0
}

/// The eight bytes of a padded key from `start` on.
#[inline(always)]
fn padded_word(key: &[u8], start: usize) -> u64 {
    let Some(last) = key.len().checked_sub(8) else {
        return key.iter().skip(start).rev().fold(0, |word, &byte| word << 8 | u64::from(byte));
    };
    // Reading the last whole word and shifting needs no branch on where the key ends.
    let read = start.min(last);
    let word = key[read..].first_chunk().map_or(0, |&bytes| u64::from_le_bytes(bytes));
    word.unbounded_shr(8 * (start - read) as u32)
}

impl Simd for Portable {
    type Sums = u64;

    #[inline(always)]
    fn sums<const SPAN: usize>(self, hasher: &KeyHasher, key: &[u8]) -> u64 {
        let term = |index: usize| {
            word_term(padded_word(key, 8 * index), hasher.secret[index], hasher.secret[index + 1])
        };
        (0..SPAN / 8).map(term).fold(0, u64::wrapping_add)
    }

    #[inline(always)]
    fn total(self, sums: u64) -> u64 {
        sums
    }

    #[inline(always)]
    fn test(self, line: &Line, pattern: u64) -> bool {
        covers(line.load(), masks(pattern))
    }

    #[inline(always)]
    fn set(self, line: &Line, pattern: u64) -> bool {
        let (words, masks) = (line.load(), masks(pattern));
        line.store(std::array::from_fn(|index| words[index] | masks[index]));
        !covers(words, masks)
    }
}
