//! Holds the live filter, and knows how fresh it is.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, Ordering};
use std::time::{Duration, Instant};

use arc_swap::{ArcSwapOption, Guard};
use bloomgate_filter::KeyBuffer;
use parking_lot::Mutex;
use tokio::sync::Notify;

use crate::database::{Database, Presence};
use crate::mirror::{CatchUp, Mirror};
use crate::sieve::Sieve;
use crate::stats::{Counters, State};
use crate::{Error, Name, Result};

const NEVER: u64 = 0;
/// Polls get this slow behind a large transaction that is still open.
const SLOW_POLL: Duration = Duration::from_millis(10);
/// One slow poll is chance, or a long stretch of the log that is now read.
const SLOW_POLLS_IN_A_ROW: u32 = 3;

pub(crate) struct Follower {
    pub name: Name,
    pub database: Arc<dyn Database>,
    pub counters: Counters,
    /// Signalled when a load ends, well or badly.
    pub loaded: Notify,
    /// Set to ask for a new filter, and cleared as its load starts.
    pub is_rebuild_wanted: AtomicBool,
    /// Held through every poll and swap, so that a later one never knows less than an earlier one.
    mirror: Mutex<Option<Mirror>>,
    /// The filter of `mirror`, for checks to read without that lock.
    live: ArcSwapOption<Sieve>,
    /// The commit mark, and the time since `born` in nanoseconds, from just before the last good poll.
    polled_mark: AtomicU64,
    polled_at: AtomicU64,
    born: Instant,
    slow_polls: AtomicU32,
    last_look_up_nanos: AtomicU64,
    trouble: Mutex<Trouble>,
}

#[derive(Default)]
struct Trouble {
    poll: Option<Error>,
    load: Option<Error>,
}

impl Follower {
    pub fn new(name: Name, database: Arc<dyn Database>) -> Self {
        Self {
            name,
            database,
            counters: Counters::default(),
            loaded: Notify::new(),
            is_rebuild_wanted: AtomicBool::new(false),
            mirror: Mutex::new(None),
            live: ArcSwapOption::empty(),
            polled_mark: AtomicU64::new(NEVER),
            polled_at: AtomicU64::new(NEVER),
            born: Instant::now(),
            slow_polls: AtomicU32::new(0),
            last_look_up_nanos: AtomicU64::new(0),
            trouble: Mutex::default(),
        }
    }

    /// The filter, if there is a whole one. To trust its "no", take it after [`Self::is_fresh`] or a poll.
    pub fn sieve(&self) -> Guard<Option<Arc<Sieve>>> {
        self.live.load()
    }

    pub fn mirror(&self) -> Option<Mirror> {
        self.mirror.lock().clone()
    }

    /// Whether the filter holds every row committed until `max_staleness` ago.
    pub fn is_fresh(&self, max_staleness: Duration) -> bool {
        let mark = self.database.commit_mark();
        if mark.is_some_and(|mark| mark.get() == self.polled_mark.load(Ordering::Acquire)) {
            return true;
        }
        !max_staleness.is_zero()
            && self.polled_at.load(Ordering::Acquire) != NEVER
            && self.lag() < max_staleness
    }

    /// The time since the start of the last good poll.
    pub fn lag(&self) -> Duration {
        let polled_at = Duration::from_nanos(self.polled_at.load(Ordering::Acquire));
        self.born.elapsed().saturating_sub(polled_at)
    }

    pub fn look_up(&self, values: &KeyBuffer) -> Result<Vec<Presence>> {
        let started = Instant::now();
        let found = self.database.look_up(values)?;
        self.last_look_up_nanos.store(started.elapsed().as_nanos() as u64, Ordering::Relaxed);
        Ok(found)
    }

    pub fn polls_are_slow(&self) -> bool {
        self.slow_polls.load(Ordering::Relaxed) >= SLOW_POLLS_IN_A_ROW
    }

