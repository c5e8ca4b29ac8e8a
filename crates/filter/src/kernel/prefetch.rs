//! Hints that memory will soon be read. They never fault, whatever the address.

use crate::memory::Line;

/// Asks for an address to be brought into the first-level cache. It never faults.
#[inline(always)]
pub fn bytes(address: *const u8) {
    hint::<true>(address);
}

/// The items that follow `items` by four times their length. A batch reads its list of keys in short
/// bursts, which the CPU's own prefetcher does not keep up with.
#[inline(always)]
pub(crate) fn later_items<T>(items: &[T]) {
    let size = size_of_val(items);
    for offset in (0..size.min(2048)).step_by(64) {
        bytes(items.as_ptr().cast::<u8>().wrapping_add(4 * size + offset));
    }
}

/// Into the second-level cache, which leaves the first to the keys.
#[inline(always)]
pub(super) fn line(line: &Line) {
    hint::<false>(std::ptr::from_ref(line).cast());
}

#[inline(always)]
#[allow(unused_variables, reason = "other CPUs get no hint")]
fn hint<const NEAR: bool>(address: *const u8) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 CPU has SSE.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T0, _MM_HINT_T1, _mm_prefetch};
        match NEAR {
            true => _mm_prefetch::<_MM_HINT_T0>(address.cast()),
            false => _mm_prefetch::<_MM_HINT_T1>(address.cast()),
        }
    }
    #[cfg(target_arch = "aarch64")]
    // SAFETY: a prefetch has no effect that a program can see.
    unsafe {
        use std::arch::asm;
        match NEAR {
            true => {
                asm!("prfm pldl1keep, [{}]", in(reg) address, options(readonly, nostack, preserves_flags))
            }
            false => {
                asm!("prfm pldl2keep, [{}]", in(reg) address, options(readonly, nostack, preserves_flags))
            }
        }
    }
}
