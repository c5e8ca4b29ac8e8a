//! The thread that removes expired filters, and decides when to take a snapshot.

use std::sync::atomic::Ordering::Relaxed;

use parking_lot::{Condvar, Mutex};

use crate::store::Core;
use crate::writer::Writer;
use crate::{Result, snapshot};

const RETRY_MS: u64 = 30_000;
/// Each start of the store adds one.
const MAX_SEGMENTS: usize = 32;
/// How many filters are removed before others get a turn.
const EXPIRED_AT_ONCE: usize = 256;

pub(crate) struct Upkeep {
    pub last: Mutex<LastSnapshot>,
    /// Held while one is taken.
    snapshots: Mutex<()>,
    is_stopping: Mutex<bool>,
    stopping: Condvar,
}

#[derive(Clone)]
pub(crate) struct LastSnapshot {
    /// The position at which its log starts.
    pub start: u64,
    pub finished_ms: u64,
    /// When and why a later one failed.
    pub failure: Option<(u64, String)>,
    segments: usize,
}

impl Upkeep {
    pub fn new(start: u64, segments: usize, now_ms: u64) -> Self {
        Self {
            last: Mutex::new(LastSnapshot { start, finished_ms: now_ms, failure: None, segments }),
            snapshots: Mutex::default(),
            is_stopping: Mutex::default(),
            stopping: Condvar::new(),
        }
    }

    pub fn stop(&self) {
        *self.is_stopping.lock() = true;
        self.stopping.notify_all();
    }

    pub fn is_stopping(&self) -> bool {
        *self.is_stopping.lock()
    }
}

pub(crate) fn run(core: &Core) {
    let Upkeep { is_stopping, stopping, .. } = &core.upkeep;
    let every = core.tuning.upkeep_every;
    while stopping.wait_while_for(&mut is_stopping.lock(), |stop| !*stop, every).timed_out() {
        tick(core);
    }
}

pub(crate) fn tick(core: &Core) {
    let now_ms = core.now_ms();
    while core.go_on().is_ok() && core.keyspace.read().expired(now_ms).next().is_some() {
        let mut writer = Writer::new(core, now_ms);
        let expired: Vec<_> = writer.expired(now_ms).take(EXPIRED_AT_ONCE).collect();
        expired.into_iter().for_each(|slot| writer.remove_expired(slot));
    }
    core.log.seal();
    core.dumps.forget_idle(now_ms);
    core.shapes.forget();
    if is_snapshot_due(core, now_ms)
        && let Err(error) = snapshot(core)
        && core.go_on().is_ok()
    {
        tracing::warn!("filters: no snapshot could be taken, and the log grows meanwhile: {error}");
    }
}

/// Once the log is as large as the filters, a snapshot at most doubles what is written, and a restart
/// reads at most twice their size.
fn is_snapshot_due(core: &Core, now_ms: u64) -> bool {
    let last = core.upkeep.last.lock().clone();
    let waste = core.log.position() - last.start + core.discarded_bytes.load(Relaxed);
    let is_worth_it = waste >= core.budget.used().max(core.tuning.snapshot_after_bytes);
    let is_resting = last.failure.is_some_and(|(at, _)| now_ms.abs_diff(at) < RETRY_MS);
    (is_worth_it || last.segments > MAX_SEGMENTS) && !is_resting && core.go_on().is_ok()
}

pub(crate) fn snapshot(core: &Core) -> Result<()> {
    let _alone = core.upkeep.snapshots.lock();
    let discarded = core.discarded_bytes.load(Relaxed);
    let taken = snapshot::take(core);
    let (mut last, now_ms) = (core.upkeep.last.lock(), core.now_ms());
    let start = taken.inspect_err(|error| last.failure = Some((now_ms, error.to_string())))?;
    *last = LastSnapshot { start, finished_ms: now_ms, failure: None, segments: 1 };
    core.discarded_bytes.fetch_sub(discarded, Relaxed);
    Ok(())
}
