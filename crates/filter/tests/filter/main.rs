//! The crate's promises, through its public API.

mod api;
mod files;
mod hard_keys;
mod hash;
mod plans;
mod rates;
mod regions;
mod sharing;
mod specification;
mod steps;
mod unions;
mod windows;

use std::ops::Range;

use bloomgate_filter::BloomFilter;

fn numbers(range: Range<u64>) -> Vec<[u8; 8]> {
    range.map(u64::to_le_bytes).collect()
}

fn count_found(filter: &BloomFilter, keys: &impl bloomgate_filter::Keys) -> usize {
    let mut found = vec![false; keys.key_count()];
    filter.contains_many(keys, &mut found);
    found.into_iter().filter(|&found| found).count()
}

fn filled(capacity: u64, error_rate: f64, keys: Range<u64>) -> BloomFilter {
    let mut filter = BloomFilter::new(capacity, error_rate).unwrap();
    filter.insert_many(&numbers(keys)).unwrap();
    filter
}

fn file_bytes(filter: &BloomFilter) -> Vec<u8> {
    let mut bytes = Vec::new();
    filter.write_to(&mut bytes).unwrap();
    bytes
}
