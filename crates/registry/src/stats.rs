//! What a registry reports about itself.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use crate::follower::Follower;

/// Whether, and how, a registry can answer, from best to worst.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum State {
    /// The filter answers what it can.
    Ready,
    /// The filter is not whole yet, and the database answers.
    Loading,
    /// There can be no filter for the reason given, and the database answers.
    Bypassed(String),
    /// The database does not answer, for the reason given.
    Unreachable(String),
}

impl State {
    pub(crate) fn worst<'a>(followers: impl IntoIterator<Item = &'a Arc<Follower>>) -> Self {
        followers.into_iter().map(|follower| follower.state()).max().unwrap_or(Self::Ready)
    }
}

/// A registry's figures, over all its shards. Counts are since it was opened.
#[derive(Clone, Debug)]
pub struct Stats {
    /// Whether it can answer.
    pub state: State,
    /// IDs in the table, unless it cannot be reached. For an attached table, the database's estimate.
    pub ids: Option<u64>,
    /// IDs read so far by a load that is under way.
    pub loaded: u64,
    /// The age of the last good read of the change log.
    pub lag: Duration,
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
    /// Times that a filter was built from its table.
    pub rebuilds: u64,
    /// The live filters.
    pub filter: FilterStats,
}

/// The live filters of a registry, taken together. All zero while there is none.
#[derive(Clone, Debug, Default)]
pub struct FilterStats {
    /// The size of their bits.
    pub bytes: u64,
    /// The keys that they were planned for.
    pub capacity: u64,
    /// The most layers that one has.
    pub layers: u32,
    /// The share of bits set in the fullest.
    pub fill: f64,
    /// The share of absent keys that should get "maybe", judged from the bits.
    pub estimated_error_rate: f64,
    /// The share of available IDs that did.
    pub observed_error_rate: f64,
}

/// What a registry was asked.
#[derive(Default)]
pub(crate) struct Requests {
    pub checks: AtomicU64,
    pub decided_by_filter: AtomicU64,
    pub database_queries: AtomicU64,
    pub claims: AtomicU64,
    pub releases: AtomicU64,
}

/// What following one table took, and how its filter does.
#[derive(Default)]
pub(crate) struct Counters {
    pub polls: AtomicU64,
    pub rebuilds: AtomicU64,
    pub loaded: AtomicU64,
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

    fn observed_error_rate(&self) -> f64 {
        let false_positives = self.false_positives.load(Relaxed);
        false_positives as f64 / (false_positives + self.true_negatives.load(Relaxed)).max(1) as f64
    }
}

pub(crate) fn report(requests: &Requests, followers: &[Arc<Follower>]) -> Stats {
    let ids = followers.iter().map(|follower| follower.database.rows().ok()).sum();
    let state = State::worst(followers);
    let mut filter = FilterStats::default();
    for follower in followers {
        let Some(sieve) = follower.sieve().clone() else { continue };
        let stats = sieve.filter.stats();
        filter.bytes += stats.bytes;
        filter.capacity += stats.capacity;
        filter.layers = filter.layers.max(stats.layers);
        filter.fill = filter.fill.max(stats.fill);
        filter.estimated_error_rate += stats.estimated_error_rate;
        filter.observed_error_rate += follower.counters.observed_error_rate();
    }
    let total = |counter: fn(&Counters) -> &AtomicU64| {
        followers.iter().map(|follower| counter(&follower.counters).load(Relaxed)).sum()
    };
    Stats {
        state,
        ids,
        loaded: total(|counters| &counters.loaded),
        lag: followers.iter().map(|follower| follower.lag()).max().unwrap_or_default(),
        checks: requests.checks.load(Relaxed),
        decided_by_filter: requests.decided_by_filter.load(Relaxed),
        database_queries: requests.database_queries.load(Relaxed),
        polls: total(|counters| &counters.polls),
        claims: requests.claims.load(Relaxed),
        releases: requests.releases.load(Relaxed),
        rebuilds: total(|counters| &counters.rebuilds),
        filter,
    }
}
