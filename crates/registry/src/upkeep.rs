//! The background work of a registry: when to poll, rebuild and save.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use tokio::sync::oneshot;
use tokio::task::spawn_blocking;

use crate::database::Cursor;
use crate::follower::Follower;
use crate::mirror::{CatchUp, Mirror, Tally, capacity_for};
use crate::{Error, Result, snapshot};

/// An engine's log keeps at least this many changes, or an eighth of the table if that is more.
pub(crate) const LOG_KEEPS: u64 = 1_000_000;

const TICK: Duration = Duration::from_millis(250);
/// How long to wait after a load or a save has failed.
const RETRY: Duration = Duration::from_secs(5);
/// A new filter that the present pace would fill within this many ticks is not worth building yet.
const WORTHWHILE_TICKS: u64 = 40;

pub(crate) struct Upkeep {
    follower: Arc<Follower>,
    snapshot: PathBuf,
    error_rate: f64,
    /// The cursor and change count of the snapshot, if it is of the live filter.
    saved: Option<(Cursor, u64)>,
    added_at_last_tick: u64,
    next_load: Instant,
    next_save: Instant,
}

impl Upkeep {
    pub fn new(follower: Arc<Follower>, snapshot: PathBuf, error_rate: f64) -> Self {
        let now = Instant::now();
        Self {
            follower,
            snapshot,
            error_rate,
            saved: None,
            added_at_last_tick: 0,
            next_load: now,
            next_save: now,
        }
    }

    /// Runs until `stop` fires or is dropped, and then saves the filter.
    pub async fn run(mut self, mut stop: oneshot::Receiver<()>) {
        self.resume().await;
        let follower = self.follower.clone();
        loop {
            let changed = follower.changed.notified();
            // A rebuild can take minutes, and is given up. A save is always finished.
            tokio::select! {
                () = self.rebuild_if_due() => {}
                _ = &mut stop => break,
            }
            self.save_if(|unsaved, rows| unsaved > LOG_KEEPS.max(rows / 8) / 4).await;
            tokio::select! {
                () = tokio::time::sleep(TICK) => {}
                () = changed => {}
                _ = &mut stop => break,
            }
            // The follower reports its own failures.
            let _ = follower.poll().await;
        }
        let _ = follower.poll().await;
        self.next_save = Instant::now();
        self.save_if(|_, _| true).await;
    }

    async fn resume(&mut self) {
        match self.try_resume().await {
            Ok(()) => {}
            Err(error) => tracing::warn!(
                "{}: {} is not used: {error}; the database answers until the filter is rebuilt",
                self.follower.name,
                self.snapshot.display()
            ),
        }
    }

    async fn try_resume(&mut self) -> Result<()> {
        let path = self.snapshot.clone();
        let read = spawn_blocking(move || snapshot::read(&path)).await?;
        let Some(mirror) = read.map_err(|error| Error::Setup(error.to_string()))? else {
            return Ok(());
        };
        if mirror.tally.error_rate != self.error_rate {
            return Err(Error::Setup("error_rate has changed".into()));
        }
        let saved = (mirror.cursor.clone(), mirror.tally.changes());
        if let CatchUp::Lost(reason) = self.follower.swap_in(mirror).await? {
            return Err(Error::Setup(reason.into()));
        }
        self.saved = Some(saved);
        Ok(())
    }

    async fn rebuild_if_due(&mut self) {
        let tally = self.follower.mirror().await.map(|mirror| mirror.tally);
        let added = tally.map_or(0, |tally| tally.added);
        let pace = added.saturating_sub(std::mem::replace(&mut self.added_at_last_tick, added));
        let started = Instant::now();
        if started < self.next_load || tally.is_some_and(|tally| !is_worn(&tally, pace)) {
            return;
        }
        let follower = &self.follower;
        let rebuild = async {
            let known_rows = tally.map_or(0, |tally| tally.rows());
            let mirror = Mirror::load(&*follower.database, self.error_rate, known_rows).await?;
            Ok((mirror.tally.added, follower.swap_in(mirror).await?))
        };
        match rebuild.await {
            Ok((keys, CatchUp::Done)) => {
                let took = started.elapsed();
                tracing::info!("{}: built the filter from {keys} IDs in {took:.1?}", follower.name);
                follower.counters.rebuilds.fetch_add(1, Ordering::Relaxed);
                self.saved = None;
            }
            Ok((_, CatchUp::Lost(reason))) => {
                tracing::warn!("{}: {reason}; the filter is loaded again", follower.name);
            }
            Err(error) => {
                follower.load_failed(error);
                self.next_load = Instant::now() + RETRY;
            }
        }
    }

    /// Saves a new filter, or one for which `is_due(unsaved changes, rows)` holds.
    async fn save_if(&mut self, is_due: impl FnOnce(u64, u64) -> bool) {
        let Some(mirror) = self.follower.mirror().await else { return };
        let (cursor, changes) = (mirror.cursor.clone(), mirror.tally.changes());
        let is_due = self.saved.as_ref().is_none_or(|(saved_cursor, saved_changes)| {
            *saved_cursor != cursor
                && is_due(changes.saturating_sub(*saved_changes), mirror.tally.rows())
        });
        if !is_due || Instant::now() < self.next_save {
            return;
        }
        let path = self.snapshot.clone();
        let written = spawn_blocking(move || snapshot::write(&path, &mirror)).await;
        match written.unwrap_or_else(|error| Err(error.into())) {
            Ok(()) => self.saved = Some((cursor, changes)),
            Err(error) => {
                let (name, path) = (&self.follower.name, self.snapshot.display());
                tracing::warn!(
                    "{name}: cannot save {path}, so the next start may be slower: {error}"
                );
                self.next_save = Instant::now() + RETRY;
            }
        }
    }
}

/// Whether a new filter would be worth reading the table for. `pace` is the keys added in a tick.
fn is_worn(tally: &Tally, pace: u64) -> bool {
    let rows = tally.rows();
    let has_grown = tally.added > tally.capacity;
    // Each released key is a certain false positive for as long as its bits stay.
    let is_stale = tally.removed > (rows / 8).max(100);
    let would_last = pace.saturating_mul(WORTHWHILE_TICKS) <= capacity_for(rows) - rows;
    (has_grown || is_stale) && would_last
}
