//! A list that a thread of its own keeps fresh.

use std::convert::Infallible;
use std::io::{self, ErrorKind};
use std::path::PathBuf;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, RwLock};
use std::time::{Duration, SystemTime};

use bloomgate_filter::Keys;
use tracing::{info, warn};

use super::gather::gather;
use super::{Limits, Source};
use crate::{Answers, Blocklist, Error, Stats};

/// The wait after one failure. It doubles with each further one, up to the usual wait.
const FIRST_RETRY: Duration = Duration::from_secs(5);

/// What a live list is made of.
#[derive(Clone)]
pub struct Settings {
    /// Its name in routes and in the log.
    pub name: String,
    /// The lists to block.
    pub sources: Vec<Source>,
    /// The lists to allow.
    pub allow: Vec<Source>,
    /// The wait between refreshes.
    pub refresh: Duration,
    /// What one download may take.
    pub limits: Limits,
    /// Where the last good list is kept for the next start. Its directory must exist.
    pub copy: PathBuf,
}

/// Whether a live list can answer, and from what.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    /// There is no list yet, and the first refresh is under way.
    Loading,
    /// There is no list, and the last refresh failed.
    Unavailable,
    /// The last refresh succeeded.
    Ready,
    /// An older list answers: the last refresh failed, or none has ended since the start.
    Stale,
}

impl State {
    /// Every state.
    pub const ALL: [Self; 4] = [Self::Loading, Self::Unavailable, Self::Ready, Self::Stale];

    /// The state as the API spells it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Loading => "loading",
            Self::Unavailable => "unavailable",
            Self::Ready => "ready",
            Self::Stale => "stale",
        }
    }
}

/// One try at reading the sources.
#[derive(Clone, Debug)]
pub struct Refresh {
    /// When it ended.
    pub at: SystemTime,
    /// What went wrong. It holds no more of a source's URL than its site.
    pub error: Option<String>,
}

/// A live list's statistics. The counts start with the process.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Status {
    /// The entries that it blocks.
    pub entries: u64,
    /// The entries that it allows.
    pub allowed: u64,
    /// The lines that it left out, unless it is the copy from an earlier run.
    pub unsupported: Option<u64>,
    /// Its size and its filter.
    pub stats: Stats,
    /// When the list that answers was built, if there is one.
    pub built_at: Option<SystemTime>,
    /// The last refresh that has ended.
    pub last_refresh: Option<Refresh>,
    /// The refreshes that have ended.
    pub refreshes: u64,
    /// Those of them that failed.
    pub failed_refreshes: u64,
    /// The URLs checked.
    pub checks: u64,
    /// Those of them that were blocked.
    pub blocked: u64,
    /// Those that the filter cleared by itself.
    pub decided_by_filter: u64,
    /// The share of unlisted URLs that the filter suspected.
    pub observed_error_rate: f64,
    is_fresh: bool,
}

impl Status {
    /// Whether it can answer, and from what.
    pub fn state(&self) -> State {
        match (self.built_at, &self.last_refresh) {
            (None, None) => State::Loading,
            (None, Some(_)) => State::Unavailable,
            (Some(_), _) if self.is_fresh => State::Ready,
            (Some(_), _) => State::Stale,
        }
    }
}

/// A list that has never loaded cannot call any URL clear.
#[derive(Debug, thiserror::Error)]
#[error("the blocklist {0} has not loaded; /v1/blocklists/{0} says why")]
pub struct NotLoaded(String);

/// A list that follows its sources until it is dropped.
pub struct Live {
    shared: Arc<Shared>,
    /// Closing it ends the thread, which is not waited for: a download may take minutes.
    _running: Sender<Infallible>,
}

struct Shared {
    settings: Settings,
    list: RwLock<Option<Arc<Blocklist>>>,
    status: Mutex<Status>,
    checks: AtomicU64,
    blocked: AtomicU64,
    unlisted: AtomicU64,
    false_alarms: AtomicU64,
}

impl Live {
    /// Opens the copy from an earlier run, if there is a sound one, and starts the first refresh.
    pub fn start(settings: Settings) -> io::Result<Self> {
        let shared = Arc::new(Shared {
            settings,
            list: RwLock::default(),
            status: Mutex::default(),
            checks: AtomicU64::default(),
            blocked: AtomicU64::default(),
            unlisted: AtomicU64::default(),
            false_alarms: AtomicU64::default(),
        });
        shared.restore();
        let (running, stopped) = mpsc::channel();
        let follower = shared.clone();
        std::thread::Builder::new()
            .name("blocklist".into())
            .spawn(move || follower.follow(&stopped))?;
        Ok(Self { shared, _running: running })
    }

    /// Its name.
    pub fn name(&self) -> &str {
        &self.shared.settings.name
    }

    /// Whether it has a list to answer from.
    pub fn is_loaded(&self) -> bool {
        self.shared.list.read().unwrap_or_else(PoisonError::into_inner).is_some()
    }

