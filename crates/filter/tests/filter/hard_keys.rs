//! Families of keys that differ in few bits, which a weak hash confuses.

use std::io::Write;
use std::ops::Range;

use bloomgate_filter::KeyBuffer;

type Family = fn(u64, &mut Vec<u8>);

pub const FAMILIES: [(&str, Family); 9] = [
    ("decimal counters", |number, key| write!(key, "{number}").unwrap()),
    ("binary counters", |number, key| key.extend(number.to_be_bytes())),
    ("a long prefix", |number, key| {
        key.resize(121, b'p');
        write!(key, "{number}").unwrap();
    }),
    ("a long suffix", |number, key| {
        write!(key, "{number:09}").unwrap();
        key.resize(200, b's');
    }),
    ("Hangul", |number, key| {
        for scale in [1, 100, 10_000, 1_000_000] {
            let syllable = char::from_u32(0xac00 + 28 * (number / scale % 100) as u32).unwrap();
            write!(key, "{syllable}").unwrap();
        }
    }),
    ("trailing NULs", |number, key| {
        write!(key, "{}", number / 300).unwrap();
        key.resize(key.len() + (number % 300) as usize, 0);
    }),
    ("1 KB URLs", |number, key| {
        key.extend(b"https://example.com/");
        key.resize(500, b'a');
        write!(key, "?id={number}&").unwrap();
        key.resize(1024, b'z');
    }),
    ("one bit a word", |number, key| {
        key.extend((0..32).flat_map(|bit| [0, 0, 0, ((number >> bit) as u8) << 7]))
    }),
    ("a repeated word", |number, key| {
        key.extend([(number as u32).to_le_bytes(); 12].as_flattened())
    }),
];

pub fn keys(family: Family, numbers: Range<u64>) -> KeyBuffer {
    let (mut keys, mut key) = (KeyBuffer::new(), Vec::new());
    for number in numbers {
        key.clear();
        family(number, &mut key);
        keys.push(&key);
    }
    keys
}

/// The hashes of a family's keys, without holding the keys.
pub fn hashes(family: Family, numbers: Range<u64>, seed: u64) -> Vec<u64> {
    let (hasher, mut hashes) = (bloomgate_filter::KeyHasher::new(seed), Vec::new());
    for start in numbers.clone().step_by(1000) {
        hasher.hash_many(&keys(family, start..numbers.end.min(start + 1000)), &mut hashes);
    }
    hashes
}
