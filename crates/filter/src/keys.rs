//! The ways to hand many keys to a batch call.

use std::ops::Range;

use crate::Error;
use crate::kernel::prefetch;

/// Keys that a batch call can reach by index.
///
/// Slices, vectors and arrays of `AsRef<[u8]>` have it, as do [`KeyBuffer`], [`PackedKeys`] and
/// [`KeyRanges`]. Implement it to pass keys in place from a structure of your own.
pub trait Keys {
    /// How many keys there are.
    fn key_count(&self) -> usize;

    /// The key at `index`, which is less than [`Keys::key_count`].
    fn key(&self, index: usize) -> &[u8];

    /// Fills `keys` with the keys from `start` on, of which there are enough. Override it where a run is
    /// cheaper than its parts.
    #[inline]
    fn gather<'a>(&'a self, start: usize, keys: &mut [&'a [u8]]) {
        for (index, key) in (start..).zip(keys) {
            *key = self.key(index);
        }
    }
}

impl<T: AsRef<[u8]>> Keys for [T] {
    #[inline]
    fn key_count(&self) -> usize {
        self.len()
    }

    #[inline]
    fn key(&self, index: usize) -> &[u8] {
        self[index].as_ref()
    }

    #[inline]
    fn gather<'a>(&'a self, start: usize, keys: &mut [&'a [u8]]) {
        let items = &self[start..][..keys.len()];
        prefetch::later_items(items);
        for (item, key) in items.iter().zip(keys) {
            *key = item.as_ref();
        }
    }
}

macro_rules! forward_keys {
    ($(impl[$($generics:tt)*] for $type:ty => |$this:ident| $inner:expr;)*) => {$(
        impl<$($generics)*> Keys for $type {
            #[inline]
            fn key_count(&self) -> usize {
                let $this = self;
                $inner.key_count()
            }

            #[inline]
            fn key(&self, index: usize) -> &[u8] {
                let $this = self;
                $inner.key(index)
            }

            #[inline]
            fn gather<'a>(&'a self, start: usize, keys: &mut [&'a [u8]]) {
                let $this = self;
                $inner.gather(start, keys);
            }
        }
    )*};
}

forward_keys! {
    impl[T: AsRef<[u8]>] for Vec<T> => |keys| keys.as_slice();
    impl[T: AsRef<[u8]>, const N: usize] for [T; N] => |keys| keys.as_slice();
    impl[K: Keys + ?Sized] for &K => |keys| **keys;
}

/// Many keys in one contiguous buffer.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct KeyBuffer {
    bytes: Vec<u8>,
    /// Starts with 0, never falls, and ends with `bytes.len()`.
    offsets: Vec<usize>,
}

impl KeyBuffer {
    /// An empty buffer.
    pub fn new() -> Self {
        Self::with_capacity(0, 0)
    }

    /// An empty buffer with room for `keys` keys of `bytes` bytes in all.
    pub fn with_capacity(keys: usize, bytes: usize) -> Self {
        let mut offsets = Vec::with_capacity(keys + 1);
        offsets.push(0);
        Self { bytes: Vec::with_capacity(bytes), offsets }
    }

    /// Appends a key.
    #[inline]
    pub fn push(&mut self, key: &[u8]) {
        self.bytes.extend_from_slice(key);
        self.offsets.push(self.bytes.len());
    }

    /// How many keys it holds.
    #[inline]
    pub fn len(&self) -> usize {
        self.offsets.len() - 1
    }

    /// Whether it holds no keys.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The length of all its keys together.
    #[inline]
    pub fn byte_len(&self) -> usize {
        self.bytes.len()
    }

    /// The key at `index`. Panics past the end, as a slice does.
    #[inline]
    pub fn get(&self, index: usize) -> &[u8] {
        self.slice(0..self.len()).get(index)
    }

    /// The keys in order.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &[u8]> + DoubleEndedIterator + Clone {
        self.offsets.windows(2).map(|ends| &self.bytes[ends[0]..ends[1]])
    }

    /// Some of the keys, in place: one thread's share, say. Panics past the end, as a slice does.
    #[inline]
    pub fn slice(&self, range: Range<usize>) -> PackedKeys<'_, usize> {
        assert!(range.start <= range.end, "the range of keys ends before it starts");
        PackedKeys { bytes: &self.bytes, offsets: &self.offsets[range.start..=range.end] }
    }

    /// Removes every key and keeps the memory.
    pub fn clear(&mut self) {
        self.bytes.clear();
        self.offsets.truncate(1);
    }
}

impl Default for KeyBuffer {
    fn default() -> Self {
        Self::new()
    }
}

impl<T: AsRef<[u8]>> Extend<T> for KeyBuffer {
    fn extend<I: IntoIterator<Item = T>>(&mut self, keys: I) {
        keys.into_iter().for_each(|key| self.push(key.as_ref()));
    }
}

impl<T: AsRef<[u8]>> FromIterator<T> for KeyBuffer {
    fn from_iter<I: IntoIterator<Item = T>>(keys: I) -> Self {
        let mut buffer = Self::new();
        buffer.extend(keys);
        buffer
    }
}

