//! One table with its filter and threads. A registry has one, or one for each shard.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use bloomgate_filter::KeyBuffer;

use crate::background::Background;
use crate::check::Verdict;
use crate::database::{Database, Presence};
use crate::follower::Follower;
use crate::grouper::Grouper;
use crate::{Name, Result, upkeep};

/// Confirming queries in flight at once.
pub(crate) const CONFIRMERS: usize = 2;
/// So few values are looked up sooner than a slow poll would end.
const FEW_VALUES: usize = 100;

pub(crate) struct Shard {
    pub follower: Arc<Follower>,
    polls: Grouper<(), ()>,
    look_ups: Grouper<KeyBuffer, Vec<Presence>>,
    upkeep: Background,
}

impl Shard {
    pub fn start(
        name: &Name,
        database: Arc<dyn Database>,
        snapshot: PathBuf,
        error_rate: f64,
    ) -> Result<Self> {
        let follower = Arc::new(Follower::new(name.clone(), database));
        let (poller, asker) = (follower.clone(), follower.clone());
        Ok(Self {
            polls: Grouper::spawn("poll", 1, move |waiting| poller.poll().map(|()| waiting))?,
            look_ups: Grouper::spawn("look-up", CONFIRMERS, move |checks| {
                look_up(&asker, &checks)
            })?,
            upkeep: upkeep::start(follower.clone(), snapshot, error_rate)?,
            follower,
        })
    }

    pub fn rebuild(&self) {
        self.follower.is_rebuild_wanted.store(true, Ordering::Relaxed);
        self.upkeep.wake();
    }

    /// This table's verdict on each value.
    pub async fn check(
        &self,
        values: &KeyBuffer,
        confirm: bool,
        max_staleness: Duration,
    ) -> Result<Vec<Verdict>> {
        let sifted = self.sift(values, max_staleness).await?;
        let mut verdicts = Vec::with_capacity(values.len());
        let (mut asked, mut asked_values) = (Vec::new(), KeyBuffer::new());
        for (index, &maybe) in sifted.iter().enumerate() {
            verdicts.push(if maybe == Some(false) {
                Verdict::AvailableByFilter
            } else {
                Verdict::ProbablyTaken
            });
            if maybe.is_none_or(|maybe| maybe && confirm) {
                asked.push(index);
                asked_values.push(values.get(index));
            }
        }

        let (true_negatives, mut false_positives) = (values.len() - asked.len(), 0);
        if !asked.is_empty() {
            for (index, presence) in asked.into_iter().zip(self.look_ups.ask(asked_values).await?) {
                false_positives +=
                    usize::from(sifted[index].is_some() && presence == Presence::Absent);
                verdicts[index] = match presence {
                    Presence::Absent => Verdict::AvailableByDatabase,
                    Presence::Present => Verdict::Taken,
                    Presence::Unfit(reason) => Verdict::Unfit(reason),
                };
            }
        }
        if confirm {
            self.follower.counters.observe(true_negatives, false_positives);
        }
        Ok(verdicts)
    }

    /// For each value, whether the table may hold it. `None` where the filter cannot say.
    async fn sift(&self, values: &KeyBuffer, max_staleness: Duration) -> Result<Vec<Option<bool>>> {
        let follower = &self.follower;
        let unknown = || vec![None; values.len()];
        if !follower.is_fresh(max_staleness) {
            if follower.sieve().is_none()
                || (values.len() <= FEW_VALUES && follower.polls_are_slow())
            {
                return Ok(unknown());
            }
            self.polls.ask(()).await?;
        }
        Ok(follower.sieve().as_ref().map_or_else(unknown, |sieve| sieve.sift(values)))
    }
}

/// Looks up the values of several checks in one query.
fn look_up(follower: &Follower, checks: &[KeyBuffer]) -> Result<Vec<Vec<Presence>>> {
    let mut values = KeyBuffer::new();
    checks.iter().flat_map(KeyBuffer::iter).for_each(|value| values.push(value));
    let mut found = follower.look_up(&values)?.into_iter();
    Ok(checks.iter().map(|check| found.by_ref().take(check.len()).collect()).collect())
}
