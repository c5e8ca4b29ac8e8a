//! Naming a column, and finding it among a table's names.

use std::fmt;

use bloomgate_keys::Rule;

use crate::error::excerpt;

/// A column as the user names it: by its name in any letter case, or by its number, counted from 1.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Column(String);

impl From<&str> for Column {
    fn from(name_or_number: &str) -> Self {
        Self(name_or_number.to_owned())
    }
}

impl fmt::Display for Column {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(formatter)
    }
}

impl Column {
    pub(crate) fn number(&self) -> Option<usize> {
        self.0.parse().ok()
    }

    /// The indexes of the names that match: in exact letter case if any does, otherwise in any case.
    pub(crate) fn matches(&self, names: &[String]) -> Vec<usize> {
        let matching = |form: fn(&str) -> String| -> Vec<usize> {
            let wanted = form(&self.0);
            (0..names.len()).filter(|&index| form(&names[index]) == wanted).collect()
        };
        let exact = matching(tidy);
        if exact.is_empty() { matching(fold) } else { exact }
    }

    /// A number is a position; only one that is no position, such as 2024, can be a name.
    fn index(&self, names: &[String]) -> Result<usize, String> {
        if let Some(number) = self.number().filter(|number| (1..=names.len()).contains(number)) {
            return Ok(number - 1);
        }
        match self.matches(names)[..] {
            [index] => Ok(index),
            [] => Err(self.unknown(names)),
            [first, second, ..] => Err(format!(
                "columns {} and {} are both called {:?}; give --column a number",
                first + 1,
                second + 1,
                self.0
            )),
        }
    }

    pub(crate) fn unknown(&self, names: &[String]) -> String {
        let hint = if self.number() == Some(0) { " (they count from 1)" } else { "" };
        format!("no column {:?}{hint}; the columns are {}", self.0, list(names))
    }
}

/// Where an input's keys come from, in a form that is equal wherever the keys mean the same.
#[derive(Clone, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
pub(crate) struct KeyColumns {
    /// None for whole lines.
    names: Vec<String>,
    is_record: bool,
}

impl KeyColumns {
    pub(crate) fn new(names: impl IntoIterator<Item: AsRef<str>>, is_record: bool) -> Self {
        Self { names: names.into_iter().map(|name| fold(name.as_ref())).collect(), is_record }
    }
}

impl fmt::Display for KeyColumns {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.names.len() {
            0 => formatter.write_str("whole lines"),
            _ if self.is_record => write!(formatter, "whole records of {}", list(&self.names)),
            1 => write!(formatter, "the column {}", list(&self.names)),
            _ => write!(formatter, "the columns {}", list(&self.names)),
        }
    }
}

/// The indexes of the key's columns in a table with these names.
pub(crate) fn key_indexes(plan: &crate::Plan, names: &[String]) -> Result<Vec<usize>, String> {
    if !plan.columns.is_empty() {
        plan.columns.iter().map(|column| column.index(names)).collect()
    } else if names.len() == 1 || plan.whole_records {
        Ok((0..names.len()).collect())
    } else {
        Err(format!("which column is the key? Give --column one of {}", list(names)))
    }
}

fn tidy(name: &str) -> String {
    let name = name.trim_start_matches('\u{feff}');
    Rule::Text
        .key(name.as_bytes())
        .map_or(name.into(), |key| String::from_utf8_lossy(&key).into_owned())
}

/// The form in which two spellings of a name are equal.
pub(crate) fn fold(name: &str) -> String {
    tidy(name).to_lowercase()
}

pub(crate) fn list(names: &[String]) -> String {
    const SHOWN: usize = 200;
    let mut shown: Vec<_> =
        names.iter().take(SHOWN).map(|name| format!("{:?}", excerpt(name.as_bytes()))).collect();
    if names.len() > SHOWN {
        shown.push(format!("and {} more", names.len() - SHOWN));
    }
    shown.join(", ")
}
