//! The NEON kernel: a line is four registers, and a table look-up pads a key with zeros.

use std::arch::aarch64::*;
use std::arch::asm;

use super::{Kernel, Simd, kernel};
use crate::KeyHasher;
use crate::memory::Line;

pub(super) static KERNEL: Kernel = kernel!(
    "neon",
    Neon(()),
    std::arch::is_aarch64_feature_detected!("neon"),
    #[target_feature(enable = "neon")]
);

#[derive(Clone, Copy)]
struct Neon(());

/// The smallest unit of memory protection, even with memory tagging.
const GRANULE: usize = 16;

/// The compiler must not see a plain load, because some of the bytes may belong to another object.
///
/// # Safety
/// `address` must be aligned to a granule, and one of the granule's bytes must be readable.
#[inline]
#[target_feature(enable = "neon")]
unsafe fn load_granule(address: *const u8) -> uint8x16_t {
    let bytes;
    // SAFETY: the caller's promise.
    unsafe {
        asm!("ldr {:q}, [{}]", out(vreg) bytes, in(reg) address,
            options(pure, readonly, nostack, preserves_flags));
    }
    bytes
}

/// Other threads may write the line, so the compiler must not see a plain load. To the CPU this is
/// eight relaxed loads.
#[inline]
#[target_feature(enable = "neon")]
fn load_line(line: &Line) -> [uint64x2_t; 4] {
    let (a, b, c, d);
    // SAFETY: a line is 64 readable bytes.
    unsafe {
        asm!("ldp {1:q}, {2:q}, [{0}]", "ldp {3:q}, {4:q}, [{0}, 32]", in(reg) line,
            out(vreg) a, out(vreg) b, out(vreg) c, out(vreg) d,
            options(pure, readonly, nostack, preserves_flags));
    }
    [a, b, c, d]
}

/// Eight relaxed stores.
#[inline]
#[target_feature(enable = "neon")]
fn store_line(line: &Line, [a, b, c, d]: [uint64x2_t; 4]) {
    // SAFETY: a line is 64 bytes of atomics.
    unsafe {
        asm!("stp {1:q}, {2:q}, [{0}]", "stp {3:q}, {4:q}, [{0}, 32]", in(reg) line,
            in(vreg) a, in(vreg) b, in(vreg) c, in(vreg) d, options(nostack, preserves_flags));
    }
}

#[inline]
#[target_feature(enable = "neon")]
fn masks(pattern: u64) -> [uint64x2_t; 4] {
    // A shift takes its count from the low byte of each word.
    let bits = pattern & 0x3f3f_3f3f_3f3f_3f3f;
    let counts = vcombine_u64(vcreate_u64(bits), vcreate_u64(bits >> 8));
    [counts, vshrq_n_u64::<16>(counts), vshrq_n_u64::<32>(counts), vshrq_n_u64::<48>(counts)]
        .map(|counts| vshlq_u64(vdupq_n_u64(1), vreinterpretq_s64_u64(counts)))
}

#[inline]
#[target_feature(enable = "neon")]
fn covers(words: [uint64x2_t; 4], masks: [uint64x2_t; 4]) -> bool {
    let missing = |index: usize| vbicq_u64(masks[index], words[index]);
    let missing = vorrq_u64(vorrq_u64(missing(0), missing(1)), vorrq_u64(missing(2), missing(3)));
    vmaxvq_u32(vreinterpretq_u32_u64(missing)) == 0
}

/// The sum of `word_term` over four words, in two halves.
#[inline]
#[target_feature(enable = "neon")]
fn terms(words: [uint8x16_t; 2], secret: &[u64]) -> uint64x2_t {
    let (front, back) = (vreinterpretq_u32_u8(words[0]), vreinterpretq_u32_u8(words[1]));
    let (lows, highs) = (vuzp1q_u32(front, back), vuzp2q_u32(front, back));
    let pass = |secret: &[u64]| {
        // SAFETY: the slice has four words.
        let secret = unsafe { vld2q_u32(secret[..4].as_ptr().cast()) };
        let (lows, highs) = (vaddq_u32(lows, secret.0), vaddq_u32(highs, secret.1));
        [vmull_u32(vget_low_u32(lows), vget_low_u32(highs)), vmull_high_u32(lows, highs)]
    };
    let (first, second) = (pass(secret), pass(&secret[1..]));
    let term = |half: usize| {
        veorq_u64(
            first[half],
            vreinterpretq_u64_u32(vrev64q_u32(vreinterpretq_u32_u64(second[half]))),
        )
    };
    vaddq_u64(term(0), term(1))
}

#[inline]
#[target_feature(enable = "neon")]
fn sums<const SPAN: usize>(hasher: &KeyHasher, key: &[u8]) -> uint64x2_t {
    // An empty key's address need not be readable.
    let readable = if key.is_empty() { &[0] } else { key };
    let skew = readable.as_ptr().addr() % GRANULE;
    let last = (skew + readable.len() - 1) / GRANULE;
    let base = readable.as_ptr().wrapping_sub(skew);
    // SAFETY: granules 0 to `last` each hold a byte of `readable`.
    let granule =
        |number: usize| unsafe { load_granule(base.wrapping_add(number.min(last) * GRANULE)) };

    let places = vcombine_u8(vcreate_u8(0x0706_0504_0302_0100), vcreate_u8(0x0f0e_0d0c_0b0a_0908));
    let sixteen_bytes = |number: usize| {
        let positions = vaddq_u8(places, vdupq_n_u8((number * GRANULE) as u8));
        // An index past the table gives zero.
        let past_end = vcgeq_u8(positions, vdupq_n_u8(key.len() as u8));
        let indexes = vorrq_u8(vaddq_u8(places, vdupq_n_u8(skew as u8)), past_end);
        vqtbl2q_u8(uint8x16x2_t(granule(number), granule(number + 1)), indexes)
    };
    (0..SPAN / 32).fold(vdupq_n_u64(0), |sums, part| {
        let words = [sixteen_bytes(2 * part), sixteen_bytes(2 * part + 1)];
        vaddq_u64(sums, terms(words, &hasher.secret[4 * part..]))
    })
}

// Every `unsafe` block below needs only the feature that a `Neon` proves.
#[allow(clippy::undocumented_unsafe_blocks)]
impl Simd for Neon {
    type Sums = uint64x2_t;

    #[inline(always)]
    fn sums<const SPAN: usize>(self, hasher: &KeyHasher, key: &[u8]) -> uint64x2_t {
        unsafe { sums::<SPAN>(hasher, key) }
    }

    #[inline(always)]
    fn total(self, sums: uint64x2_t) -> u64 {
        unsafe { vaddvq_u64(sums) }
    }

    #[inline(always)]
    fn test(self, line: &Line, pattern: u64) -> bool {
        unsafe { covers(load_line(line), masks(pattern)) }
    }

    #[inline(always)]
    fn set(self, line: &Line, pattern: u64) -> bool {
        unsafe {
            let (words, masks) = (load_line(line), masks(pattern));
            store_line(line, std::array::from_fn(|index| vorrq_u64(words[index], masks[index])));
            !covers(words, masks)
        }
    }
}
