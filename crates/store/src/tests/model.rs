//! Random work on a store, and what a restart must find after each piece of it.

use std::collections::BTreeMap;
use std::num::NonZeroU16;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use fastrand::Rng;
use parking_lot::Mutex;

use super::disk::Simulated;
use crate::store::Tuning;
use crate::{Error, Growth, Result, Session, Spec, Store, upkeep};

const NAMES: [&str; 7] = ["a", "b", "c", "d", "e", "f", "g"];
const WINDOW_MS: u64 = 1_000;
const FAR_MS: u64 = 1 << 40;

/// Filters of a few keys have their own files, and a snapshot has several pages. Nothing happens by itself.
pub fn open(disk: &Simulated, now_ms: Arc<AtomicU64>) -> Result<Store> {
    let tuning = Tuning {
        inline_bytes: 700,
        page_slots: 2,
        upkeep_every: Duration::from_secs(1 << 20),
        now_ms: Arc::new(move || now_ms.load(Relaxed)),
        ..Tuning::default()
    };
    Store::on(Box::new(disk.clone()), u64::MAX, tuning)
}

#[derive(Clone, Debug, Default)]
struct Filter {
    /// Each key with the time of its last add.
    keys: BTreeMap<String, u64>,
    /// As the store gave it.
    count: u64,
    expires_at_ms: Option<u64>,
    has_window: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Model {
    filters: BTreeMap<&'static str, Filter>,
    pub now_ms: u64,
}

impl Model {
    /// Whether the store has exactly these filters, with their counts and all their keys.
    pub fn describes(&self, store: &Store, clock: &AtomicU64) -> bool {
        clock.store(self.now_ms, Relaxed);
        let session = store.session();
        let is_there = |(name, filter): (&&str, &Filter)| {
            let is_due = |added: u64| !filter.has_window || self.now_ms <= added + WINDOW_MS;
            let keys: Vec<_> =
                filter.keys.iter().filter(|(_, at)| is_due(**at)).map(|it| it.0).collect();
            let mut found = vec![false; keys.len()];
            session.contains(name.as_bytes(), &keys, &mut found).unwrap();
            let info = session.info(name.as_bytes()).map(|it| (it.keys_added, it.expires_at_ms));
            info == Some((filter.count, filter.expires_at_ms)) && !found.contains(&false)
        };
        session.stats().filters == self.filters.len() as u64 && self.filters.iter().all(is_there)
    }

    fn change(&mut self, session: &mut Session, luck: &mut Rng) -> Result<()> {
        let [name, other] = [(); 2].map(|()| NAMES[luck.usize(..NAMES.len())]);
        let (bytes, other_bytes, old) =
            (name.as_bytes(), other.as_bytes(), self.filters.get(other).cloned());
        match (luck.u8(..100), old) {
            (0, _) => session.clear().map(|()| self.filters.clear())?,
            (1..8, _) => assert_eq!(session.delete(bytes)?, self.filters.remove(name).is_some()),
            (8..16, Some(old)) => {
                assert!(session.rename(other_bytes, bytes, true)?);
                self.filters.remove(other);
                self.filters.insert(name, old);
            }
            (16..22, Some(old)) if name != other => {
                assert!(session.copy(other_bytes, bytes, true)?);
                self.filters.insert(name, old);
            }
            (22..28, Some(old)) => {
                let mut iterator = 0;
                while let (next @ 1.., chunk) = session.dump_chunk(other_bytes, iterator)? {
                    session.load_chunk(bytes, &chunk)?;
                    iterator = next;
                }
                self.filters.insert(name, Filter { expires_at_ms: None, ..old });
            }
            (28..36, Some(old)) => match session.merge(bytes, &[other_bytes]) {
                Err(Error::Unmergeable(_) | Error::Filter(_)) => {}
                merged => {
                    merged.map(|()| self.filters.entry(name).or_default().keys.extend(old.keys))?
                }
            },
            (36..42, Some(_)) => {
                let at = luck.bool().then(|| FAR_MS + luck.u64(..9));
                assert!(session.expire(other_bytes, at, |_| true)?);
                self.filters.get_mut(other).unwrap().expires_at_ms = at;
            }
            _ => self.add(session, name, luck)?,
        }
        Ok(())
    }

