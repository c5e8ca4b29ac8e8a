//! Reading one file into a builder, on all cores.

use std::collections::BTreeMap;
use std::fmt;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use bloomgate_files::{Batch, Cause, Plan};

use crate::file::MAGIC;
use crate::{Blocklist, Builder, Error, Line, Role, Unsupported, syntax};

const EXAMPLE_CHARACTERS: usize = 60;

/// Why a file could not be read.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the fields are the words of the message")]
pub enum ReadError {
    #[error(transparent)]
    Rows(#[from] bloomgate_files::Error),
    #[error("{file}: {cause}")]
    Built { file: String, cause: Error },
    #[error("{file}: this is a web page, not a list")]
    WebPage { file: String },
    #[error("{file}: it unpacks to more than {limit} bytes")]
    TooLarge { file: String, limit: u64 },
}

/// What a file held.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Report {
    /// The entries taken from it, repeats and exceptions included.
    pub entries: u64,
    /// The lines that are neither blank nor meant to block, such as comments.
    pub remarks: u64,
    /// The lines that could not be honoured.
    pub left_out: BTreeMap<Unsupported, LeftOut>,
    bytes: u64,
}

/// The lines that were left out for one reason.
#[derive(Clone, Debug)]
pub struct LeftOut {
    /// How many there are.
    pub count: u64,
    /// Where the first is.
    pub line: u64,
    /// How the first starts.
    pub example: String,
}

impl fmt::Display for LeftOut {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "line {}: {:?}", self.line, self.example)
    }
}

impl Report {
    /// How many lines could not be honoured.
    pub fn unsupported(&self) -> u64 {
        self.left_out.values().map(|lines| lines.count).sum()
    }

    fn count(&mut self, number: u64, text: &str, line: Line) {
        self.entries += line.entries as u64;
        self.remarks += u64::from(line == Line::default());
        self.bytes += text.len() as u64 + 1;
        if let Some(reason) = line.unsupported {
            let example = text.chars().take(EXAMPLE_CHARACTERS).collect();
            self.leave_out(reason, LeftOut { count: 1, line: number, example });
        }
    }

    fn leave_out(&mut self, reason: Unsupported, lines: LeftOut) {
        let count = lines.count;
        self.left_out.entry(reason).and_modify(|known| known.count += count).or_insert(lines);
    }

    fn append(&mut self, later: Self) {
        self.entries += later.entries;
        self.remarks += later.remarks;
        self.bytes += later.bytes;
        later.left_out.into_iter().for_each(|(reason, lines)| self.leave_out(reason, lines));
    }
}

/// Adds the plan's one input, which is a list or a built list file. Text may unpack to `limit` bytes.
/// `reached` is told of each batch of it.
pub fn read(
    builder: &mut Builder,
    role: Role,
    plan: &Plan,
    limit: u64,
    reached: &dyn Fn(&Batch),
) -> Result<Report, ReadError> {
    if let [path] = &plan.inputs[..]
        && is_built(path)
    {
        let mut add = |list: Blocklist| builder.add_list(role, &list).map(|()| list.entries());
        let entries = Blocklist::open(path).and_then(&mut add);
        let entries = entries
            .map_err(|cause| ReadError::Built { file: path.display().to_string(), cause })?;
        return Ok(Report { entries, ..Report::default() });
    }

    // Comments come in every encoding, so the lines that are not text get a second look.
    let mut lenient = plan.clone();
    lenient.skip_invalid = true;
    lenient.no_header |= starts_with_entry(plan);
    let mut report = Report::default();
    lenient.scan(
        |batch| read_batch(batch, role, plan),
        |batch, (entries, found)| {
            let file = || batch.file().to_owned();
            let is_first = report.entries + report.remarks + report.unsupported() == 0;
            if is_first && !batch.is_empty() && batch.key(0).starts_with(b"<") {
                return Err(ReadError::WebPage { file: file() });
            }
            report.append(found);
            if report.bytes > limit {
                return Err(ReadError::TooLarge { file: file(), limit });
            }
            builder.append(&entries);
            reached(batch);
            Ok(())
        },
    )?;
    Ok(report)
}

/// Looking at a pipe would take its first bytes, so a built list must be a file.
fn is_built(path: &Path) -> bool {
    let mut start = [0; MAGIC.len()];
    path.is_file()
        && File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok()
        && start == MAGIC
}

/// A spreadsheet of one column often has no header, and its first entry must not be taken for one.
pub fn starts_with_entry(plan: &Plan) -> bool {
    if plan.reads_lines() || plan.total_bytes().is_none() {
        return false;
    }
    let mut headless = plan.clone();
    headless.no_header = true;
    let mut is_entry = false;
    let stop_at_first = |batch: &Batch, ()| {
        let Some(first) = batch.keys().next() else { return Ok(()) };
        is_entry = syntax::read(&String::from_utf8_lossy(first), &mut |_, _| {}).entries > 0;
        Err(None::<bloomgate_files::Error>)
    };
    // Whatever is wrong with the file, the scan that follows says so.
    let _ = headless.scan(|_| Ok(()), stop_at_first);
    is_entry
}

fn read_batch(batch: &Batch, role: Role, plan: &Plan) -> Result<(Builder, Report), ReadError> {
    let (mut builder, mut report) = (Builder::default(), Report::default());
    for row in 0..batch.len() {
        // As spelled: a browser does not compose the characters of a path.
        let text = String::from_utf8_lossy(batch.spelling(row));
        report.count(batch.line(row), &text, builder.add_line(role, &text));
    }
    report.bytes += batch.empty_rows() as u64;

    let reads_lines = plan.reads_lines();
    for row in batch.rejected() {
        let text = String::from_utf8_lossy(row.spelling);
        let line = match row.cause {
            Cause::NotText(_) if reads_lines && is_broken_only_in_comment(&text) => {
                builder.add_line(role, &text)
            }
            Cause::KeyTooLong => Line { entries: 0, unsupported: Some(Unsupported::TooLong) },
            _ if plan.skip_invalid => {
                Line { entries: 0, unsupported: Some(Unsupported::Unreadable) }
            }
            cause => {
                let (file, spelling) = (batch.file().to_owned(), String::new());
                let (unit, line, cause) = ("line", row.line, cause.clone());
                return Err(
                    bloomgate_files::Error::Row { file, unit, line, spelling, cause }.into()
                );
            }
        };
        report.count(row.line, &text, line);
    }
    Ok((builder, report))
}

fn is_broken_only_in_comment(text: &str) -> bool {
    let sound = text.split(char::REPLACEMENT_CHARACTER).next().unwrap_or_default();
    sound.split_whitespace().any(syntax::starts_comment)
}
