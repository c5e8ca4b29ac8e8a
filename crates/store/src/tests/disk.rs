//! A disk in memory that knows what is synced, and remembers how it stood after every step.

use std::collections::BTreeMap;
use std::io::{self, Cursor, ErrorKind, Read};
use std::sync::Arc;

use fastrand::Rng;
use parking_lot::Mutex;

use crate::disk::{Appender, Disk};

pub type Files = BTreeMap<String, Vec<u8>>;
/// A name that goes, and one that comes with its file.
type Renaming = (Option<String>, Option<(String, usize)>);
type Hook = Arc<dyn Fn(&str) + Send + Sync>;

#[derive(Clone, Default)]
pub struct Simulated(Arc<Mutex<Machine>>);

#[derive(Default)]
struct Machine {
    now: Moment,
    history: Vec<Moment>,
    /// The one step that fails.
    failing: Option<usize>,
    after_append: Option<Hook>,
}

#[derive(Clone, Default)]
pub struct Moment {
    contents: Vec<Content>,
    names: BTreeMap<String, usize>,
    synced_names: BTreeMap<String, usize>,
    /// Since the names were synced.
    renamings: Vec<Renaming>,
}

#[derive(Clone, Default)]
struct Content {
    pieces: Vec<Arc<[u8]>>,
    synced: usize,
}

impl Moment {
    /// What a power cut leaves. Without luck, that is only what was synced.
    pub fn after_power_cut(&self, mut luck: Option<&mut Rng>) -> Files {
        let mut names = self.synced_names.clone();
        for (gone, come) in &self.renamings {
            if luck.as_mut().is_some_and(|luck| luck.bool()) {
                gone.as_ref().map(|gone| names.remove(gone));
                names.extend(come.clone());
            }
        }
        let mut read = |file: usize| {
            let Content { pieces, synced } = &self.contents[file];
            let mut bytes = pieces[..*synced].concat();
            if let Some(luck) = &mut luck {
                let mut tail = pieces[*synced..].concat();
                tail.truncate(luck.usize(..=2 * tail.len()));
                // Sectors reach the disk in any order.
                tail.chunks_mut(32).filter(|_| luck.u8(..8) == 0).for_each(|sector| sector.fill(0));
                bytes.extend(tail);
            }
            bytes
        };
        names.into_iter().map(|(name, file)| (name, read(file))).collect()
    }

    fn rename(&mut self, gone: Option<&str>, come: Option<(&str, usize)>) {
        let (gone, come) = (gone.map(String::from), come.map(|(name, file)| (name.into(), file)));
        gone.as_ref().map(|gone| self.names.remove(gone));
        self.names.extend(come.clone());
        self.renamings.push((gone, come));
    }

    fn find(&self, name: &str) -> io::Result<usize> {
        self.names.get(name).copied().ok_or(ErrorKind::NotFound.into())
    }

    fn sync(&mut self, file: usize) {
        self.contents[file].synced = self.contents[file].pieces.len();
    }
}

impl Simulated {
    pub fn with(files: Files) -> Self {
        let mut now = Moment::default();
        for (name, bytes) in files {
            now.names.insert(name, now.contents.len());
            now.contents.push(Content { pieces: vec![bytes.into()], synced: 1 });
        }
        now.synced_names = now.names.clone();
        Self::at(now)
    }

    /// As a killed process leaves it: with all that was written, synced or not.
    pub fn at(now: Moment) -> Self {
        Self(Arc::new(Mutex::new(Machine { now, ..Machine::default() })))
    }

    pub fn now(&self) -> Moment {
        self.0.lock().now.clone()
    }

    pub fn files(&self) -> Files {
        let now = self.now();
        now.names
            .iter()
            .map(|(name, &file)| (name.clone(), now.contents[file].pieces.concat()))
            .collect()
    }

    pub fn steps(&self) -> usize {
        self.0.lock().history.len()
    }

    pub fn history(&self) -> Vec<Moment> {
        self.0.lock().history.clone()
    }

    pub fn fail_step(&self, step: usize) {
        self.0.lock().failing = Some(step);
    }

    pub fn after_append(&self, hook: Option<Hook>) {
        self.0.lock().after_append = hook;
    }

    fn step<T>(&self, work: impl FnOnce(&mut Moment) -> io::Result<T>) -> io::Result<T> {
        let machine = &mut *self.0.lock();
        let fails = machine.failing == Some(machine.history.len());
        let done = if fails { Err(ErrorKind::StorageFull.into()) } else { work(&mut machine.now) };
        machine.history.push(machine.now.clone());
        done
    }
}

struct Open(Simulated, String, usize);

impl Disk for Simulated {
    fn list(&self) -> io::Result<Vec<String>> {
        Ok(self.0.lock().now.names.keys().cloned().collect())
    }

    fn read(&self, name: &str) -> io::Result<Box<dyn Read>> {
        let now = &self.0.lock().now;
        Ok(Box::new(Cursor::new(now.contents[now.find(name)?].pieces.concat())))
    }

    fn create(&self, name: &str) -> io::Result<Box<dyn Appender>> {
        self.step(|now| {
            now.contents.push(Content::default());
            now.rename(None, Some((name, now.contents.len() - 1)));
            Ok(Box::new(Open(self.clone(), name.into(), now.contents.len() - 1)) as _)
        })
    }

    fn sync_file(&self, name: &str) -> io::Result<()> {
        self.step(|now| now.find(name).map(|file| now.sync(file)))
    }

    fn sync_names(&self) -> io::Result<()> {
        self.step(|now| {
            (now.synced_names, now.renamings) = (now.names.clone(), Vec::new());
            Ok(())
        })
    }

    fn rename(&self, from: &str, to: &str) -> io::Result<()> {
        self.step(|now| now.find(from).map(|file| now.rename(Some(from), Some((to, file)))))
    }

    fn remove(&self, name: &str) -> io::Result<()> {
        self.step(|now| now.find(name).map(|_| now.rename(Some(name), None)))
    }
}

impl Appender for Open {
    fn append(&mut self, bytes: &[u8]) -> io::Result<()> {
        // In two halves, so that a full disk or a kill can come between them.
        for half in <[_; 2]>::from(bytes.split_at(bytes.len() / 2)) {
            self.0.step(|now| {
                now.contents[self.2].pieces.push(half.into());
                Ok(())
            })?;
        }
        let hook = self.0.0.lock().after_append.clone();
        hook.inspect(|hook| hook(&self.1));
        Ok(())
    }

    fn sync(&mut self) -> io::Result<()> {
        self.0.step(|now| {
            now.sync(self.2);
            Ok(())
        })
    }
}