    fn add(&mut self, session: &mut Session, name: &'static str, luck: &mut Rng) -> Result<()> {
        let spec = Spec {
            window: (luck.u8(..4) == 0).then(|| Duration::from_millis(WINDOW_MS)),
            growth: Growth::Expansion(NonZeroU16::new(3).unwrap()),
            ..Spec::new(if luck.bool() { 8 } else { 200 }, 1e-9)
        };
        let keys: Vec<_> = (0..luck.u8(1..20)).map(|_| luck.u16(..500).to_string()).collect();
        let mut new = vec![false; keys.len()];
        session.add(name.as_bytes(), &keys, &mut new, Some(&spec)).map_err(|it| it.error)?;
        let has_window = spec.window.is_some();
        let filter = self.filters.entry(name).or_insert(Filter { has_window, ..Filter::default() });
        for (key, is_new) in keys.into_iter().zip(new) {
            let age = filter.keys.insert(key, self.now_ms).map(|at| self.now_ms - at);
            match age.map(|age| if filter.has_window { age } else { 0 }) {
                Some(..=WINDOW_MS) => assert!(!is_new),
                Some(age) if age < 2 * WINDOW_MS => {}
                _ => assert!(is_new),
            }
        }
        Ok(())
    }
}

/// What a restart may find: a model from the first step of its write on, until the next is acknowledged.
pub struct Era {
    pub model: Model,
    pub begun: usize,
    pub acknowledged: usize,
}

pub struct Workload {
    pub store: Store,
    pub disk: Simulated,
    pub clock: Arc<AtomicU64>,
    pub eras: Mutex<Vec<Era>>,
    luck: Mutex<Rng>,
}

impl Workload {
    pub fn start(disk: &Simulated, seed: u64) -> Result<Arc<Self>> {
        let clock = Arc::<AtomicU64>::default();
        let eras = Mutex::new(vec![Era { model: Model::default(), begun: 0, acknowledged: 0 }]);
        let (store, luck) = (open(disk, clock.clone())?, Mutex::new(Rng::with_seed(seed)));
        Ok(Arc::new(Self { store, disk: disk.clone(), clock, eras, luck }))
    }

    /// One call, or a transaction of several, to its acknowledgement.
    fn write(&self) -> Result<()> {
        let (mut eras, mut luck) = (self.eras.lock(), self.luck.lock());
        let (mut model, begun) = (eras.last().unwrap().model.clone(), self.disk.steps());
        model.now_ms += luck.u64(..WINDOW_MS / 4);
        self.clock.store(model.now_ms, Relaxed);
        let calls = if luck.u8(..4) == 0 { 3 } else { 1 };
        let mut session = if calls > 1 { self.store.transaction() } else { self.store.session() };
        let changed = (0..calls).try_for_each(|_| match model.change(&mut session, &mut luck) {
            Err(Error::TooLargeForTransaction) => Ok(()),
            changed => changed,
        });
        for (name, filter) in &mut model.filters {
            filter.count = session.info(name.as_bytes()).unwrap().keys_added;
        }
        let written = session.commit().wait_blocking().and(changed);
        let acknowledged = if written.is_ok() { self.disk.steps() } else { usize::MAX };
        eras.push(Era { model, begun, acknowledged });
        written
    }

    /// Writes, with snapshots now and then that more writes fall into. It ends at the first error.
    pub fn run(self: &Arc<Self>, rounds: usize) -> Result<()> {
        for _ in 0..rounds {
            (0..12).try_for_each(|_| self.write())?;
            upkeep::tick(&self.store.core);
            let (workload, failure) = (self.clone(), Arc::new(Mutex::new(Ok(()))));
            let first_failure = failure.clone();
            self.disk.after_append(Some(Arc::new(move |name| {
                // A write's own appends come here too, and are told by the lock that it holds.
                if !name.ends_with(".log")
                    && !workload.eras.is_locked()
                    && first_failure.lock().is_ok()
                {
                    *first_failure.lock() = workload.write();
                }
            })));
            let taken = self.store.snapshot();
            self.disk.after_append(None);
            std::mem::replace(&mut *failure.lock(), Ok(())).and(taken)?;
        }
        (0..6).try_for_each(|_| self.write())
    }
}

/// Opens what a crash after so many steps has left, which must be one of the eras of that time.
#[track_caller]
pub fn assert_recovers(disk: &Simulated, eras: &[Era], steps: usize) -> Model {
    let clock = Arc::<AtomicU64>::default();
    let store =
        open(disk, clock.clone()).unwrap_or_else(|error| panic!("after step {steps}: {error}"));
    let first = eras.iter().rposition(|era| era.acknowledged <= steps).unwrap();
    let mut possible = eras[first..].iter().filter(|era| era.begun <= steps).rev();
    let found = possible.find(|era| era.model.describes(&store, &clock));
    found.unwrap_or_else(|| panic!("after step {steps}, not {:?}", eras[first].model)).model.clone()
}
