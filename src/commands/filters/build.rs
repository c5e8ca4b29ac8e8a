//! `bloomgate build`

use std::path::PathBuf;

use anyhow::{Result, ensure};
use bloomgate_filter::{BloomFilter, Plan};
use bloomgate_keys::RuledFilter;

use super::file::{self, Target};
use super::hashes::{self, Spool};
use crate::report;
use crate::rows::RowArgs;
use crate::units;

/// Build a filter file from keys
#[derive(clap::Args)]
pub struct Arguments {
    /// The files of keys [default: standard input]
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,

    /// The filter file to write, or - for standard output
    #[arg(short, long, value_name = "FILTER")]
    output: PathBuf,

    /// How many keys it holds before it grows, such as 10M or 1e9 [default: counted from the input]
    #[arg(long, value_name = "N", value_parser = units::parse_count)]
    capacity: Option<u64>,

    /// The share of absent keys that may be reported as present, such as 0.001 or 0.1% [default: 1%]
    #[arg(long, value_name = "P", value_parser = units::parse_rate)]
    error_rate: Option<f64>,

    /// The hash's seed; where strangers choose the keys, use a secret one
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,

    /// Copy this filter's capacity, error rate, seed and rule, so that the two merge
    #[arg(long, value_name = "FILTER", conflicts_with_all = ["capacity", "error_rate", "seed"])]
    like: Option<PathBuf>,

    #[command(flatten)]
    rows: RowArgs,
}

impl Arguments {
    pub fn run(self) -> Result<()> {
        let error_rate = self.error_rate.unwrap_or(bloomgate_filter::Plan::DEFAULT_ERROR_RATE);
        let (rows, plan, seed) = match &self.like {
            Some(model) => {
                let (header, rule) = file::header(model)?;
                let rows = self.rows.plan_under(&self.files, rule, model.display())?;
                (rows, header.plan(), header.seed())
            }
            // Without a capacity, this plan serves to refuse a bad rate before the input is read.
            None => (
                self.rows.plan(&self.files)?,
                Plan::new(self.capacity.unwrap_or(1), error_rate)?,
                self.seed,
            ),
        };
        let is_output = |file: &PathBuf| {
            file.is_file() && same_file::is_same_file(file, &self.output).unwrap_or(false)
        };
        ensure!(
            !self.files.iter().any(is_output),
            "{} is an input, and a filter cannot give its keys back; name another -o",
            self.output.display()
        );
        let target = Target::new(&self.output)?;

        let (summary, filter) = if self.like.is_some() || self.capacity.is_some() {
            let mut filter = BloomFilter::with_plan(plan, seed)?;
            (hashes::insert_rows(&rows, &mut filter)?, filter)
        } else {
            let spool = Spool::read(&rows, seed, target.scratch_directory())?;
            let mut filter =
                BloomFilter::with_plan(Plan::new(spool.capacity(), error_rate)?, seed)?;
            (spool.insert_into(&mut filter)?, filter)
        };

        let filter = RuledFilter::from_parts(filter, rows.rule);
        target.lock()?.save(&filter)?;
        report::saved(target, summary, filter.filter());
        Ok(())
    }
}
