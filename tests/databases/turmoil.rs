//! Once a row's commit has returned, no later check calls its value available, whatever else goes on.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Mutex, RwLock};
use std::thread::{self, sleep};
use std::time::Duration;

use serde_json::json;

use crate::bypasses;
use crate::harness::{Connection, Db, Engine, after_the_limit, eventually};
use crate::site::{Server, Site, USERNAMES, names};

tests!(all: a_million_checks_miss_no_commit);

/// Checks of committed names that must have gone through the filter. The database is never wrong.
const CHECKS: usize = 1_000_000;
const BATCH: usize = 2000;

#[derive(Clone, Copy)]
enum Writer {
    Prompt,
    Late,
    RollingBack,
    Renaming,
    Bulk,
}

const WRITERS: [Writer; 6] = [
    Writer::Prompt,
    Writer::Late,
    Writer::Late,
    Writer::RollingBack,
    Writer::Renaming,
    Writer::Bulk,
];

/// The names whose commits have returned. None of them is ever renamed or deleted.
#[derive(Default)]
struct Ledger {
    names: Vec<String>,
    /// Set during a bypass and the second after it: only so many of the names may be checked.
    embargo: Option<usize>,
}

struct Run<'a> {
    db: &'a Db,
    server: RwLock<Option<Server>>,
    ledger: Mutex<Ledger>,
    /// Writers hold this through each transaction, so that a migration can stop them.
    writing: RwLock<()>,
    commits: [AtomicUsize; WRITERS.len()],
    through_the_filter: AtomicUsize,
    through_the_database: AtomicUsize,
    is_over: AtomicBool,
}

/// Ends the run when one of its threads ends, as it does on a failure.
struct Ending<'a>(&'a AtomicBool);

impl Drop for Ending<'_> {
    fn drop(&mut self) {
        self.0.store(true, SeqCst);
    }
}

fn a_million_checks_miss_no_commit(engine: Engine) {
    let db = Db::private(engine, &[]);
    if engine == Engine::Sqlite {
        db.column("PRAGMA journal_mode = WAL");
    }
    db.create("users");
    let early = names("early", BATCH);
    db.insert(&early);
    let site = Site::attached(&db);
    let run = &Run {
        db: &db,
        server: RwLock::new(Some(site.serve())),
        ledger: Mutex::new(Ledger { names: early, embargo: None }),
        writing: RwLock::default(),
        commits: Default::default(),
        through_the_filter: AtomicUsize::new(0),
        through_the_database: AtomicUsize::new(0),
        is_over: AtomicBool::new(false),
    };
    thread::scope(|scope| {
        let _ending = Ending(&run.is_over);
        for number in 0..WRITERS.len() {
            scope.spawn(move || run.write(number));
        }
        scope.spawn(|| run.sweep());
        run.disturb(&site);
    });

    let (filter, database) =
        (run.through_the_filter.load(SeqCst), run.through_the_database.load(SeqCst));
    assert!(filter >= CHECKS && filter > database, "{filter} by the filter, {database} without");
    let server = run.server.write().unwrap().take().unwrap();
    server.assert_all(&run.ledger.lock().unwrap().names, "taken");
    server.assert_all(&names("undone3x", run.commits[3].load(SeqCst)), "available");
}

