//! Databases for tests to work in, and bloomgate in front of them.

mod connection;
mod db;
mod gate;
mod instance;

use std::io::Write;
use std::time::{Duration, Instant};

pub use self::{connection::Connection, db::Db, instance::Instance};

/// Long enough for anything that is bound to happen, on a machine that is very busy.
pub const PATIENCE: Duration = Duration::from_secs(90);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Engine {
    Sqlite,
    Postgres,
    /// PostgreSQL behind PgBouncer in transaction mode, for bloomgate and the application alike.
    PgBouncer,
    MySql,
    MariaDb,
}

impl Engine {
    pub fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }

    /// Chooses by dialect.
    pub fn pick<T>(self, sqlite: T, postgres: T, mysql: T) -> T {
        match self {
            Self::Sqlite => sqlite,
            Self::Postgres | Self::PgBouncer => postgres,
            Self::MySql | Self::MariaDb => mysql,
        }
    }

    /// Runs a test, unless it needs a server and no folder has been given for servers.
    pub fn run(self, test: fn(Self)) {
        if self == Self::Sqlite || instance::folder_for_servers().is_some() {
            return test(self);
        }
        static SAID: std::sync::Once = std::sync::Once::new();
        SAID.call_once(|| {
            say("skipped: PostgreSQL, PgBouncer, MySQL and MariaDB; scripts/test runs them")
        });
    }
}

/// Prints past the capture of a test's output.
#[expect(clippy::explicit_write, reason = "`eprintln!` is captured")]
pub fn say(sentence: &str) {
    writeln!(std::io::stderr(), "{sentence}").unwrap();
}

/// Makes the tests `function::engine` of each `fn(Engine)`: `tests!(all: a, b)`, `tests!(servers: a)`
/// or `tests!([mysql, mariadb]: a)`.
macro_rules! tests {
    (all: $($test:ident),+ $(,)?) => { tests!([sqlite, postgres, pgbouncer, mysql, mariadb]: $($test),+); };
    (servers: $($test:ident),+ $(,)?) => { tests!([postgres, pgbouncer, mysql, mariadb]: $($test),+); };
    (@engine sqlite) => { crate::harness::Engine::Sqlite };
    (@engine postgres) => { crate::harness::Engine::Postgres };
    (@engine pgbouncer) => { crate::harness::Engine::PgBouncer };
    (@engine mysql) => { crate::harness::Engine::MySql };
    (@engine mariadb) => { crate::harness::Engine::MariaDb };
    (@module $test:ident [$($engine:ident),+]) => {
        mod $test {
            $(#[test]
            fn $engine() {
                tests!(@engine $engine).run(super::$test);
            })+
        }
    };
    ($engines:tt: $($test:ident),+ $(,)?) => { $(tests!(@module $test $engines);)+ };
}

/// Waits out the second that bloomgate has to notice a change to the table's definition.
pub fn after_the_limit() {
    std::thread::sleep(Duration::from_secs(1));
}

/// Tries again until the attempt succeeds. Its last error explains a failure.
#[track_caller]
pub fn eventually<T>(mut attempt: impl FnMut() -> Result<T, String>) -> T {
    let started = Instant::now();
    loop {
        match attempt() {
            Ok(value) => return value,
            Err(error) => assert!(started.elapsed() < PATIENCE, "waited in vain: {error}"),
        }
        std::thread::sleep(Duration::from_millis(50));
    }
}
