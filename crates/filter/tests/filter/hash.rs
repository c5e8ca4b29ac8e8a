//! The hash behaves as a random function would.

use bloomgate_filter::KeyHasher;

use crate::hard_keys::{FAMILIES, hashes};

fn collisions(mut values: Vec<u64>) -> f64 {
    values.sort_unstable();
    values.windows(2).filter(|pair| pair[0] == pair[1]).count() as f64
}

fn assert_collides_by_chance(hashes: &[u64], case: &str) {
    assert_eq!(collisions(hashes.to_vec()), 0.0, "{case}");
    let expected = (hashes.len() as f64).powi(2) / 2.0 / f64::from(1 << 28);
    for shift in [0, 18, 36] {
        let found = collisions(hashes.iter().map(|hash| hash >> shift & ((1 << 28) - 1)).collect());
        assert!(
            found < expected + 5.0 * expected.sqrt(),
            "{case}, from bit {shift}: {found} for {expected}"
        );
    }
}

#[test]
fn hard_keys_collide_only_by_chance() {
    for (name, family) in FAMILIES {
        assert_collides_by_chance(&hashes(family, 0..500_000, 0), name);
    }
}

#[test]
fn keys_with_two_bits_set_collide_only_by_chance() {
    let (hasher, mut hashes) = (KeyHasher::new(0), Vec::new());
    for length in [8, 32, 64, 140] {
        for high in 0..8 * length {
            for low in 0..=high {
                let mut key = [0_u8; 140];
                key[high / 8] |= 1 << (high % 8);
                key[low / 8] |= 1 << (low % 8);
                hashes.push(hasher.hash(&key[..length]));
            }
        }
    }
    assert_collides_by_chance(&hashes, "two bits");
}

#[test]
fn seed_length_and_data_do_not_cancel() {
    let mut hashes = Vec::new();
    for hasher in (0..64).chain((6..64).map(|bit| 1 << bit)).map(KeyHasher::new) {
        for first in 0..64 {
            let mut key = [0; 64];
            key[0] = first;
            hashes.extend((1..=64).map(|length| hasher.hash(&key[..length])));
        }
    }
    assert_collides_by_chance(&hashes, "seeds and lengths");
}

#[test]
fn every_bit_of_a_key_flips_every_bit_of_its_hash() {
    const TRIALS: u32 = 2000;
    let (hasher, mut random) = (KeyHasher::new(0), fastrand::Rng::with_seed(1));
    for length in [3, 8, 20, 36, 130] {
        let mut key = vec![0; length];
        for bit in 0..8 * length {
            let mut flips = [0_u32; 64];
            for _ in 0..TRIALS {
                random.fill(&mut key);
                let before = hasher.hash(&key);
                key[bit / 8] ^= 1 << (bit % 8);
                let change = before ^ hasher.hash(&key);
                (0..64).for_each(|output| flips[output] += (change >> output & 1) as u32);
            }
            // Six standard deviations.
            assert!(
                flips.iter().all(|flips| flips.abs_diff(TRIALS / 2) < 135),
                "{length}, {bit}: {flips:?}"
            );
        }
    }
}