impl Run<'_> {
    /// Makes trouble, with a share of the checks after each kind.
    fn disturb(&self, site: &Site) {
        let (db, bypasses) = (self.db, bypasses::of(self.db.engine));
        let kill_bloomgate = |meanwhile: &dyn Fn()| {
            // Nobody asks meanwhile, because the old port may go to another test's server.
            drop(self.server.write().unwrap().take());
            meanwhile();
            *self.server.write().unwrap() = Some(site.serve());
        };
        let mut troubles: Vec<Box<dyn Fn()>> = vec![Box::new(|| ())];
        troubles.push(Box::new(|| kill_bloomgate(&|| sleep(Duration::from_millis(300)))));
        if db.engine != Engine::Sqlite {
            troubles.push(Box::new(|| db.instance().backend().restart()));
            troubles.push(Box::new(|| kill_bloomgate(&|| db.instance().restart())));
        }
        for (number, bypass) in bypasses.iter().enumerate() {
            troubles.push(Box::new(move || {
                self.migrate(site, *bypass, names(&format!("slipped{number}x"), 20))
            }));
        }
        troubles.push(Box::new(|| {
            kill_bloomgate(&|| std::fs::remove_dir_all(site.path("bloomgate-data")).unwrap())
        }));
        for trouble in &troubles {
            trouble();
            self.server.read().unwrap().as_ref().unwrap().wait_for("ready");
            self.go_on(CHECKS.div_ceil(troubles.len()), &self.through_the_filter);
        }
    }

    fn migrate(&self, site: &Site, bypass: bypasses::Bypass, slipped: Vec<String>) {
        let stopped = self.writing.write().unwrap();
        let mut ledger = self.ledger.lock().unwrap();
        ledger.embargo = Some(ledger.names.len());
        drop(ledger);
        bypass(self.db, &slipped);
        self.ledger.lock().unwrap().names.extend_from_slice(&slipped);
        drop(stopped);
        after_the_limit();
        self.ledger.lock().unwrap().embargo = None;
        eventually(|| self.check(&slipped, true).ok_or("no answer".into()));
        self.go_on(0, &self.through_the_database);
        site.attach(&self.db.url, "users", "username", &[]).succeeded();
    }

    /// Waits for so many more checks, and for every writer to have been through twice.
    fn go_on(&self, checks: usize, counter: &AtomicUsize) {
        let commits = self.commits.iter().map(|commits| (commits, 2));
        let goals: Vec<_> = commits
            .chain([(counter, checks)])
            .map(|(count, more)| (count, count.load(SeqCst) + more))
            .collect();
        for (count, goal) in goals {
            eventually(|| {
                assert!(!self.is_over.load(SeqCst), "another thread has failed");
                let count = count.load(SeqCst);
                if count >= goal { Ok(()) } else { Err(format!("stuck at {count} of {goal}")) }
            });
        }
    }

    fn write(&self, number: usize) {
        let _ending = Ending(&self.is_over);
        let mut connection = self.db.connect();
        for turn in (0..).take_while(|_| !self.is_over.load(SeqCst)) {
            let writing = self.writing.read().unwrap();
            let written =
                self.transact(&mut connection, WRITERS[number], &format!("{number}x{turn}"), turn);
            drop(writing);
            match written {
                Ok(names) => {
                    self.commits[number].fetch_add(1, SeqCst);
                    let mut ledger = self.ledger.lock().unwrap();
                    ledger.names.extend_from_slice(&names);
                    if ledger.embargo.is_none() {
                        drop(ledger);
                        self.check(&names, true);
                    }
                }
                Err(error) => {
                    let is_about_locks = ["deadlock", "lock wait", "locked"]
                        .iter()
                        .any(|word| error.to_lowercase().contains(word));
                    assert!(!is_about_locks, "a writer was held up: {error}");
                    connection = self.db.connect();
                }
            }
            sleep(Duration::from_millis(if matches!(WRITERS[number], Writer::Bulk) {
                400
            } else {
                30
            }));
        }
    }

    /// Gives the names that are now in the table for good.
    fn transact(
        &self,
        connection: &mut Connection,
        writer: Writer,
        tag: &str,
        turn: u64,
    ) -> Result<Vec<String>, String> {
        let engine = self.db.engine;
        let insert = |name: &str| self.db.insertion("users", &[name]);
        let begin = engine.pick("BEGIN IMMEDIATE", "BEGIN", "BEGIN");
        // SQLite has one writer at a time, so there a long pause would only starve the others.
        let dawdle = || sleep(Duration::from_millis(turn * 37 % engine.pick(10, 400, 400)));
        let name = format!("user{tag}");
        match writer {
            Writer::Prompt => connection.try_run(&insert(&name))?,
            Writer::Late => {
                // As a logical replication worker writes, which ordinary triggers do not see.
                let role = engine.pick("", "SET LOCAL session_replication_role = replica;", "");
                connection.try_run(&format!("{begin}; {role} {}", insert(&name)))?;
                dawdle();
                connection.try_run("COMMIT")?;
            }
            Writer::RollingBack => {
                connection.try_run(&format!(
                    "{begin}; SAVEPOINT s; {}",
                    insert(&format!("undone{tag}"))
                ))?;
                dawdle();
                if turn.is_multiple_of(2) {
                    return connection.try_run("ROLLBACK").map(|()| Vec::new());
                }
                connection.try_run(&format!("ROLLBACK TO s; {}; COMMIT", insert(&name)))?;
            }
            Writer::Renaming => {
                connection.try_run(&insert(&format!("old{tag}")))?;
                connection.try_run(&format!(
                    "UPDATE users SET username = '{name}' WHERE username = 'old{tag}'"
                ))?;
            }
            Writer::Bulk => {
                let names = names(&format!("{name}x"), 300);
                return connection.bulk_load(&names).map(|()| names);
            }
        }
        Ok(vec![name])
    }

    /// Checks every new name as soon as it may, and older ones to fill each batch.
    fn sweep(&self) {
        let _ending = Ending(&self.is_over);
        let (mut newest, mut older) = (0, 0);
        for turn in (0u64..).take_while(|_| !self.is_over.load(SeqCst)) {
            let ledger = self.ledger.lock().unwrap();
            let names = &ledger.names[..ledger.embargo.unwrap_or(ledger.names.len())];
            let mut batch = names[newest..names.len().min(newest + BATCH)].to_vec();
            let reached = newest + batch.len();
            while batch.len() < BATCH {
                older = (older + 1) % names.len();
                batch.push(names[older].clone());
            }
            drop(ledger);
            // It is the filter that could miss, so most batches spare the database the confirming.
            let outcome = self.check(&batch, turn.is_multiple_of(16));
            newest = if outcome.is_some() { reached } else { newest };
            if outcome != Some(true) {
                sleep(Duration::from_millis(400));
            }
        }
    }

    /// Fails if a name is available. Says whether the filter was in use, unless there was no answer.
    fn check(&self, names: &[String], confirm: bool) -> Option<bool> {
        // The answers to unused names show who is answering.
        let ids: Vec<_> =
            names.iter().map(String::as_str).chain(["?a", "?b", "?c", "?d"]).collect();
        let body = json!({ "ids": ids, "confirm": confirm }).to_string();
        let server = self.server.read().unwrap();
        let path = format!("{USERNAMES}/check");
        let (status, _, text) =
            server.as_ref()?.send_for_text("POST", &path, &[], body.as_bytes()).unwrap();
        if status == 503 {
            return None;
        }
        // Searching the text takes a fraction of the time that parsing it would, in a debug build.
        let (committed, unused) =
            text.split_at(text.rfind("\"?a\"").unwrap_or_else(|| panic!("{status}: {text}")));
        if committed.contains("\"available\"") || committed.contains("\"invalid\"") {
            let wrong: Vec<_> = committed
                .split('{')
                .filter(|result| !result.contains("taken\""))
                .take(12)
                .collect();
            panic!("committed names are not taken: {wrong:?}");
        }
        let by_filter = unused.contains("\"filter\"");
        if by_filter { &self.through_the_filter } else { &self.through_the_database }
            .fetch_add(names.len(), SeqCst);
        Some(by_filter)
    }
}
