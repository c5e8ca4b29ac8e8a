//! All that the store asks of a disk, so that tests can cut the power at each step.

use std::fs::{self, File, TryLockError};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use crate::{Error, Result};

/// Held by the process that owns the store.
const OWNER_LOCK: &str = "owner.lock";
/// Shared by backups. No file is removed while it is held.
pub(crate) const BACKUP_LOCK: &str = "backup.lock";

/// One folder. Until it is synced, a change to a file, or to the folder's names, may be lost in any part.
pub(crate) trait Disk: Send + Sync {
    fn list(&self) -> io::Result<Vec<String>>;
    fn read(&self, name: &str) -> io::Result<Box<dyn Read>>;
    /// Starts a file, in place of any of that name.
    fn create(&self, name: &str) -> io::Result<Box<dyn Appender>>;
    /// Syncs a file that an earlier process wrote.
    fn sync_file(&self, name: &str) -> io::Result<()>;
    fn sync_names(&self) -> io::Result<()>;
    fn rename(&self, from: &str, to: &str) -> io::Result<()>;
    /// May leave the file for a later try.
    fn remove(&self, name: &str) -> io::Result<()>;
}

pub(crate) trait Appender: Send {
    fn append(&mut self, bytes: &[u8]) -> io::Result<()>;
    fn sync(&mut self) -> io::Result<()>;
}

pub(crate) struct Directory {
    path: PathBuf,
    _owner: File,
}

fn options() -> fs::OpenOptions {
    let mut options = File::options();
    // The files hold the seed.
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.write(true).create(true);
    options
}

pub(crate) fn list(folder: &Path) -> io::Result<Vec<String>> {
    let name = |entry: io::Result<fs::DirEntry>| Ok(entry?.file_name().to_string_lossy().into());
    fs::read_dir(folder)?.map(name).collect()
}

fn sync_folder(path: &Path) -> io::Result<()> {
    if cfg!(unix) { File::open(path)?.sync_all() } else { Ok(()) }
}

impl Directory {
    pub fn open(path: &Path) -> Result<Self> {
        fs::create_dir_all(path)?;
        sync_folder(&path.join(".."))?;
        let owner = options().open(path.join(OWNER_LOCK))?;
        owner.try_lock().map_err(|error| match error {
            TryLockError::WouldBlock => Error::Locked,
            TryLockError::Error(error) => error.into(),
        })?;
        options().open(path.join(BACKUP_LOCK))?;
        Ok(Self { path: path.to_owned(), _owner: owner })
    }
}

impl Disk for Directory {
    fn list(&self) -> io::Result<Vec<String>> {
        list(&self.path)
    }

    fn read(&self, name: &str) -> io::Result<Box<dyn Read>> {
        Ok(Box::new(io::BufReader::new(File::open(self.path.join(name))?)))
    }

    fn create(&self, name: &str) -> io::Result<Box<dyn Appender>> {
        Ok(Box::new(options().truncate(true).open(self.path.join(name))?))
    }

    fn sync_file(&self, name: &str) -> io::Result<()> {
        File::options().append(true).open(self.path.join(name))?.sync_all()
    }

    fn sync_names(&self) -> io::Result<()> {
        sync_folder(&self.path)
    }

    fn rename(&self, from: &str, to: &str) -> io::Result<()> {
        fs::rename(self.path.join(from), self.path.join(to))
    }

    fn remove(&self, name: &str) -> io::Result<()> {
        let no_backup = options().open(self.path.join(BACKUP_LOCK))?;
        no_backup.try_lock()?;
        fs::remove_file(self.path.join(name))
    }
}

impl Appender for File {
    fn append(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.write_all(bytes)
    }

    fn sync(&mut self) -> io::Result<()> {
        self.sync_data()
    }
}
