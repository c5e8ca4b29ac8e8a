//! The keys of JSON Lines rows.

use std::borrow::Cow;
use std::fmt;

use serde::Deserializer as _;
use serde::de::{IgnoredAny, MapAccess, Visitor};
use serde_json::value::RawValue;

use super::Block;
use crate::columns::key_indexes;
use crate::encoding::UTF_8_MARK;
use crate::error::Fault;
use crate::keying::Keying;
use crate::{Cause, Plan};

/// A named field must appear in this many first rows. Writers leave out null fields, so one row is too few.
const SEARCH_ROWS: usize = 1000;
const MOST_NAMES: usize = 10_000;

/// The names of the fields that make the key. With none, each line's whole value is the key.
pub(super) struct Fields(Vec<String>);

impl Fields {
    /// Finds the plan's columns in an input's first lines. `None` if it takes more lines, or there are none.
    pub(super) fn find(
        plan: &Plan,
        text: &[u8],
        newline: u8,
        is_final: bool,
    ) -> Result<Option<Self>, Fault> {
        let lines = text.split(|&byte| byte == newline).map(bare).filter(|line| !line.is_empty());
        let (mut names, mut seen, mut rows) = (Vec::new(), std::collections::HashSet::new(), 0);
        let mut has_values = false;
        for line in lines.take(SEARCH_ROWS) {
            rows += 1;
            let known = names.len();
            let note = |name: &[u8], _: &str| {
                if names.len() < MOST_NAMES && seen.insert(name.to_vec()) {
                    names.push(String::from_utf8_lossy(name).into_owned());
                }
            };
            let text = String::from_utf8_lossy(line);
            let is_object = each_field(&text, note).is_ok();
            has_values |= serde_json::from_slice::<IgnoredAny>(line).is_ok();
            if plan.columns.is_empty() && (plan.whole_records || has_values && !is_object) {
                return Ok(Some(Self(Vec::new())));
            }
            if names.len() > known
                && let Ok(indexes) = key_indexes(plan, &names)
            {
                return Ok(Some(Self(
                    indexes.into_iter().map(|index| names[index].clone()).collect(),
                )));
            }
            if plan.columns.is_empty() && !names.is_empty() {
                break;
            }
        }
        if !names.is_empty() && (is_final || rows == SEARCH_ROWS || plan.columns.is_empty()) {
            key_indexes(plan, &names)?;
        }
        // With no object to list the fields of, each row will say what is wrong with it.
        let as_named = || Self(plan.columns.iter().map(ToString::to_string).collect());
        Ok((rows > 0 && is_final || rows == SEARCH_ROWS).then(as_named))
    }

    pub(super) fn read(&self, block: &Block, keying: &mut Keying, whole_records: bool) {
        let mut parts = Vec::new();
        block.each_line(|row, start, end| {
            let line = bare(&block.text[start..end]);
            if line.is_empty() {
                return keying.add_empty(row);
            }
            let line = simdutf8::basic::from_utf8(line).map_err(|_| Cause::NotText(block.encoding));
            match line.and_then(|line| self.spell(line, whole_records, &mut parts)) {
                Ok(()) => keying.add_parts(row, &parts),
                Err(cause) => keying.reject_whole(row, cause),
            }
        });
    }

    fn spell<'a>(
        &self,
        line: &'a str,
        whole_records: bool,
        parts: &mut Vec<Cow<'a, [u8]>>,
    ) -> Result<(), Cause> {
        parts.clear();
        if self.0.is_empty() {
            let value: &RawValue = serde_json::from_str(line).map_err(not_json)?;
            let is_record = whole_records && line.starts_with(['{', '[']);
            parts.push(if is_record { line.as_bytes().into() } else { spelling(value.get())? });
            return Ok(());
        }
        parts.resize(self.0.len(), Cow::default());
        let mut result = Ok(());
        each_field(line, |name, value| {
            // A row may spell a name in another letter case; the exact spelling wins.
            for (wanted, part) in self.0.iter().map(String::as_bytes).zip(parts.iter_mut()) {
                if wanted.eq_ignore_ascii_case(name) && (part.is_empty() || wanted == name) {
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

fn not_json(error: serde_json::Error) -> Cause {
    if error.is_data() {
        Cause::NoSpelling("not a JSON object; JSON Lines has one object on each line")
    } else {
        Cause::NotJson { byte: error.column() }
    }
}

/// A value as a table would spell it. Numbers keep their digits, however many, but 42.0 is 42.
fn spelling(value: &str) -> Result<Cow<'_, [u8]>, Cause> {
    Ok(match value.as_bytes() {
        b"null" => Cow::default(),
        [b'{' | b'[', ..] => return Err(Cause::NoSpelling("the key is an object or an array")),
        [b'"', inner @ .., b'"'] if memchr::memchr(b'\\', inner).is_none() => inner.into(),
        [b'"', ..] => match serde_json::from_str::<String>(value) {
            Ok(text) => text.into_bytes().into(),
            Err(_) => return Err(Cause::NoSpelling("the key has half of a surrogate pair")),
        },
        _ => match value.split_once('.') {
            Some((whole, fraction)) if fraction.bytes().all(|digit| digit == b'0') => {
                whole.as_bytes().into()
            }
            _ => value.as_bytes().into(),
        },
    })
}

/// Shows `visit` the name and the unparsed value of each field of an object.
fn each_field<'a>(line: &'a str, visit: impl FnMut(&[u8], &'a str)) -> Result<(), Cause> {
    struct Object<F>(F);

    impl<'a, F: FnMut(&[u8], &'a str)> Visitor<'a> for Object<F> {
        type Value = ();

        fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
            formatter.write_str("an object")
        }

        fn visit_map<A: MapAccess<'a>>(mut self, mut fields: A) -> Result<(), A::Error> {
            while let Some((name, value)) = fields.next_entry::<&RawValue, &RawValue>()? {
                self.0(&spelling(name.get()).unwrap_or_default(), value.get());
            }
            Ok(())
        }
    }

    let mut parser = serde_json::Deserializer::from_str(line);
    parser.deserialize_map(Object(visit)).and_then(|()| parser.end()).map_err(not_json)
}
