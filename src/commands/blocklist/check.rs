//! `bloomgate blocklist check`

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, bail, ensure};
use bloomgate_blocklist::sources::starts_with_entry;
use bloomgate_blocklist::{Blocklist, Builder, Verdict};
use bloomgate_files::{Batch, Cause, Error, Plan, RowWriter};
use bloomgate_filter::Keys;

use super::{build, lists};
use crate::progress::Progress;
use crate::report;
use crate::rows::RowArgs;

const SHOWN_CHARACTERS: usize = 60;

/// Print the rows whose URL or host is blocked; exit 1 if there are none
#[derive(clap::Args)]
#[command(mut_arg("rule", |rule| rule.hide(true)))]
pub struct Arguments {
    /// The blocklist file
    file: PathBuf,

    /// The files of URLs [default: standard input, unless there is a --url]
    #[arg(value_name = "URLS")]
    files: Vec<PathBuf>,

    /// A URL or host to check; may be repeated
    #[arg(long = "url", value_name = "U")]
    urls: Vec<String>,

    /// A list of what is never blocked; may be repeated
    #[arg(long, value_name = "LIST")]
    allow: Vec<PathBuf>,

    /// Print the rows that are not blocked
    #[arg(short = 'v', long)]
    invert: bool,

    /// Print only how many rows there are
    #[arg(short, long)]
    count: bool,

    /// Print each blocked URL, a tab, and the entry that blocks it
    #[arg(long, conflicts_with_all = ["invert", "count"])]
    explain: bool,

    #[command(flatten)]
    rows: RowArgs,
}

/// A batch's URLs as they were written: a browser does not compose the characters of a path.
struct Spellings<'a>(&'a Batch);

impl Keys for Spellings<'_> {
    fn key_count(&self) -> usize {
        self.0.len()
    }

    #[inline]
    fn key(&self, index: usize) -> &[u8] {
        self.0.spelling(index)
    }
}

impl Arguments {
    pub fn run(self) -> Result<ExitCode> {
        if let Some(url) = self.files.iter().find(|file| file.to_string_lossy().contains("://")) {
            bail!("{} is not a file of URLs; to check it, put --url before it", url.display());
        }
        let mut rows = lists::plan(&self.rows, &self.files)?;
        let reads_rows = self.urls.is_empty() || !self.files.is_empty();
        ensure!(
            self.urls.is_empty() || !reads_rows || self.count || self.explain || rows.reads_lines(),
            "a --url cannot be printed among the rows of a table; check them separately"
        );
        if !reads_rows {
            rows.inputs.clear();
        }
        rows.no_header |= starts_with_entry(&rows);

        let list = self.open(&rows)?;
        let matches = self.check_urls(&list)? + self.check_rows(&list, &rows)?;
        if self.count {
            report::print(matches)?;
        }
        build::say_rate(self.file.display(), &list);
        Ok(if matches > 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }

    fn open(&self, rows: &Plan) -> Result<Blocklist> {
        let list = Blocklist::open(&self.file).with_context(|| self.file.display().to_string())?;
        if self.allow.is_empty() {
            return Ok(list);
        }
        let mut builder = Builder::default();
        lists::allow(&mut builder, &self.allow, rows)?;
        Ok(builder.allow_in(list)?)
    }

    fn is_wanted(&self, verdict: Verdict) -> bool {
        if self.invert { verdict == Verdict::Clear } else { verdict.matched().is_some() }
    }

    fn check_urls(&self, list: &Blocklist) -> Result<usize> {
        let (mut text, mut matches) = (Vec::new(), 0);
        for (url, verdict) in self.urls.iter().zip(list.check_many(&self.urls).iter()) {
            match verdict {
                Verdict::Invalid(invalid) if self.rows.skip_invalid => {
                    report::say(format_args!("skipped --url {url:?}: {invalid}"));
                }
                Verdict::Invalid(invalid) => bail!("--url {url:?}: {invalid}"),
                _ if !self.is_wanted(verdict) => {}
                _ => {
                    matches += 1;
                    write_line(
                        &mut text,
                        url.as_bytes(),
                        verdict.matched().filter(|_| self.explain),
                    );
                }
            }
        }
        if !self.count {
            io::stdout().write_all(&text)?;
        }
        Ok(matches)
    }

    fn check_rows(&self, list: &Blocklist, rows: &Plan) -> Result<usize> {
        let choose = |batch: &Batch| {
            let answers = list.check_many(&Spellings(batch));
            let invalid = answers.invalid().next();
            // As for any invalid row, all before it are printed and none after.
            let end = invalid.filter(|_| !rows.skip_invalid).map_or(batch.len(), |(row, _)| row);
            let is_kept = |row: usize| {
                row < end
                    && if self.invert { answers.is_clear(row) } else { answers.is_blocked(row) }
            };
            let mut explained = Vec::new();
            if self.explain {
                for (row, verdict) in answers.iter().enumerate().filter(|&(row, _)| is_kept(row)) {
                    write_line(&mut explained, batch.spelling(row), verdict.matched());
                }
            }
            let selection = (!self.count && !self.explain).then(|| batch.select(is_kept));
            let count = (0..end).filter(|&row| is_kept(row)).count();
            let invalid = invalid.map(|(row, invalid)| {
                (answers.invalid().count() as u64, row_error(batch, row, invalid.reason()))
            });
            Ok((count, selection, explained, invalid))
        };

        let progress =
            if self.count { Progress::reading } else { Progress::printing }("checking", rows);
        let mut writer = RowWriter::new(io::stdout());
        let (mut matches, mut skipped, mut first_skipped) = (0, 0, None);
        let mut summary = rows.scan(choose, |batch, (count, selection, explained, invalid)| {
            progress.reach(batch);
            matches += count;
            selection.map_or(Ok(()), |selection| writer.write(selection))?;
            io::stdout().write_all(&explained).map_err(Error::Write)?;
            match invalid {
                Some((_, error)) if !rows.skip_invalid => return Err(error),
                Some((count, error)) => {
                    skipped += count;
                    first_skipped.get_or_insert(error);
                }
                None => {}
            }
            Ok(())
        })?;
        drop(progress);
        writer.finish()?;

        summary.skipped += skipped;
        summary.first_skipped = first_skipped.or(summary.first_skipped.take());
        // `--invert` is expected to print every row that is not blocked, and these have other fields.
        if summary.skipped > 0 || self.invert && summary.empty > 0 && !rows.reads_lines() {
            report::say(summary);
        }
        Ok(matches)
    }
}

/// Browsers drop tabs and line breaks from a URL, and here they would split a record.
fn write_line(out: &mut Vec<u8>, url: &[u8], entry: Option<&str>) {
    match memchr::memchr3(b'\t', b'\n', b'\r', url) {
        None => out.extend_from_slice(url),
        Some(_) => out.extend(url.iter().filter(|byte| !b"\t\n\r".contains(byte))),
    }
    if let Some(entry) = entry {
        out.push(b'\t');
        out.extend_from_slice(entry.as_bytes());
    }
    out.push(b'\n');
}

fn row_error(batch: &Batch, row: usize, reason: &'static str) -> Error {
    let spelling = String::from_utf8_lossy(batch.spelling(row));
    Error::Row {
        file: batch.file().into(),
        unit: "line",
        line: batch.line(row),
        spelling: spelling.chars().take(SHOWN_CHARACTERS).collect(),
        cause: Cause::NoSpelling(reason),
    }
}
