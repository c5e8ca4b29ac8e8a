//! A batch's keys with their type erased, so that the loops are compiled once, in this crate.

use crate::Keys;

#[derive(Clone, Copy)]
pub(crate) enum Source<'a> {
    Keys { keys: &'a dyn Keys, start: usize, end: usize },
    Hashes(&'a [u64]),
}

impl<'a> Source<'a> {
    #[inline]
    pub fn keys(keys: &'a dyn Keys) -> Self {
        Self::Keys { keys, start: 0, end: keys.key_count() }
    }

    #[inline]
    pub fn len(self) -> usize {
        match self {
            Self::Keys { start, end, .. } => end - start,
            Self::Hashes(hashes) => hashes.len(),
        }
    }

    /// The first `count`, or all if there are fewer.
    #[inline]
    pub fn take(self, count: usize) -> Self {
        let count = count.min(self.len());
        match self {
            Self::Keys { keys, start, .. } => Self::Keys { keys, start, end: start + count },
            Self::Hashes(hashes) => Self::Hashes(&hashes[..count]),
        }
    }

    /// All but the first `count`.
    #[inline]
    pub fn skip(self, count: usize) -> Self {
        match self {
            Self::Keys { keys, start, end } => Self::Keys { keys, start: start + count, end },
            Self::Hashes(hashes) => Self::Hashes(&hashes[count..]),
        }
    }
}
