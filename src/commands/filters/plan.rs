//! `bloomgate plan`

use anyhow::{Result, bail, ensure};
use bloomgate_filter::Plan;
use serde_json::{Value, json};

use super::DEFAULT_ERROR_RATE;
use crate::report;
use crate::units::{self, count, rate, size};

/// Multiples of the capacity for which the rate of a filter that cannot grow is shown.
const OVERFILLS: [u64; 3] = [2, 5, 10];

/// Size a filter: any two of capacity, error rate and memory give the third
#[derive(clap::Args)]
pub struct Arguments {
    /// How many keys it is to hold, such as 10M or 1e9
    #[arg(long, value_name = "N", value_parser = units::parse_count)]
    capacity: Option<u64>,

    /// The share of absent keys that may be reported as present, such as 0.001 or 0.1% [default: 1%]
    #[arg(long, value_name = "P", value_parser = units::parse_rate)]
    error_rate: Option<f64>,

    /// The most memory that it may take, such as 256M or 2G
    #[arg(long, value_name = "SIZE", value_parser = units::parse_size)]
    memory: Option<u64>,

    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Arguments {
    pub fn run(self) -> Result<()> {
        let plan = self.plan()?;
        report::print(if self.json { format!("{:#}", as_json(&plan)) } else { as_text(&plan) })?;
        // The plan may be meant for another machine.
        if let Err(shortage) = plan.check_memory() {
            report::say(format_args!("\nOn this machine {shortage}."));
        }
        Ok(())
    }

    fn plan(&self) -> Result<Plan> {
        let error_rate = self.error_rate.unwrap_or(DEFAULT_ERROR_RATE);
        let plan = match (self.capacity, self.error_rate, self.memory) {
            (None, _, None) => bail!("give --capacity or --memory, or both"),
            (None, _, Some(memory)) => Plan::for_memory_and_rate(memory, error_rate)?,
            (Some(capacity), None, Some(memory)) => {
                Plan::for_memory_and_capacity(memory, capacity)?
            }
            (Some(capacity), ..) => Plan::new(capacity, error_rate)?,
        };
        ensure!(
            self.memory.is_none_or(|memory| plan.bytes() <= memory),
            "{} keys at {} need {}, which is more than --memory; leave out one of the three to see what fits",
            count(plan.capacity()),
            rate(error_rate),
            size(plan.bytes()),
        );
        Ok(plan)
    }
}

fn overfilled(plan: &Plan) -> [(u64, f64); OVERFILLS.len()] {
    OVERFILLS.map(|times| plan.capacity() * times).map(|keys| (keys, plan.error_rate_at(keys)))
}

fn as_json(plan: &Plan) -> Value {
    json!({
        "capacity": plan.capacity(),
        "error_rate": plan.error_rate(),
        "bytes": plan.bytes(),
        "hashes": plan.hashes(),
        "cache_lines": plan.lines_per_key(),
        "textbook": { "bits": plan.textbook_bits(), "hashes": plan.textbook_hashes() },
        "overfilled": overfilled(plan).map(|(keys, rate)| json!({ "keys": keys, "error_rate": rate })),
    })
}

fn as_text(plan: &Plan) -> String {
    let row = |name: &str, show: &dyn Fn(u64) -> String, [ours, textbook]: [u64; 2]| {
        format!("{name:<18}{:>20}{:>20}", show(ours), show(textbook))
    };
    let bits = [plan.bytes() * 8, plan.textbook_bits()];
    let mut lines = vec![
        format!(
            "{} keys at an error rate of {}\n",
            count(plan.capacity()),
            rate(plan.error_rate())
        ),
        format!("{:>38}{:>20}", "bloomgate", "textbook"),
        row("memory", &|bits| size(bits.div_ceil(8)), bits),
        row("bits", &count, bits),
        row("bits a key", &|bits| format!("{:.2}", bits as f64 / plan.capacity() as f64), bits),
        row("hashes", &count, [plan.hashes(), plan.textbook_hashes()].map(u64::from)),
        row(
            "cache lines a key",
            &count,
            [plan.lines_per_key(), plan.textbook_hashes()].map(u64::from),
        ),
        "\nPast its capacity a filter grows, and the rate holds; a fixed one refuses new keys."
            .to_owned(),
        "Overfilling these bits instead would give:".to_owned(),
    ];
    lines.extend(
        overfilled(plan)
            .map(|(keys, error_rate)| format!("{:>20} keys  {}", count(keys), rate(error_rate))),
    );
    lines.join("\n")
}
