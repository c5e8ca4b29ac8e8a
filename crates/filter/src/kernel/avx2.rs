//! The AVX2 kernel: a line is two registers, and a key is read past its end and masked.

use std::arch::asm;
use std::arch::x86_64::*;
use std::mem::transmute;

use super::{Group, Kernel, Simd, kernel};
use crate::KeyHasher;
use crate::hash::BLOCK;
use crate::memory::Line;

pub(super) static KERNEL: Kernel = kernel!(
    "avx2",
    Avx2(()),
    is_x86_feature_detected!("avx2")
        && is_x86_feature_detected!("bmi2")
        && is_x86_feature_detected!("popcnt"),
    #[target_feature(enable = "avx2,bmi2,popcnt")]
);

#[derive(Clone, Copy)]
struct Avx2(());

/// The smallest unit of memory protection.
const PAGE: usize = 4096;

/// From `BLOCK - n` on, the mask that keeps `n` bytes.
static KEEP: [[u8; BLOCK]; 2] = [[0xff; BLOCK], [0; BLOCK]];

/// Loads 32 bytes, `OFFSET` past `address`. The compiler must not see a plain load, because some of
/// them may belong to another object or be written by another thread. To the CPU these are relaxed loads.
///
/// # Safety
/// The bytes must lie in readable pages.
#[inline]
#[target_feature(enable = "avx2")]
unsafe fn load<const OFFSET: usize>(address: *const u8) -> __m256i {
    let bytes;
    // SAFETY: the caller's promise.
    unsafe {
        asm!("vmovdqu {}, [{} + {}]", out(ymm_reg) bytes, in(reg) address, const OFFSET,
            options(pure, readonly, nostack, preserves_flags));
    }
    bytes
}

#[inline]
#[target_feature(enable = "avx2")]
fn load_line(line: &Line) -> [__m256i; 2] {
    let address = std::ptr::from_ref(line).cast();
    // SAFETY: a line is 64 readable bytes.
    unsafe { [load::<0>(address), load::<32>(address)] }
}

/// Eight relaxed stores.
#[inline]
#[target_feature(enable = "avx2")]
fn store_line(line: &Line, low: __m256i, high: __m256i) {
    // SAFETY: a line is 64 bytes of atomics, aligned to 64.
    unsafe {
        asm!("vmovdqa [{0}], {1}", "vmovdqa [{0} + 32], {2}", in(reg) line, in(ymm_reg) low,
            in(ymm_reg) high, options(nostack, preserves_flags));
    }
}

#[inline]
#[target_feature(enable = "avx2")]
fn masks(pattern: u64) -> [__m256i; 2] {
    let bits = _mm256_set1_epi64x((pattern & 0x3f3f_3f3f_3f3f_3f3f) as i64);
    // A shuffle's index with its top bit set gives zero, so this widens bytes to words.
    let widen = |first: i64| _mm256_set_epi64x(first - 253, first - 254, first - 255, first - 256);
    let mask =
        |first| _mm256_sllv_epi64(_mm256_set1_epi64x(1), _mm256_shuffle_epi8(bits, widen(first)));
    [mask(0), mask(4)]
}

#[inline]
#[target_feature(enable = "avx2")]
fn covers(words: [__m256i; 2], masks: [__m256i; 2]) -> bool {
    let missing = |half: usize| _mm256_andnot_si256(words[half], masks[half]);
    let missing = _mm256_or_si256(missing(0), missing(1));
    _mm256_testz_si256(missing, missing) == 1
}

/// `word_term` of the four words at `OFFSET` of a key of `length` bytes, padded with zeros.
///
/// # Safety
/// `OFFSET + 32` bytes from `key` must lie in readable pages; neither that nor `length` may pass `BLOCK`.
#[inline]
#[target_feature(enable = "avx2")]
unsafe fn terms<const OFFSET: usize>(hasher: &KeyHasher, key: *const u8, length: usize) -> __m256i {
    // SAFETY: the caller's promise, which also keeps the mask and the secret within their arrays.
    unsafe {
        let keep =
            _mm256_loadu_si256(KEEP.as_ptr().cast::<u8>().add(BLOCK + OFFSET - length).cast());
        let words = _mm256_and_si256(load::<OFFSET>(key), keep);
        let pass = |start: usize| {
            let secret = _mm256_loadu_si256(hasher.secret.as_ptr().add(OFFSET / 8 + start).cast());
            let keyed = _mm256_add_epi32(words, secret);
            _mm256_mul_epu32(keyed, _mm256_srli_epi64::<32>(keyed))
        };
        _mm256_xor_si256(pass(0), _mm256_shuffle_epi32::<0b10_11_00_01>(pass(1)))
    }
}

