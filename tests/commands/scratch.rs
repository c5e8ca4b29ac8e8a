//! A directory to run commands in.

use std::fs;
use std::io::Write;
use std::ops::Range;
use std::path::PathBuf;
use std::process::{Child, Command, Output, Stdio};

use serde_json::Value;
use tempfile::TempDir;

pub struct Scratch(TempDir);

/// One line for each number.
pub fn keys(numbers: Range<u32>) -> String {
    numbers.map(|number| format!("user{number}\n")).collect()
}

pub fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

impl Scratch {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::write(self.path(name), contents).unwrap();
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    pub fn names(&self) -> Vec<String> {
        let entries = fs::read_dir(self.0.path()).unwrap();
        let mut names: Vec<_> =
            entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    /// Starts bloomgate with pipes for all three streams. Arguments are split at spaces.
    pub fn spawn(&self, arguments: &str) -> Child {
        Command::new(env!("CARGO_BIN_EXE_bloomgate"))
            .args(arguments.split(' '))
            .current_dir(self.0.path())
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap()
    }

    pub fn run(&self, arguments: &str, input: impl AsRef<[u8]>) -> Output {
        let mut child = self.spawn(arguments);
        let (mut stdin, input) = (child.stdin.take().unwrap(), input.as_ref());
        std::thread::scope(|scope| {
            // A command that fails need not read its input.
            scope.spawn(move || stdin.write_all(input));
            child.wait_with_output().unwrap()
        })
    }

    /// The stdout of a command that must exit with `code`.
    #[track_caller]
    pub fn exits(&self, code: i32, arguments: &str, input: impl AsRef<[u8]>) -> String {
        let output = self.run(arguments, input);
        assert_eq!(output.status.code(), Some(code), "{arguments}: {}", text(&output.stderr));
        text(&output.stdout)
    }

    #[track_caller]
    pub fn ok(&self, arguments: &str, input: impl AsRef<[u8]>) -> String {
        self.exits(0, arguments, input)
    }

    #[track_caller]
    pub fn json(&self, arguments: &str) -> Value {
        serde_json::from_str(&self.ok(&format!("{arguments} --json"), "")).unwrap()
    }

    /// Runs a command that must exit with 2, print no data, and name each of `causes`.
    #[track_caller]
    pub fn refuses(&self, arguments: &str, input: impl AsRef<[u8]>, causes: &[&str]) {
        let output = self.run(arguments, input);
        let message = text(&output.stderr);
        assert_eq!(
            (output.status.code(), &*text(&output.stdout)),
            (Some(2), ""),
            "{arguments}: {message}"
        );
        for cause in causes {
            assert!(message.contains(cause), "{arguments}: no {cause:?} in {message}");
        }
    }

    #[track_caller]
    pub fn assert_holds(&self, filter: &str, keys: &str) {
        assert_eq!(self.exits(1, &format!("check {filter} --invert --count"), keys), "0\n");
    }
}
