//! A file of keys in the order of their hashes, in which one key is found with two small reads.
//!
//! A state stores these, so `docs/dedup.md` describes the format, and it never changes within a version.

use std::ops::Range;

use bloomgate_filter::KeyHasher;
use serde::{Deserialize, Serialize};

use super::record::{self, Chunk};
use crate::disk::DiskFile;
use crate::error::Result;
use crate::job::random_seed;

/// The magic number and the version.
const HEADER: &[u8; 16] = b"bloomgate-keys 1";
const BUCKET_BYTES: u64 = 512;
const CHECKSUM_BYTES: usize = 4;
/// Reading and writing in order go by about this much.
const STEP_BYTES: u64 = 64 << 10;

/// Keys in the order of their hashes, to be read a part at a time.
pub(super) trait Sorted {
    fn parts(&self) -> u64;

    fn read(&self, part: u64, chunk: &mut Chunk) -> Result<()>;
}

/// What must be known of a run to read it.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Shape {
    pub(crate) keys: u64,
    pub(crate) bytes: u64,
    buckets: u64,
    /// The size of the largest bucket, which bounds what a damaged directory can make us read.
    widest: u64,
    /// Starts each checksum, so that no other file's buckets pass for this one's.
    salt: u32,
}

impl Shape {
    fn bucket_of(&self, hash: u64) -> u64 {
        ((u128::from(hash) * u128::from(self.buckets)) >> 64) as u64
    }

    fn checksum(&self, bucket: u64, records: &[u8]) -> [u8; CHECKSUM_BYTES] {
        let mut checksum = crc32fast::Hasher::new_with_initial(self.salt ^ bucket as u32);
        checksum.update(records);
        checksum.finalize().to_le_bytes()
    }
}

/// Where the directory says at which offset a bucket starts.
fn entry(bucket: u64) -> u64 {
    HEADER.len() as u64 + 8 * bucket
}

pub(crate) struct Run {
    file: DiskFile,
    pub(crate) shape: Shape,
}

impl Run {
    pub(crate) fn open(file: DiskFile, shape: Shape) -> Result<Self> {
        let mut header = [0; HEADER.len()];
        let fits = file.len()? == shape.bytes && (1..shape.bytes / 8).contains(&shape.buckets);
        if fits {
            file.read_at(&mut header, 0)?;
        }
        if header == *HEADER { Ok(Self { file, shape }) } else { Err(file.damaged()) }
    }

    /// Writes the keys of all sources, which are about `keys` keys in `bytes` bytes.
    pub(super) fn merge(
        file: DiskFile,
        sources: &[&dyn Sorted],
        hasher: &KeyHasher,
        (keys, bytes): (u64, u64),
    ) -> Result<Self> {
        let mut cursors = Vec::new();
        for &source in sources {
            let mut cursor = Cursor { source, next_part: 0, chunk: Chunk::default(), at: 0 };
            cursors.extend(cursor.refill(hasher)?.then_some(cursor));
        }
        let mut writer = Writer::new(file, (bytes / BUCKET_BYTES).min(keys).max(1))?;
        while let Some(first) = (0..cursors.len()).min_by_key(|&index| cursors[index].hash()) {
            let cursor = &mut cursors[first];
            writer
                .push(cursor.hash(), &cursor.chunk.bytes[cursor.chunk.ranges[cursor.at].clone()])?;
            cursor.at += 1;
            if !cursor.refill(hasher)? {
                cursors.swap_remove(first);
            }
        }
        writer.finish()
    }

    /// `chunk` is only a buffer.
    pub(super) fn contains(&self, key: &[u8], hash: u64, chunk: &mut Chunk) -> Result<bool> {
        let bucket = self.shape.bucket_of(hash);
        self.read_buckets(bucket..bucket + 1, &mut [[0; 8]; 2], chunk)?;
        Ok(chunk.ranges.iter().any(|range| chunk.bytes[range.clone()] == *key))
    }

    /// `entries` is a buffer with room for one more than there are buckets.
    fn read_buckets(
        &self,
        buckets: Range<u64>,
        entries: &mut [[u8; 8]],
        chunk: &mut Chunk,
    ) -> Result<()> {
        self.file.read_at(entries.as_flattened_mut(), entry(buckets.start))?;
        let offsets = || entries.iter().map(|&entry| u64::from_le_bytes(entry));
        let sizes = || offsets().zip(offsets().skip(1)).map(|(start, end)| end.wrapping_sub(start));
        if !offsets().all(|offset| offset <= self.shape.bytes)
            || !sizes().all(|size| (CHECKSUM_BYTES as u64..=self.shape.widest).contains(&size))
        {
            return Err(self.file.damaged());
        }
        chunk.bytes.resize(sizes().sum::<u64>() as usize, 0);
        self.file.read_at(&mut chunk.bytes, u64::from_le_bytes(entries[0]))?;

        chunk.ranges.clear();
        let mut start = 0;
        for (bucket, size) in buckets.zip(sizes()) {
            let end = start + size as usize - CHECKSUM_BYTES;
            let (records, rest) = chunk.bytes.split_at(end);
            if !rest.starts_with(&self.shape.checksum(bucket, &records[start..])) {
                return Err(self.file.damaged());
            }
            chunk.ranges.extend(record::keys_from(records, start));
            start += size as usize;
        }
        Ok(())
    }

