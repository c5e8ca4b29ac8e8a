//! A filter filled to its capacity for real, and then questioned.

use std::ops::Range;
use std::thread;
use std::time::Instant;

use bloomgate_filter::{BloomFilter, Error, SharedFilter};

const BATCH: u64 = 1 << 16;
/// The most keys, present or absent, to look up.
const SAMPLE: u64 = 100_000_000;

#[derive(clap::Args)]
pub struct Options {
    /// The capacity, and how many keys go in.
    keys: u64,
    /// The error rate to ask for.
    error_rate: f64,
}

/// `user` and a 12-digit counter: keys that differ in few bits are the hard case for a hash.
fn user_keys(numbers: Range<u64>, step: u64, endings: &[[u8; 4]], keys: &mut Vec<[u8; 16]>) {
    keys.clear();
    keys.extend(numbers.map(|index| {
        let number = index * step;
        let digits = |scale: u64| endings[(number / scale % 10_000) as usize];
        let key = [*b"user", digits(100_000_000), digits(10_000), digits(1)];
        <[u8; 16]>::try_from(key.as_flattened()).expect("four times four bytes")
    }));
}

/// Calls `work` on all cores with the keys numbered `step` times each of `numbers`, and sums.
fn on_all_cores(
    numbers: Range<u64>,
    step: u64,
    work: impl Fn(&[[u8; 16]]) -> Result<u64, Error> + Sync,
) -> anyhow::Result<u64> {
    let four_digits =
        |number: u32| [1000, 100, 10, 1].map(|scale| b'0' + (number / scale % 10) as u8);
    let endings: Vec<_> = (0..10_000).map(four_digits).collect();
    let cores = thread::available_parallelism()?.get();
    let share = |core| {
        let mut keys = Vec::new();
        let starts = numbers.clone().step_by(BATCH as usize).skip(core).step_by(cores);
        starts
            .map(|start| {
                user_keys(start..numbers.end.min(start + BATCH), step, &endings, &mut keys);
                work(&keys)
            })
            .sum::<Result<u64, Error>>()
    };
    thread::scope(|scope| {
        let workers: Vec<_> = (0..cores).map(|core| scope.spawn(move || share(core))).collect();
        workers.into_iter().map(|worker| Ok(worker.join().expect("no worker panics")?)).sum()
    })
}

pub fn run(&Options { keys, error_rate }: &Options) -> anyhow::Result<()> {
    let started = Instant::now();
    let filter = SharedFilter::from(BloomFilter::new(keys, error_rate)?);
    on_all_cores(0..keys, 1, |batch| filter.insert_many(batch))?;
    let seconds = started.elapsed().as_secs_f64();

    let count_found = |batch: &[[u8; 16]]| {
        let mut found = vec![false; batch.len()];
        filter.contains_many(batch, &mut found);
        Ok(found.into_iter().map(u64::from).sum())
    };
    let sample = keys.min(SAMPLE);
    let lost = sample - on_all_cores(0..sample, keys / sample, count_found)?;
    let measured = on_all_cores(keys..keys + SAMPLE, 1, count_found)? as f64 / SAMPLE as f64;
    let stats = filter.stats();
    println!(
        r#"{{"seconds": {seconds}, "bytes": {}, "layers": {}, "sample": {sample}, "lost": {lost}, "absent": {SAMPLE}, "measured": {measured}, "estimated": {}, "estimated_keys": {}}}"#,
        stats.bytes, stats.layers, stats.estimated_error_rate, stats.estimated_keys
    );
    Ok(())
}
