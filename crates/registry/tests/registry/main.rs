//! Registries on real SQLite files, with other connections in the part of other programs.

mod attached;
mod checks;
mod claims;
mod import;
mod other_writers;
mod rebuilds;
mod restarts;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use bloomgate_keys::Rule;
use bloomgate_registry::import::{Origin, Sorting, Stored};
use bloomgate_registry::{
    Address, CheckOptions, Claim, OwnedTable, Registry, Settings, Stats, Verdict,
};
use rusqlite::Connection;
use tempfile::TempDir;

/// A folder with the registry `users`, which can be started any number of times.
struct Site {
    folder: TempDir,
    settings: Settings,
}

impl Site {
    fn new() -> Self {
        Self::with_rule(Rule::Username)
    }

    fn with_rule(rule: Rule) -> Self {
        let folder = TempDir::new().unwrap();
        let settings = Settings {
            name: "users".parse().unwrap(),
            rule,
            reserved: vec![b"admin".to_vec()],
            error_rate: 0.01,
            max_staleness: Duration::ZERO,
            snapshot: folder.path().join("users.snapshot"),
        };
        Self { folder, settings }
    }

    fn database(&self) -> PathBuf {
        self.folder.path().join("users.sqlite")
    }

    fn open(&self) -> bloomgate_registry::Result<Arc<dyn OwnedTable>> {
        Address::Sqlite(self.database()).owned(&self.settings.name, self.settings.rule)
    }

    fn start_loading(&self) -> Registry {
        Registry::owned(self.settings.clone(), self.open().unwrap()).unwrap()
    }

    async fn start(&self) -> Registry {
        let registry = self.start_loading();
        registry.loaded().await;
        registry
    }

    fn other_program(&self) -> Connection {
        Connection::open(self.database()).unwrap()
    }

    fn sql(&self, statements: &str) {
        self.other_program().execute_batch(statements).unwrap();
    }

    fn import(&self, ids: &[impl AsRef<[u8]>]) -> Stored {
        let mut import = Sorting::new(self.folder.path());
        for (id, line) in ids.iter().zip(1..) {
            let key = self.settings.rule.key(id.as_ref()).unwrap();
            import.push(&key, id.as_ref(), Origin { input: 0, line }).unwrap();
        }
        let mut total = Stored::default();
        let report = |stored: Stored| {
            total.added += stored.added;
            total.already_there += stored.already_there;
            total.collisions.extend(stored.collisions);
            bloomgate_registry::Result::Ok(())
        };
        import.store_in(&*self.open().unwrap(), report).unwrap();
        total
    }
}

fn names(prefix: &str, count: usize) -> Vec<String> {
    (0..count).map(|number| format!("{prefix}{number}")).collect()
}

async fn check(registry: &Registry, id: &str) -> Verdict {
    registry.check(&[id], CheckOptions::default()).await.unwrap().remove(0)
}

async fn count(registry: &Registry, ids: &[String], wanted: Verdict) -> usize {
    let verdicts = registry.check(ids, CheckOptions::default()).await.unwrap();
    verdicts.iter().filter(|&verdict| *verdict == wanted).count()
}

async fn claim(registry: &Registry, id: &str) {
    assert_eq!(registry.claim(id, None).await.unwrap(), Claim::Won);
}

async fn wait_for(registry: &Registry, is_there: impl Fn(&Stats) -> bool) -> Stats {
    let started = Instant::now();
    loop {
        let stats = registry.stats().await.unwrap();
        if is_there(&stats) {
            return stats;
        }
        assert!(started.elapsed() < Duration::from_secs(60), "gave up waiting at {stats:?}");
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
}
