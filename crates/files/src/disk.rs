//! Temporary files, and reading and writing files at given places.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::{env, iter};

use crate::error::{Error, Result};
use crate::input::read_exact_at;

/// Where temporary files go. They have no names, so they vanish however the process ends.
///
/// By default that is the first directory which takes a file and is not held in memory: the one that `TMPDIR`
/// names, those given to [`Scratch::near`], `/var/tmp`, then the system's own.
#[derive(Clone, Debug, Default)]
pub struct Scratch {
    chosen: Option<PathBuf>,
    near: Vec<PathBuf>,
}

impl Scratch {
    /// This directory, whatever holds it. Fails now if it takes no file.
    pub fn at(directory: impl Into<PathBuf>) -> Result<Self> {
        let scratch = Self { chosen: Some(directory.into()), near: Vec::new() };
        scratch.file().map(|_| scratch)
    }

    /// The default, with directories that are known to be meant for data.
    pub fn near(directories: impl IntoIterator<Item = PathBuf>) -> Self {
        Self { chosen: None, near: directories.into_iter().collect() }
    }

    pub(crate) fn file(&self) -> Result<DiskFile> {
        allow_many_open_files();
        if let Some(directory) = &self.chosen {
            return unnamed_file(directory);
        }
        let named = env::var_os("TMPDIR").map(PathBuf::from).into_iter();
        let usual =
            cfg!(unix).then(|| "/var/tmp".into()).into_iter().chain(iter::once(env::temp_dir()));
        let on_disk =
            named.chain(self.near.clone()).chain(usual).filter(|path| !is_in_memory(path));
        on_disk.filter_map(|directory| unnamed_file(&directory).ok()).next().ok_or_else(|| {
            Error::Storage {
                place: "a temporary file".into(),
                cause: io::Error::other(
                    "no usual directory is writable and on a disk; give --temp-dir",
                ),
            }
        })
    }
}

fn unnamed_file(directory: &Path) -> Result<DiskFile> {
    let place = format!("a temporary file in {}", directory.display());
    match tempfile::tempfile_in(directory) {
        Ok(file) => Ok(DiskFile::new(file, place)),
        Err(cause) => Err(Error::Storage { place, cause: without_path(cause) }),
    }
}

/// The errors of `tempfile` name a file that the user never asked for.
pub(crate) fn without_path(error: io::Error) -> io::Error {
    if error.raw_os_error().is_some() { error } else { error.kind().into() }
}

#[cfg(target_os = "linux")]
fn is_in_memory(directory: &Path) -> bool {
    const TMPFS: u32 = 0x0102_1994;
    const RAMFS: u32 = 0x8584_58f6;
    rustix::fs::statfs(directory).is_ok_and(|system| matches!(system.f_type as u32, TMPFS | RAMFS))
}

#[cfg(not(target_os = "linux"))]
fn is_in_memory(_: &Path) -> bool {
    false
}

/// A job that spills keeps its temporary files open, and the inputs whose rows it has yet to print.
fn allow_many_open_files() {
    #[cfg(target_os = "linux")]
    {
        use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
        let maximum = getrlimit(Resource::Nofile).maximum;
        _ = setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum });
    }
}

/// A file that any thread may read or write, and whose errors say which it is.
pub(crate) struct DiskFile {
    file: File,
    place: String,
    appended: AtomicU64,
}

impl DiskFile {
    pub(crate) fn new(file: File, place: String) -> Self {
        Self { file, place, appended: AtomicU64::new(0) }
    }

    pub(crate) fn open(path: &Path) -> Result<Self> {
        Ok(Self::new(File::open(path).map_err(failed_at(path))?, path.display().to_string()))
    }

    pub(crate) fn into_file(self) -> File {
        self.file
    }

    pub(crate) fn len(&self) -> Result<u64> {
        self.named(self.file.metadata()).map(|metadata| metadata.len())
    }

    pub(crate) fn read_at(&self, buffer: &mut [u8], offset: u64) -> Result<()> {
        self.named(read_exact_at(&self.file, buffer, offset))
    }

    pub(crate) fn write_at(&self, mut bytes: &[u8], mut offset: u64) -> Result<()> {
        while !bytes.is_empty() {
            #[cfg(unix)]
            let written = std::os::unix::fs::FileExt::write_at(&self.file, bytes, offset);
            #[cfg(windows)]
            let written = std::os::windows::fs::FileExt::seek_write(&self.file, bytes, offset);
            match written {
                Ok(0) => return self.named(Err(ErrorKind::WriteZero.into())),
                Ok(count) => (bytes, offset) = (&bytes[count..], offset + count as u64),
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) => return self.named(Err(error)),
            }
        }
        Ok(())
    }

    /// Writes after all that was appended before, and says where.
    pub(crate) fn append(&self, bytes: &[u8]) -> Result<u64> {
        let offset = self.appended.fetch_add(bytes.len() as u64, Ordering::Relaxed);
        self.write_at(bytes, offset).map(|()| offset)
    }

    pub(crate) fn damaged(&self) -> Error {
        Error::State { place: self.place.clone(), problem: "the file is damaged".into() }
    }

    fn named<T>(&self, result: io::Result<T>) -> Result<T> {
        result.map_err(|cause| Error::Storage { place: self.place.clone(), cause })
    }
}

pub(crate) fn failed_at(path: &Path) -> impl Fn(io::Error) -> Error {
    move |cause| Error::Storage { place: path.display().to_string(), cause }
}

/// [`bloomgate_filter::replace_file`] for work that has this crate's errors and a result.
pub(crate) fn replace<T>(path: &Path, write: impl FnOnce(&File) -> Result<T>) -> Result<T> {
    let mut outcome = None;
    let replaced = bloomgate_filter::replace_file(path, |file| match outcome.insert(write(file)) {
        Ok(_) => Ok(()),
        Err(_) => Err(io::Error::from(ErrorKind::Other).into()),
    });
    match (outcome, replaced) {
        (Some(Err(error)), _) => Err(error),
        (_, Err(bloomgate_filter::Error::Io(cause))) => Err(failed_at(path)(without_path(cause))),
        (_, Err(error)) => Err(error.into()),
        (outcome, Ok(())) => outcome.expect("a file is replaced only after it was written"),
    }
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::*;

    #[test]
    fn a_directory_in_memory_is_used_only_when_it_is_chosen() {
        let shared_memory = PathBuf::from("/dev/shm");
        let mounts = std::fs::read_to_string("/proc/mounts").unwrap_or_default();
        if !mounts.contains(" /dev/shm tmpfs ") {
            return eprintln!("skipped: /dev/shm is no tmpfs");
        }
        assert!(!Scratch::near([shared_memory.clone()]).file().unwrap().place.contains("/dev/shm"));
        assert!(Scratch::at(shared_memory).unwrap().file().unwrap().place.contains("/dev/shm"));
    }
}
