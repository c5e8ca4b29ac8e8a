//! Reading the lists that a command names.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use bloomgate_blocklist::sources::{self, ReadError, Report};
use bloomgate_blocklist::{Builder, Role};
use bloomgate_files::Plan;
use bloomgate_keys::Rule;

use crate::progress::Progress;
use crate::rows::RowArgs;
use crate::{report, units};

/// The plan for lists or URLs in `files`.
pub fn plan(rows: &RowArgs, files: &[PathBuf]) -> Result<Plan> {
    ensure!(rows.rule.is_none(), "a blocklist reads URLs as a browser does; leave out --rule");
    ensure!(rows.columns.len() <= 1, "a URL stands in one column; give one --column");
    rows.plan(files)
}

/// Adds each input of the plan, and says what had to be left out of it.
pub fn add(builder: &mut Builder, role: Role, plan: &Plan) -> Result<()> {
    for path in &plan.inputs {
        let mut one = plan.clone();
        one.inputs = vec![path.clone()];
        let name = if path.as_os_str() == "-" {
            "standard input".into()
        } else {
            path.display().to_string()
        };
        let progress = Progress::reading("reading", &one);
        let found = sources::read(builder, role, &one, u64::MAX, &|batch| progress.reach(batch));
        drop(progress);
        let found = found.map_err(|error| match error {
            // Unwrapped, so that an invalid row is recognised.
            ReadError::Rows(error) => anyhow::Error::from(error),
            other => other.into(),
        })?;
        describe(&name, role, &found);
    }
    Ok(())
}

/// Adds the `--allow` lists. The flags that describe a table are for `others`, the command's main input.
pub fn allow(builder: &mut Builder, lists: &[PathBuf], others: &Plan) -> Result<()> {
    if lists.is_empty() {
        return Ok(());
    }
    let mut plan = Plan::new(lists, Rule::Text);
    (plan.encoding, plan.skip_invalid) = (others.encoding, others.skip_invalid);
    // Both would get a part of standard input.
    Plan::new(lists.iter().chain(&others.inputs), Rule::Text).check()?;
    add(builder, Role::Allow, &plan)
}

fn describe(name: &str, role: Role, found: &Report) {
    if found.entries == 0 && role == Role::Block {
        report::say(format_args!("{name}: no entries"));
    }
    for (reason, lines) in &found.left_out {
        let count = counted(lines.count, "line", "lines");
        report::say(format_args!("{name}: {count} unsupported and left out: {reason} ({lines})"));
    }
}

pub fn counted(count: u64, one: &str, many: &str) -> String {
    format!("{} {}", units::count(count), if count == 1 { one } else { many })
}
