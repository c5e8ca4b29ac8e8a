//! Filters built in parts, and the counter that sizes them.

use bloomgate_filter::{Assembly, Error, KeyCounter, KeyHasher, Plan, Region};

use crate::{filled, numbers};

fn hashes(count: u64) -> Vec<u64> {
    let mut hashes = Vec::new();
    KeyHasher::new(0).hash_many(&numbers(0..count), &mut hashes);
    hashes
}

fn assembly(plan: Plan, mut hashes: Vec<u64>) -> Assembly {
    let mut assembly = Assembly::new(plan, 0).unwrap();
    hashes.sort_unstable();
    for group in hashes.chunk_by(|&a, &b| Region::group_of(a) == Region::group_of(b)) {
        let mut region = Region::new(plan, Region::group_of(group[0])).unwrap();
        region.insert_hashes(group.iter().copied()).unwrap();
        assembly.add(region.index(), &region.into_bits()).unwrap();
    }
    assembly
}

#[test]
fn regions_add_up_to_the_filter_built_in_one_piece() {
    for (capacity, rate, regions) in
        [(20_000, 0.01, 1), (20_000, 1e-7, 1), (4_000_000, 0.01, 64), (1_000_000, 1e-9, 64)]
    {
        let plan = Plan::new(capacity, rate).unwrap();
        assert_eq!(plan.regions(), regions);
        let mut filter = assembly(plan, hashes(20_000)).finish().unwrap();
        assert!(filter == filled(capacity, rate, 0..20_000));
        assert!(filter != filled(capacity, rate, 0..19_000));
        filter.insert_many(&numbers(20_000..40_000)).unwrap();
        assert!(filter.stats().estimated_error_rate <= rate);
    }
}

#[test]
fn an_assembly_that_would_answer_wrongly_is_refused() {
    let (small, large) = (Plan::new(1_000, 0.01).unwrap(), Plan::new(4_000_000, 0.01).unwrap());
    assert!(matches!(assembly(small, hashes(3_000)).finish(), Err(Error::UnionTooFull { .. })));
    assert!(Region::new(large, 1).unwrap().insert_hashes([0]).is_err());
    assert!(
        Assembly::new(large, 0)
            .unwrap()
            .add(0, &Region::new(small, 0).unwrap().into_bits())
            .is_err()
    );
}

#[test]
fn counters_merge_and_see_through_repeats() {
    let (mut once, mut twice) = (KeyCounter::default(), KeyCounter::default());
    assert_eq!(once.capacity(), 1);
    once.count(&hashes(100_000));
    assert_eq!(once.capacity(), 100_000);
    twice.merge(&once.to_bytes()).unwrap();
    twice.merge(&once.to_bytes()).unwrap();
    assert!((100_001..106_000).contains(&twice.capacity()));
    assert_eq!(twice.merge(b"not a counter"), None);
}