    fn buckets_a_part(&self) -> u64 {
        (STEP_BYTES / (self.shape.bytes / self.shape.buckets)).max(1)
    }
}

impl Sorted for Run {
    fn parts(&self) -> u64 {
        self.shape.buckets.div_ceil(self.buckets_a_part())
    }

    fn read(&self, part: u64, chunk: &mut Chunk) -> Result<()> {
        let start = part * self.buckets_a_part();
        let count = self.buckets_a_part().min(self.shape.buckets - start);
        self.read_buckets(start..start + count, &mut vec![[0; 8]; count as usize + 1], chunk)
    }
}

struct Cursor<'a> {
    source: &'a dyn Sorted,
    next_part: u64,
    chunk: Chunk,
    at: usize,
}

impl Cursor<'_> {
    #[inline]
    fn hash(&self) -> u64 {
        self.chunk.hashes[self.at]
    }

    /// Whether there is a key at the cursor, after reading on if need be.
    #[inline]
    fn refill(&mut self, hasher: &KeyHasher) -> Result<bool> {
        while self.at == self.chunk.ranges.len() {
            if self.next_part == self.source.parts() {
                return Ok(false);
            }
            self.source.read(self.next_part, &mut self.chunk)?;
            self.chunk.hash(hasher);
            (self.next_part, self.at) = (self.next_part + 1, 0);
        }
        Ok(true)
    }
}

struct Writer {
    file: DiskFile,
    /// Its `bytes` count what has been written.
    shape: Shape,
    /// The open bucket, and where it starts in `buffer`.
    bucket: u64,
    bucket_start: usize,
    buffer: Vec<u8>,
    /// Where the buckets in `buffer` end.
    entries: Vec<[u8; 8]>,
    last_hash: Option<u64>,
    last_length: usize,
}

impl Writer {
    fn new(file: DiskFile, buckets: u64) -> Result<Self> {
        let bytes = entry(buckets + 1);
        file.write_at(&[&HEADER[..], &bytes.to_le_bytes()].concat(), 0)?;
        let shape = Shape { keys: 0, bytes, buckets, widest: 0, salt: random_seed() as u32 };
        let (buffer, entries) = (Vec::new(), Vec::new());
        Ok(Self {
            file,
            shape,
            bucket: 0,
            bucket_start: 0,
            buffer,
            entries,
            last_hash: None,
            last_length: 0,
        })
    }

    #[inline]
    fn push(&mut self, hash: u64, key: &[u8]) -> Result<()> {
        if self.last_hash == Some(hash)
            && self.last_length == key.len()
            && self.buffer.ends_with(key)
        {
            return Ok(());
        }
        (self.last_hash, self.last_length) = (Some(hash), key.len());
        self.close_buckets_before(self.shape.bucket_of(hash))?;
        record::append(key, &mut self.buffer);
        self.shape.keys += 1;
        Ok(())
    }

    #[inline]
    fn close_buckets_before(&mut self, bucket: u64) -> Result<()> {
        while self.bucket < bucket {
            self.buffer.extend(self.shape.checksum(self.bucket, &self.buffer[self.bucket_start..]));
            self.shape.widest =
                self.shape.widest.max((self.buffer.len() - self.bucket_start) as u64);
            self.entries.push((self.shape.bytes + self.buffer.len() as u64).to_le_bytes());
            self.bucket += 1;
            if self.buffer.len() as u64 >= 4 * STEP_BYTES || self.bucket == self.shape.buckets {
                self.file.write_at(&self.buffer, self.shape.bytes)?;
                let first = self.bucket + 1 - self.entries.len() as u64;
                self.file.write_at(self.entries.as_flattened(), entry(first))?;
                self.shape.bytes += self.buffer.len() as u64;
                self.buffer.clear();
                self.entries.clear();
            }
            self.bucket_start = self.buffer.len();
        }
        Ok(())
    }

    fn finish(mut self) -> Result<Run> {
        self.close_buckets_before(self.shape.buckets)?;
        Ok(Run { file: self.file, shape: self.shape })
    }
}
