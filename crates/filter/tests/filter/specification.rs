//! Format version 1: a reader written from `docs/file-format.md` alone, and files that every later
//! build must open. Never regenerate the files or change the numbers.

use std::time::{Duration, SystemTime};

use bloomgate_filter::{BloomFilter, KeyHasher, WindowedFilter};

use crate::{file_bytes, filled, numbers};

const GOLDEN: u64 = 0x9e37_79b9_7f4a_7c15;

fn mix(x: u64) -> u64 {
    let x = (x ^ x >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let x = (x ^ x >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    x ^ x >> 31
}

fn finish(x: u64) -> u64 {
    let x = (x ^ x >> 32).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    x ^ x >> 32
}

fn word(bytes: &[u8], offset: usize) -> u64 {
    u64::from_le_bytes(bytes[offset..][..8].try_into().unwrap())
}

fn hash(seed: u64, key: &[u8]) -> u64 {
    let secret = |i: usize| mix(mix(seed).wrapping_add(GOLDEN.wrapping_mul(i as u64 + 1)));
    let half = |w: u64, s: u64, shift: u32| ((w >> shift).wrapping_add(s >> shift)) % (1 << 32);
    let nh = |w, s| half(w, s, 0) * half(w, s, 32);
    let mut padded = key.to_vec();
    padded.resize(key.len().next_multiple_of(128).max(128), 0);
    padded.chunks(128).fold((key.len() as u64).wrapping_mul(secret(17) | 1), |state, block| {
        let term = |i| {
            nh(word(block, 8 * i), secret(i))
                ^ nh(word(block, 8 * i), secret(i + 1)).rotate_left(32)
        };
        finish((0..16).map(term).fold(state, u64::wrapping_add))
    })
}

fn contains(file: &[u8], key: &[u8]) -> bool {
    let (layers, hash) = (usize::from(file[18]), hash(word(file, 20), key));
    let mut start = 48 + 36 * layers + usize::from(file[19]) + 4;
    file[48..].chunks(36).take(layers).any(|entry| {
        let (lines, probes, bits) = (word(entry, 0), u64::from(entry[32]), &file[start..]);
        start += 64 * lines as usize + 4;
        (0..probes).all(|j| {
            let later = finish(finish(hash.wrapping_add(j.wrapping_mul(GOLDEN))));
            let probe = match (j, lines) {
                (0, _) => hash,
                (_, ..65_536) => later,
                _ => hash >> 58 << 58 | later << 6 >> 6,
            };
            let line = ((u128::from(probe) * u128::from(lines)) >> 64) as usize;
            let pattern = probe.wrapping_mul(0xd134_2543_de82_ef95);
            (0..8).all(|i| word(bits, 64 * line + 8 * i) >> (pattern >> (8 * i) & 63) & 1 == 1)
        })
    })
}

#[test]
fn the_hash_is_as_specified() {
    let mut random = fastrand::Rng::with_seed(1);
    for length in 0..600 {
        let (seed, key) = (random.u64(..), (0..length).map(|_| random.u8(..)).collect::<Vec<_>>());
        assert_eq!(KeyHasher::new(seed).hash(&key), hash(seed, &key));
    }
}

#[test]
fn golden_hashes() {
    let long = "a".repeat(129);
    let cases = [(0, ""), (0, "\0"), (0, "alice"), (0, "홍길동"), (0, &long), (42, "alice")];
    let hashes = cases.map(|(seed, key)| format!("{:016x}", KeyHasher::new(seed).hash(key)));
    assert_eq!(
        hashes,
        [
            "ddb12ff951008915",
            "484ef54584ccb906",
            "1dc51e1906a8fcf1",
            "abb62f34443623ca",
            "7858a54bfdd02558",
            "ecacf3b779a0d74b"
        ]
    );
}

#[test]
fn files_are_as_specified() {
    for (capacity, rate, keys) in [(100, 0.2, 3000), (1_100_000, 1e-7, 3000)] {
        let filter = filled(capacity, rate, 0..keys);
        let file = file_bytes(&filter);
        assert!(
            numbers(0..2 * keys).iter().all(|key| contains(&file, key) == filter.contains(key))
        );
    }
}

fn sample_keys() -> impl Iterator<Item = String> {
    (0..200).map(|number| format!("{number}{}", "가".repeat(number)))
}

#[test]
fn the_version_1_sample_opens() {
    let file = include_bytes!("../data/version-1.bloom");
    let mut filter = BloomFilter::read_from(&file[..]).unwrap();
    assert!(sample_keys().all(|key| filter.contains(&key) && contains(file, key.as_bytes())));
    assert!(!(0..200).any(|number| filter.contains(format!("absent {number}"))));
    let stats = filter.stats();
    assert_eq!((filter.seed(), stats.capacity, stats.error_rate), (42, 20, 1e-4));
    assert_eq!((stats.layers, stats.keys_added), (3, 200));
    assert!(filter.insert("one more").unwrap());
}

#[test]
fn the_version_1_windowed_sample_opens() {
    let file = include_bytes!("../data/version-1-windowed.bloom");
    let (filter, rule) = WindowedFilter::read_with_rule(&file[..]).unwrap();
    let at = |seconds| SystemTime::UNIX_EPOCH + Duration::from_secs(seconds);
    let remembered = |now| ["old", "new"].map(|key| filter.contains_at(key, at(now)));
    assert_eq!((filter.window().as_secs(), rule.as_str()), (60, "text"));
    assert_eq!([660, 720, 780].map(remembered), [[true, true], [false, true], [false, false]]);
}