    /// Judges all the URLs by one version of the list.
    pub fn check_many(&self, urls: &(impl Keys + ?Sized)) -> Result<Answers, NotLoaded> {
        let shared = &*self.shared;
        let list = shared.list.read().unwrap_or_else(PoisonError::into_inner).clone();
        let answers = list.ok_or_else(|| NotLoaded(self.name().into()))?.check_many(urls);
        shared.checks.fetch_add(urls.key_count() as u64, Relaxed);
        shared.blocked.fetch_add(answers.blocked() as u64, Relaxed);
        shared.unlisted.fetch_add(answers.unlisted() as u64, Relaxed);
        shared.false_alarms.fetch_add(answers.false_alarms() as u64, Relaxed);
        Ok(answers)
    }

    /// Its statistics.
    pub fn status(&self) -> Status {
        let shared = &*self.shared;
        let [false_alarms, unlisted] =
            [&shared.false_alarms, &shared.unlisted].map(|it| it.load(Relaxed));
        Status {
            checks: shared.checks.load(Relaxed),
            blocked: shared.blocked.load(Relaxed),
            decided_by_filter: unlisted.saturating_sub(false_alarms),
            observed_error_rate: false_alarms as f64 / unlisted.max(1) as f64,
            ..shared.status().clone()
        }
    }
}

impl Shared {
    fn status(&self) -> MutexGuard<'_, Status> {
        self.status.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn restore(&self) {
        let Settings { name, copy, .. } = &self.settings;
        let restored = Blocklist::open(copy).and_then(|list| match list.error_rate() {
            Some(_) => Err(Error::FilterOnly),
            None => Ok((list, copy.metadata()?.modified()?)),
        });
        match restored {
            Ok((list, built_at)) => drop(self.swap_in(list, built_at)),
            Err(Error::Io(error)) if error.kind() == ErrorKind::NotFound => {}
            Err(error) => warn!("blocklist {name}: {} is not used: {error}", copy.display()),
        }
    }

    fn follow(&self, stopped: &Receiver<Infallible>) {
        let mut retry = FIRST_RETRY;
        loop {
            let wait;
            (wait, retry) = match self.refresh() {
                true => (Duration::MAX, FIRST_RETRY),
                false => (retry, retry.saturating_mul(2)),
            };
            if stopped.recv_timeout(wait.min(self.settings.refresh))
                != Err(RecvTimeoutError::Timeout)
            {
                return;
            }
        }
    }

    /// Returns whether all went well.
    fn refresh(&self) -> bool {
        let Settings { name, copy, .. } = &self.settings;
        let gathered = gather(&self.settings);
        // Saved first, so that a restart never goes back on an answer. A full disk must not hold it up.
        let error = match &gathered {
            Ok((list, _)) => list.save(copy).err().map(|error| {
                format!("the new list answers, but cannot be kept in {}: {error}", copy.display())
            }),
            Err(problem) => Some(problem.clone()),
        };

        let at = SystemTime::now();
        let before = self.status().clone();
        let is_fresh = gathered.is_ok();
        let mut status = match gathered {
            Ok((list, unsupported)) => {
                let mut status = self.swap_in(list, at);
                status.unsupported = Some(unsupported);
                status
            }
            Err(_) => self.status(),
        };
        status.is_fresh = is_fresh;
        status.refreshes += 1;
        status.failed_refreshes += u64::from(error.is_some());
        status.last_refresh = Some(Refresh { at, error });
        let after = status.clone();
        drop(status);
        log_change(name, &before, &after);
        after.failed_refreshes == before.failed_refreshes
    }

    /// The slow parts, counting bits and freeing the old list, hold no lock.
    fn swap_in(&self, list: Blocklist, built_at: SystemTime) -> MutexGuard<'_, Status> {
        let described = (list.entries(), list.allowed(), list.stats(), Some(built_at));
        let old = self.list.write().unwrap_or_else(PoisonError::into_inner).replace(Arc::new(list));
        drop(old);
        let mut status = self.status();
        (status.entries, status.allowed, status.stats, status.built_at) = described;
        status
    }
}

/// A refresh that changes nothing says nothing.
fn log_change(name: &str, before: &Status, after: &Status) {
    let error = |status: &Status| status.last_refresh.clone().and_then(|refresh| refresh.error);
    let summary =
        |status: &Status| (status.entries, status.allowed, status.unsupported, error(status));
    if summary(before) == summary(after) {
        return;
    }
    match (summary(after), after.state()) {
        ((.., Some(error)), State::Unavailable) => {
            warn!("blocklist {name}: {error}; checks get 503 until it loads");
        }
        ((.., Some(error)), State::Stale) => warn!("blocklist {name}: {error}; the old list stays"),
        ((.., Some(error)), _) => warn!("blocklist {name}: {error}"),
        ((entries, allowed, left_out, None), _) => info!(
            "blocklist {name}: {entries} entries, {allowed} allowed, {} lines left out",
            left_out.unwrap_or(0)
        ),
    }
}
