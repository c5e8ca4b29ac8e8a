//! `bloomgate info`

use std::path::PathBuf;

use anyhow::Result;
use bloomgate_filter::Stats;
use serde_json::json;

use super::file;
use crate::report;
use crate::units::{count, rate, size};

/// Verify a filter file and describe it
#[derive(clap::Args)]
pub struct Arguments {
    /// The filter file
    filter: PathBuf,

    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Arguments {
    pub fn run(self) -> Result<()> {
        let (filter, rule) = file::open(&self.filter)?.into_parts();
        let stats = filter.stats();
        if self.json {
            let description = json!({
                "capacity": stats.capacity,
                "error_rate": stats.error_rate,
                "bytes": stats.bytes,
                "hashes": stats.hashes,
                "rule": rule.name(),
                "seed": filter.seed(),
                "layers": stats.layers,
                "estimated_keys": stats.estimated_keys,
                "fill": stats.fill,
                "estimated_error_rate": stats.estimated_error_rate,
                "fixed": stats.fixed,
                "grown": stats.grown,
                "saturated": stats.saturated,
            });
            return Ok(report::print(format_args!("{description:#}"))?);
        }
        let lines = [
            format!("keys        about {}", count(stats.estimated_keys)),
            format!("capacity    {}", count(stats.capacity)),
            format!(
                "error rate  {} now, at most {}",
                rate(stats.estimated_error_rate),
                rate(stats.error_rate)
            ),
            format!("size        {}", size(stats.bytes)),
            format!("fill        {:.1}% of its bits", stats.fill * 100.0),
            format!("layers      {}", stats.layers),
            format!("hashes      {}", stats.hashes),
            format!("rule        {rule}"),
            format!("seed        {}", filter.seed()),
            format!("\n{}", advice(&stats)),
        ];
        Ok(report::print(lines.join("\n"))?)
    }
}

fn advice(stats: &Stats) -> String {
    let roomy = stats.estimated_keys.max(stats.capacity).saturating_mul(2);
    let unit = 10u64.pow(roomy.ilog10().saturating_sub(1));
    let rebuild = format!(
        "build it again from its keys with --capacity {}",
        count(roomy.next_multiple_of(unit))
    );
    if stats.saturated {
        let cure = if stats.fixed { "" } else { " and a higher --error-rate" };
        format!(
            "This filter is saturated: it is full and cannot grow, so it refuses new keys.\n\
             Its answers still hold. To add more, {rebuild}{cure}."
        )
    } else if stats.grown {
        format!(
            "This filter has grown past its capacity. Its error rate still holds, but each layer\n\
             slows checks down. To have one layer, {rebuild}."
        )
    } else if stats.fixed {
        "This filter is within its capacity. It is fixed, and will refuse keys past that."
            .to_owned()
    } else {
        "This filter is within its capacity. Past that it will grow, and hold its error rate."
            .to_owned()
    }
}
