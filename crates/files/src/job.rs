//! What `dedup` and `join` have in common.

use std::hash::{BuildHasher, RandomState};

use bloomgate_filter::{BloomFilter, available_memory};

use crate::{Batch, Plan, Target};

/// How far a job has come.
pub enum Step<'a> {
    /// A join has read this batch of its keys.
    Keys(&'a Batch),
    /// This batch of rows has been read.
    Rows(&'a Batch),
    /// All rows have been read, and those that were set aside on disk are being decided.
    Deciding,
    /// So many more of those have been printed.
    Printed(u64),
}

/// The memory that a job may use: what was asked for, or else half of what is free.
pub(crate) fn allowed_memory(asked: Option<u64>) -> usize {
    let bytes = asked.unwrap_or_else(|| available_memory().map_or(1 << 30, |free| free / 2));
    usize::try_from(bytes).unwrap_or(usize::MAX)
}

/// What is left of that for keys, after the program and the rows that are being read.
pub(crate) fn memory_for_keys(asked: Option<u64>) -> usize {
    let bytes = allowed_memory(asked);
    bytes - (bytes / 4).min(32 << 20)
}

/// Whether rows may wait until the input has ended: nobody is watching for them, or it certainly ends.
pub(crate) fn may_wait(rows: &Plan, target: &Target) -> bool {
    target.file().is_some() || rows.finite_bytes().is_some()
}

/// A seed that whoever wrote the input cannot know.
pub(crate) fn random_seed() -> u64 {
    RandomState::new().hash_one(0)
}

/// A filter for a first pass: at 1%, or at the best rate that `bytes` allow. `None` if none would help.
pub(crate) fn filter_within(bytes: usize, keys: u64, seed: u64) -> Option<BloomFilter> {
    use bloomgate_filter::Plan;
    let (bytes, keys) = (bytes as u64, keys.max(1));
    let usual = Plan::new(keys, 0.01).ok().filter(|plan| plan.bytes() <= bytes);
    let plan = usual.or_else(|| Plan::for_memory_and_capacity(bytes, keys).ok())?;
    BloomFilter::with_plan(plan, seed).ok()
}