    /// Looks for some of the table's keys in the filter, to catch rows that went around the log unseen.
    pub fn audit(&self) -> Result<()> {
        let keys = self.database.sample()?;
        self.poll()?;
        let mut mirror = self.mirror.lock();
        let mut found = vec![true; keys.len()];
        if let Some(mirror) = &*mirror {
            mirror.sieve.filter.contains_many(&keys, &mut found);
        }
        if found.contains(&false) {
            self.drop_filter(&mut mirror, "the audit found a row that the change log never showed");
        }
        Ok(())
    }

    /// Brings the filter up to date, or drops it if that cannot be done.
    pub fn poll(&self) -> Result<()> {
        let mut mirror = self.mirror.lock();
        let (mark, started) = (self.database.commit_mark(), self.born.elapsed());
        self.counters.polls.fetch_add(1, Ordering::Relaxed);
        let outcome = match &mut *mirror {
            Some(mirror) => mirror.catch_up(&*self.database),
            None => self.database.rows().map(|_| CatchUp::Done),
        };
        let slow_polls = self.slow_polls.load(Ordering::Relaxed).saturating_add(1);
        // A database that is far away is slow to look values up in too.
        let look_up = Duration::from_nanos(self.last_look_up_nanos.load(Ordering::Relaxed));
        let is_slow = self.born.elapsed() - started > SLOW_POLL.max(3 * look_up);
        self.slow_polls.store(if is_slow { slow_polls } else { 0 }, Ordering::Relaxed);
        match outcome {
            Ok(CatchUp::Done) => {}
            Ok(CatchUp::Lost(reason)) => self.drop_filter(&mut mirror, reason),
            // The table may still answer where the log cannot.
            Err(error @ (Error::Filter(_) | Error::Setup(_))) if mirror.is_some() => {
                self.drop_filter(&mut mirror, &error.to_string())
            }
            Err(error) => {
                self.polled_mark.store(NEVER, Ordering::Release);
                if self.trouble.lock().poll.replace(error.clone()).is_none() {
                    tracing::error!(registry = %self.name, "{}: the database is unreachable: {error}", self.name);
                }
                self.loaded.notify_waiters();
                return Err(error);
            }
        }
        self.polled_mark.store(mark.map_or(NEVER, u64::from), Ordering::Release);
        self.polled_at.store(started.as_nanos() as u64, Ordering::Release);
        if self.trouble.lock().poll.take().is_some() {
            tracing::info!(registry = %self.name, "{}: the database answers again", self.name);
        }
        Ok(())
    }

    fn drop_filter(&self, mirror: &mut Option<Mirror>, reason: &str) {
        tracing::warn!(registry = %self.name, "{}: {reason}; the database answers until the filter is rebuilt", self.name);
        self.live.store(None);
        *mirror = None;
    }

    /// Catches `new` up and makes it the live filter, unless the log has left it behind.
    pub fn swap_in(&self, mut new: Mirror) -> Result<CatchUp> {
        // The long way is made up first, so that checks wait only for the last step.
        if let lost @ CatchUp::Lost(_) = new.catch_up(&*self.database)? {
            return Ok(lost);
        }
        let mut mirror = self.mirror.lock();
        let outcome = new.catch_up(&*self.database)?;
        if let CatchUp::Done = outcome {
            self.live.store(Some(new.sieve.clone()));
            *mirror = Some(new);
            self.trouble.lock().load = None;
            self.counters.restart_observation();
            self.loaded.notify_waiters();
        }
        Ok(outcome)
    }

    pub fn load_failed(&self, error: Error) {
        let reason = error.to_string();
        if self.trouble.lock().load.replace(error).is_none_or(|last| last.to_string() != reason) {
            tracing::warn!(registry = %self.name, "{}: the filter cannot be loaded: {reason}", self.name);
        }
        self.loaded.notify_waiters();
    }

    pub fn state(&self) -> State {
        let trouble = self.trouble.lock();
        match (&trouble.poll, &trouble.load) {
            (Some(error), _) => State::Unreachable(error.to_string()),
            _ if self.sieve().is_some() => State::Ready,
            (_, Some(error)) => State::Bypassed(error.to_string()),
            _ => State::Loading,
        }
    }
}
