//! Copies a store's files, while another process may be writing them.

use std::fs::{self, File};
use std::path::Path;

use crate::disk::{BACKUP_LOCK, Directory, list};
use crate::folder::{Folder, Kind, SNAPSHOT};
use crate::{Result, recovery};

/// Copies the store in `from` to the new folder `to`, with every write that was acknowledged before the
/// call, and verifies the copy. The caller syncs the copy.
///
/// Files are only appended to or replaced whole, and none is removed meanwhile. So it is enough to copy
/// each after those that name it: the snapshot, the log in order, and then the large filters.
pub fn back_up(from: &Path, to: &Path) -> Result<()> {
    let keep_files = File::open(from.join(BACKUP_LOCK))?;
    keep_files.lock_shared()?;
    fs::create_dir(to)?;
    let copy = |name: &str| fs::copy(from.join(name), to.join(name));
    copy(SNAPSHOT)?;
    for kind in [Kind::Log, Kind::Filter] {
        for number in kind.numbers(&list(from)?) {
            copy(&kind.name(number))?;
        }
    }
    drop(keep_files);
    recovery::verify(&Folder::new(Box::new(Directory::open(to)?))?)
}
