//! The keys of JSON Lines rows.

use std::borrow::Cow;
use std::collections::HashSet;

use super::Block;
use super::object::{Value, each_field, only_value};
use crate::columns::key_indexes;
use crate::encoding::UTF_8_MARK;
use crate::error::Fault;
use crate::keying::Keying;
use crate::{Cause, Plan};

/// A named field must appear in this many first rows. Writers leave out null fields, so one row is too few.
const SEARCH_ROWS: usize = 1000;
const MOST_NAMES: usize = 10_000;

/// Where a line's key is.
pub(super) enum Key {
    /// In the fields with these names.
    Fields(Vec<String>),
    /// The line is a string or a number.
    Value,
    /// As `Value`, and an object or an array is its own key.
    Record,
}

impl Key {
    /// Finds the plan's columns in an input's first lines. `None` if it takes more lines, or there are none.
    pub(super) fn find(
        plan: &Plan,
        text: &[u8],
        newline: u8,
        is_final: bool,
    ) -> Result<Option<Self>, Fault> {
        let lines = text.split(|&byte| byte == newline).map(bare).filter(|line| !line.is_empty());
        let (mut names, mut seen, mut rows) = (Vec::new(), HashSet::new(), 0);
        for line in lines.take(SEARCH_ROWS) {
            rows += 1;
            if plan.columns.is_empty() && plan.whole_records {
                return Ok(Some(Self::Record));
            }
            if plan.columns.is_empty() && line[0] != b'{' && only_value(line).is_ok() {
                return Ok(Some(Self::Value));
            }
            let known = names.len();
            // A line that is not valid is reported when it is read as a row.
            _ = each_field(line, |name, _| {
                let name =
                    String::from_utf8_lossy(&spelling(name).unwrap_or_default()).into_owned();
                if names.len() < MOST_NAMES && seen.insert(name.clone()) {
                    names.push(name);
                }
            });
            if names.len() > known {
                match key_indexes(plan, &names) {
                    Ok(found) => {
                        return Ok(Some(Self::Fields(
                            found.iter().map(|&at| names[at].clone()).collect(),
                        )));
                    }
                    Err(problem) if plan.columns.is_empty() => return Err(problem.into()),
                    Err(_) => {}
                }
            }
        }
        if rows == 0 || rows < SEARCH_ROWS && !is_final {
            return Ok(None);
        }
        match key_indexes(plan, &names) {
            Err(problem) if !names.is_empty() => Err(problem.into()),
            // With no object to list the fields of, each row will say what is wrong with it.
            _ if plan.columns.is_empty() => Ok(Some(Self::Value)),
            _ => Ok(Some(Self::Fields(plan.columns.iter().map(ToString::to_string).collect()))),
        }
    }

    pub(super) fn read(&self, block: &Block, keying: &mut Keying) {
        let mut parts =
            vec![Cow::default(); if let Self::Fields(names) = self { names.len() } else { 1 }];
        block.each_line(|row, start, end| {
            let line = bare(&block.text[start..end]);
            if line.is_empty() {
                return keying.add_empty(row);
            }
            match block.undecodable(row).map_or_else(|| self.spell(line, &mut parts), Err) {
                Ok(()) => keying.add_parts(row, &parts),
                Err(cause) => keying.reject(row, cause),
            }
        });
    }

    fn spell<'a>(&self, line: &'a [u8], parts: &mut [Cow<'a, [u8]>]) -> Result<(), Cause> {
        let Self::Fields(wanted) = self else {
            let value = only_value(line)?;
            let is_record = matches!((self, line[0]), (Self::Record, b'{' | b'['));
            parts[0] = if is_record { line.into() } else { spelling(value)? };
            return Ok(());
        };
        parts.fill(Cow::default());
        let mut result = Ok(());
        each_field(line, |name, value| {
            let name = spelling(name).unwrap_or_default();
            // A row may spell a name in another letter case; the exact spelling wins.
            for (wanted, part) in wanted.iter().map(String::as_bytes).zip(parts.iter_mut()) {
                if wanted.len() == name.len()
                    && (*wanted == *name || part.is_empty() && wanted.eq_ignore_ascii_case(&name))
                {
                    match spelling(value) {
                        Ok(spelling) => *part = spelling,
                        Err(cause) => result = Err(cause),
                    }
                }
            }
        })?;
        result
    }
}

fn bare(line: &[u8]) -> &[u8] {
    line.strip_prefix(UTF_8_MARK).unwrap_or(line).trim_ascii()
}

/// A value as a table would spell it. Numbers keep their digits, however many, but 42.0 is 42.
#[inline(always)]
fn spelling(value: Value<'_>) -> Result<Cow<'_, [u8]>, Cause> {
    match value.text {
        [b'"', inner @ .., _] if value.is_plain => Ok(inner.into()),
        digits if value.is_plain => Ok(digits.into()),
        other => any_spelling(other),
    }
}

fn any_spelling(text: &[u8]) -> Result<Cow<'_, [u8]>, Cause> {
    match text {
        b"null" => Ok(Cow::default()),
        [b'{' | b'[', ..] => Err(Cause::NoSpelling("the key is an object or an array")),
        [b'"', inner @ .., _] if !inner.contains(&b'\\') => Ok(inner.into()),
        [b'"', ..] => match serde_json::from_slice::<String>(text) {
            Ok(unescaped) => Ok(unescaped.into_bytes().into()),
            Err(_) => Err(Cause::NoSpelling("the key has half of a surrogate pair")),
        },
        _ => {
            let is_zeros = |point: &usize| text[point + 1..].iter().all(|&digit| digit == b'0');
            Ok(text[..memchr::memchr(b'.', text).filter(is_zeros).unwrap_or(text.len())].into())
        }
    }
}
