//! bloomgate's side of a test: attaching, and what its server says.

use serde::Serialize;
use serde_json::{Value, json};

use super::{Db, PATIENCE, eventually};
use crate::site::{BINARY, Client, Server, Site, USERNAMES, names};

/// The registry of every test.
const NAME: &str = "usernames";

/// What a command did. `said` is both of its streams.
#[derive(Debug)]
pub struct Outcome {
    pub code: Option<i32>,
    pub stdout: String,
    pub said: String,
}

impl Outcome {
    #[track_caller]
    pub fn succeeded(self) -> Self {
        assert_eq!(self.code, Some(0), "{}", self.said);
        self
    }

    /// The command must have failed with all of these words in any letter case. `a|b` is either.
    #[track_caller]
    pub fn failed(self, words: &[&str]) -> Self {
        assert_eq!(self.code, Some(2), "{}", self.said);
        let said = self.said.to_lowercase();
        for word in words {
            assert!(
                word.split('|').any(|word| said.contains(&word.to_lowercase())),
                "no {word:?} in: {}",
                self.said
            );
        }
        self
    }
}

impl Site {
    /// A site that is attached to `users (username)`.
    #[track_caller]
    pub fn attached(db: &Db) -> Self {
        let site = Self::new();
        site.attach(&db.url, "users", "username", &[]).succeeded();
        site
    }

    pub fn attach(&self, url: &str, table: &str, column: &str, more: &[&str]) -> Outcome {
        let arguments = ["attach", NAME, "--database", url, "--table", table, "--column", column];
        self.outcome(&[&arguments, more].concat())
    }

    pub fn detach(&self) -> Outcome {
        self.outcome(&["detach", NAME])
    }

    /// Runs a command, which must show no password: every one in these tests ends in `-secret`.
    pub fn outcome(&self, arguments: &[&str]) -> Outcome {
        // A server that should have refused to start would never end.
        let limit = PATIENCE.as_secs().to_string();
        let output = self.program("timeout", &[&limit, BINARY]).args(arguments).output().unwrap();
        let stdout = String::from_utf8(output.stdout).unwrap();
        let said = format!("{stdout}{}", String::from_utf8(output.stderr).unwrap());
        assert!(!said.contains("-secret"), "a password is shown: {said}");
        Outcome { code: output.status.code(), stdout, said }
    }

    /// Writes the configuration: the registry, with these lines.
    pub fn configure(&self, lines: &str) -> &Self {
        self.write("bloomgate.toml", format!("[registries.{NAME}]\n{lines}\n"))
    }

    /// Serves, and waits for the filter.
    #[track_caller]
    pub fn serve_ready(&self) -> Server {
        let server = self.serve();
        server.wait_for("ready");
        server
    }
}

impl Client {
    pub fn stats(&self) -> Value {
        self.get(USERNAMES).json
    }

    /// The HTTP status of a check.
    pub fn check_code(&self, id: &str) -> u16 {
        self.post("check", json!({ "ids": [id] })).status
    }

    /// Waits for a state (`a|b` is either), and gives the statistics.
    #[track_caller]
    pub fn wait_for(&self, states: &str) -> Value {
        eventually(|| {
            let stats = self.stats();
            let is_there = states.split('|').any(|state| stats["state"] == state);
            if is_there { Ok(stats) } else { Err(format!("not {states}: {stats}")) }
        })
    }

    /// Each ID's result. The IDs go in one request with some hundred others, because a small request may
    /// pass the filter by when the machine is busy.
    #[track_caller]
    pub fn results(&self, ids: &[impl Serialize]) -> Vec<Value> {
        let mut batch = json!(ids);
        batch.as_array_mut().unwrap().extend(names("", 101).into_iter().map(Value::from));
        let mut reply = self.post("check", json!({ "ids": batch }));
        assert_eq!(reply.status, 200, "{reply:?}");
        reply.json["results"].as_array_mut().unwrap().drain(..ids.len()).collect()
    }

    /// Each `(id, status)` must hold, asked alone and together.
    #[track_caller]
    pub fn expect(&self, expected: &[(&str, &str)]) {
        let ids: Vec<_> = expected.iter().map(|&(id, _)| id).collect();
        for (&(id, status), result) in expected.iter().zip(self.results(&ids)) {
            assert_eq!(result["status"], status, "{result}");
            let alone = self.post("check", json!({ "ids": [id] }));
            assert_eq!(alone.json["results"][0]["status"], status, "{alone:?}");
        }
    }

    /// The IDs must all be available, and 98% of them by the filter alone.
    #[track_caller]
    pub fn assert_filtered(&self, unused: &[String]) {
        let results = self.results(unused);
        assert_eq!(results.iter().find(|result| result["status"] != "available"), None);
        let filtered = results.iter().filter(|result| result["decided_by"] == "filter").count();
        assert!(
            filtered * 100 >= unused.len() * 98,
            "the filter decided {filtered} of {}: {}",
            unused.len(),
            self.stats()
        );
    }
}
