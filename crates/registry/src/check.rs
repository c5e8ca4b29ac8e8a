//! The way of a check: the rule, then the filter, then the database.

use std::cmp::max_by_key;
use std::iter::zip;
use std::time::Duration;

use bloomgate_filter::KeyBuffer;
use bloomgate_keys::Rejection;
use futures_util::future::try_join_all;

use crate::stats::count;
use crate::{Registry, Result};

/// The answer for one ID.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// The rule rejects it.
    Invalid(Rejection),
    /// The column cannot hold it, for the reason given.
    Unfit(Box<str>),
    /// It is on a list of reserved names.
    Reserved,
    /// The filter has never seen it.
    AvailableByFilter,
    /// The filter said "maybe", and the caller did not want that confirmed.
    ProbablyTaken,
    /// The table does not hold it.
    AvailableByDatabase,
    /// The table holds it.
    Taken,
}

impl Verdict {
    /// Whether a claim would have succeeded.
    pub fn is_available(&self) -> bool {
        matches!(self, Self::AvailableByFilter | Self::AvailableByDatabase)
    }

    /// Of the shards' verdicts, the heaviest stands.
    fn weight(&self) -> u8 {
        match self {
            Self::AvailableByFilter => 0,
            Self::AvailableByDatabase => 1,
            Self::ProbablyTaken => 2,
            Self::Invalid(_) | Self::Unfit(_) => 3,
            Self::Reserved | Self::Taken => 4,
        }
    }
}

/// What a caller may give up for speed. By default, nothing.
#[derive(Clone, Copy, Debug)]
pub struct CheckOptions {
    /// Whether the filter's "maybe" is looked up in the table.
    pub confirm: bool,
    /// How old the filter may be. `None` takes the registry's setting.
    pub max_staleness: Option<Duration>,
}

impl Default for CheckOptions {
    fn default() -> Self {
        Self { confirm: true, max_staleness: None }
    }
}

impl Registry {
    /// Gives a verdict for each ID, in order.
    pub async fn check(
        &self,
        ids: &[impl AsRef<[u8]> + Sync],
        options: CheckOptions,
    ) -> Result<Vec<Verdict>> {
        let (mut verdicts, values) = self.apply_rules(ids);
        if !values.is_empty() {
            let max_staleness = options.max_staleness.unwrap_or(self.max_staleness);
            let asking = self
                .shards
                .iter()
                .map(|shard| shard.check(&values, options.confirm, max_staleness));
            let heavier = |a: Vec<Verdict>, b| {
                zip(a, b).map(|(a, b)| max_by_key(a, b, Verdict::weight)).collect()
            };
            let found = try_join_all(asking).await?.into_iter().reduce(heavier).unwrap_or_default();

            let by_filter = |verdict: &&Verdict| {
                matches!(verdict, Verdict::AvailableByFilter | Verdict::ProbablyTaken)
            };
            let decided_by_filter = found.iter().filter(by_filter).count();
            count(&self.requests.decided_by_filter, decided_by_filter);
            count(&self.requests.database_queries, values.len() - decided_by_filter);
            let open =
                verdicts.iter_mut().filter(|verdict| matches!(verdict, Verdict::ProbablyTaken));
            zip(open, found).for_each(|(verdict, found)| *verdict = found);
        }
        count(&self.requests.checks, ids.len());
        Ok(verdicts)
    }

    /// The verdicts of the rules. Each ID that they leave open is `ProbablyTaken` for now, and
    /// has its value in the buffer.
    fn apply_rules(&self, ids: &[impl AsRef<[u8]>]) -> (Vec<Verdict>, KeyBuffer) {
        let mut keys = KeyBuffer::new();
        let judge = |id: &[u8]| match self.rule.key(id) {
            Err(rejection) => Verdict::Invalid(rejection),
            Ok(key) if self.reserved.contains(&*key) => Verdict::Reserved,
            Ok(key) => {
                keys.push(&key);
                Verdict::ProbablyTaken
            }
        };
        (ids.iter().map(AsRef::as_ref).map(judge).collect(), keys)
    }
}
