//! `bloomgate dedup`

use std::path::PathBuf;

use anyhow::Result;
use bloomgate_files::{Approx, Dedup, Deduped, State};
use bloomgate_keys::Rule;

use crate::job::{JobArgs, Watcher};
use crate::report;
use crate::rows::RowArgs;
use crate::units;

/// Keep the first row of each key, in order
#[derive(clap::Args)]
pub struct Arguments {
    /// The files of rows [default: standard input]
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,

    #[command(flatten)]
    job: JobArgs,

    /// Remember the keys in this directory, and leave out those of earlier runs
    #[arg(long, value_name = "DIR")]
    state: Option<PathBuf>,

    /// Trust a filter instead of comparing keys: under 5 bytes a key, but a unique row may be dropped
    #[arg(long)]
    approx: bool,

    /// With --approx, the chance that a unique row is dropped [default: 1e-7]
    #[arg(long, value_name = "P", value_parser = units::parse_rate, requires = "approx")]
    error_rate: Option<f64>,

    /// With --approx, how many keys the filter holds before it grows [default: judged from the input]
    #[arg(long, value_name = "N", value_parser = units::parse_count, requires = "approx")]
    capacity: Option<u64>,

    #[command(flatten)]
    rows: RowArgs,
}

impl Arguments {
    pub fn run(self) -> Result<()> {
        let mut rows = self.rows.plan(&self.files)?;
        if self.rows.rule.is_none() && rows.reads_lines() {
            rows.rule = Rule::Exact;
        }
        rows.scratch = self.job.scratch(self.state.clone())?;
        let mut state = self.state.as_ref().map(State::open).transpose()?;
        let mut job = Dedup::new(rows.clone());
        job.memory = self.job.memory;
        job.approx =
            self.approx.then_some(Approx { error_rate: self.error_rate, capacity: self.capacity });

        let target = self.job.target();
        let mut watcher = Watcher::new(&rows, &rows, &target);
        let done = job.run(state.as_mut(), &target, move |step| watcher.show(step));
        if let Some(recorded) =
            state.map(|state| state.recorded()).filter(|&keys| keys > 0 && done.is_err())
        {
            report::say(format_args!(
                "The state has recorded {recorded} rows that were printed. Keep them: no run will print them again."
            ));
        }
        report::say(closing_line(&done?));
        Ok(())
    }
}

fn closing_line(
    Deduped { rows, written, repeats, spilled, expected_loss, .. }: &Deduped,
) -> String {
    let line = format!("{rows}, {written} written, {repeats} dropped as repeats");
    match expected_loss {
        Some(loss) if *loss >= 10.0 => {
            format!("{line}; up to about {loss:.0} unique rows may have been dropped")
        }
        Some(loss) if *loss >= 0.01 => {
            format!("{line}; up to about {loss:.2} unique rows may have been dropped")
        }
        Some(_) => format!("{line}; on average under 0.01 unique rows may have been dropped"),
        None if *spilled => format!("{line}; the keys spilled to disk"),
        None => line,
    }
}
