//! The hash: two passes of NH, the multiply-and-add hash of UMAC, and a final mix.
//!
//! NH treats every eight bytes alike and apart, so a kernel hashes a whole key in a few vector
//! instructions with no branch on its length. `docs/file-format.md` defines it; it never changes.

use std::fmt;

use crate::Keys;
use crate::kernel::{Kernel, Source};

/// A key is hashed in blocks of this many bytes, the last one padded with zeros.
pub(crate) const BLOCK: usize = 128;
const WORDS: usize = BLOCK / 8;
/// 2⁶⁴ over the golden ratio.
pub(crate) const GOLDEN: u64 = 0x9e37_79b9_7f4a_7c15;
pub(crate) const FINISH_FACTOR: u64 = 0xbf58_476d_1ce4_e5b9;

/// The hash of every filter with one seed, for hashing keys ahead of time or on another thread.
///
/// A hash depends on the key and the seed only: not on a filter's size, nor on the machine.
#[derive(Clone)]
pub struct KeyHasher {
    /// Word `i` of a block is keyed with `secret[i]` in one pass and `secret[i + 1]` in the other.
    pub(crate) secret: [u64; WORDS + 1],
    /// What the zeros from byte `32 * (i + 1)` to the end of a block add, so kernels can skip them.
    padding: [u64; 3],
    pub(crate) length_factor: u64,
    seed: u64,
    pub(crate) kernel: &'static Kernel,
}

impl KeyHasher {
    /// The hash of filters built with `seed`. The default seed is 0.
    pub fn new(seed: u64) -> Self {
        Self::with_kernel(seed, Kernel::best())
    }

    pub(crate) fn with_kernel(seed: u64, kernel: &'static Kernel) -> Self {
        // Mixing the seed first keeps the secrets of nearby seeds from being shifts of each other.
        let draw =
            |index: usize| mix(mix(seed).wrapping_add((index as u64 + 1).wrapping_mul(GOLDEN)));
        let secret: [u64; WORDS + 1] = std::array::from_fn(draw);
        let padding = [4, 8, 12].map(|start| {
            (start..WORDS)
                .map(|i| word_term(0, secret[i], secret[i + 1]))
                .fold(0, u64::wrapping_add)
        });
        Self { secret, padding, length_factor: draw(WORDS + 1) | 1, seed, kernel }
    }

    /// The seed that it was made with.
    pub fn seed(&self) -> u64 {
        self.seed
    }

    /// The instruction set in use on this machine: `avx512`, `avx2`, `neon` or `portable`.
    pub fn kernel(&self) -> &'static str {
        self.kernel.name
    }

    /// Hashes one key.
    #[inline]
    pub fn hash(&self, key: impl AsRef<[u8]>) -> u64 {
        self.kernel.hash(self, key.as_ref())
    }

    /// Appends the hash of every key to `hashes`.
    pub fn hash_many(&self, keys: &(impl Keys + ?Sized), hashes: &mut Vec<u64>) {
        let start = hashes.len();
        hashes.resize(start + keys.key_count(), 0);
        self.kernel.hash_many(self, Source::keys(&keys), &mut hashes[start..]);
    }

    /// The state before a key's first block.
    #[inline(always)]
    pub(crate) fn start(&self, length: usize) -> u64 {
        (length as u64).wrapping_mul(self.length_factor)
    }

    /// What the zeros after a block's first `SPAN` bytes add to its sum.
    #[inline(always)]
    pub(crate) fn padding<const SPAN: usize>(&self) -> u64 {
        self.padding.get(SPAN / 32 - 1).copied().unwrap_or(0)
    }
}

/// Leaves out the seed, which a server keeps secret.
impl fmt::Debug for KeyHasher {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("KeyHasher").field("kernel", &self.kernel()).finish_non_exhaustive()
    }
}

/// What one word adds to its block's sum. One pass alone would collide once in 2³² pairs; the
/// rotation puts the second pass's 32 good bits where the first has none.
#[inline(always)]
pub(crate) fn word_term(word: u64, first: u64, second: u64) -> u64 {
    let pass = |secret: u64| {
        let low = (word as u32).wrapping_add(secret as u32);
        let high = ((word >> 32) as u32).wrapping_add((secret >> 32) as u32);
        u64::from(low) * u64::from(high)
    };
    pass(first) ^ pass(second).rotate_left(32)
}

/// Ends a block. A bijection; the sum is already well mixed, and a probe's pattern mixes once more.
#[inline(always)]
pub(crate) fn finish(state: u64) -> u64 {
    let product = (state ^ (state >> 32)).wrapping_mul(FINISH_FACTOR);
    product ^ (product >> 32)
}

/// SplitMix64's finaliser: a bijection in which every bit changes every other.
#[inline(always)]
fn mix(mut value: u64) -> u64 {
    value = (value ^ (value >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    value = (value ^ (value >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    value ^ (value >> 31)
}
