//! Opening and closing a registry.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use bloomgate_filter::KeyBuffer;
use bloomgate_keys::Rule;
use foldhash::HashSet;
use tokio::task::spawn_blocking;

use crate::background::Background;
use crate::database::{Database, Outcome, OwnedTable, Write};
use crate::follower::Follower;
use crate::grouper::Grouper;
use crate::{Name, Result, State, Stats, check, upkeep};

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
///
/// Dropping it waits for its threads, and saves the filter so that the next start need not read the table.
pub struct Registry {
    pub(crate) rule: Rule,
    pub(crate) reserved: HashSet<Vec<u8>>,
    pub(crate) max_staleness: Duration,
    pub(crate) follower: Arc<Follower>,
    pub(crate) polls: Grouper<(), ()>,
    pub(crate) confirmations: Grouper<KeyBuffer, Vec<bool>>,
    pub(crate) writes: Grouper<Write, Outcome>,
    /// Last, so that what it saves holds every write.
    _upkeep: Background,
}

impl Registry {
    /// Starts a registry. It answers at once, and loads its filter in the background.
    pub fn start(settings: Settings, table: Arc<dyn OwnedTable>) -> Result<Self> {
        let database: Arc<dyn Database> = table.clone();
        let follower = Arc::new(Follower::new(settings.name, database.clone()));
        let poller = follower.clone();
        Ok(Self {
            rule: settings.rule,
            reserved: settings.reserved.into_iter().collect(),
            max_staleness: settings.max_staleness,
            polls: Grouper::spawn("poll", 1, move |waiting| poller.poll().map(|()| waiting))?,
            confirmations: Grouper::spawn("confirm", CONFIRMERS, move |checks| {
                check::confirm(&*database, &checks)
            })?,
            writes: Grouper::spawn("write", 1, move |writes| table.write(&writes))?,
            _upkeep: upkeep::start(follower.clone(), settings.snapshot, settings.error_rate)?,
            follower,
        })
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
            let loaded = self.follower.loaded.notified();
            if self.state() != State::Loading {
                return;
            }
            loaded.await;
        }
    }

    /// The registry's figures.
    pub async fn stats(&self) -> Result<Stats> {
        let follower = self.follower.clone();
        // Counting the bits of a large filter takes too long for a request thread.
        let report = spawn_blocking(move || {
            let ids = follower.database.rows().ok();
            let (state, filter) = (follower.state(), follower.filter().clone());
            follower.counters.report(state, ids, filter.map(|filter| filter.stats()))
        });
        report.await.map_err(|_| crate::Error::stopped())
    }
}
