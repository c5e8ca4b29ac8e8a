//! `bloomgate completions`

use anyhow::Result;
use clap::CommandFactory;
use clap_complete::Shell;

use crate::report;

/// Print a script that completes bloomgate's commands and flags in a shell
#[derive(clap::Args)]
pub struct Completions {
    /// The shell
    shell: Shell,
}

impl Completions {
    pub fn run(self) -> Result<()> {
        let mut script = Vec::new();
        clap_complete::generate(
            self.shell,
            &mut crate::Arguments::command(),
            "bloomgate",
            &mut script,
        );
        Ok(report::print(String::from_utf8(script)?)?)
    }
}
