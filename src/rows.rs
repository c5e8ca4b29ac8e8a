//! The flags with which every command reads rows.

use std::path::PathBuf;

use anyhow::{Result, bail};
use bloomgate_files::{Column, Encoding, Format, Plan, Summary};
use bloomgate_keys::Rule;

/// Flatten this into a command's arguments, beside its `FILE...`.
#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Rows", about = None, long_about = None)]
pub struct RowArgs {
    /// The key's column, by name or counted from 1; repeat it for a composite key
    #[arg(long = "column", value_name = "NAME|NUMBER")]
    pub columns: Vec<Column>,

    /// When two spellings are one key: exact, text, username, email, digits, kr-business-number or url
    #[arg(long)]
    pub rule: Option<Rule>,

    /// lines, csv, tsv, jsonl or parquet [default: from the file's name]
    #[arg(long)]
    pub format: Option<Format>,

    /// The character between fields, or "tab" [default: from the header]
    #[arg(long, value_name = "CHARACTER", value_parser = parse_delimiter)]
    pub delimiter: Option<u8>,

    /// A table's first row is data
    #[arg(long)]
    pub no_header: bool,

    /// The encoding of text with no byte-order mark, such as cp949 [default: utf-8]
    #[arg(long)]
    pub encoding: Option<Encoding>,

    /// Go on past rows that cannot be read or that the rule rejects, and report how many
    #[arg(long)]
    pub skip_invalid: bool,
}

impl RowArgs {
    /// The checked plan for `files`, or standard input, under `--rule` or else `text`.
    pub fn plan(&self, files: &[PathBuf]) -> Result<Plan> {
        let mut plan = Plan::new(files, self.rule.unwrap_or(Rule::Text));
        plan.columns.clone_from(&self.columns);
        plan.format = self.format;
        plan.delimiter = self.delimiter;
        plan.no_header = self.no_header;
        plan.encoding = self.encoding.unwrap_or(Encoding::UTF_8);
        plan.skip_invalid = self.skip_invalid;
        plan.check()?;
        Ok(plan)
    }

    /// As [`RowArgs::plan`], under the rule of `owner`, a filter file or a registry. Another `--rule` is refused.
    pub fn plan_under(
        &self,
        files: &[PathBuf],
        rule: Rule,
        owner: impl std::fmt::Display,
    ) -> Result<Plan> {
        if let Some(other) = self.rule.filter(|&asked| asked != rule) {
            bail!("{owner} has the rule {rule}, not {other}; leave out --rule");
        }
        let mut plan = self.plan(files)?;
        plan.rule = rule;
        Ok(plan)
    }
}

/// Says on stderr which rows were passed over, if any. For commands that print no summary.
pub fn report_skipped(summary: &Summary) {
    if summary.needs_telling() {
        crate::report::say(summary);
    }
}

/// Parses `--delimiter`.
pub fn parse_delimiter(text: &str) -> Result<u8, &'static str> {
    match text.as_bytes() {
        [byte] => Ok(*byte),
        name if name == br"\t" || name.eq_ignore_ascii_case(b"tab") => Ok(b'\t'),
        _ => Err("give one ASCII character, or \"tab\""),
    }
}

#[cfg(test)]
mod tests {
    use clap::Parser;

    use super::*;

    #[derive(Parser)]
    struct Command {
        #[command(flatten)]
        rows: RowArgs,
    }

    fn parse(flags: &str) -> Result<RowArgs, clap::Error> {
        Command::try_parse_from(["command"].into_iter().chain(flags.split_whitespace()))
            .map(|command| command.rows)
    }

    #[test]
    fn every_flag_reaches_the_plan() {
        let flags = r"--column 2 --column 1 --rule email --format CSV --delimiter \t --no-header --encoding CP949 --skip-invalid";
        let plan = parse(flags).unwrap().plan(&[]).unwrap();
        assert_eq!(plan.columns, [Column::from("2"), Column::from("1")]);
        assert_eq!(
            (plan.rule, plan.format, plan.delimiter),
            (Rule::Email, Some(Format::Csv), Some(b'\t'))
        );
        assert_eq!(plan.encoding.to_string(), "EUC-KR");
        assert!(plan.no_header && plan.skip_invalid);
        for flags in ["--delimiter ;;", "--encoding klingon", "--format xlsx"] {
            assert!(parse(flags).is_err(), "{flags}");
        }
    }

    #[test]
    fn a_dictated_rule_replaces_the_default_and_refuses_another() {
        let plan = |flags| parse(flags).unwrap().plan_under(&[], Rule::Url, "seen.bloom");
        assert_eq!(parse("").unwrap().plan(&[]).unwrap().rule, Rule::Text);
        assert_eq!([plan("").unwrap().rule, plan("--rule url").unwrap().rule], [Rule::Url; 2]);
        assert!(
            plan("--rule text").unwrap_err().to_string().contains("seen.bloom has the rule url")
        );
    }
}
