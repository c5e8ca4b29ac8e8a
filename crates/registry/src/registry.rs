//! Opening and closing a registry.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use bloomgate_keys::Rule;
use foldhash::HashSet;

use crate::database::{Database, Outcome, OwnedTable, Write};
use crate::grouper::Grouper;
use crate::shard::Shard;
use crate::snapshot::snapshot_of_shard;
use crate::stats::{self, Requests};
use crate::{Error, Name, Result, State, Stats};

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
    /// Where the filter is saved. Each shard after the first adds its number to the name.
    pub snapshot: PathBuf,
}

/// A UNIQUE column with a Bloom filter in front of it. It answers at once, and loads the filter in the
/// background.
///
/// Dropping it waits for its threads, and saves the filter so that the next start need not read the table.
pub struct Registry {
    name: Name,
    error_rate: f64,
    pub(crate) rule: Rule,
    pub(crate) reserved: HashSet<Vec<u8>>,
    pub(crate) max_staleness: Duration,
    pub(crate) requests: Arc<Requests>,
    /// Only an owned registry has this. It is dropped before the shards, which then save every write.
    pub(crate) writes: Option<Grouper<Write, Outcome>>,
    reports: Grouper<(), Stats>,
    pub(crate) shards: Vec<Shard>,
}

impl Registry {
    /// Starts a registry that takes claims.
    pub fn owned(settings: Settings, table: Arc<dyn OwnedTable>) -> Result<Self> {
        let mut registry = Self::attached(settings, vec![table.clone()])?;
        registry.writes = Some(Grouper::spawn("write", 1, move |writes| table.write(&writes))?);
        Ok(registry)
    }

    /// Starts a registry that only answers checks, for a value that may be in any of `tables`.
    pub fn attached(settings: Settings, tables: Vec<Arc<dyn Database>>) -> Result<Self> {
        let Settings { name, rule, reserved, error_rate, max_staleness, snapshot } = settings;
        if tables.is_empty() {
            return Err(Error::Setup(format!("registry {name} has no database")));
        }
        // A check meets every shard's filter, so they share the rate.
        let shard_rate = error_rate / tables.len() as f64;
        let start = |(index, table)| {
            Shard::start(&name, table, snapshot_of_shard(&snapshot, index), shard_rate)
        };
        let shards = tables.into_iter().enumerate().map(start).collect::<Result<Vec<_>>>()?;

        let requests = Arc::new(Requests::default());
        let followers: Vec<_> = shards.iter().map(|shard| shard.follower.clone()).collect();
        let counted = requests.clone();
        // Counting the bits of a large filter takes too long for a request thread.
        let reports = Grouper::spawn("report", 1, move |waiting| {
            Ok(vec![stats::report(&counted, &followers); waiting.len()])
        })?;
        let reserved = reserved.into_iter().collect();
        Ok(Self {
            name,
            error_rate,
            rule,
            reserved,
            max_staleness,
            requests,
            writes: None,
            reports,
            shards,
        })
    }

    /// The registry's name.
    pub fn name(&self) -> &Name {
        &self.name
    }

    /// The registry's rule.
    pub fn rule(&self) -> Rule {
        self.rule
    }

    /// The largest share of available IDs that may cost a query.
    pub fn error_rate(&self) -> f64 {
        self.error_rate
    }

    /// Has a new filter built in the background. The present one answers until that is whole.
    pub fn rebuild(&self) {
        self.shards.iter().for_each(Shard::rebuild);
    }

    /// Whether it takes claims.
    pub fn is_owned(&self) -> bool {
        self.writes.is_some()
    }

    /// Whether, and how, it can answer.
    pub fn state(&self) -> State {
        State::worst(self.shards.iter().map(|shard| &shard.follower))
    }

    /// Waits until no shard is [`State::Loading`].
    pub async fn loaded(&self) {
        for Shard { follower, .. } in &self.shards {
            loop {
                let loaded = follower.loaded.notified();
                if follower.state() != State::Loading {
                    break;
                }
                loaded.await;
            }
        }
    }

    /// The registry's figures.
    pub async fn stats(&self) -> Result<Stats> {
        self.reports.ask(()).await
    }
}
