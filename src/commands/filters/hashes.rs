//! Getting rows into a filter: at once, or by way of a spool when the filter is not yet at hand.
//!
//! Keys are hashed on all cores and inserted in input order, so one input always gives one file.

use std::io::{Read, Seek, Write};
use std::path::PathBuf;

use anyhow::{Context, Result};
use bloomgate_files::{Plan, Summary};
use bloomgate_filter::{BloomFilter, KeyCounter, KeyHasher};
use tempfile::SpooledTempFile;

use crate::progress::Progress;

/// A spool larger than this moves to disk.
const SPOOL_MEMORY: usize = 16 << 20;
const HASHES_PER_READ: u64 = 32 << 10;

/// Adds the key of every row.
pub fn insert_rows(rows: &Plan, filter: &mut BloomFilter) -> Result<Summary> {
    scan(rows, &filter.hasher().clone(), |hashes| {
        filter.insert_hashes(hashes)?;
        Ok(())
    })
}

fn scan(
    rows: &Plan,
    hasher: &KeyHasher,
    mut take: impl FnMut(&[u64]) -> Result<()>,
) -> Result<Summary> {
    let progress = Progress::reading("reading", rows);
    rows.scan(
        |batch| {
            let mut hashes = Vec::new();
            hasher.hash_many(batch, &mut hashes);
            Ok(hashes)
        },
        |batch, hashes| {
            progress.reach(batch);
            take(&hashes)
        },
    )
}

/// The hashes of an input's keys, eight bytes each, in a file that has no name and so is never left behind.
pub struct Spool {
    hashes: SpooledTempFile,
    counter: KeyCounter,
    summary: Summary,
}

impl Spool {
    pub fn read(rows: &Plan, seed: u64, directory: PathBuf) -> Result<Self> {
        let mut file = tempfile::spooled_tempfile_in(SPOOL_MEMORY, &directory);
        let mut counter = KeyCounter::default();
        let summary = scan(rows, &KeyHasher::new(seed), |hashes| {
            counter.count(hashes);
            file.write_all(bytemuck::cast_slice(hashes)).with_context(|| {
                format!("cannot write a temporary file in {}", directory.display())
            })
        })?;
        Ok(Self { hashes: file, counter, summary })
    }

    /// Should it fall short, the filter grows.
    pub fn capacity(&self) -> u64 {
        self.counter.capacity()
    }

    /// Adds every key to a filter with the seed that they were hashed with.
    pub fn insert_into(mut self, filter: &mut BloomFilter) -> Result<Summary> {
        let mut left = self.summary.keys();
        let progress = Progress::counting("adding", Some(left));
        let mut buffer = vec![0; left.min(HASHES_PER_READ) as usize];
        self.hashes.rewind()?;
        while left > 0 {
            let count = left.min(HASHES_PER_READ);
            let hashes = &mut buffer[..count as usize];
            self.hashes
                .read_exact(bytemuck::cast_slice_mut(hashes))
                .context("cannot read a temporary file")?;
            filter.insert_hashes(hashes)?;
            progress.advance(count);
            left -= count;
        }
        Ok(self.summary)
    }
}
