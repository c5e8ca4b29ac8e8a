//! One file for each command.

mod attach;
mod detach;
mod filters;
mod import;
mod serve;

use std::process::ExitCode;

use anyhow::Result;

#[derive(clap::Subcommand)]
pub enum Command {
    Serve(serve::Serve),
    Import(import::Import),
    Attach(attach::Attach),
    Detach(detach::Detach),
    #[command(flatten)]
    Filters(filters::Command),
}

impl Command {
    pub fn run(self) -> Result<ExitCode> {
        match self {
            Self::Serve(serve) => run_async(serve.run()),
            Self::Import(import) => run_async(import.run()),
            Self::Attach(attach) => attach.run().map(|()| ExitCode::SUCCESS),
            Self::Detach(detach) => detach.run().map(|()| ExitCode::SUCCESS),
            Self::Filters(command) => command.run(),
        }
    }
}

/// Only the commands that need a runtime and a log pay for starting them.
fn run_async(command: impl Future<Output = Result<()>>) -> Result<ExitCode> {
    let log = tracing_subscriber::fmt().with_writer(std::io::stderr).with_target(false);
    // A log that nobody reads any more must not take the server down.
    log.log_internal_errors(false).init();
    tokio::runtime::Runtime::new()?.block_on(command)?;
    Ok(ExitCode::SUCCESS)
}
