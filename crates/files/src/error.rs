//! What can go wrong with an input, and with one row of it.

use std::io;

use bloomgate_keys::Rejection;

use crate::{Encoding, MAX_KEY_BYTES, MAX_ROW_BYTES};

/// Why a scan, a [`RowWriter`](crate::RowWriter) or a job stopped.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the fields are the words of the message")]
pub enum Error {
    /// The plan contradicts itself.
    #[error("{0}")]
    Plan(String),
    /// An input could not be opened, read or decompressed.
    #[error("{file}: {cause}")]
    Read { file: String, cause: io::Error },
    /// An input as a whole does not fit the plan, or the inputs before it.
    #[error("{file}: {problem}")]
    Input { file: String, problem: String },
    /// An input cannot be read from this line on, even with `skip_invalid`.
    #[error("{file}, line {line}: {cause}")]
    Line { file: String, line: u64, cause: Cause },
    /// A row is invalid, and `skip_invalid` would pass over it.
    /// `unit` is `line`, or `row` for Parquet; `spelling` is shortened for display.
    #[error("{file}, {unit} {line}: {}{cause}", quoted(spelling))]
    Row { file: String, unit: &'static str, line: u64, spelling: String, cause: Cause },
    /// The output could not be written.
    #[error("cannot write the output")]
    Write(#[source] io::Error),
    /// The keys file of a join is at fault. The message names that file's own flags.
    #[error("{}", with_keys_flags(.0))]
    Keys(Box<Error>),
    /// A temporary file, a state or the output's file could not be used.
    #[error("{place}: {cause}")]
    Storage { place: String, cause: io::Error },
    /// A state is damaged, in use, or was made with other settings.
    #[error("{place}: {problem}")]
    State { place: String, problem: String },
    /// The keys need more memory than there is, or than was allowed.
    #[error("{0}")]
    Memory(String),
    /// A filter could not be planned or take more keys.
    #[error(transparent)]
    Filter(#[from] bloomgate_filter::Error),
}

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

fn with_keys_flags(error: &Error) -> String {
    let flags = ["column", "delimiter", "encoding", "format", "no-header"];
    flags.iter().fold(error.to_string(), |message, flag| {
        message.replace(&format!(" --{flag}"), &format!(" --keys-{flag}"))
    })
}

/// Why one row gives no key.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the fields are the words of the message")]
pub enum Cause {
    /// The rule rejects the spelling.
    #[error("{0}")]
    Rule(Rejection),
    /// The bytes are not text in the input's encoding.
    #[error("not {0} text; name the file's encoding with --encoding, such as --encoding cp949")]
    NotText(Encoding),
    /// The key is longer than [`MAX_KEY_BYTES`].
    #[error("the key is longer than the limit of {} KiB", MAX_KEY_BYTES >> 10)]
    KeyTooLong,
    /// The row has values beyond the table's last column.
    #[error(
        "{found} fields in a table of {expected}; quote a value that holds the delimiter, or name the \
         --delimiter, or give the --column by name if a title stands above the header"
    )]
    TooManyFields { found: usize, expected: usize },
    /// The row ends before a key column.
    #[error("the row ends after field {found}, and the key needs field {needed}")]
    TooFewFields { found: usize, needed: usize },
    /// A quoted field goes on after its closing quote.
    #[error("text follows a closing quote; a quote inside a quoted field is written twice")]
    TextAfterQuote,
    /// The line is not one JSON value.
    #[error("not valid JSON at byte {byte}; JSON Lines has one whole value on each line")]
    NotJson { byte: usize },
    /// The value is of a kind that has no spelling.
    #[error("{0}")]
    NoSpelling(&'static str),
    /// The input ends inside a quoted field. Never skipped, because any number of rows may be inside it.
    #[error("a quote opens in this row and never closes")]
    UnclosedQuote,
    /// The row is longer than [`MAX_ROW_BYTES`]. Never skipped, for the same reason.
    #[error("the row is longer than the limit of {} MiB; is a quote left open?", MAX_ROW_BYTES >> 20)]
    RowTooLong,
}

fn quoted(spelling: &str) -> String {
    if spelling.is_empty() { String::new() } else { format!("{spelling:?}: ") }
}

/// The start of some text from an input, short enough for a message.
pub(crate) fn excerpt(bytes: &[u8]) -> String {
    const CHARACTERS: usize = 60;
    let text = String::from_utf8_lossy(&bytes[..bytes.len().min(4 * CHARACTERS + 4)]);
    match text.char_indices().nth(CHARACTERS) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.into_owned(),
    }
}

/// Why an input cannot be read, before its name is attached.
pub(crate) enum Fault {
    Read(io::Error),
    Input(String),
    Line(u64, Cause),
}

impl Fault {
    pub(crate) fn in_file(self, name: &str) -> Error {
        let file = name.to_owned();
        match self {
            Self::Read(cause) => Error::Read { file, cause },
            Self::Input(problem) => Error::Input { file, problem },
            Self::Line(line, cause) => Error::Line { file, line, cause },
        }
    }
}

impl From<io::Error> for Fault {
    fn from(cause: io::Error) -> Self {
        Self::Read(cause)
    }
}

impl From<String> for Fault {
    fn from(problem: String) -> Self {
        Self::Input(problem)
    }
}
