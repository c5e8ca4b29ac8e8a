//! One file for each command.

mod attach;
mod backup;
mod blocklist;
mod completions;
mod dedup;
mod detach;
mod filters;
mod import;
mod join;
mod serve;

use std::process::ExitCode;

use anyhow::Result;

use crate::log::LogArgs;

#[derive(clap::Subcommand)]
pub enum Command {
    Serve(serve::Serve),
    Import(import::Import),
    Attach(attach::Attach),
    Detach(detach::Detach),
    Backup(backup::Backup),
    #[command(flatten)]
    Filters(filters::Command),
    Dedup(dedup::Arguments),
    Join(join::Arguments),
    #[command(subcommand)]
    Blocklist(blocklist::Command),
    Completions(completions::Completions),
}

impl Command {
    pub fn run(self) -> Result<ExitCode> {
        match self {
            Self::Serve(serve) => run_async(serve.log, serve.run()),
            Self::Import(import) => run_async(LogArgs::default(), import.run()),
            Self::Attach(attach) => attach.run().map(|()| ExitCode::SUCCESS),
            Self::Detach(detach) => detach.run().map(|()| ExitCode::SUCCESS),
            Self::Backup(backup) => backup.run().map(|()| ExitCode::SUCCESS),
            Self::Filters(command) => command.run(),
            Self::Blocklist(command) => command.run(),
            Self::Completions(completions) => completions.run().map(|()| ExitCode::SUCCESS),
            Self::Dedup(dedup) => dedup.run().map(|()| ExitCode::SUCCESS),
            Self::Join(join) => join.run().map(|()| ExitCode::SUCCESS),
        }
    }
}

/// Only the commands that need a runtime and a log pay for starting them.
fn run_async(log: LogArgs, command: impl Future<Output = Result<()>>) -> Result<ExitCode> {
    log.start();
    tokio::runtime::Runtime::new()?.block_on(command)?;
    Ok(ExitCode::SUCCESS)
}
