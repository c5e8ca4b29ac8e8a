//! The commands that make and use blocklist files.

mod build;
mod check;
mod lists;

use std::process::ExitCode;

use anyhow::Result;

/// Build a file from lists of domains and URLs, and check URLs against it
#[derive(clap::Subcommand)]
pub enum Command {
    Build(build::Arguments),
    Check(check::Arguments),
}

impl Command {
    pub fn run(self) -> Result<ExitCode> {
        match self {
            Self::Build(build) => build.run().map(|()| ExitCode::SUCCESS),
            Self::Check(check) => check.run(),
        }
    }
}
