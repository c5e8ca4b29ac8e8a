//! Reads a file and does nothing else, which shows what the input layer itself costs.
//!
//! `scan count FILE [COLUMN]...` prints the number of keys, `scan keys …` the keys, and `scan rows …` every
//! second row of each batch.

use std::io::{self, Write};
use std::process::ExitCode;

use bloomgate_files::{Column, Error, Plan, RowWriter};
use bloomgate_keys::Rule;

fn main() -> ExitCode {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [action, file, columns @ ..] = &arguments[..] else {
        eprintln!("usage: scan count|keys|rows FILE [COLUMN]...");
        return ExitCode::from(2);
    };
    let mut plan = Plan::new([file], Rule::Text);
    plan.columns = columns.iter().map(|column| Column::from(column.as_str())).collect();
    let result = match action.as_str() {
        "keys" => print_keys(&plan),
        "rows" => print_rows(&plan),
        _ => plan.scan(|_| Ok(()), |_, ()| Ok(())).map(|summary| println!("{}", summary.keys())),
    };
    result
        .inspect_err(|error| eprintln!("{error}"))
        .map_or(ExitCode::from(2), |()| ExitCode::SUCCESS)
}

fn print_keys(plan: &Plan) -> Result<(), Error> {
    plan.scan(
        |batch| Ok(batch.keys().flat_map(|key| [key, b"\n"]).collect::<Vec<_>>().concat()),
        |_, lines| io::stdout().write_all(&lines).map_err(Error::Write),
    )?;
    Ok(())
}

fn print_rows(plan: &Plan) -> Result<(), Error> {
    let mut writer = RowWriter::new(io::stdout().lock());
    plan.scan(
        |batch| Ok(batch.select(|row| row % 2 == 0)),
        |_, selection| writer.write(selection),
    )?;
    writer.finish().map(drop)
}
