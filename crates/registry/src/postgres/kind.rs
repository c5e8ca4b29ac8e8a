//! The types of column that can be followed, and what they do to a value on its way in.

use std::borrow::Cow;

use crate::folding::TextColumn;

/// A B-tree takes about 2,700 bytes. An owned table stores a longer key cut to this, with its SHA-256.
pub(super) const LONGEST_KEY: usize = 2000;

#[derive(Clone, Copy, Debug)]
pub(super) enum Kind {
    Text(TextColumn),
    /// With its number of bits.
    Integer(u32),
    Uuid,
    /// The key of an owned table.
    Key,
}

impl Kind {
    /// Takes a type's name in the catalog, and the modifier that holds its length.
    pub fn of(type_name: &str, modifier: i64) -> Option<Self> {
        let longest = usize::try_from(modifier - 4).ok();
        Some(match type_name {
            "text" | "varchar" | "citext" => Self::Text(TextColumn { longest, pads: false }),
            "bpchar" => Self::Text(TextColumn { longest, pads: true }),
            "int2" => Self::Integer(16),
            "int4" => Self::Integer(32),
            "int8" => Self::Integer(64),
            "uuid" => Self::Uuid,
            _ => return None,
        })
    }

    /// The type in which values are logged and sent.
    pub fn carrier(self) -> &'static str {
        if let Self::Key = self { "bytea" } else { "text" }
    }

    /// The value in a form that the server reads without an error, or why the column would refuse it.
    pub fn fit(self, value: &[u8]) -> Result<Cow<'_, [u8]>, Box<str>> {
        let text = || str::from_utf8(value).ok().filter(|text| !text.contains('\0'));
        match self {
            Self::Key => Ok(value.into()),
            Self::Text(TextColumn { longest, .. }) => {
                let text = text().ok_or("it must be text without a NUL")?;
                let cut =
                    longest.and_then(|longest| Some((longest, text.char_indices().nth(longest)?)));
                match cut {
                    None => Ok(value.into()),
                    // INSERT drops spaces past the column's length.
                    Some((_, (end, _))) if value[end..].iter().all(|&byte| byte == b' ') => {
                        Ok(value[..end].into())
                    }
                    Some((longest, _)) => {
                        Err(format!("it is longer than the column's {longest} characters").into())
                    }
                }
            }
            Self::Integer(bits) => text()
                .and_then(|text| text.trim_ascii().parse::<i64>().ok())
                .filter(|number| matches!(number >> (bits - 1), 0 | -1))
                .map(|number| number.to_string().into_bytes().into())
                .ok_or_else(|| format!("it must be a whole number of at most {bits} bits").into()),
            Self::Uuid => {
                let bare = value.strip_prefix(b"{").and_then(|rest| rest.strip_suffix(b"}"));
                let groups: Vec<_> = bare.unwrap_or(value).split(|&byte| byte == b'-').collect();
                let digits = groups.concat();
                let is_uuid = digits.len() == 32
                    && digits.iter().all(u8::is_ascii_hexdigit)
                    && groups.iter().all(|group| !group.is_empty() && group.len() % 4 == 0);
                if is_uuid { Ok(digits.into()) } else { Err("it must be a UUID".into()) }
            }
        }
    }
}

/// SQL for the form in which an owned table stores the key that `sql` gives.
pub(super) fn stored_key(sql: &str) -> String {
    format!(
        "CASE WHEN length({sql}) > {LONGEST_KEY} \
         THEN substr({sql}, 1, {LONGEST_KEY}) || sha256({sql}) ELSE {sql} END"
    )
}
