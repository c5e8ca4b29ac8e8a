//! What a registry reports about itself.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// Whether, and how, a registry can answer.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum State {
    /// The filter is not whole yet, and the database answers.
    Loading,
    /// The filter answers what it can.
    Ready,
    /// There can be no filter for the reason given, and the database answers.
    Bypassed(String),
    /// The database does not answer, for the reason given.
    Unreachable(String),
}

/// A registry's figures. Counts are since it was opened.
#[derive(Clone, Debug)]
pub struct Stats {
    /// Whether it can answer.
    pub state: State,
    /// IDs in the table, unless it cannot be reached.
    pub ids: Option<u64>,
    /// IDs checked.
    pub checks: u64,
    /// IDs that the filter answered for.
    pub decided_by_filter: u64,
    /// IDs looked up in the table.
    pub database_queries: u64,
    /// Reads of the change log.
    pub polls: u64,
    /// IDs claimed.
    pub claims: u64,
    /// IDs released.
    pub releases: u64,
    /// Times that the filter was built from the table.
    pub rebuilds: u64,
    /// The live filter, if there is one.
    pub filter: Option<bloomgate_filter::Stats>,
    /// The share of available IDs for which the live filter said "maybe".
    pub observed_error_rate: f64,
}

#[derive(Default)]
pub(crate) struct Counters {
    pub checks: AtomicU64,
    pub decided_by_filter: AtomicU64,
    pub database_queries: AtomicU64,
    pub polls: AtomicU64,
    pub claims: AtomicU64,
    pub releases: AtomicU64,
    pub rebuilds: AtomicU64,
    true_negatives: AtomicU64,
    false_positives: AtomicU64,
}

/// Leaves the counter's cache line alone when there is nothing to add.
pub(crate) fn count(counter: &AtomicU64, amount: usize) {
    if amount > 0 {
        counter.fetch_add(amount as u64, Relaxed);
    }
}

impl Counters {
    pub fn observe(&self, true_negatives: usize, false_positives: usize) {
        count(&self.true_negatives, true_negatives);
        count(&self.false_positives, false_positives);
    }

    pub fn restart_observation(&self) {
        self.true_negatives.store(0, Relaxed);
        self.false_positives.store(0, Relaxed);
    }

    pub fn report(
        &self,
        state: State,
        ids: Option<u64>,
        filter: Option<bloomgate_filter::Stats>,
    ) -> Stats {
        let false_positives = self.false_positives.load(Relaxed);
        let available = false_positives + self.true_negatives.load(Relaxed);
        Stats {
            state,
            ids,
            checks: self.checks.load(Relaxed),
            decided_by_filter: self.decided_by_filter.load(Relaxed),
            database_queries: self.database_queries.load(Relaxed),
            polls: self.polls.load(Relaxed),
            claims: self.claims.load(Relaxed),
            releases: self.releases.load(Relaxed),
            rebuilds: self.rebuilds.load(Relaxed),
            filter,
            observed_error_rate: false_positives as f64 / available.max(1) as f64,
        }
    }
}
