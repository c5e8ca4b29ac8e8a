//! Parquet's encoding of levels and dictionary indexes: runs of one repeated number, and runs of packed bits.
//!
//! The parquet crate keeps its own reader of these private.

use bytes::Bytes;
use parquet::errors::Result;

use super::ends_early;

#[derive(Default)]
pub(super) struct Runs {
    bytes: Bytes,
    /// The bits of a number, at most 32.
    width: usize,
    next_run: usize,
    /// How many numbers the current run has left.
    left: usize,
    /// The number of a repeated run.
    repeated: Option<u32>,
    /// Where the next number of a packed run starts.
    bit: usize,
}

impl Runs {
    pub(super) fn new(bytes: Bytes, width: u32) -> Self {
        Self { bytes, width: width as usize, ..Self::default() }
    }

    /// Appends the next numbers.
    pub(super) fn read(&mut self, count: usize, numbers: &mut Vec<u32>) -> Result<()> {
        let end = numbers.len() + count;
        while numbers.len() < end {
            if self.left == 0 {
                self.start_run()?;
            }
            let count = self.left.min(end - numbers.len());
            self.left -= count;
            if let Some(number) = self.repeated {
                numbers.resize(numbers.len() + count, number);
                continue;
            }
            let (bytes, start, width) = (&self.bytes[..], self.bit, self.width);
            self.bit += count * width;
            if self.bit > 8 * bytes.len() {
                return Err(ends_early());
            }
            numbers.extend((0..count).map(|index| bits_at(bytes, start + index * width, width)));
        }
        Ok(())
    }

    fn start_run(&mut self) -> Result<()> {
        let rest = self.bytes.get(self.next_run..).unwrap_or_default();
        let last = rest.iter().take(5).position(|&byte| byte < 0x80).ok_or_else(ends_early)?;
        let header =
            rest[..=last].iter().rfold(0, |high, &byte| high << 7 | usize::from(byte & 0x7F));
        let (start, count) = (self.next_run + last + 1, header >> 1);
        if header & 1 == 1 {
            (self.left, self.repeated, self.bit) = (8 * count, None, 8 * start);
            self.next_run = start + count * self.width;
            return Ok(());
        }
        self.next_run = start + self.width.div_ceil(8);
        if self.next_run > self.bytes.len() {
            return Err(ends_early());
        }
        (self.left, self.repeated) = (count, Some(bits_at(&self.bytes, 8 * start, self.width)));
        Ok(())
    }
}

#[inline(always)]
fn bits_at(bytes: &[u8], bit: usize, width: usize) -> u32 {
    let rest = &bytes[bit / 8..];
    let word = match rest.first_chunk() {
        Some(word) => u64::from_le_bytes(*word),
        None => rest.iter().rfold(0, |high, &byte| high << 8 | u64::from(byte)),
    };
    (word >> (bit % 8) & ((1 << width) - 1)) as u32
}
