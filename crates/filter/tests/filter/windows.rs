//! Windowed filters.

use std::collections::HashMap;
use std::time::{Duration, SystemTime};

use bloomgate_filter::{BloomFilter, Error, WindowedFilter};

use crate::numbers;

const WINDOW: Duration = Duration::from_secs(60);

fn at(seconds: u64) -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::from_secs(1_800_000_000 + seconds)
}

#[test]
fn a_key_is_kept_for_one_window_and_gone_within_two() {
    let mut random = fastrand::Rng::with_seed(1);
    let mut filter = WindowedFilter::new(5, 1e-12, WINDOW).unwrap();
    let (keys, mut added, mut now) = (numbers(0..50), HashMap::new(), 0);
    for _ in 0..5000 {
        now += if random.u8(..) == 0 { random.u64(..200) } else { random.u64(..4) };
        let mut found = [false; 50];
        filter.contains_many_at(&keys, &mut found, at(now));
        for (index, key) in keys.iter().enumerate() {
            assert_eq!(filter.contains_at(key, at(now)), found[index]);
            match added.get(&index).map(|added| now - added) {
                Some(..=60) => assert!(found[index]),
                Some(120..) | None => assert!(!found[index]),
                Some(_) => {}
            }
        }
        let (index, mut new) = (random.usize(..50), [false]);
        match random.bool() {
            true => new[0] = filter.insert_at(keys[index], at(now)).unwrap(),
            false => _ = filter.insert_many_at(&[keys[index]], &mut new, at(now)).unwrap(),
        }
        assert_eq!(new[0], !found[index]);
        added.insert(index, now);
    }
}

#[test]
fn a_clock_that_steps_back_loses_nothing() {
    let mut filter = WindowedFilter::new(10, 1e-9, WINDOW).unwrap();
    filter.insert_at("early", at(1000)).unwrap();
    filter.insert_at("late", at(0)).unwrap();
    assert!(
        [0, 1000, 1060]
            .iter()
            .all(|&now| ["early", "late"].iter().all(|key| filter.contains_at(key, at(now))))
    );
}

#[test]
fn two_full_windows_hold_the_rate() {
    let mut filter = WindowedFilter::new(100_000, 0.01, WINDOW).unwrap();
    for window in 0..5 {
        let keys = numbers(window * 100_000..(window + 1) * 100_000);
        filter.insert_many_at(&keys, &mut vec![false; keys.len()], at(60 * window)).unwrap();
    }
    let mut found = vec![false; 1_000_000];
    filter.contains_many_at(&numbers(500_000..1_500_000), &mut found, at(240));
    assert!((8000..10_000).contains(&found.into_iter().filter(|&found| found).count()));
    let stats = filter.stats_at(at(240));
    assert!(
        !stats.grown && stats.error_rate == 0.01 && stats.estimated_keys.abs_diff(200_000) < 1000,
        "{stats:?}"
    );
    assert_eq!(filter.stats_at(at(360)).estimated_keys, 0);
}

#[test]
fn a_saved_window_goes_on_where_it_stopped() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("recent.bloom");
    let mut filter = WindowedFilter::new(10, 1e-9, WINDOW).unwrap();
    filter.insert_at("old", at(0)).unwrap();
    filter.insert_at("new", at(60)).unwrap();
    filter.save(&path).unwrap();
    let opened = WindowedFilter::open(&path).unwrap();
    let remembered = |now| ["old", "new"].map(|key| opened.contains_at(key, at(now)));
    assert_eq!([60, 120, 180].map(remembered), [[true, true], [false, true], [false, false]]);

    assert!(matches!(BloomFilter::open(&path), Err(Error::WrongKind { .. })));
    crate::files::assert_all_damage_is_refused(&std::fs::read(&path).unwrap(), |bytes| {
        WindowedFilter::read_with_rule(bytes).err()
    });
}

#[test]
fn an_empty_window_is_refused() {
    assert!(matches!(WindowedFilter::new(10, 0.01, Duration::ZERO), Err(Error::InvalidWindow(_))));
}
