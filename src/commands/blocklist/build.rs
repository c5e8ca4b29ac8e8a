//! `bloomgate blocklist build`

use std::io::{self, IsTerminal};
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use bloomgate_blocklist::{Blocklist, Builder, Role};

use super::lists::{self, counted};
use crate::rows::RowArgs;
use crate::{report, units};

const DEFAULT_ERROR_RATE: f64 = 1e-6;

/// Build one file from lists of domains, hosts files, URLs and ||domain^ rules
#[derive(clap::Args)]
#[command(mut_arg("rule", |rule| rule.hide(true)))]
pub struct Arguments {
    /// The lists, or blocklist files built before [default: standard input]
    #[arg(value_name = "LIST")]
    lists: Vec<PathBuf>,

    /// The file to write; - is standard output
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,

    /// A list of what is never blocked; may be repeated
    #[arg(long, value_name = "LIST")]
    allow: Vec<PathBuf>,

    /// Leave the entries out: the file is small, and blocks a few unlisted URLs too
    #[arg(long)]
    filter_only: bool,

    /// The share of unlisted URLs that such a file may block [default: 1e-6]
    #[arg(long, value_name = "P", requires = "filter_only", value_parser = units::parse_rate)]
    error_rate: Option<f64>,

    #[command(flatten)]
    rows: RowArgs,
}

impl Arguments {
    pub fn run(self) -> Result<()> {
        let is_printed = self.output.as_os_str() == "-";
        ensure!(
            !is_printed || !io::stdout().is_terminal(),
            "a blocklist file is binary, and this is a terminal; name a file"
        );
        let list = self.build()?;
        ensure!(
            list.entries() > 0,
            "there is no entry to block; a list holds domains, hosts lines, URLs or ||domain^ rules"
        );

        let name = self.output.display().to_string();
        let name = if is_printed { "standard output" } else { &name };
        let written =
            if is_printed { Ok(list.write_to(io::stdout())?) } else { list.save(&self.output) };
        written.with_context(|| format!("cannot write {name}"))?;

        let (entries, size) =
            (counted(list.entries(), "entry", "entries"), units::size(list.bytes()));
        report::say(format_args!(
            "{name}: {entries}, {} allowed; {size}",
            units::count(list.allowed())
        ));
        say_rate(name, &list);
        Ok(())
    }

    fn build(&self) -> Result<Blocklist> {
        let plan = lists::plan(&self.rows, &self.lists)?;
        let mut builder = Builder::default();
        lists::allow(&mut builder, &self.allow, &plan)?;
        lists::add(&mut builder, Role::Block, &plan)?;
        Ok(if self.filter_only {
            builder.build_filter_only(self.error_rate.unwrap_or(DEFAULT_ERROR_RATE))?
        } else {
            builder.build()?
        })
    }
}

/// Says so if a list's answers are not exact.
pub fn say_rate(name: impl std::fmt::Display, list: &Blocklist) {
    if let Some(rate) = list.error_rate().map(units::rate) {
        report::say(format_args!(
            "{name} is only a filter, with a false positive rate of {rate} per URL; --allow mends one"
        ));
    }
}
