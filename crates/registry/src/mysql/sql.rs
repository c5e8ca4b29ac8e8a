//! Names and values as SQL text.

use crate::{Error, Name, Result};

pub(super) fn quote(name: &str) -> String {
    format!("`{}`", name.replace('`', "``"))
}

/// A string literal. Sessions run without `NO_BACKSLASH_ESCAPES`.
pub(super) fn text(value: &str) -> String {
    format!("'{}'", value.replace('\\', "\\\\").replace('\'', "''").replace('\0', "\\0"))
}

pub(super) fn push_hex(sql: &mut String, bytes: &[u8]) {
    let digit = |nibble: u8| char::from(b"0123456789abcdef"[usize::from(nibble)]);
    sql.extend(bytes.iter().flat_map(|byte| [digit(byte >> 4), digit(byte & 15)]));
}

/// A binary string. Unlike `X'…'`, it never turns into a number.
pub(super) fn bytes(value: &[u8]) -> String {
    let mut sql = String::from("_binary X'");
    push_hex(&mut sql, value);
    sql + "'"
}

/// Splits an expression as the server prints it: into the names of columns, and the rest.
pub(super) fn pieces(mut expression: &str) -> Vec<Piece<'_>> {
    let mut pieces = Vec::new();
    while let Some(start) = expression.find(['`', '\'']) {
        let bytes = expression.as_bytes();
        let (mark, mut end) = (bytes[start], start + 1);
        loop {
            match bytes.get(end..) {
                Some([b'\\', _, ..]) if mark == b'\'' => end += 2,
                Some(&[first, second, ..]) if first == mark && second == mark => end += 2,
                Some(&[byte, ..]) if byte == mark => break,
                Some([_, ..]) => end += 1,
                _ => return vec![Piece::Other(expression)],
            }
        }
        if mark == b'`' {
            pieces.push(Piece::Other(&expression[..start]));
            pieces.push(Piece::Name(expression[start + 1..end].replace("``", "`")));
        } else {
            pieces.push(Piece::Other(&expression[..=end]));
        }
        expression = &expression[end + 1..];
    }
    pieces.push(Piece::Other(expression));
    pieces
}

pub(super) enum Piece<'a> {
    Name(String),
    Other(&'a str),
}

/// The quoted names in `expression`.
pub(super) fn names(expression: &str) -> impl Iterator<Item = String> {
    pieces(expression).into_iter().filter_map(|piece| match piece {
        Piece::Name(name) => Some(name),
        Piece::Other(_) => None,
    })
}

/// `expression` with the names for which `value` has something replaced by that.
pub(super) fn substitute(expression: &str, value: impl Fn(&str) -> Option<String>) -> String {
    let replace = |piece| match piece {
        Piece::Name(name) => value(&name).unwrap_or_else(|| quote(&name)),
        Piece::Other(other) => other.into(),
    };
    pieces(expression).into_iter().map(replace).collect()
}

/// Names of columns ignore letter case.
pub(super) fn is_same_name(one: &str, other: &str) -> bool {
    one.to_lowercase() == other.to_lowercase()
}

/// Reads `users` or `shop.users`, where each name may be in backticks or double quotes.
fn path(mut text: &str) -> Option<Vec<String>> {
    let mut names = Vec::new();
    loop {
        text = text.trim_start();
        let mut name = String::new();
        if let Some(mark) = text.chars().next().filter(|mark| ['`', '"'].contains(mark)) {
            while let Some(rest) = text.strip_prefix(mark) {
                let (part, rest) = rest.split_once(mark)?;
                name.push_str(part);
                name.extend(rest.starts_with(mark).then_some(mark));
                text = rest;
            }
        } else {
            let (part, rest) = text.split_at(text.find('.').unwrap_or(text.len()));
            (name, text) = (part.trim_end().into(), rest);
        }
        names.push(Some(name).filter(|name| !name.is_empty())?);
        match text.trim_start() {
            "" => return Some(names),
            rest => text = rest.strip_prefix('.')?,
        }
    }
}

/// A registry's table, and what bloomgate keeps beside it.
pub(super) struct Objects {
    pub registry: Name,
    pub schema: String,
    pub table_name: String,
    /// These three are quoted, with their schema.
    pub table: String,
    pub log: String,
    pub state: String,
}

impl Objects {
    /// `table` is as SQL would read it, in the URL's `database` unless it names another.
    pub fn new(registry: &Name, database: Option<&str>, table: &str) -> Result<Self> {
        let (schema, table_name) = match (path(table).as_deref(), database) {
            (Some([schema, name]), _) => (schema.clone(), name.clone()),
            (Some([name]), Some(database)) => (database.into(), name.clone()),
            (Some([_]), None) => {
                return Err(Error::Setup("the URL names no database; end it in /DATABASE".into()));
            }
            _ => {
                return Err(Error::Setup(format!(
                    "{table} is not a table's name; write users, shop.users or `shop`.`users`"
                )));
            }
        };
        let qualify = |name: &str| format!("{}.{}", quote(&schema), quote(name));
        Ok(Self {
            registry: registry.clone(),
            table: qualify(&table_name),
            log: qualify(&format!("bloomgate_log_{registry}")),
            state: qualify(&format!("bloomgate_state_{registry}")),
            schema,
            table_name,
        })
    }

    /// The plain name of the object that has this role.
    pub fn name(&self, role: &str) -> String {
        format!("bloomgate_{role}_{}", self.registry)
    }

    pub fn qualify(&self, name: &str) -> String {
        format!("{}.{}", quote(&self.schema), quote(name))
    }

    /// A condition on `information_schema`.
    pub fn about(&self, table: &str) -> String {
        format!("TABLE_SCHEMA = {} AND TABLE_NAME = {}", text(&self.schema), text(table))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_table_is_read_as_sql_would_read_it() {
        assert_eq!(path("shop . users").unwrap(), ["shop", "users"]);
        assert_eq!(path(r#"`a.``b`."회원 ""x""" "#).unwrap(), ["a.`b", "회원 \"x\""]);
        assert_eq!(["", "a.", "`a", "`a`b"].map(path), [None, None, None, None]);
    }

    #[test]
    fn only_names_outside_strings_are_replaced() {
        let expression = r"concat(`a``'b`,_utf8mb4'`c` \' '' 한',`c`,`d`)";
        assert_eq!(names(expression).collect::<Vec<_>>(), ["a`'b", "c", "d"]);
        assert_eq!(
            substitute(expression, |name| (name == "c").then(|| "7".into())),
            r"concat(`a``'b`,_utf8mb4'`c` \' '' 한',7,`d`)"
        );
    }
}
