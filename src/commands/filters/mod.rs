//! The commands that make and use filter files.

mod add;
mod build;
mod check;
mod file;
mod hashes;
mod info;
mod merge;
mod plan;

use std::process::ExitCode;

use anyhow::Result;

#[derive(clap::Subcommand)]
pub enum Command {
    Plan(plan::Arguments),
    Build(build::Arguments),
    Add(add::Arguments),
    Check(check::Arguments),
    Info(info::Arguments),
    Merge(merge::Arguments),
}

impl Command {
    pub fn run(self) -> Result<ExitCode> {
        match self {
            Self::Plan(plan) => plan.run()?,
            Self::Build(build) => build.run()?,
            Self::Add(add) => add.run()?,
            Self::Check(check) => return check.run(),
            Self::Info(info) => info.run()?,
            Self::Merge(merge) => merge.run()?,
        }
        Ok(ExitCode::SUCCESS)
    }
}
