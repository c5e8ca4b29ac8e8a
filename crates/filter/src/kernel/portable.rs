//! The kernel for any CPU.

use super::{Kernel, Simd, kernel};
use crate::KeyHasher;
use crate::hash::word_term;
use crate::memory::Line;

pub(super) static KERNEL: Kernel = kernel!("portable", Portable, true, #[inline]);

#[derive(Clone, Copy)]
struct Portable;

#[inline(always)]
fn masks(pattern: u64) -> [u64; 8] {
    pattern.to_le_bytes().map(|byte| 1 << (byte % 64))
}

#[inline(always)]
fn covers(words: [u64; 8], masks: [u64; 8]) -> bool {
    words.iter().zip(masks).fold(0, |missing, (word, mask)| missing | (mask & !word)) == 0
}

impl Simd for Portable {
    type Sums = u64;

    #[inline(always)]
    fn sums<const SPAN: usize>(self, hasher: &KeyHasher, key: &[u8]) -> u64 {
        let mut padded = [0; SPAN];
        padded[..key.len()].copy_from_slice(key);
        (padded.as_chunks().0.iter().zip(hasher.secret.windows(2)))
            .map(|(&word, secret)| word_term(u64::from_le_bytes(word), secret[0], secret[1]))
            .fold(0, u64::wrapping_add)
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
