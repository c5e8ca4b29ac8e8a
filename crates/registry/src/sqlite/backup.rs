//! A copy of a database that may be in use.

use std::path::Path;

use rusqlite::Connection;
use rusqlite::backup::{Backup, StepResult};

use super::connection::{self, Failure, SqlResult};
use crate::Result;

/// Copies the SQLite database `from`, as it is at one moment, to the new file `to`. Writers go on meanwhile.
pub fn back_up_sqlite(from: &Path, to: &Path) -> Result<()> {
    let copy = || -> SqlResult<()> {
        let (source, mut target) = (connection::open(from)?, Connection::open(to)?);
        // In one step, as each commit by another process would start the next from the beginning.
        match Backup::new(&source, &mut target)?.step(-1)? {
            StepResult::Done => Ok(()),
            _ => Err(Failure::Setup("another process holds its lock; try again".into())),
        }
    };
    copy().map_err(|failure| failure.at(&format!("{} (to {})", from.display(), to.display())))
}
