//! `bloomgate join`

use std::path::PathBuf;

use anyhow::Result;
use bloomgate_files::{Column, Encoding, Format, Join, Joined, Plan};

use crate::job::{JobArgs, Watcher};
use crate::report;
use crate::rows::{self, RowArgs};

/// Keep the rows whose key is in a keys file, in order
#[derive(clap::Args)]
pub struct Arguments {
    /// The files of rows [default: standard input]
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,

    /// Keep the rows whose key is not in the keys file
    #[arg(long)]
    anti: bool,

    #[command(flatten)]
    job: JobArgs,

    #[command(flatten)]
    keys: KeyArgs,

    #[command(flatten)]
    rows: RowArgs,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Keys", about = None, long_about = None)]
struct KeyArgs {
    /// The file of keys, or - for standard input; may be repeated
    #[arg(long, value_name = "FILE", required = true)]
    keys: Vec<PathBuf>,

    /// As --column, for the keys file [default: --column, if that file is a table]
    #[arg(long, value_name = "NAME|NUMBER")]
    keys_column: Vec<Column>,

    /// As --format, for the keys file
    #[arg(long, value_name = "FORMAT")]
    keys_format: Option<Format>,

    /// As --delimiter, for the keys file
    #[arg(long, value_name = "CHARACTER", value_parser = rows::parse_delimiter)]
    keys_delimiter: Option<u8>,

    /// As --no-header, for the keys file alone
    #[arg(long)]
    keys_no_header: bool,

    /// As --encoding, for the keys file [default: utf-8]
    #[arg(long, value_name = "ENCODING")]
    keys_encoding: Option<Encoding>,
}

impl KeyArgs {
    fn plan(self, rows: &Plan) -> Plan {
        let mut keys = Plan::new(self.keys, rows.rule);
        keys.columns = self.keys_column;
        keys.format = self.keys_format;
        keys.delimiter = self.keys_delimiter;
        keys.no_header = self.keys_no_header;
        keys.encoding = self.keys_encoding.unwrap_or(Encoding::UTF_8);
        keys.skip_invalid = rows.skip_invalid;
        keys.scratch = rows.scratch.clone();
        keys
    }
}

impl Arguments {
    pub fn run(self) -> Result<()> {
        let mut rows = self.rows.plan(&self.files)?;
        rows.scratch = self.job.scratch(None)?;
        let job =
            Join { keys: self.keys.plan(&rows), rows, anti: self.anti, memory: self.job.memory };

        let target = self.job.target();
        let mut watcher = Watcher::new(&job.keys, &job.rows, &target);
        let Joined { rows, keys, passed, confirmed, written, spilled, .. } =
            job.run(&target, move |step| watcher.show(step))?;
        if keys.needs_telling() || keys.keys() == 0 {
            report::say(format_args!("keys: {keys}"));
        }
        let spilled = if spilled { "; the keys spilled to disk" } else { "" };
        report::say(format_args!(
            "{rows}, {passed} passed by the filter, {confirmed} confirmed, {written} written{spilled}"
        ));
        Ok(())
    }
}
