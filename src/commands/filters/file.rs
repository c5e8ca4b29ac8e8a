//! Filter files as commands read and replace them.

use std::fs::File;
use std::io::{self, ErrorKind, IsTerminal};
use std::path::{self, Path, PathBuf};
use std::{env, fmt, fs};

use anyhow::{Context, Result, bail};
use bloomgate_filter::Header;
use bloomgate_keys::{Error, Rule, RuledFilter};
use same_file::Handle;

use crate::report;

pub fn open(path: &Path) -> Result<RuledFilter> {
    RuledFilter::open(path).with_context(|| path.display().to_string())
}

/// A filter's shape and rule, without reading its bits.
pub fn header(path: &Path) -> Result<(Header, Rule)> {
    let read = || -> Result<_> {
        let header = Header::read(File::open(path)?)?;
        let rule = header.rule().parse().map_err(Error::UnknownRule)?;
        Ok((header, rule))
    };
    read().with_context(|| path.display().to_string())
}

/// Where a filter is to be written; `-` is standard output.
pub struct Target {
    path: PathBuf,
    /// The directory of the file, unless the target is a pipe or device.
    directory: Option<PathBuf>,
}

impl Target {
    /// Fails now, and not after hours of reading, if the filter could not be written.
    pub fn new(path: &Path) -> Result<Self> {
        let directory = writable_directory(path);
        let directory = directory.with_context(|| format!("cannot write {}", path.display()))?;
        Ok(Self { path: path.to_owned(), directory })
    }

    /// A place for large temporary files. The system's own is often held in memory.
    pub fn scratch_directory(&self) -> PathBuf {
        self.directory.clone().unwrap_or_else(env::temp_dir)
    }

    /// Waits until no other command is changing the file. Readers never wait.
    pub fn lock(&self) -> Result<Locked<'_>> {
        let held = if self.directory.is_some() { lock_file(&self.path) } else { Ok(None) };
        Ok(Locked { target: self, _held: held.with_context(|| format!("cannot write {self}"))? })
    }

    fn write(&self, filter: &RuledFilter) -> Result<()> {
        let written = if is_stdout(&self.path) {
            filter.write_to(io::stdout().lock())
        } else {
            filter.save(&self.path)
        };
        match written {
            // Unwrapped, so that a closed pipe is recognised.
            Err(Error::Filter(bloomgate_filter::Error::Io(cause))) => Err(cause.into()),
            other => Ok(other?),
        }
    }
}

impl fmt::Display for Target {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        if is_stdout(&self.path) {
            formatter.write_str("standard output")
        } else {
            self.path.display().fmt(formatter)
        }
    }
}

/// The right to replace a target. Whatever is read from the target while this lives is its latest state.
pub struct Locked<'a> {
    target: &'a Target,
    _held: Option<Handle>,
}

impl Locked<'_> {
    pub fn save(self, filter: &RuledFilter) -> Result<()> {
        self.target.write(filter).with_context(|| format!("cannot write {}", self.target))
    }
}

fn is_stdout(path: &Path) -> bool {
    path.as_os_str() == "-"
}

fn writable_directory(path: &Path) -> Result<Option<PathBuf>> {
    if is_stdout(path) {
        if io::stdout().is_terminal() {
            bail!("a filter is binary, and this is a terminal; name a file");
        }
        return Ok(None);
    }
    let mut directory = match fs::metadata(path) {
        Ok(metadata) if metadata.is_dir() => bail!("it is a directory"),
        Ok(metadata) if !metadata.is_file() => return Ok(None),
        Ok(_) => {
            File::options().write(true).open(path)?;
            fs::canonicalize(path)?
        }
        Err(error) if error.kind() == ErrorKind::NotFound => path::absolute(path)?,
        Err(error) => return Err(error.into()),
    };
    directory.pop();
    // The error's own text names a temporary file that the user never asked for.
    tempfile::tempfile_in(&directory).map_err(|error| io::Error::from(error.kind()))?;
    Ok(Some(directory))
}

/// Locks the file that `path` names, if there is one. The system unlocks it when the process dies.
fn lock_file(path: &Path) -> io::Result<Option<Handle>> {
    // On Windows a lock keeps readers out too, so there it is taken on a file beside the filter.
    let lock_path = if cfg!(windows) { path.with_added_extension("lock") } else { path.to_owned() };
    let mut has_said_so = false;
    loop {
        // NFS grants an exclusive lock only to a writer.
        let file = match File::options()
            .write(true)
            .create(cfg!(windows))
            .truncate(false)
            .open(&lock_path)
        {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            file => file?,
        };
        if file.try_lock().is_err() {
            if !std::mem::replace(&mut has_said_so, true) {
                report::say(format_args!(
                    "waiting for another command that is changing {}",
                    path.display()
                ));
            }
            file.lock()?;
        }
        // Whoever held the lock has probably renamed a new file over the one that is now locked.
        let held = Handle::from_file(file)?;
        if Handle::from_path(&lock_path).is_ok_and(|current| current == held) {
            return Ok(Some(held));
        }
    }
}
