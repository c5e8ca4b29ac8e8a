//! How typed values and keys of several parts are spelled, so that 42 is one key wherever it comes from.
//!
//! Filters store these spellings, so they can never change.

use crate::{Rejection, Rule};

const SEPARATOR: u8 = 0x1F;
const ESCAPE: u8 = 0x1B;

/// Appends an integer's decimal digits.
#[inline]
pub fn integer(value: impl itoa::Integer, out: &mut Vec<u8>) {
    with_integer(value, |digits| out.extend_from_slice(digits));
}

/// Calls `work` with an integer's decimal digits.
#[inline]
pub fn with_integer<T>(value: impl itoa::Integer, work: impl FnOnce(&[u8]) -> T) -> T {
    work(itoa::Buffer::new().format(value).as_bytes())
}

/// Appends a UUID, given as its 16 bytes, in lower case and with dashes.
pub fn uuid(bytes: &[u8], out: &mut Vec<u8>) {
    for (index, byte) in bytes.iter().enumerate() {
        out.extend([4, 6, 8, 10].contains(&index).then_some(b'-'));
        out.extend([byte >> 4, byte & 15].map(|digit| b"0123456789abcdef"[usize::from(digit)]));
    }
}

impl Rule {
    /// Appends the key of a row whose key columns hold these spellings. Returns where in `out` the
    /// last part that is not empty ends, or else where the key starts.
    ///
    /// The rule applies to each part, and a blank part is empty also under a rule that rejects it.
    /// Several parts are joined by the byte 0x1F, and a 0x1F or 0x1B inside one has 0x1B put before
    /// it, so that `(ab, c)` and `(a, bc)` differ.
    #[inline]
    pub fn append_composite_key<'a>(
        self,
        spellings: impl ExactSizeIterator<Item = &'a [u8]>,
        out: &mut Vec<u8>,
    ) -> Result<usize, Rejection> {
        let (has_several, mut filled_end) = (spellings.len() > 1, out.len());
        for (index, spelling) in spellings.enumerate() {
            if index > 0 {
                out.push(SEPARATOR);
            }
            let part_start = out.len();
            if let Err(rejection) = self.append_key(spelling, out)
                && !str::from_utf8(spelling).is_ok_and(|text| text.trim().is_empty())
            {
                return Err(rejection);
            }
            if has_several && memchr::memchr2(SEPARATOR, ESCAPE, &out[part_start..]).is_some() {
                for byte in out.split_off(part_start) {
                    out.extend([SEPARATOR, ESCAPE].contains(&byte).then_some(ESCAPE));
                    out.push(byte);
                }
            }
            if out.len() > part_start {
                filled_end = out.len();
            }
        }
        Ok(filled_end)
    }
}
