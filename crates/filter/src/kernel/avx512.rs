//! The AVX-512 kernel: a line is one register, and a masked load pads a key with zeros.

use std::arch::asm;
use std::arch::x86_64::*;
use std::mem::transmute;

use super::{GROUP, Kernel, Simd, kernel};
use crate::KeyHasher;
use crate::memory::Line;

pub(super) static KERNEL: Kernel = kernel!(
    "avx512",
    Avx512(()),
    is_x86_feature_detected!("avx512f")
        && is_x86_feature_detected!("avx512bw")
        && is_x86_feature_detected!("avx512dq")
        && is_x86_feature_detected!("avx512vl")
        && is_x86_feature_detected!("bmi2")
        && is_x86_feature_detected!("popcnt"),
    #[target_feature(enable = "avx512f,avx512bw,avx512dq,avx512vl,bmi2,popcnt")]
);

#[derive(Clone, Copy)]
struct Avx512(());

/// Other threads may write the line, so the compiler must not see a plain load. To the CPU this is
/// eight relaxed loads.
#[inline]
#[target_feature(enable = "avx512f")]
fn load_line(line: &Line) -> __m512i {
    let words;
    // SAFETY: a line is 64 readable bytes, aligned to 64.
    unsafe {
        asm!("vmovdqa64 {}, [{}]", out(zmm_reg) words, in(reg) line,
            options(pure, readonly, nostack, preserves_flags));
    }
    words
}

/// Eight relaxed stores.
#[inline]
#[target_feature(enable = "avx512f")]
fn store_line(line: &Line, words: __m512i) {
    // SAFETY: a line is 64 bytes of atomics, aligned to 64.
    unsafe {
        asm!("vmovdqa64 [{}], {}", in(reg) line, in(zmm_reg) words, options(nostack, preserves_flags));
    }
}

#[inline]
#[target_feature(enable = "avx512f")]
fn masks(pattern: u64) -> __m512i {
    _mm512_rolv_epi64(_mm512_set1_epi64(1), _mm512_cvtepu8_epi64(_mm_cvtsi64_si128(pattern as i64)))
}

/// `word_term` of eight words.
#[inline]
#[target_feature(enable = "avx512f")]
fn terms(words: __m512i, first: __m512i, second: __m512i) -> __m512i {
    let pass = |secret| {
        let keyed = _mm512_add_epi32(words, secret);
        _mm512_mul_epu32(keyed, _mm512_srli_epi64::<32>(keyed))
    };
    _mm512_xor_si512(pass(first), _mm512_rol_epi64::<32>(pass(second)))
}

/// Up to 32 bytes of a key.
#[inline]
#[target_feature(enable = "avx512bw,avx512vl,bmi2")]
fn load_32(key: &[u8]) -> __m256i {
    // SAFETY: the mask covers only bytes of the key, and no others are read.
    unsafe { _mm256_maskz_loadu_epi8(_bzhi_u32(!0, key.len() as u32), key.as_ptr().cast()) }
}

/// The terms of the 64 bytes of a padded key that start at `offset`.
#[inline]
#[target_feature(enable = "avx512bw,bmi2")]
fn terms_at(hasher: &KeyHasher, key: &[u8], offset: usize) -> __m512i {
    let mask = _bzhi_u64(!0, key.len().saturating_sub(offset) as u32);
    let secret = &hasher.secret[offset / 8..][..9];
    // SAFETY: the mask covers only bytes of the key, and `secret` has eight words from 0 and from 1.
    unsafe {
        let words = _mm512_maskz_loadu_epi8(mask, key.as_ptr().wrapping_add(offset).cast());
        let secret = secret.as_ptr();
        terms(words, _mm512_loadu_si512(secret.cast()), _mm512_loadu_si512(secret.add(1).cast()))
    }
}

/// The terms of two keys, four words each.
#[inline]
#[target_feature(enable = "avx512bw,avx512vl,bmi2")]
fn pair<const SPAN: usize>(simd: Avx512, hasher: &KeyHasher, low: &[u8], high: &[u8]) -> __m512i {
    if SPAN == 32 {
        let words = _mm512_inserti64x4::<1>(_mm512_castsi256_si512(load_32(low)), load_32(high));
        // SAFETY: the secret has four words from 0 and from 1.
        let secret = |start| unsafe {
            _mm512_broadcast_i64x4(_mm256_loadu_si256(hasher.secret.as_ptr().add(start).cast()))
        };
        return terms(words, secret(0), secret(1));
    }
    let (low, high) = (simd.sums::<SPAN>(hasher, low), simd.sums::<SPAN>(hasher, high));
    let crossed = _mm512_shuffle_i64x2::<0b01_00_11_10>(low, high);
    _mm512_add_epi64(crossed, _mm512_mask_blend_epi64(0xf0, low, high))
}

// Every `unsafe` block below needs only the features that an `Avx512` proves.
#[allow(clippy::undocumented_unsafe_blocks)]
impl Simd for Avx512 {
    type Sums = __m512i;

    #[inline(always)]
    fn sums<const SPAN: usize>(self, hasher: &KeyHasher, key: &[u8]) -> __m512i {
        unsafe {
            let sums = terms_at(hasher, key, 0);
            match SPAN {
                32 => _mm512_maskz_mov_epi64(0x0f, sums),
                64 => sums,
                _ => _mm512_add_epi64(sums, terms_at(hasher, key, 64)),
            }
        }
    }

    #[inline(always)]
    fn total(self, sums: __m512i) -> u64 {
        unsafe { _mm512_reduce_add_epi64(sums) as u64 }
    }

    #[inline(always)]
    fn totals<const SPAN: usize>(self, hasher: &KeyHasher, keys: &[&[u8]; GROUP]) -> [u64; GROUP] {
        unsafe {
            let a = pair::<SPAN>(self, hasher, keys[0], keys[2]);
            let b = pair::<SPAN>(self, hasher, keys[1], keys[3]);
            let c = pair::<SPAN>(self, hasher, keys[4], keys[6]);
            let d = pair::<SPAN>(self, hasher, keys[5], keys[7]);
            let ab = _mm512_add_epi64(_mm512_unpacklo_epi64(a, b), _mm512_unpackhi_epi64(a, b));
            let cd = _mm512_add_epi64(_mm512_unpacklo_epi64(c, d), _mm512_unpackhi_epi64(c, d));
            let even = _mm512_shuffle_i64x2::<0b10_00_10_00>(ab, cd);
            let odd = _mm512_shuffle_i64x2::<0b11_01_11_01>(ab, cd);
            transmute(_mm512_add_epi64(even, odd))
        }
    }

    #[inline(always)]
    fn test(self, line: &Line, pattern: u64) -> bool {
        unsafe { _mm512_testn_epi64_mask(load_line(line), masks(pattern)) == 0 }
    }

    #[inline(always)]
    fn set(self, line: &Line, pattern: u64) -> bool {
        unsafe {
            let (words, masks) = (load_line(line), masks(pattern));
            store_line(line, _mm512_or_si512(words, masks));
            _mm512_testn_epi64_mask(words, masks) != 0
        }
    }

    #[inline(always)]
    fn prefetch<T>(self, address: *const T) {
        unsafe { _mm_prefetch::<_MM_HINT_T0>(address.cast()) }
    }
}
