//! Merging filters.

use bloomgate_filter::{BloomFilter, Error};

use crate::{count_found, file_bytes, filled, numbers};

#[test]
fn parts_of_a_full_filter_merge_into_it() {
    for (capacity, rate) in [(8, 0.01), (1000, 0.5), (200_000, 0.01), (200_000, 1e-7)] {
        let mut merged = filled(capacity, rate, 0..0);
        for part in 0..4 {
            // The parts overlap.
            let keys = part * capacity / 4..capacity.min((part + 2) * capacity / 4);
            merged.union(&filled(capacity, rate, keys)).unwrap();
        }
        let (stats, whole) = (merged.stats(), filled(capacity, rate, 0..capacity).stats());
        assert_eq!(
            (stats.fill, stats.estimated_error_rate),
            (whole.fill, whole.estimated_error_rate)
        );
        assert_eq!(count_found(&merged, &numbers(0..capacity)), capacity as usize);
    }
}

#[test]
fn a_merged_filter_grows_when_it_should() {
    for (capacity, rate) in
        [(10, 0.01), (1000, 0.01), (100_000, 0.01), (100_000, 0.3), (100_000, 1e-6)]
    {
        let mut merged = filled(capacity, rate, 0..capacity / 2);
        merged.union(&filled(capacity, rate, capacity / 4..3 * capacity / 4)).unwrap();
        merged.insert_many(&numbers(0..capacity)).unwrap();
        assert!(!merged.has_grown(), "{capacity} at {rate}");
        merged.insert_many(&numbers(0..30 * capacity)).unwrap();
        assert!(merged.stats().estimated_error_rate <= rate, "{:?}", merged.stats());
    }
}

#[test]
fn a_grown_filter_merges_where_the_rate_allows() {
    let mut small = filled(1000, 0.01, 0..500);
    small.union(&filled(1000, 0.01, 0..50_000)).unwrap();
    small.insert_many(&numbers(50_000..300_000)).unwrap();
    assert_eq!(count_found(&small, &numbers(0..300_000)), 300_000);
    assert!(small.stats().estimated_error_rate <= 0.01);
}

/// A merge may use rate that was kept for growth, but never so much that growth is impossible.
#[test]
fn a_filter_can_still_grow_after_any_merge_that_succeeds() {
    let mut refused = 0;
    for extra in (0..800).step_by(10) {
        let mut merged = filled(10_000, 0.01, 0..5000);
        if merged.union(&filled(10_000, 0.01, 5000..10_000 + extra)).is_err() {
            refused += 1;
            continue;
        }
        merged.insert_many(&numbers(0..50_000)).unwrap();
        assert!(merged.stats().estimated_error_rate <= 0.01);
    }
    assert!((1..80).contains(&refused));
}

#[test]
fn a_union_that_would_break_the_rate_changes_nothing() {
    let mut ours = filled(100_000, 0.01, 0..100_000);
    let before = file_bytes(&ours);
    let error = ours.union(&filled(100_000, 0.01, 100_000..200_000)).unwrap_err();
    assert!(
        matches!(error, Error::UnionTooFull { merged, .. } if (0.14..0.18).contains(&merged)),
        "{error}"
    );
    assert_eq!(file_bytes(&ours), before);
}

#[test]
fn unlike_filters_are_refused_by_what_differs() {
    let builder = BloomFilter::builder(1000, 0.01);
    for (other, difference) in [
        (builder.seed(1), "seed"),
        (builder.fixed(), "kind"),
        (BloomFilter::builder(1001, 0.01), "capacity"),
        (BloomFilter::builder(1000, 0.02), "error rate"),
    ] {
        let error = builder.build().unwrap().union(&other.build().unwrap()).unwrap_err();
        assert!(matches!(error, Error::Mismatch { what, .. } if what == difference), "{error}");
    }
}
