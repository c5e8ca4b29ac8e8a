//! Saving and opening filters.

use std::fs::{self, File};
use std::io::{self, Read, Seek, Write};
use std::path::Path;

use atomic_write_file::AtomicWriteFile;

use crate::{BloomFilter, EXACT_RULE, Error, Header, format};

impl BloomFilter {
    /// Writes the filter to `path`, durably. Until that has succeeded, a file already there stays whole.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<(), Error> {
        self.save_with_rule(path, EXACT_RULE)
    }

    /// Reads and checks a filter file whose keys are plain bytes.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, Error> {
        read_whole(path.as_ref(), true).map(|(filter, _)| filter)
    }

    /// Writes the bytes of a filter file.
    pub fn write_to(&self, writer: impl Write) -> Result<(), Error> {
        self.write_with_rule(writer, EXACT_RULE)
    }

    /// Reads and checks what [`BloomFilter::write_to`] wrote, and not a byte more.
    pub fn read_from(mut reader: impl Read) -> Result<Self, Error> {
        let header = Header::read(&mut reader)?;
        require_exact(header.rule())?;
        header.read_filter(reader)
    }

    /// As [`BloomFilter::save`], and records the name of the rule that the keys went through.
    pub fn save_with_rule(&self, path: impl AsRef<Path>, rule: &str) -> Result<(), Error> {
        replace(path.as_ref(), |file| self.write_with_rule(file, rule))
    }

    /// Opens any filter file and returns the name of its rule, which the caller must apply.
    pub fn open_with_rule(path: impl AsRef<Path>) -> Result<(Self, String), Error> {
        read_whole(path.as_ref(), false)
    }

    /// As [`BloomFilter::write_to`], and records the name of the rule that the keys went through.
    pub fn write_with_rule(&self, mut writer: impl Write, rule: &str) -> Result<(), Error> {
        format::write(self, rule, &mut writer)
    }

    /// Reads any filter and returns the name of its rule, which the caller must apply.
    pub fn read_with_rule(mut reader: impl Read) -> Result<(Self, String), Error> {
        let header = Header::read(&mut reader)?;
        Ok((header.read_filter(reader)?, header.rule().to_owned()))
    }
}

pub(crate) fn require_exact(rule: &str) -> Result<(), Error> {
    if rule == EXACT_RULE { Ok(()) } else { Err(Error::NeedsRule(rule.to_owned())) }
}

pub(crate) fn require_end(file: &mut File) -> Result<(), Error> {
    match file.read(&mut [0])? {
        0 => Ok(()),
        _ => Err(Error::Damaged("there are bytes after its end")),
    }
}

fn read_whole(path: &Path, only_exact: bool) -> Result<(BloomFilter, String), Error> {
    let mut file = File::open(path)?;
    let header = Header::read(&mut file)?;
    if only_exact {
        require_exact(header.rule())?;
    }
    let metadata = file.metadata()?;
    if metadata.is_file() && metadata.len() < file.stream_position()? + header.remaining_bytes() {
        return Err(Error::Truncated);
    }
    let filter = header.read_filter(&mut file)?;
    require_end(&mut file)?;
    Ok((filter, header.rule().to_owned()))
}

/// Writes a file beside `path`, syncs it, renames it to `path` and syncs the directory. On Linux it has
/// no name until it is whole, so a kill leaves no part of it behind.
pub fn replace(
    path: &Path,
    write: impl FnOnce(&mut File) -> Result<(), Error>,
) -> Result<(), Error> {
    let existing = match fs::metadata(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => None,
        metadata => Some(metadata?),
    };
    if existing.as_ref().is_some_and(|metadata| !metadata.is_file()) {
        // A pipe or device, such as /dev/stdout, must not be replaced by a file.
        return write(&mut File::options().write(true).open(path)?);
    }
    // Through a symbolic link, it is the file that is replaced.
    let target = if existing.is_some() { fs::canonicalize(path)? } else { path.to_owned() };
    let mut file = AtomicWriteFile::open(target)?;
    #[cfg(unix)]
    if let Some(metadata) = existing {
        // Where the owner cannot be kept, a member can still keep the group.
        let _ = std::os::unix::fs::fchown(
            &file,
            None,
            Some(std::os::unix::fs::MetadataExt::gid(&metadata)),
        );
    }
    write(file.as_file_mut())?;
    Ok(file.commit()?)
}
