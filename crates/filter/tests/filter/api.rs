//! The calls, and the forms that keys can take.

use bloomgate_filter::{BloomFilter, Error, KeyBuffer, KeyHasher, KeyRanges, Keys, PackedKeys};

use crate::{count_found, file_bytes, filled, numbers};

#[test]
#[allow(unused_must_use, reason = "a growing filter works for a caller that ignores the results")]
fn the_shortest_use() -> Result<(), Error> {
    let keys = vec![String::from("bob"), String::from("홍길동")];
    let mut found = vec![false; 2];
    let mut seen = bloomgate_filter::BloomFilter::new(1_000_000, 0.01)?;
    seen.insert("alice");
    assert!(seen.contains("alice"));
    seen.insert_many(&keys);
    seen.contains_many(&keys, &mut found);
    assert_eq!(found, [true, true]);
    Ok(())
}

#[test]
fn every_form_of_keys_builds_the_same_filter() {
    fn built(keys: &(impl Keys + ?Sized)) -> Vec<u8> {
        let mut filter = BloomFilter::new(10, 0.01).unwrap();
        assert_eq!(filter.insert_many(keys).unwrap(), 3);
        assert!((0..3).all(|index| filter.contains(keys.key(index))));
        file_bytes(&filter)
    }
    let array = ["ab", "", "cde"];
    let buffer: KeyBuffer = ["x", "ab", "", "cde"].into_iter().collect();
    let mut hashed = BloomFilter::new(10, 0.01).unwrap();
    hashed.insert_hashes(&array.map(|key| KeyHasher::new(0).hash(key))).unwrap();
    for other in [
        built(&array[..]),
        built(&array.map(|key| key.as_bytes().to_vec()).to_vec()),
        built(&array.into_iter().collect::<KeyBuffer>()),
        built(&buffer.slice(1..4)),
        built(&PackedKeys::new(b"xabcdey", &[1_i32, 3, 3, 6]).unwrap()),
        built(&PackedKeys::new(b"abcde", &[0_i64, 2, 2, 5]).unwrap()),
        built(&KeyRanges::new(b"ab\r\n\r\ncde", &[0..2, 4..4, 6..9])),
        file_bytes(&hashed),
    ] {
        assert_eq!(other, built(&array));
    }
}

#[test]
fn bad_offsets_are_refused() {
    for (offsets, at) in [(&[-1, 2][..], 0), (&[0, 4], 1), (&[0, 2, 1, 3], 2), (&[0, -5, 3], 1)] {
        assert!(
            matches!(PackedKeys::<i32>::new(b"abc", offsets), Err(Error::InvalidOffset(bad)) if bad == at)
        );
    }
    assert_eq!(PackedKeys::<i64>::new(b"", &[]).unwrap().key_count(), 0);
}

#[test]
fn a_full_filter_refuses_new_keys_and_says_which_went_in() {
    let mut filter = BloomFilter::builder(100, 1e-9).fixed().build().unwrap();
    let mut new = [true; 150];
    let error = filter.insert_many_new(&numbers(0..150), &mut new).unwrap_err();
    assert!(matches!(error, Error::Full { capacity: 100 }));
    assert_eq!(new, std::array::from_fn(|index| index < 100));
    assert!(filter.insert("another").is_err() && !filter.contains("another"));
    assert!(!filter.insert(7_u64.to_le_bytes()).unwrap());
    assert_eq!(count_found(&filter, &numbers(0..150)), 100);
}

#[test]
fn copies_and_clearing() {
    let mut filter = filled(100, 0.01, 0..1000);
    assert_eq!(file_bytes(&filter.try_clone().unwrap()), file_bytes(&filter));
    assert_eq!(file_bytes(&filter.empty_like().unwrap()), file_bytes(&filled(100, 0.01, 0..0)));
    filter.clear();
    filter.insert_many(&numbers(5..50)).unwrap();
    assert_eq!(file_bytes(&filter), file_bytes(&filled(100, 0.01, 5..50)));
}

#[test]
fn stats_describe_the_bits() {
    let stats = filled(1_000_000, 0.01, 0..600_000).stats();
    assert!(
        stats.estimated_keys.abs_diff(600_000) < 1000 && (0.36..0.39).contains(&stats.fill),
        "{stats:?}"
    );
    assert_eq!((stats.layers, stats.hashes, stats.grown, stats.saturated), (1, 8, false, false));
    let empty = filled(5, 0.01, 0..0).stats();
    assert_eq!((empty.estimated_keys, empty.fill, empty.estimated_error_rate), (0, 0.0, 0.0));
    assert_eq!(filled(5, 0.01, 0..3).stats().estimated_keys, 3);
}