impl Keys for KeyBuffer {
    #[inline]
    fn key_count(&self) -> usize {
        self.len()
    }

    #[inline]
    fn key(&self, index: usize) -> &[u8] {
        self.get(index)
    }

    #[inline]
    fn gather<'a>(&'a self, start: usize, keys: &mut [&'a [u8]]) {
        self.slice(0..self.len()).fill(start, keys);
    }
}

mod sealed {
    pub trait Sealed: Copy + Ord + TryInto<usize> {
        /// Exact for an offset that `try_into` accepts.
        fn index(self) -> usize;
    }
}

/// An integer type that [`PackedKeys`] takes as offsets.
pub trait Offset: sealed::Sealed {}

macro_rules! offsets {
    ($($type:ty),*) => {$(
        impl Offset for $type {}

        impl sealed::Sealed for $type {
            #[inline]
            fn index(self) -> usize {
                self as usize
            }
        }
    )*};
}

offsets!(i32, u32, i64, u64, usize);

/// Borrowed keys that lie end to end, as in an Arrow string array: key `i` is
/// `bytes[offsets[i]..offsets[i + 1]]`.
#[derive(Clone, Copy, Debug)]
pub struct PackedKeys<'a, O> {
    bytes: &'a [u8],
    /// Never falls, and stays within `0..=bytes.len()`.
    offsets: &'a [O],
}

impl<'a, O: Offset> PackedKeys<'a, O> {
    /// Checks the offsets, of which there is one more than there are keys.
    pub fn new(bytes: &'a [u8], offsets: &'a [O]) -> Result<Self, Error> {
        let outside = |&offset: &O| !offset.try_into().is_ok_and(|index| index <= bytes.len());
        let ends_inside = !offsets.first().into_iter().chain(offsets.last()).any(outside);
        if ends_inside && offsets.is_sorted() {
            return Ok(Self { bytes, offsets });
        }
        let falls = || offsets.windows(2).take_while(|pair| pair[0] <= pair[1]).count() + 1;
        Err(Error::InvalidOffset(offsets.iter().position(outside).unwrap_or_else(falls)))
    }

    #[inline]
    fn get(self, index: usize) -> &'a [u8] {
        &self.bytes[self.offsets[index].index()..self.offsets[index + 1].index()]
    }

    #[inline]
    fn fill(self, start: usize, keys: &mut [&'a [u8]]) {
        #[cfg(target_arch = "x86_64")]
        if is_x86_feature_detected!("avx2") {
            // SAFETY: the CPU has it.
            return unsafe { self.fill_with_avx2(start, keys) };
        }
        self.fill_in_line(start, keys);
    }

    #[cfg(target_arch = "x86_64")]
    #[target_feature(enable = "avx2")]
    fn fill_with_avx2(self, start: usize, keys: &mut [&'a [u8]]) {
        self.fill_in_line(start, keys);
    }

    #[inline(always)]
    fn fill_in_line(self, start: usize, keys: &mut [&'a [u8]]) {
        let (starts, ends) = (&self.offsets[start..][..keys.len()], &self.offsets[start + 1..]);
        prefetch::later_items(starts);
        for ((start, end), key) in starts.iter().zip(ends).zip(keys) {
            // SAFETY: the offsets are in order and within `bytes`, as the field promises.
            *key = unsafe { self.bytes.get_unchecked(start.index()..end.index()) };
        }
    }
}

impl<O: Offset> Keys for PackedKeys<'_, O> {
    #[inline]
    fn key_count(&self) -> usize {
        self.offsets.len().saturating_sub(1)
    }

    #[inline]
    fn key(&self, index: usize) -> &[u8] {
        self.get(index)
    }

    #[inline]
    fn gather<'a>(&'a self, start: usize, keys: &mut [&'a [u8]]) {
        self.fill(start, keys);
    }
}

/// Borrowed keys with gaps between them, such as the lines of a block of a file.
#[derive(Clone, Copy, Debug)]
pub struct KeyRanges<'a> {
    bytes: &'a [u8],
    ranges: &'a [Range<usize>],
}

impl<'a> KeyRanges<'a> {
    /// Key `i` is `bytes[ranges[i]]`. A range outside `bytes` panics when it is used, as a slice does.
    pub fn new(bytes: &'a [u8], ranges: &'a [Range<usize>]) -> Self {
        Self { bytes, ranges }
    }
}

impl Keys for KeyRanges<'_> {
    #[inline]
    fn key_count(&self) -> usize {
        self.ranges.len()
    }

    #[inline]
    fn key(&self, index: usize) -> &[u8] {
        &self.bytes[self.ranges[index].clone()]
    }

    #[inline]
    fn gather<'a>(&'a self, start: usize, keys: &mut [&'a [u8]]) {
        let ranges = &self.ranges[start..][..keys.len()];
        prefetch::later_items(ranges);
        for (range, key) in ranges.iter().zip(keys) {
            *key = &self.bytes[range.clone()];
        }
    }
}
