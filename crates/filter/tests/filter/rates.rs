//! The rate asked for is the rate delivered, and no key is lost.

use bloomgate_filter::{BloomFilter, Error};

use crate::hard_keys::{FAMILIES, hashes};
use crate::{count_found, filled, numbers};

const RATES: [f64; 8] = [0.5, 0.1, 0.01, 1e-3, 1e-4, 1e-5, 1e-6, 1e-7];

/// Checks a count of false positives against the promise, and against what the bits predict.
fn assert_measured(filter: &BloomFilter, found: usize, trials: usize, case: &str) {
    let stats = filter.stats();
    assert!(stats.estimated_error_rate <= stats.error_rate, "{case}: {stats:?}");
    let expected = stats.estimated_error_rate * trials as f64;
    // The layers of a grown filter are taken as independent, which is not quite so for tiny ones.
    let slack = 4.5 * expected.sqrt() + 3.0 + if stats.grown { expected / 20.0 } else { 0.0 };
    assert!(
        (found as f64 - expected).abs() <= slack,
        "{case}: {found} of {trials}, not {expected}"
    );
}

fn assert_holds(filter: &BloomFilter, keys: u64, case: &str) {
    assert_eq!(count_found(filter, &numbers(0..keys)), keys as usize, "{case}");
    let batches = (1000.0 / filter.plan().error_rate() / 1e5).clamp(2.0, 1000.0) as u64;
    let absent = |batch| numbers(keys + batch * 100_000..keys + (batch + 1) * 100_000);
    let found = (0..batches).map(|batch| count_found(filter, &absent(batch))).sum();
    assert_measured(filter, found, batches as usize * 100_000, case);
}

fn assert_holds_at_capacity(capacity: u64) {
    for rate in RATES {
        let (filter, case) = (filled(capacity, rate, 0..capacity), format!("{capacity} at {rate}"));
        assert!(!filter.has_grown(), "{case}");
        assert_holds(&filter, capacity, &case);
    }
}

#[test]
fn small_filters_hold_their_rate() {
    [1, 3, 100, 10_000].into_iter().for_each(assert_holds_at_capacity);
}

#[test]
fn ten_million_keys_hold_their_rate() {
    assert_holds_at_capacity(10_000_000);
}

#[test]
fn the_rate_holds_after_growing_ten_thousandfold() {
    for (capacity, rate) in
        [(1, 0.01), (3, 0.1), (100, 0.5), (100, 0.01), (100, 1e-4), (100, 1e-7), (500, 0.1)]
    {
        let keys = 10_000 * capacity;
        let (filter, case) = (filled(capacity, rate, 0..keys), format!("{capacity} at {rate}"));
        assert_holds(&filter, keys, &case);
        assert!(
            filter.stats().estimated_keys.abs_diff(keys) < keys / 20,
            "{case}: {:?}",
            filter.stats()
        );
    }
}

#[test]
fn hard_keys_hold_the_rate() {
    for (name, family) in FAMILIES {
        let (present, absent) =
            (hashes(family, 0..100_000, 0), hashes(family, 100_000..1_100_000, 0));
        for rate in RATES {
            let mut filter = BloomFilter::new(100_000, rate).unwrap();
            filter.insert_hashes(&present).unwrap();
            assert!(!filter.has_grown() && present.iter().all(|&hash| filter.contains_hash(hash)));
            let mut found = vec![false; absent.len()];
            filter.contains_hashes(&absent, &mut found);
            let found = found.into_iter().filter(|&found| found).count();
            assert_measured(&filter, found, absent.len(), &format!("{name} at {rate}"));
        }
    }
}

/// The promise is about each filter, and small ones vary the most.
#[test]
fn every_fixed_filter_takes_its_capacity_and_is_full_before_it_breaks_its_rate() {
    for capacity in [1, 2, 5, 17, 40, 60, 100, 300, 1000, 3000, 10_000, 100_000] {
        let keys = numbers(0..2 * capacity + 20);
        let (planned, extra) = keys.split_at(capacity as usize);
        for rate in [0.5, 0.1, 0.01, 1e-4, 1e-7, 1e-12] {
            for seed in 0..(1_000_000 / capacity).min(2000) {
                let mut filter =
                    BloomFilter::builder(capacity, rate).seed(seed).fixed().build().unwrap();
                let case = format!("{capacity} at {rate}, seed {seed}");
                assert!(filter.insert_many(planned).is_ok(), "{case}");
                assert!(matches!(filter.insert_many(extra), Err(Error::Full { .. })), "{case}");
                let stats = filter.stats();
                assert!(stats.saturated && stats.estimated_error_rate <= rate, "{case}: {stats:?}");
            }
        }
    }
}

#[test]
fn repeats_never_make_a_filter_grow() {
    let mut filter = filled(5000, 0.01, 0..5000);
    for _ in 0..3 {
        assert_eq!(filter.insert_many(&numbers(0..5000)).unwrap(), 0);
        assert!(numbers(0..5000).iter().all(|key| !filter.insert(key).unwrap()));
    }
    assert!(!filter.has_grown());
    filter.insert_many(&numbers(5000..5100)).unwrap();
    assert!(filter.has_grown());
}

#[test]
fn growth_from_a_hundred_to_two_million_keys_stays_small() {
    let stats = filled(100, 0.01, 0..2_000_000).stats();
    assert!(stats.bytes < 9_000_000 && stats.layers < 10, "{stats:?}");
}

#[test]
fn growth_that_the_hash_cannot_carry_is_an_error() {
    let mut filter = BloomFilter::new(1_000_000, 1e-12).unwrap();
    let error = filter.insert_many(&numbers(0..20_000_000)).unwrap_err();
    assert!(matches!(error, Error::RateBeyondHash { .. }), "{error}");
    let stats = filter.stats();
    assert!(
        stats.saturated && stats.keys_added > 5_000_000 && stats.estimated_error_rate <= 1e-12,
        "{stats:?}"
    );
    assert_eq!(count_found(&filter, &numbers(0..stats.keys_added)) as u64, stats.keys_added);
}
