//! Sizes, and the plans that are refused.

use bloomgate_filter::{BloomFilter, Error, Plan};

use crate::filled;

#[test]
fn sizes_are_within_13_percent_of_the_textbook() {
    for capacity in
        [10_000, 10_001, 12_345, 100_000, 1_000_000, 2_000_000, 10_000_000, 1_000_000_000]
    {
        for step in 0..=700 {
            let plan = Plan::new(capacity, 10_f64.powf(-2.0 - f64::from(step) / 100.0)).unwrap();
            assert!(plan.bytes() as f64 * 8.0 <= 1.13 * plan.textbook_bits() as f64, "{plan:?}");
        }
    }
}

#[test]
fn a_billion_keys_at_one_percent() {
    let plan = Plan::new(1_000_000_000, 0.01).unwrap();
    assert!(plan.bytes() <= 1_300_000_000);
    assert_eq!((plan.textbook_bits() / 1_000_000, plan.textbook_hashes()), (9585, 7));
}

/// Filters built apart, by any release on any machine, merge only if these never change.
#[test]
fn sizes_never_change() {
    let size = |(capacity, rate)| {
        Plan::new(capacity, rate).map(|plan| (plan.bytes(), plan.hashes())).unwrap()
    };
    let plans =
        [(1, 0.5), (100, 0.01), (1_000_000, 0.01), (10_000_000, 1e-7), (100_000_000_000, 1e-4)];
    assert_eq!(
        plans.map(size),
        [(64, 8), (320, 8), (1_279_872, 8), (44_396_544, 24), (254_076_870_656, 16)]
    );
}

#[test]
fn every_capacity_and_rate_has_a_plan_unless_the_hash_forbids_it() {
    for capacity in (0..=13).map(|power| 10_u64.pow(power)) {
        for rate in [0.5, 0.3, 0.1, 1e-2, 1e-3, 1e-5, 1e-8, 1e-10, 1e-12] {
            let allowed = (capacity as f64) < 0.95 * rate * 2_f64.powi(64);
            match Plan::new(capacity, rate) {
                Ok(plan) => assert!(allowed && plan.error_rate_at(capacity) <= rate, "{plan:?}"),
                Err(error) => {
                    assert!(!allowed && matches!(error, Error::RateBeyondHash { .. }), "{error}")
                }
            }
        }
    }
}

#[test]
fn memory_and_one_other_give_the_third() {
    for bytes in [64, 1000, 1 << 20, 256 << 20, 1 << 40] {
        let plan = Plan::for_memory_and_rate(bytes, 0.01).unwrap();
        assert!(
            plan.bytes() <= bytes && Plan::new(plan.capacity() + 1, 0.01).unwrap().bytes() > bytes
        );
        let back = Plan::for_memory_and_capacity(bytes, plan.capacity()).unwrap();
        assert!(back.bytes() <= bytes && back.error_rate() <= 0.01, "{back:?}");
        assert!(Plan::new(plan.capacity(), back.error_rate() * 0.98).unwrap().bytes() > bytes);
    }
    assert_eq!(Plan::for_memory_and_capacity(1 << 30, 1000).unwrap().error_rate(), 1e-12);
    assert!(matches!(Plan::for_memory_and_rate(63, 0.01), Err(Error::MemoryTooSmall { .. })));
    assert!(matches!(
        Plan::for_memory_and_capacity(1000, 1 << 30),
        Err(Error::MemoryTooSmall { .. })
    ));
}

#[test]
fn the_model_predicts_the_rate_of_the_bits() {
    for (rate, keys) in [(0.01, 500_000), (0.01, 1_000_000), (1e-7, 1_000_000)] {
        let filter = filled(1_000_000, rate, 0..keys);
        let ratio = filter.plan().error_rate_at(keys) / filter.stats().estimated_error_rate;
        assert!((0.95..1.15).contains(&ratio), "{keys} at {rate}: {ratio}");
    }
    let plan = Plan::fixed(1_000_000, 0.01).unwrap();
    assert!((0.15..0.2).contains(&plan.error_rate_at(2_000_000)));
    assert_eq!((plan.error_rate_at(0), plan.error_rate_at(u64::MAX)), (0.0, 1.0));
}

#[test]
fn impossible_requests_are_errors() {
    for rate in [0.0, 1.0, f64::NAN, -0.01, 0.51, 1e-13, f64::INFINITY] {
        assert!(matches!(BloomFilter::new(10, rate), Err(Error::InvalidErrorRate(_))), "{rate}");
    }
    for capacity in [0, u64::MAX] {
        assert!(matches!(BloomFilter::new(capacity, 0.01), Err(Error::InvalidCapacity(_))));
    }
    let error = BloomFilter::new(Plan::MAX_CAPACITY, 1e-5).unwrap_err();
    assert!(matches!(error, Error::OutOfMemory { .. }), "{error}");
    assert!(Plan::new(Plan::MAX_CAPACITY, 1e-5).unwrap().check_memory().is_err());
}

#[test]
fn lean_filters_keep_their_share_of_the_rate() {
    assert_eq!(Plan::lean(100, 0.01).unwrap().bytes(), 192);
    for rate in [0.1, 0.01, 0.002] {
        // The fullest filter of each of the smallest sizes.
        let bytes = |capacity| Plan::lean(capacity, rate).unwrap().bytes();
        for capacity in (1..300).filter(|&capacity| bytes(capacity) < bytes(capacity + 1)) {
            let (plan, keys) = (Plan::lean(capacity, rate).unwrap(), crate::numbers(0..capacity));
            let delivered = |seed| {
                let mut filter = BloomFilter::with_plan(plan, seed).unwrap();
                filter.insert_many(&keys).unwrap();
                filter.stats().estimated_error_rate
            };
            let unlucky: Vec<_> = (0..5_000).map(delivered).filter(|&it| it > rate / 2.0).collect();
            assert!(
                unlucky.len() < 5 && unlucky.iter().all(|&it| it < rate),
                "{capacity}: {unlucky:?}"
            );
        }
    }
}
