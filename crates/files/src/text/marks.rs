//! Finding line endings, delimiters and quotes, 64 bytes at a time.
//!
//! `memchr` starts a new search for each match, which on rows of 40 bytes costs more than all else we do with
//! them. Here the matches of a stretch of text are listed first, with few branches that depend on the text.

use wide::u8x16;

const STRETCH: usize = 1024;

/// The positions, in order, at which any of `N` bytes stands.
pub(super) struct Marks<'a, const N: usize> {
    text: &'a [u8],
    wanted: [u8; N],
    searched: usize,
    found: &'a mut Found,
    next: usize,
    count: usize,
}

/// Room for one stretch's positions. Kept apart so that the rest of [`Marks`] can stay in registers.
pub(super) struct Found([u32; STRETCH + 4]);

impl Found {
    pub(super) fn new() -> Self {
        Self([0; STRETCH + 4])
    }

    /// Lists the marks of a stretch that starts at `position`, and counts them.
    #[inline(never)]
    fn list<const N: usize>(
        &mut self,
        stretch: &[u8],
        mut position: u32,
        wanted: [u8; N],
    ) -> usize {
        let (chunks, rest) = stretch.as_chunks::<64>();
        let mut count = 0;
        for chunk in chunks {
            count = self.append(count, mask(chunk, wanted), position);
            position += 64;
        }
        if !rest.is_empty() {
            let mut padded = [0; 64];
            padded[..rest.len()].copy_from_slice(rest);
            count = self.append(count, mask(&padded, wanted) & ((1 << rest.len()) - 1), position);
        }
        count
    }

    /// Writes four positions at a time whether or not there are so many; later ones overwrite the excess.
    #[inline(always)]
    fn append(&mut self, mut count: usize, mut mask: u64, position: u32) -> usize {
        loop {
            for slot in &mut self.0[count..count + 4] {
                *slot = position + mask.trailing_zeros();
                count += usize::from(mask != 0);
                mask &= mask.wrapping_sub(1);
            }
            if mask == 0 {
                return count;
            }
        }
    }
}

#[inline(always)]
fn mask<const N: usize>(chunk: &[u8; 64], wanted: [u8; N]) -> u64 {
    let mut mask = 0;
    for (index, &lane) in chunk.as_chunks::<16>().0.iter().enumerate() {
        let matches = wanted.iter().fold(u8x16::splat(0), |matches, &byte| {
            matches | u8x16::from(lane).simd_eq(u8x16::splat(byte))
        });
        mask |= u64::from(matches.to_bitmask()) << (16 * index);
    }
    mask
}

impl<'a, const N: usize> Marks<'a, N> {
    /// Searches `text[start..]`.
    pub(super) fn new(text: &'a [u8], start: usize, wanted: [u8; N], found: &'a mut Found) -> Self {
        Self { text, wanted, searched: start, found, next: 0, count: 0 }
    }
}

impl<const N: usize> Iterator for Marks<'_, N> {
    type Item = usize;

    #[inline(always)]
    fn next(&mut self) -> Option<usize> {
        while self.next == self.count {
            let (start, end) = (self.searched, self.text.len().min(self.searched + STRETCH));
            if start == end {
                return None;
            }
            self.count = self.found.list(&self.text[start..end], start as u32, self.wanted);
            (self.searched, self.next) = (end, 0);
        }
        self.next += 1;
        Some(self.found.0[self.next - 1] as usize)
    }
}