/// # Safety
/// `SPAN` bytes from `key` must lie in readable pages, and `length` must not pass `BLOCK`.
#[inline]
#[target_feature(enable = "avx2")]
unsafe fn sums<const SPAN: usize>(hasher: &KeyHasher, key: *const u8, length: usize) -> __m256i {
    // SAFETY: the caller's promise.
    unsafe {
        let mut sums = terms::<0>(hasher, key, length);
        if SPAN > 32 {
            sums = _mm256_add_epi64(sums, terms::<32>(hasher, key, length));
        }
        if SPAN > 64 {
            sums = _mm256_add_epi64(sums, terms::<64>(hasher, key, length));
            sums = _mm256_add_epi64(sums, terms::<96>(hasher, key, length));
        }
        sums
    }
}

/// Whether a key is not empty, and `SPAN` bytes from its start are in the same page.
#[inline(always)]
fn in_page<const SPAN: usize>(key: &[u8]) -> bool {
    !key.is_empty() && key.as_ptr().addr() % PAGE <= PAGE - SPAN
}

#[cold]
#[inline(never)]
#[target_feature(enable = "avx2")]
fn total_of_copy<const SPAN: usize>(simd: Avx2, hasher: &KeyHasher, key: &[u8]) -> u64 {
    let mut copy = [0; SPAN];
    copy[..key.len()].copy_from_slice(key);
    // SAFETY: the copy has `SPAN` bytes.
    simd.total(unsafe { sums::<SPAN>(hasher, copy.as_ptr(), SPAN) })
}

/// Adds up each of four keys' sums.
#[inline]
#[target_feature(enable = "avx2")]
fn transpose([a, b, c, d]: [__m256i; 4]) -> __m256i {
    let ab = _mm256_add_epi64(_mm256_unpacklo_epi64(a, b), _mm256_unpackhi_epi64(a, b));
    let cd = _mm256_add_epi64(_mm256_unpacklo_epi64(c, d), _mm256_unpackhi_epi64(c, d));
    _mm256_add_epi64(_mm256_permute2x128_si256::<0x21>(ab, cd), _mm256_blend_epi32::<0xf0>(ab, cd))
}

// But where it says more, every `unsafe` block below needs only the features that an `Avx2` proves.
#[allow(clippy::undocumented_unsafe_blocks)]
impl Simd for Avx2 {
    type Sums = __m256i;

    #[inline(always)]
    fn sums<const SPAN: usize>(self, hasher: &KeyHasher, key: &[u8]) -> __m256i {
        if in_page::<SPAN>(key) {
            debug_assert!(key.len() <= SPAN);
            // SAFETY: the key's first byte is readable, and so is the rest of its page.
            return unsafe { sums::<SPAN>(hasher, key.as_ptr(), key.len()) };
        }
        unsafe { _mm256_set_epi64x(0, 0, 0, total_of_copy::<SPAN>(self, hasher, key) as i64) }
    }

    #[inline(always)]
    fn total(self, sums: __m256i) -> u64 {
        unsafe {
            let sums =
                _mm_add_epi64(_mm256_castsi256_si128(sums), _mm256_extracti128_si256::<1>(sums));
            _mm_cvtsi128_si64(_mm_add_epi64(sums, _mm_unpackhi_epi64(sums, sums))) as u64
        }
    }

    #[inline(always)]
    fn states<const SPAN: usize>(
        self,
        hasher: &KeyHasher,
        keys: &Group<&[u8]>,
        states: &mut Group<u64>,
    ) {
        for (states, keys) in states.as_chunks_mut::<4>().0.iter_mut().zip(keys.as_chunks::<4>().0)
        {
            unsafe {
                let totals = transpose([
                    self.sums::<SPAN>(hasher, keys[0]),
                    self.sums::<SPAN>(hasher, keys[1]),
                    self.sums::<SPAN>(hasher, keys[2]),
                    self.sums::<SPAN>(hasher, keys[3]),
                ]);
                let length = |index: usize| keys[index].len() as i64;
                let lengths = _mm256_set_epi64x(length(3), length(2), length(1), length(0));
                let times =
                    |factor: u64| _mm256_mul_epu32(lengths, _mm256_set1_epi64x(factor as i64));
                let high = _mm256_slli_epi64::<32>(times(hasher.length_factor >> 32));
                let starts = _mm256_add_epi64(high, times(hasher.length_factor));
                let starts =
                    _mm256_add_epi64(starts, _mm256_set1_epi64x(hasher.padding::<SPAN>() as i64));
                *states = transmute::<__m256i, [u64; 4]>(_mm256_add_epi64(totals, starts));
            }
        }
    }

    #[inline(always)]
    fn test(self, line: &Line, pattern: u64) -> bool {
        unsafe { covers(load_line(line), masks(pattern)) }
    }

    #[inline(always)]
    fn set(self, line: &Line, pattern: u64) -> bool {
        unsafe {
            let (words, masks) = (load_line(line), masks(pattern));
            store_line(
                line,
                _mm256_or_si256(words[0], masks[0]),
                _mm256_or_si256(words[1], masks[1]),
            );
            !covers(words, masks)
        }
    }
}
