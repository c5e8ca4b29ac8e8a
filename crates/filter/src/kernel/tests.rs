//! One suite over every kernel that this CPU has.

use std::io::Write;

use fastrand::Rng;

use super::Kernel;
use crate::layer::{Grid, pattern};
use crate::stack::Stack;
use crate::{BloomFilter, KeyBuffer, KeyHasher, Plan, SharedFilter};

fn portable() -> &'static Kernel {
    Kernel::available().last().unwrap()
}

fn random_keys(random: &mut Rng, count: usize, longest: usize) -> KeyBuffer {
    let mut key = |_| (0..random.usize(..=longest)).map(|_| random.u8(..)).collect::<Vec<_>>();
    (0..count).map(&mut key).collect()
}

fn assert_hashes_agree(kernel: &'static Kernel, seed: u64, keys: &[&[u8]]) {
    let [ours, reference] = [kernel, portable()].map(|kernel| KeyHasher::with_kernel(seed, kernel));
    let mut batch = Vec::new();
    ours.hash_many(keys, &mut batch);
    assert_eq!(batch.len(), keys.len());
    for (key, batch) in keys.iter().zip(batch) {
        let expected = reference.hash(key);
        assert_eq!((ours.hash(key), batch), (expected, expected), "{} on {key:?}", kernel.name);
    }
}

#[test]
fn kernels_hash_alike() {
    let names: Vec<_> = Kernel::available().map(|kernel| kernel.name).collect();
    // Written past the test harness, which would hide it.
    writeln!(std::io::stderr(), "kernels under test: {}", names.join(", ")).unwrap();
    assert_eq!(names.contains(&"neon"), cfg!(target_arch = "aarch64"));

    let mut random = Rng::with_seed(1);
    for kernel in Kernel::available() {
        for longest in [0, 7, 31, 32, 33, 64, 65, 128, 129, 700] {
            for count in [0, 1, 8, 63, 64, 65, 129, 2000] {
                let keys = random_keys(&mut random, count, longest);
                assert_hashes_agree(kernel, random.u64(..), &keys.iter().collect::<Vec<_>>());
            }
        }
    }
}

#[cfg(unix)]
#[test]
fn kernels_stay_inside_the_pages_of_a_key() {
    const PAGE: usize = 1 << 16;
    let mut map = memmap2::MmapMut::map_anon(3 * PAGE).unwrap();
    Rng::with_seed(2).fill(&mut map);
    let base = map.as_mut_ptr();
    // SAFETY: the pages are this mapping's, and only the middle one is used from here on.
    let page = unsafe {
        for guard in [base, base.add(2 * PAGE)] {
            assert_eq!(libc::mprotect(guard.cast(), PAGE, libc::PROT_NONE), 0);
        }
        std::slice::from_raw_parts(base.add(PAGE), PAGE)
    };
    for kernel in Kernel::available() {
        for length in 0..300 {
            let (first, last) = (&page[..length], &page[PAGE - length..]);
            let dangling: &[u8] = &[];
            assert_hashes_agree(kernel, 0, &[first, last, last, first, last, last, last, last]);
            assert_hashes_agree(kernel, 0, &[first, &page[PAGE - 1..], &page[PAGE..], dangling]);
        }
    }
}

fn bytes(filter: &BloomFilter) -> Vec<u8> {
    let mut bytes = Vec::new();
    filter.write_to(&mut bytes).unwrap();
    bytes
}

/// One probe and several, one region and many, growing and not.
#[test]
fn kernels_set_the_same_bits_and_answer_alike_singly_and_in_batches() {
    let mut random = Rng::with_seed(3);
    for (capacity, rate) in [(1, 0.5), (20_000, 0.01), (50, 0.01), (700, 1e-7), (1_100_000, 1e-6)] {
        let distinct = random_keys(&mut random, 20_000, 140);
        let keys: Vec<_> = (0..12_001).map(|_| distinct.get(random.usize(..10_000))).collect();
        let empty = |kernel| {
            let hasher = KeyHasher::with_kernel(7, kernel);
            BloomFilter { stack: Stack::new(Plan::new(capacity, rate).unwrap(), hasher).unwrap() }
        };
        let mut reference = empty(portable());
        let new: Vec<_> = keys.iter().map(|key| reference.insert(key).unwrap()).collect();
        let found: Vec<_> = distinct.iter().map(|key| reference.contains(key)).collect();
        let file = bytes(&reference);

        for kernel in Kernel::available() {
            let case = format!("{} at {capacity} and {rate}", kernel.name);
            let (mut single, mut batch) = (empty(kernel), empty(kernel));
            assert!(keys.iter().map(|key| single.insert(key).unwrap()).eq(new.clone()), "{case}");
            assert!(distinct.iter().map(|key| single.contains(key)).eq(found.clone()), "{case}");

            let mut flags = vec![true; keys.len()];
            for range in [0..3, 3..3, 3..100, 100..keys.len()] {
                let added = batch.insert_many_new(&keys[range.clone()], &mut flags[range.clone()]);
                assert_eq!(
                    added.unwrap(),
                    new[range].iter().map(|&new| u64::from(new)).sum::<u64>()
                );
            }
            assert!(flags == new, "{case}");
            flags.resize(distinct.len(), true);
            batch.contains_many(&distinct, &mut flags);
            assert!(flags == found, "{case}");
            assert!(bytes(&single) == file && bytes(&batch) == file, "{case}");
            assert_eq!(batch.stats(), reference.stats(), "{case}");

            let shared = SharedFilter::from(empty(kernel));
            assert_eq!(shared.insert_many(&keys).unwrap(), shared.keys_added(), "{case}");
            assert!(keys.iter().all(|key| shared.contains(key)), "{case}");
        }
    }
}

/// Writers on different stripes rely on this.
#[test]
fn a_keys_probes_stay_in_its_region() {
    let filter = BloomFilter::new(1_100_001, 1e-7).unwrap();
    let grid: Grid<'_> = filter.stack.first.grid();
    assert!(grid.probes > 1 && grid.lines.len().is_multiple_of(64));
    let mut random = Rng::with_seed(4);
    for region in 0..64 {
        let lines = grid.lines.chunks(grid.lines.len() / 64).nth(region as usize).unwrap();
        let inside = |probe| lines.as_ptr_range().contains(&std::ptr::from_ref(grid.line(probe)));
        for low in [0, u64::MAX, random.u64(..), random.u64(..)] {
            let hash = region << 58 | low >> 6;
            assert!(
                inside(hash)
                    && (1..grid.probes).all(|number| inside(grid.later_probe(hash, number)))
            );
        }
    }
}

/// In the largest filters, only a hash's low 32 bits are left to tell the keys of a line apart.
#[test]
fn patterns_of_one_line_are_independent() {
    let mut random = Rng::with_seed(5);
    let (mut passed, mut expected) = (0.0, 0.0);
    for _ in 0..2000 {
        let line = random.u64(..) << 32;
        let mut bits =
            || pattern(line | u64::from(random.u32(..))).to_le_bytes().map(|byte| 1 << (byte % 64));
        let mut words = [0_u64; 8];
        for _ in 0..50 {
            words.iter_mut().zip(bits()).for_each(|(word, bit): (_, u64)| *word |= bit);
        }
        expected +=
            5000.0 * words.iter().map(|word| f64::from(word.count_ones()) / 64.0).product::<f64>();
        let passes = |_: &u32| words.iter().zip(bits()).all(|(word, bit)| word & bit != 0);
        passed += (0..5000).filter(passes).count() as f64;
    }
    assert!((passed - expected).abs() < 4.0 * f64::sqrt(expected), "{passed} for {expected}");
}
