//! `bloomgate add`

use std::path::PathBuf;

use anyhow::{Result, ensure};

use super::file::{self, Target};
use super::hashes::{self, Spool};
use crate::report;
use crate::rows::RowArgs;

/// Add keys to a filter file, all or none
#[derive(clap::Args)]
pub struct Arguments {
    /// The filter file
    filter: PathBuf,

    /// The files of keys [default: standard input]
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,

    #[command(flatten)]
    rows: RowArgs,
}

impl Arguments {
    pub fn run(self) -> Result<()> {
        let (header, rule) = file::header(&self.filter)?;
        let rows = self.rows.plan_under(&self.files, rule, self.filter.display())?;
        let target = Target::new(&self.filter)?;

        // A pipe may stay open for hours, so it is read to its end before other writers are kept out.
        let is_stream = rows.total_bytes().is_none();
        let spool = is_stream
            .then(|| Spool::read(&rows, header.seed(), target.scratch_directory()))
            .transpose()?;

        let locked = target.lock()?;
        let mut filter = file::open(&self.filter)?;
        ensure!(
            (filter.rule(), filter.filter().seed()) == (rule, header.seed()),
            "{target} has been replaced by a filter with another rule or seed; nothing was added"
        );
        let keys_before = filter.filter().keys_added();
        let summary = match spool {
            Some(spool) => spool.insert_into(filter.filter_mut())?,
            None => hashes::insert_rows(&rows, filter.filter_mut())?,
        };
        let new = filter.filter().keys_added() - keys_before;
        locked.save(&filter)?;
        report::saved(target, format_args!("{summary}, {new} certainly new"), filter.filter());
        Ok(())
    }
}
