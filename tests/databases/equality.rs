//! A value is taken exactly when the UNIQUE index would refuse it.

use std::collections::HashMap;
use std::path::Path;

use serde_json::Value;

use crate::harness::{Db, Engine, say};
use crate::site::{Server, Site};

tests!(all: every_recorded_pair_gets_its_verdict, the_filter_decides_unused_ascii_and_hangul_names);

/// The set-ups for which no filter is promised. All others must be `ready`.
const MAY_BE_BYPASSED: [&str; 4] =
    ["icu_level2", "utf8mb4_0900_as_cs", "prefix8", "string_affinity"];

struct Pair {
    stored: String,
    asked: String,
    equal: bool,
}

/// Rows that can be in the table together, and the pairs that they settle.
#[derive(Default)]
struct Round {
    rows: Vec<String>,
    pairs: Vec<Pair>,
}

fn every_recorded_pair_gets_its_verdict(engine: Engine) {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../shared/data/equality");
    let Ok(table) = std::fs::read_to_string(folder.join("pairs.tsv")) else {
        return say(&format!("skipped: there is no {}", folder.display()));
    };
    let setups: Value =
        serde_json::from_slice(&std::fs::read(folder.join("setups.json")).unwrap()).unwrap();
    let family = engine.name().replace("pgbouncer", "postgres");
    let mut checked = 0;
    for (name, setup) in setups.as_object().unwrap() {
        let Some(kind) = name.strip_prefix(&format!("{family}/")) else { continue };
        let db = Db::new(engine);
        setup["ddl"].as_array().unwrap().iter().for_each(|ddl| db.run(ddl.as_str().unwrap()));
        let rows = table.lines().map(|line| line.split('\t').collect::<Vec<_>>());
        let text = |field| serde_json::from_str(field).unwrap();
        let pair =
            |row: Vec<_>| Pair { stored: text(row[1]), asked: text(row[2]), equal: row[3] == "1" };
        let mut pairs: Vec<_> = rows.filter(|row| row[0] == name).map(pair).collect();
        pairs.extend(reversed(&db, &pairs));

        let states = if MAY_BE_BYPASSED.contains(&kind) { "ready|bypassed" } else { "ready" };
        let rounds = rounds(&db, pairs);
        db.insert(&rounds[0].rows);
        let site = Site::attached(&db);
        // Each server starts without a snapshot, so that no bit of an earlier row can hide a miss.
        let serve = || {
            let _ = std::fs::remove_dir_all(site.path("bloomgate-data"));
            let server = site.serve();
            server.wait_for(states);
            server
        };
        for (number, round) in rounds.iter().enumerate() {
            if number > 0 {
                db.insert(&round.rows);
            }
            round.verify(&serve(), &format!("{name}, loaded"));
            db.run("DELETE FROM users");
            let server = serve();
            db.insert(&round.rows);
            round.verify(&server, &format!("{name}, from the log"));
            db.run("DELETE FROM users");
            checked += round.pairs.len();
        }
    }
    assert!(checked > 0, "pairs.tsv has nothing for {family}");
}

fn fits(db: &Db, value: &str) -> bool {
    db.try_run(&db.insertion("users", &[value])).is_ok()
}

/// The pairs the other way round: an odd stored value, and a plain query that the filter may answer.
/// A prefix keeps each pair clear of the rest, so the index is asked for its verdict again.
fn reversed(db: &Db, pairs: &[Pair]) -> Vec<Pair> {
    let reverse = |(number, pair): (usize, &Pair)| {
        let [stored, asked] =
            [&pair.asked, &pair.stored].map(|value| format!("q{number:02}{value}"));
        (asked.len() <= 20 && fits(db, &stored)).then(|| Pair {
            equal: !fits(db, &asked),
            stored,
            asked,
        })
    };
    let reversed = pairs.iter().enumerate().filter_map(reverse).collect();
    db.run("DELETE FROM users");
    reversed
}

/// Shares the pairs out so that no row bears on another pair's verdict. The index itself is the judge
/// of that: a query that must stay available holds its place in the table while the round is planned.
fn rounds(db: &Db, mut pairs: Vec<Pair>) -> Vec<Round> {
    let mut rounds = Vec::new();
    while !pairs.is_empty() {
        let (mut round, mut is_row) = (Round::default(), HashMap::new());
        let mut place = |value: &String, as_row: bool| {
            if !is_row.contains_key(value) && fits(db, value) {
                is_row.insert(value.clone(), as_row);
                round.rows.extend(as_row.then(|| value.clone()));
            }
            is_row.get(value) == Some(&as_row)
        };
        (round.pairs, pairs) = pairs.into_iter().partition(|pair| {
            place(&pair.stored, true) && (pair.equal || place(&pair.asked, false))
        });
        assert!(!round.pairs.is_empty(), "this server differs on {:?}", pairs[0].asked);
        db.run("DELETE FROM users");
        rounds.push(round);
    }
    rounds
}

impl Round {
    fn verify(&self, server: &Server, context: &str) {
        let asked: Vec<_> = self.pairs.iter().map(|pair| &pair.asked).collect();
        let wrong: Vec<_> = (self.pairs.iter().zip(server.results(&asked)))
            .filter(|(pair, result)| {
                result["status"] != if pair.equal { "taken" } else { "available" }
            })
            .map(|(pair, result)| format!("with {:?} stored: {result}", pair.stored))
            .collect();
        assert!(wrong.is_empty(), "{context}:\n{}", wrong.join("\n"));
    }
}

fn the_filter_decides_unused_ascii_and_hangul_names(engine: Engine) {
    let plain = "CREATE TABLE users (username varchar(64) UNIQUE)";
    let lower = "CREATE TABLE users (username text); CREATE UNIQUE INDEX lowered ON users (lower(username))";
    let nocase = "CREATE TABLE users (username text UNIQUE COLLATE NOCASE)";
    let citext = "CREATE EXTENSION citext; CREATE TABLE users (username citext UNIQUE)";
    for ddl in engine.pick(&[plain, lower, nocase][..], &[plain, lower, citext], &[plain]) {
        let db = Db::new(engine);
        db.run(ddl);
        let taken: Vec<_> =
            (0..5000).flat_map(|number| [ascii(number * 2), hangul(number * 2)]).collect();
        db.insert(&taken);
        let site = Site::attached(&db);
        let server = site.serve_ready();
        for name in [ascii, hangul] {
            server
                .assert_filtered(&(0..3000).map(|number| name(number * 2 + 1)).collect::<Vec<_>>());
        }
        server.assert_all(&taken, "taken");
    }
}

fn ascii(number: u32) -> String {
    format!("Kim{number}_{}", char::from(b'!' + (number % 94) as u8))
}

fn hangul(number: u32) -> String {
    let syllable = |index: u32| char::from_u32(0xAC00 + index % 11_172).unwrap();
    format!("김{}{}", syllable(number), syllable(number * 7919))
}
