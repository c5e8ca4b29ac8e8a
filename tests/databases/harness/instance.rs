//! A database server, run by `scripts/database.py`.

use std::path::PathBuf;
use std::process::Command;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, OnceLock};

use super::Engine;

pub const SCRIPT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/scripts/database.py");

pub fn folder_for_servers() -> Option<PathBuf> {
    std::env::var_os("BLOOMGATE_TEST_SERVERS").map(PathBuf::from)
}

pub fn unique_name(prefix: &str) -> String {
    static COUNT: AtomicU32 = AtomicU32::new(0);
    format!("{prefix}_{}_{}", std::process::id(), COUNT.fetch_add(1, Ordering::Relaxed))
}

pub struct Instance {
    /// Holds `data` and `log`.
    pub folder: PathBuf,
    /// The URL of the database `app`, as a superuser.
    pub url: String,
    /// The PostgreSQL behind a PgBouncer.
    pub behind: Option<Arc<Instance>>,
}

impl Instance {
    /// A server of the caller's own, with options for its command line.
    pub fn start(engine: Engine, options: &[&str]) -> Arc<Self> {
        match engine {
            Engine::PgBouncer => Self::pool(Self::start(Engine::Postgres, options)),
            _ => Self::launch(engine, options, None),
        }
    }

    /// The server of all the tests that do it no harm. The script stops it after the last.
    pub fn shared(engine: Engine) -> Arc<Self> {
        static SHARED: [OnceLock<Arc<Instance>>; 5] = [const { OnceLock::new() }; 5];
        let start = || match engine {
            Engine::PgBouncer => Self::pool(Self::shared(Engine::Postgres)),
            Engine::Postgres => Self::start(engine, &["--fsync=off"]),
            _ => Self::start(engine, &[]),
        };
        SHARED[engine as usize].get_or_init(start).clone()
    }

    fn pool(behind: Arc<Self>) -> Arc<Self> {
        Self::launch(Engine::PgBouncer, &[behind.clone().folder.to_str().unwrap()], Some(behind))
    }

    fn launch(engine: Engine, options: &[&str], behind: Option<Arc<Self>>) -> Arc<Self> {
        let folder = folder_for_servers().unwrap().join(unique_name(&engine.name()));
        let url =
            script(Command::new(SCRIPT).args(["start", &engine.name()]).arg(&folder).args(options));
        Arc::new(Self { folder, url: url.trim().into(), behind })
    }

    /// The server that holds the data: this one, or the one behind it.
    pub fn backend(&self) -> &Self {
        self.behind.as_deref().unwrap_or(self)
    }

    pub fn kill(&self) {
        self.order("kill");
    }

    /// Starts it on the same port, and waits until it answers. A running one is killed first.
    pub fn restart(&self) {
        self.order("restart");
    }

    /// The same, with more options for this once.
    pub fn restart_with(&self, options: &[&str]) {
        script(Command::new(SCRIPT).arg("restart").arg(&self.folder).args(options));
    }

    pub fn port(&self) -> u16 {
        self.url.rsplit([':', '/']).nth(1).unwrap().parse().unwrap()
    }

    pub fn run_script(&self, database: &str, text: &str) {
        let path = self.folder.join(unique_name("script"));
        std::fs::write(&path, text).unwrap();
        let flag = if self.url.starts_with("postgres") { "--dbname" } else { "--database" };
        let input = std::fs::File::open(path).unwrap();
        script(
            Command::new(SCRIPT).arg("sql").arg(&self.folder).args([flag, database]).stdin(input),
        );
    }

    pub fn freeze(&self) {
        self.order("freeze");
    }

    pub fn thaw(&self) {
        self.order("thaw");
    }

    fn order(&self, verb: &str) {
        script(Command::new(SCRIPT).arg(verb).arg(&self.folder));
    }
}

impl Drop for Instance {
    fn drop(&mut self) {
        let _ = Command::new(SCRIPT).arg("stop").arg(&self.folder).status();
    }
}

fn script(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}
