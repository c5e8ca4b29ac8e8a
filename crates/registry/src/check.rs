//! The way of a check: the rule, then the filter, then the database.

use std::time::Duration;

use bloomgate_filter::KeyBuffer;
use bloomgate_keys::Rejection;

use crate::database::Database;
use crate::stats::count;
use crate::{Registry, Result};

/// The answer for one ID.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// The rule rejects it.
    Invalid(Rejection),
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
        let counters = &self.follower.counters;
        let (mut verdicts, keys) = self.apply_rules(ids);
        if !keys.is_empty() {
            let max_staleness = options.max_staleness.unwrap_or(self.max_staleness);
            let maybe = self.ask_filter(&keys, max_staleness).await?;
            let is_filtered = maybe.is_some();
            let maybe = maybe.unwrap_or_else(|| vec![true; keys.len()]);

            let open =
                verdicts.iter_mut().filter(|verdict| **verdict == Verdict::AvailableByFilter);
            let (mut hits, mut hit_keys) = (Vec::new(), KeyBuffer::new());
            for (index, verdict) in open.enumerate().filter(|&(index, _)| maybe[index]) {
                *verdict = Verdict::ProbablyTaken;
                hits.push(verdict);
                hit_keys.push(keys.get(index));
            }

            let must_confirm = options.confirm || !is_filtered;
            let looked_up = if must_confirm { hits.len() } else { 0 };
            let mut absent = 0;
            if looked_up > 0 {
                for (verdict, is_there) in
                    hits.into_iter().zip(self.confirmations.ask(hit_keys).await?)
                {
                    *verdict = if is_there { Verdict::Taken } else { Verdict::AvailableByDatabase };
                    absent += usize::from(!is_there);
                }
            }
            count(&counters.database_queries, looked_up);
            count(&counters.decided_by_filter, keys.len() - looked_up);
            if is_filtered && must_confirm {
                counters.observe(keys.len() - looked_up, absent);
            }
        }
        count(&counters.checks, ids.len());
        Ok(verdicts)
    }

    /// The verdicts of the rules. Each ID that they leave open is `AvailableByFilter` for now, and
    /// has its key in the buffer.
    fn apply_rules(&self, ids: &[impl AsRef<[u8]>]) -> (Vec<Verdict>, KeyBuffer) {
        let mut keys = KeyBuffer::new();
        let judge = |id: &[u8]| match self.rule.key(id) {
            Err(rejection) => Verdict::Invalid(rejection),
            Ok(key) if self.reserved.contains(&*key) => Verdict::Reserved,
            Ok(key) => {
                keys.push(&key);
                Verdict::AvailableByFilter
            }
        };
        (ids.iter().map(AsRef::as_ref).map(judge).collect(), keys)
    }

    /// For each key, whether the table may hold it. `None` while there is no filter.
    async fn ask_filter(
        &self,
        keys: &KeyBuffer,
        max_staleness: Duration,
    ) -> Result<Option<Vec<bool>>> {
        if !self.follower.is_fresh(max_staleness) {
            if self.follower.filter().is_none() {
                return Ok(None);
            }
            self.polls.ask(()).await?;
        }
        Ok(self.follower.filter().as_ref().map(|filter| {
            let mut maybe = vec![false; keys.len()];
            filter.contains_many(keys, &mut maybe);
            maybe
        }))
    }
}

/// Looks up the keys of several checks in one query.
pub(crate) fn confirm(database: &dyn Database, checks: &[KeyBuffer]) -> Result<Vec<Vec<bool>>> {
    let mut keys = KeyBuffer::new();
    checks.iter().flat_map(KeyBuffer::iter).for_each(|key| keys.push(key));
    let mut found = database.contains(&keys)?.into_iter();
    Ok(checks.iter().map(|check| found.by_ref().take(check.len()).collect()).collect())
}
