//! `bloomgate check`

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use bloomgate_files::{Batch, Plan, RowWriter};
use bloomgate_keys::RuledFilter;

use super::file;
use crate::progress::Progress;
use crate::report;
use crate::rows::{self, RowArgs};

/// Print the rows whose key may be in a filter; exit 1 if there are none
#[derive(clap::Args)]
pub struct Arguments {
    /// The filter file
    filter: PathBuf,

    /// The files of rows [default: standard input, unless there is a --key]
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,

    /// A key to check; may be repeated
    #[arg(long = "key", value_name = "K", allow_hyphen_values = true)]
    keys: Vec<OsString>,

    /// Print the rows whose key is certainly not in the filter
    #[arg(short = 'v', long)]
    invert: bool,

    /// Print only how many rows there are
    #[arg(short, long)]
    count: bool,

    #[command(flatten)]
    rows: RowArgs,
}

impl Arguments {
    pub fn run(self) -> Result<ExitCode> {
        let filter = file::open(&self.filter)?;
        let rows = self.rows.plan_under(&self.files, filter.rule(), self.filter.display())?;
        let reads_rows = self.keys.is_empty() || !self.files.is_empty();
        ensure!(
            self.keys.is_empty() || !reads_rows || self.count || rows.reads_lines(),
            "a --key cannot be printed among the rows of a table; check them separately"
        );

        let mut matches = self.check_keys(&filter)?;
        if reads_rows {
            matches += self.check_rows(&filter, &rows)?;
        }
        if self.count {
            report::print(matches)?;
        }
        Ok(if matches > 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }

    fn check_keys(&self, filter: &RuledFilter) -> Result<u64> {
        let mut matches = Vec::new();
        for key in &self.keys {
            match filter.contains(key.as_encoded_bytes()) {
                Ok(found) if found != self.invert => matches.push(key.as_encoded_bytes()),
                Ok(_) => {}
                Err(rejection) if self.rows.skip_invalid => {
                    report::say(format_args!("skipped --key {key:?}: {rejection}"));
                }
                Err(rejection) => return Err(rejection).with_context(|| format!("--key {key:?}")),
            }
        }
        if !self.count {
            matches
                .iter()
                .try_for_each(|key| io::stdout().write_all(&[key, &b"\n"[..]].concat()))?;
        }
        Ok(matches.len() as u64)
    }

    fn check_rows(&self, filter: &RuledFilter, rows: &Plan) -> Result<u64> {
        let choose = |batch: &Batch| {
            let mut found = vec![false; batch.len()];
            filter.filter().contains_many(batch, &mut found);
            let count = found.iter().filter(|&&found| found != self.invert).count();
            let selection = (!self.count).then(|| batch.select(|row| found[row] != self.invert));
            Ok((count as u64, selection))
        };
        let progress = if self.count {
            Progress::reading("checking", rows)
        } else {
            Progress::printing("checking", rows)
        };
        let mut writer = RowWriter::new(io::stdout());
        let mut matches = 0;
        let summary = rows.scan(choose, |batch, (count, selection)| {
            progress.reach(batch);
            matches += count;
            selection.map_or(Ok(()), |selection| writer.write(selection))
        })?;
        drop(progress);
        writer.finish()?;

        // Such a row may have other fields, and `--invert` is expected to print all that `check` does not.
        if self.invert && summary.empty > 0 && !rows.reads_lines() {
            report::say(format_args!(
                "rows left out because their key is empty: {}",
                summary.empty
            ));
        }
        rows::report_skipped(&summary);
        Ok(matches)
    }
}
