//! The memory limit: one prefetched touch of a random cache line a key, and nothing else.

use std::hint::black_box;

use crate::keys::KeySet;

const AHEAD: usize = 96;

#[derive(Clone, Copy)]
#[repr(align(64))]
struct Line(u64);

pub struct Memory {
    lines: Vec<Line>,
    order: Vec<u32>,
}

impl Memory {
    pub fn new(bytes: usize, touches: usize) -> Self {
        let lines = vec![Line(1); bytes / size_of::<Line>()];
        let mut random = fastrand::Rng::with_seed(0);
        let order = (0..touches + AHEAD).map(|_| random.u32(..lines.len() as u32)).collect();
        Self { lines, order }
    }

    pub fn read(&mut self) {
        let mut sum = 0;
        self.touch(|line| sum ^= line.0);
        black_box(sum);
    }

    pub fn write(&mut self) {
        self.touch(|line| line.0 += 1);
    }

    /// As `read` or `write`, and also reads each key's offset and bytes, as any filter must.
    pub fn with_keys(&mut self, keys: &KeySet, write: bool) {
        let (mut offsets, mut sum) = (keys.offsets.iter(), 0);
        let wide = keys.bytes.len() > 48 * keys.len();
        self.touch(|line| {
            let offset = offsets.next().map_or(0, |&offset| offset);
            let ahead = keys.bytes.as_ptr().wrapping_add(offset + 4096);
            prefetch(ahead.cast());
            if wide {
                prefetch(ahead.wrapping_add(64).cast());
            }
            sum ^= line.0 ^ u64::from(keys.bytes[offset]);
            if write {
                line.0 += 1;
            }
        });
        black_box(sum);
    }

    fn touch(&mut self, mut touch: impl FnMut(&mut Line)) {
        let lines = self.lines.as_mut_slice();
        for (&now, &later) in self.order.iter().zip(&self.order[AHEAD..]) {
            prefetch(lines.as_ptr().wrapping_add(later as usize));
            touch(&mut lines[now as usize]);
        }
    }
}

fn prefetch(line: *const Line) {
    // SAFETY: a prefetch has no effect that a program can see.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(line.cast());
        #[cfg(target_arch = "aarch64")]
        std::arch::asm!("prfm pldl1keep, [{}]", in(reg) line, options(readonly, nostack));
    }
}
