//! `bloomgate plan`

use anyhow::Result;
use bloomgate_filter::Plan;
use bloomgate_server::PlanReport;

use crate::report;
use crate::units::{self, count, rate, size};

/// Size a filter: any two of capacity, error rate and memory give the third
#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("size").args(["capacity", "memory"]).required(true).multiple(true))]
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
        let plan = Plan::solve(self.capacity, self.error_rate, self.memory)?;
        report::print(if self.json {
            serde_json::to_string_pretty(&PlanReport::new(&plan))?
        } else {
            as_text(&plan)
        })?;
        // The plan may be meant for another machine.
        if let Err(shortage) = plan.check_memory() {
            report::say(format_args!("\nOn this machine {shortage}."));
        }
        Ok(())
    }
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
        PlanReport::new(plan)
            .overfilled()
            .map(|(keys, error_rate)| format!("{:>20} keys  {}", count(keys), rate(error_rate))),
    );
    lines.join("\n")
}
