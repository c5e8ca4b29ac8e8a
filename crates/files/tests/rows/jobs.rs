//! `Dedup` and `Join` against a plain set, in memory and spilled in each way.

use std::collections::HashSet;
use std::fs;
use std::io::Read;
use std::num::NonZeroUsize;
use std::path::Path;

use bloomgate_files::{Approx, Column, Dedup, Error, Join, Plan, State, Target};
use bloomgate_keys::Rule;
use fastrand::Rng;
use tempfile::tempdir;

use crate::support::gzip;

const HEADER: &str = "a,b,row\n";
const TINY: Option<u64> = Some(64 << 10);

/// A row's key, and its text.
type Row = ((String, String), String);

/// The two key columns share their letters, so that many keys differ only in where they are cut.
fn rows(random: &mut Rng, count: usize, keys: u32) -> Vec<Row> {
    let row = |number: usize| {
        let key = random.u32(..keys);
        let long = if key.is_multiple_of(97) { "x".repeat(300) } else { String::new() };
        let word = match key % 50 {
            0 => String::new(),
            1 => format!("{}\n한,\"{long}.", key / 200),
            _ => format!("{}한글{long}", key / 4),
        };
        let cut = word.char_indices().nth(key as usize % 4).map_or(0, |(at, _)| at);
        let (a, b) = word.split_at(cut);
        let [left, right] =
            [a, b].map(|cell| match cell.contains(['\n', ',', '"']) || random.bool() {
                true => format!("\"{}\"", cell.replace('"', "\"\"")),
                false => cell.into(),
            });
        ((a.into(), b.into()), format!("{left},{right},{number}\n"))
    };
    (0..count).map(row).collect()
}

fn table<'a>(rows: impl IntoIterator<Item = &'a Row>) -> String {
    rows.into_iter().fold(HEADER.into(), |text, (_, row)| text + row)
}

fn is_empty((a, b): &(String, String)) -> bool {
    a.is_empty() && b.is_empty()
}

/// The rows in two files, one of them compressed, read in small blocks.
fn plan(random: &mut Rng, folder: &Path, name: &str, rows: &[Row]) -> Plan {
    let (first, second) = rows.split_at(random.usize(..=rows.len()));
    let paths = [format!("{name}.csv"), format!("{name}.csv.gz")].map(|name| folder.join(name));
    fs::write(&paths[0], table(first)).unwrap();
    fs::write(&paths[1], gzip(table(second).as_bytes())).unwrap();
    let mut plan = Plan::new(paths, Rule::Exact);
    plan.columns = vec![Column::from("a"), Column::from("b")];
    plan.threads = NonZeroUsize::new(random.usize(1..5));
    plan.block_bytes = NonZeroUsize::new(random.usize(500..9_000));
    plan
}

/// What a job writes. Between two pipes it may not wait for the end of its input, and spills in its other way.
fn written<T>(
    mut rows: Plan,
    is_piped: bool,
    job: impl FnOnce(Plan, &Target) -> Result<T, Error>,
) -> (String, T) {
    let folder = tempdir().unwrap();
    if !is_piped || !cfg!(target_os = "linux") {
        let path = folder.path().join("output");
        let done = job(rows, &Target::Path(path.clone())).unwrap();
        return (fs::read_to_string(path).unwrap(), done);
    }
    let [input, output] = ["input.csv", "output"].map(|name| folder.path().join(name));
    assert!(
        std::process::Command::new("mkfifo").args([&input, &output]).status().unwrap().success()
    );
    let first = fs::read(std::mem::replace(&mut rows.inputs[0], input.clone())).unwrap();
    let target = Target::Path(output.clone());
    std::thread::spawn(move || fs::write(input, first).unwrap());
    let reader = std::thread::spawn(move || {
        let mut text = String::new();
        fs::File::open(output).unwrap().read_to_string(&mut text).map(|_| text).unwrap()
    });
    let done = job(rows, &target).unwrap();
    (reader.join().unwrap(), done)
}

const WAYS: [(Option<u64>, bool); 4] = [(None, false), (None, true), (TINY, false), (TINY, true)];

#[test]
fn dedup_keeps_the_first_row_of_each_key() {
    for (seed, (memory, is_piped)) in (0..12).zip(WAYS.into_iter().cycle()) {
        let (mut random, folder, mut seen) =
            (Rng::with_seed(seed), tempdir().unwrap(), HashSet::new());
        let rows = rows(&mut random, 20_000, 8_000 << (seed / 4));
        let expected = table(rows.iter().filter(|(key, _)| is_empty(key) || seen.insert(key)));
        let (text, done) =
            written(plan(&mut random, folder.path(), "rows", &rows), is_piped, |rows, target| {
                let mut job = Dedup::new(rows);
                job.memory = memory;
                job.run(None, target, |_| {})
            });
        assert!(text == expected, "seed {seed}");
        assert_eq!(done.spilled, memory.is_some());
        assert_eq!(
            done.written as usize,
            seen.len() + rows.iter().filter(|row| is_empty(&row.0)).count()
        );
    }
}

#[test]
fn a_state_carries_keys_from_run_to_run() {
    for approx in [None, Some(Approx { error_rate: Some(1e-10), capacity: Some(100) })] {
        let (mut random, folder, mut seen) =
            (Rng::with_seed(5), tempdir().unwrap(), HashSet::new());
        // A small run after a large one looks its keys up in the state, and does not read it whole.
        let counts = [3_000, 120_000, 10, 500, 0, 9_000, 200, 4_000, 40, 700];
        for (count, (memory, is_piped)) in counts.into_iter().zip(WAYS.into_iter().cycle()) {
            let rows = rows(&mut random, count, 300_000);
            let expected =
                table(rows.iter().filter(|(key, _)| is_empty(key) || seen.insert(key.clone())));
            let (text, _) = written(
                plan(&mut random, folder.path(), "rows", &rows),
                is_piped,
                |rows, target| {
                    let mut job = Dedup::new(rows);
                    (job.memory, job.approx) = (memory.filter(|_| approx.is_none()), approx);
                    job.run(Some(&mut State::open(folder.path().join("state"))?), target, |_| {})
                },
            );
            assert!(text == expected, "{count} rows, {approx:?}");
        }
    }
}

#[test]
fn join_keeps_the_rows_that_a_set_would() {
    for (seed, (memory, is_piped)) in (0..8).zip(WAYS.into_iter().cycle()) {
        let (mut random, folder, anti) = (Rng::with_seed(seed), tempdir().unwrap(), seed >= 4);
        let (rows, keys) = (rows(&mut random, 20_000, 40_000), rows(&mut random, 12_000, 40_000));
        let set: HashSet<_> =
            keys.iter().map(|(key, _)| key).filter(|key| !is_empty(key)).collect();
        let keys = plan(&mut random, folder.path(), "keys", &keys);
        let (text, done) =
            written(plan(&mut random, folder.path(), "rows", &rows), is_piped, |rows, target| {
                Join { rows, keys, anti, memory }.run(target, |_| {})
            });
        assert!(
            text == table(rows.iter().filter(|(key, _)| set.contains(key) != anti)),
            "seed {seed}"
        );
        let matching = rows.iter().filter(|(key, _)| set.contains(key)).count() as u64;
        assert_eq!((done.confirmed, done.spilled), (matching, memory.is_some()));
        assert!(
            (matching..if memory.is_some() { 20_001 } else { matching + 300 })
                .contains(&done.passed)
        );
    }
}
