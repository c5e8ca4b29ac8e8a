//! What `dedup` and `join` share: the flags for their output and their means, and their progress.

use std::io::{self, IsTerminal};
use std::path::PathBuf;

use anyhow::Result;
use bloomgate_files::{Plan, Scratch, Step, Target};

use crate::progress::Progress;
use crate::units;

#[derive(clap::Args)]
#[command(about = None, long_about = None)]
pub struct JobArgs {
    /// The file to write, which is replaced only on success [default: standard output]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,

    /// Keep keys on disk past this much memory, such as 256M or 2G [default: half of what is free]
    #[arg(long, value_name = "SIZE", value_parser = units::parse_size)]
    pub memory: Option<u64>,

    /// Where keys go past --memory [default: $TMPDIR, beside the output, or /var/tmp; never a RAM disk]
    #[arg(long, value_name = "DIR")]
    temp_dir: Option<PathBuf>,
}

impl JobArgs {
    pub fn target(&self) -> Target {
        self.output
            .clone()
            .filter(|path| path.as_os_str() != "-")
            .map_or(Target::Stdout, Target::Path)
    }

    pub fn scratch(&self, state: Option<PathBuf>) -> Result<Scratch> {
        Ok(match &self.temp_dir {
            Some(directory) => Scratch::at(directory)?,
            None => Scratch::near(self.target().directory().into_iter().chain(state)),
        })
    }
}

/// Shows a bar for each stage of a job.
pub struct Watcher<'a> {
    keys: &'a Plan,
    rows: &'a Plan,
    /// A bar would be drawn among the rows.
    is_hidden: bool,
    shown: Option<(&'static str, Progress)>,
}

impl<'a> Watcher<'a> {
    pub fn new(keys: &'a Plan, rows: &'a Plan, target: &Target) -> Self {
        let is_hidden = matches!(target, Target::Stdout) && io::stdout().is_terminal();
        Self { keys, rows, is_hidden, shown: None }
    }

    pub fn show(&mut self, step: Step) {
        let (label, plan) = match step {
            _ if self.is_hidden => return,
            Step::Keys(_) => ("reading keys", Some(self.keys)),
            Step::Rows(_) => ("reading", Some(self.rows)),
            Step::Deciding | Step::Printed(_) => ("finishing from disk", None),
        };
        self.shown.take_if(|(shown, _)| *shown != label);
        let (_, progress) = self.shown.get_or_insert_with(|| {
            let counting = || Progress::counting(label, None);
            (label, plan.map_or_else(counting, |plan| Progress::reading(label, plan)))
        });
        match step {
            Step::Keys(batch) | Step::Rows(batch) => progress.reach(batch),
            Step::Printed(rows) => progress.advance(rows),
            Step::Deciding => {}
        }
    }
}
