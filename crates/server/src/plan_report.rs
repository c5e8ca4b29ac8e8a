//! A plan in JSON, the same from `bloomgate plan --json` and from `/v1/plan`.

use bloomgate_filter::Plan;
use serde::Serialize;
use utoipa::ToSchema;

/// The size and layout of a filter.
#[derive(Serialize, ToSchema)]
pub struct PlanReport {
    /// The keys that it holds before it grows.
    capacity: u64,
    /// The highest share of absent keys that get "maybe".
    error_rate: f64,
    /// The size of its bits.
    bytes: u64,
    /// The bits that a key sets.
    hashes: u32,
    /// The cache lines that a key touches.
    cache_lines: u32,
    textbook: Textbook,
    /// The rate of these bits as keys come in, up to twice the capacity, if the filter could not grow.
    filling: Vec<Load>,
    /// The same at 2, 5 and 10 times the capacity.
    overfilled: Vec<Load>,
}

/// The classic filter for the same capacity and rate.
#[derive(Serialize, ToSchema)]
struct Textbook {
    bits: u64,
    hashes: u32,
}

#[derive(Serialize, ToSchema)]
struct Load {
    keys: u64,
    error_rate: f64,
}

impl PlanReport {
    /// Describes `plan`.
    pub fn new(plan: &Plan) -> Self {
        let load = |keys| Load { keys, error_rate: plan.error_rate_at(keys) };
        let mut steps: Vec<_> =
            (1..=20).map(|tenths| (plan.capacity() * tenths).div_ceil(10)).collect();
        steps.dedup();
        Self {
            capacity: plan.capacity(),
            error_rate: plan.error_rate(),
            bytes: plan.bytes(),
            hashes: plan.hashes(),
            cache_lines: plan.lines_per_key(),
            textbook: Textbook { bits: plan.textbook_bits(), hashes: plan.textbook_hashes() },
            filling: steps.into_iter().map(load).collect(),
            overfilled: [2, 5, 10].map(|times| load(plan.capacity() * times)).into(),
        }
    }

    /// The number of keys and the rate, for each overfilling.
    pub fn overfilled(&self) -> impl Iterator<Item = (u64, f64)> {
        self.overfilled.iter().map(|load| (load.keys, load.error_rate))
    }
}
