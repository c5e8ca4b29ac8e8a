//! Where a job's rows go.

use std::fs::File;
use std::io;
use std::path::{self, PathBuf};

use crate::disk::{self, failed_at};
use crate::error::{Error, Result};
use crate::input::{Compression, as_file};
use crate::output::Output;
use crate::pipeline::Sizes;
use crate::{Format, Plan};

/// Where a job prints its rows.
#[derive(Clone, Debug)]
pub enum Target {
    /// Standard output.
    Stdout,
    /// A file that is replaced once the job has succeeded, so it may be an input. It is compressed if
    /// its name ends in `.gz` or `.zst`. Or a pipe or device.
    Path(PathBuf),
}

impl Target {
    /// The directory of a target that is a file.
    pub fn directory(&self) -> Option<PathBuf> {
        Some(path::absolute(self.file()?).ok()?.parent()?.to_owned())
    }

    /// The path, unless rows can be seen as soon as they are printed.
    pub(crate) fn file(&self) -> Option<&PathBuf> {
        match self {
            Self::Path(path) if !path.metadata().is_ok_and(|found| !found.is_file()) => Some(path),
            _ => None,
        }
    }

    /// Refuses a name that promises another format than the rows have.
    pub(crate) fn check_name(&self, rows: &Plan) -> Result<()> {
        let describe = |format| match format {
            Format::Lines => None,
            Format::Csv | Format::Tsv => Some("a table"),
            Format::JsonLines => Some("JSON Lines"),
            Format::Parquet => Some("Parquet"),
        };
        let Some(path) = self.file() else { return Ok(()) };
        let read = rows.inputs.first().and_then(|input| rows.stated_format(input));
        match (read.and_then(describe), Format::named_by(path).and_then(describe)) {
            (Some(read), Some(named)) if read != named => Err(Error::Plan(format!(
                "{} is a name for {named}, but rows are written as they were read, as {read}",
                path.display()
            ))),
            _ => Ok(()),
        }
    }

    /// The way into the `file` that [`Target::write`] has opened.
    pub(crate) fn output<'a>(&self, file: &'a File, rows: &Plan) -> Output<'a> {
        let compression = self.file().and_then(|path| Compression::named_by(path));
        Output::new(file, compression, Sizes::of(rows).threads)
    }

    pub(crate) fn write<T>(&self, print: impl FnOnce(&File) -> Result<T>) -> Result<T> {
        let Self::Path(path) = self else {
            return print(&as_file(io::stdout()).map_err(Error::Write)?);
        };
        // A rename would get around the file's own permissions.
        if path.is_file() {
            File::options().write(true).open(path).map_err(failed_at(path))?;
        }
        disk::replace(path, print)
    }
}

/// Makes sure that what was printed outlasts a power cut, where it went to a file.
pub(crate) fn sync(output: &File) -> Result<()> {
    let synced = output.metadata().and_then(|found| match found.is_file() {
        true => output.sync_data(),
        false => Ok(()),
    });
    synced.map_err(Error::Write)
}
