//! Opening and closing a registry.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use bloomgate_filter::KeyBuffer;
use bloomgate_keys::Rule;
use foldhash::HashSet;
use tokio::sync::{Mutex, oneshot};
use tokio::task::{JoinHandle, spawn_blocking};

use crate::database::{Database, Outcome, OwnedTable, Write};
use crate::follower::Follower;
use crate::grouper::Grouper;
use crate::upkeep::Upkeep;
use crate::{Name, State, Stats, check};

/// Confirming queries in flight at once.
pub(crate) const CONFIRMERS: usize = 2;

/// How a registry is set up, apart from its table.
#[derive(Clone, Debug)]
pub struct Settings {
    /// Its name.
    pub name: Name,
    /// Which spellings are one ID.
    pub rule: Rule,
    /// The keys, as the rule gives them, that are never available.
    pub reserved: Vec<Vec<u8>>,
    /// The largest share of available IDs that may cost a query.
    pub error_rate: f64,
    /// How old the filter may be, for checks that do not say.
    pub max_staleness: Duration,
    /// Where the filter is saved.
    pub snapshot: PathBuf,
}

/// A UNIQUE column with a Bloom filter in front of it.
pub struct Registry {
    pub(crate) rule: Rule,
    pub(crate) reserved: HashSet<Vec<u8>>,
    pub(crate) max_staleness: Duration,
    pub(crate) follower: Arc<Follower>,
    pub(crate) polls: Grouper<(), ()>,
    pub(crate) confirmations: Grouper<KeyBuffer, Vec<bool>>,
    pub(crate) writes: Grouper<Write, Outcome>,
    upkeep: Mutex<Option<(oneshot::Sender<()>, JoinHandle<()>)>>,
}

impl Registry {
    /// Starts a registry on the current Tokio runtime. It answers at once, and loads its filter in
    /// the background.
    pub fn start(settings: Settings, table: Arc<dyn OwnedTable>) -> Self {
        let database: Arc<dyn Database> = table.clone();
        let follower = Arc::new(Follower::new(settings.name, database.clone()));
        let (stop, stopped) = oneshot::channel();
        let upkeep = Upkeep::new(follower.clone(), settings.snapshot, settings.error_rate);
        Self {
            rule: settings.rule,
            reserved: settings.reserved.into_iter().collect(),
            max_staleness: settings.max_staleness,
            follower: follower.clone(),
            polls: Grouper::spawn(1, move |waiting| {
                let follower = follower.clone();
                async move { follower.poll().await.map(|()| waiting) }
            }),
            confirmations: Grouper::spawn(CONFIRMERS, move |checks| {
                check::confirm(database.clone(), checks)
            }),
            writes: Grouper::spawn(1, move |writes| {
                let table = table.clone();
                async move { table.write(writes).await }
            }),
            upkeep: Mutex::new(Some((stop, tokio::spawn(upkeep.run(stopped))))),
        }
    }

    /// The registry's name.
    pub fn name(&self) -> &Name {
        &self.follower.name
    }

    /// The registry's rule.
    pub fn rule(&self) -> Rule {
        self.rule
    }

    /// Whether, and how, it can answer.
    pub fn state(&self) -> State {
        self.follower.state()
    }

    /// Waits until the state is other than [`State::Loading`].
    pub async fn loaded(&self) {
        loop {
            let changed = self.follower.changed.notified();
            if self.state() != State::Loading {
                return;
            }
            changed.await;
        }
    }

    /// The registry's figures.
    pub async fn stats(&self) -> Stats {
        let ids = self.follower.database.rows().await.ok();
        let (state, filter) = (self.state(), self.follower.filter().clone());
        // Counting the bits of a large filter takes too long for a request thread.
        let filter = spawn_blocking(move || filter.map(|filter| filter.stats())).await;
        self.follower.counters.report(state, ids, filter.ok().flatten())
    }

    /// Ends the background work and saves the filter, so that the next start need not read the table.
    pub async fn close(&self) {
        if let Some((stop, upkeep)) = self.upkeep.lock().await.take() {
            drop(stop);
            if let Err(error) = upkeep.await {
                tracing::error!("{}: {error}", self.name());
            }
        }
    }
}
