//! `bloomgate merge`

use std::path::PathBuf;

use anyhow::{Result, bail};
use bloomgate_filter::Error::Mismatch;
use bloomgate_keys::Error;

use super::file::{self, Target};
use crate::progress::Progress;
use crate::report;

/// Merge filters of one shape, as `build --like` makes them
#[derive(clap::Args)]
pub struct Arguments {
    /// The filter files
    #[arg(value_name = "FILTER", required = true)]
    filters: Vec<PathBuf>,

    /// The filter file to write, which may be one of them, or - for standard output
    #[arg(short, long, value_name = "FILTER")]
    output: PathBuf,
}

impl Arguments {
    pub fn run(self) -> Result<()> {
        let target = Target::new(&self.output)?;
        let locked = target.lock()?;

        let progress = Progress::counting("merging", Some(self.filters.len() as u64));
        let mut merged = file::open(&self.filters[0])?;
        for path in &self.filters[1..] {
            progress.advance(1);
            if let Err(error) = merged.union(&file::open(path)?) {
                let hint = match error {
                    Error::UnlikeRules { .. } | Error::Filter(Mismatch { .. }) => {
                        ", as `bloomgate build --like FILTER` does"
                    }
                    _ => "",
                };
                bail!("{} and {}: {error}{hint}", self.filters[0].display(), path.display());
            }
        }
        drop(progress);

        locked.save(&merged)?;
        report::saved(target, format_args!("{} merged", self.filters.len()), merged.filter());
        Ok(())
    }
}
