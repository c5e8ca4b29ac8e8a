//! What a column holds, and how a value gets into it.

use std::borrow::Cow;
use std::ops::RangeInclusive;

use super::sql;
use crate::folding::pack_uuid;

#[derive(Clone, Debug)]
pub(super) enum Kind {
    Text(Text),
    /// `BINARY` is filled up with zeros, unlike `VARBINARY` and `BLOB`.
    Binary {
        longest: usize,
        is_filled: bool,
    },
    Integer(RangeInclusive<i128>),
    /// MariaDB's `UUID`.
    Uuid,
}

#[derive(Clone, Debug)]
pub(super) struct Text {
    pub charset: String,
    pub collation: String,
    pub characters: usize,
    /// `TEXT` types are limited in bytes too.
    pub bytes: Option<usize>,
    /// `CHAR` forgets trailing spaces, under any collation.
    pub is_char: bool,
}

/// A column, as `information_schema` describes it.
#[derive(Clone)]
pub(super) struct Field {
    pub name: String,
    /// The type as it would be declared.
    pub declared: String,
    pub kind: Option<Kind>,
    /// The expression of a generated column.
    pub expression: Option<String>,
}

impl Kind {
    pub fn of(
        data_type: &str,
        declared: &str,
        length: Option<u64>,
        collation: Option<(String, String)>,
    ) -> Option<Self> {
        let length = length.map(|length| usize::try_from(length).unwrap_or(usize::MAX));
        let integer = |bits: u32| {
            Self::Integer(if declared.contains("unsigned") {
                0..=(1 << bits) - 1
            } else {
                -(1 << (bits - 1))..=(1 << (bits - 1)) - 1
            })
        };
        Some(match data_type {
            "char" | "varchar" | "tinytext" | "text" | "mediumtext" | "longtext" => {
                let (charset, collation) = collation?;
                let bytes = length.filter(|_| data_type.ends_with("text"));
                let is_char = data_type == "char";
                Self::Text(Text { charset, collation, characters: length?, bytes, is_char })
            }
            "binary" | "varbinary" | "tinyblob" | "blob" | "mediumblob" | "longblob" => {
                Self::Binary { longest: length?, is_filled: data_type == "binary" }
            }
            "tinyint" => integer(8),
            "smallint" => integer(16),
            "mediumint" => integer(24),
            "int" => integer(32),
            "bigint" => integer(64),
            "uuid" => Self::Uuid,
            _ => return None,
        })
    }

    pub fn holds_packed_uuids(&self) -> bool {
        matches!(self, Self::Binary { longest: 16, is_filled: true })
    }

    /// What an INSERT would make of `value`, or why it would fail. Text stays in UTF-8.
    pub fn admit<'a>(&self, value: &'a [u8]) -> Result<Cow<'a, [u8]>, String> {
        let as_text = || str::from_utf8(value).map_err(|_| String::from("not valid UTF-8"));
        match self {
            Self::Text(column) => {
                let text = as_text()?;
                let end = text.char_indices().nth(column.characters).map_or(text.len(), |at| at.0);
                let (kept, rest) = text.split_at(end);
                // The server cuts off white space in silence. In a wide character set, only spaces.
                let is_wide =
                    ["ucs2", "utf16", "utf32"].iter().any(|c| column.charset.starts_with(c));
                if !rest.bytes().all(|byte| byte == b' ' || !is_wide && (9..=13).contains(&byte)) {
                    return Err(format!(
                        "longer than the column's {} characters",
                        column.characters
                    ));
                }
                Ok(if column.is_char { kept.trim_end_matches(' ') } else { kept }.as_bytes().into())
            }
            &Self::Binary { longest, is_filled } => match pack_uuid(value) {
                Some(packed) if self.holds_packed_uuids() => Ok(packed.to_vec().into()),
                _ if value.len() > longest => {
                    Err(format!("longer than the column's {longest} bytes"))
                }
                _ if is_filled => Ok([value, &vec![0; longest - value.len()]].concat().into()),
                _ => Ok(value.into()),
            },
            Self::Integer(range) => match as_text()?.trim_ascii().parse::<i128>() {
                Ok(number) if range.contains(&number) => Ok(number.to_string().into_bytes().into()),
                _ => Err(format!("not a whole number from {} to {}", range.start(), range.end())),
            },
            Self::Uuid => as_text().map(|_| value.into()),
        }
    }

    /// SQL for the column's value, from SQL for the bytes that [`Self::admit`] gave.
    pub fn admitted(&self, bytes: &str) -> String {
        match self {
            Self::Text(_) => self.logged(&format!("CONVERT({bytes} USING utf8mb4)")),
            _ => self.logged(bytes),
        }
    }

    /// SQL for the column's value, from SQL for the bytes that [`to_bytes`] gave.
    pub fn logged(&self, bytes: &str) -> String {
        match self {
            Self::Text(Text { charset, collation, .. }) => {
                format!("(CONVERT({bytes} USING {charset}) COLLATE {collation})")
            }
            Self::Binary { .. } => bytes.into(),
            Self::Integer(range) if *range.start() < 0 => format!("CAST({bytes} AS SIGNED)"),
            Self::Integer(_) => format!("CAST({bytes} AS UNSIGNED)"),
            Self::Uuid => format!("CAST(CONVERT({bytes} USING ascii) AS UUID)"),
        }
    }

    /// What only the server can tell about admitted bytes: a condition, and the reason if it fails.
    pub fn fits(&self, bytes: &str) -> Option<(String, String)> {
        let value = self.admitted(bytes);
        match self {
            Self::Text(Text { charset, bytes: limit, .. }) => {
                let survives = format!("CAST(CONVERT({value} USING utf8mb4) AS BINARY) = {bytes}");
                let reason = format!("outside the column's character set, {charset}");
                match limit {
                    Some(limit) => Some((
                        format!("{survives} AND LENGTH({value}) <= {limit}"),
                        format!("longer than the column's {limit} bytes, or {reason}"),
                    )),
                    None => (charset != "utf8mb4").then_some((survives, reason)),
                }
            }
            Self::Uuid => Some((format!("{value} IS NOT NULL"), "not a UUID".into())),
            Self::Binary { .. } | Self::Integer(_) => None,
        }
    }
}

/// SQL for the bytes of a value of any type: text in its own character set, a number or UUID as printed.
pub(super) fn to_bytes(value: &str) -> String {
    format!("CAST(CONCAT({value}) AS BINARY)")
}

impl Field {
    /// SQL for a value that the user gave for this column.
    pub fn literal(&self, value: &str) -> Result<String, String> {
        let Some(kind) = &self.kind else { return Ok(sql::text(value)) };
        let value = match (kind, value) {
            (Kind::Integer(_), "true") => "1",
            (Kind::Integer(_), "false") => "0",
            _ => value,
        };
        let admitted = kind.admit(value.as_bytes())?;
        Ok(match kind {
            Kind::Integer(_) => String::from_utf8_lossy(&admitted).into_owned(),
            _ => kind.admitted(&sql::bytes(&admitted)),
        })
    }
}

/// The bytes that `UUID_TO_BIN(uuid, 1)` stores for those of `UUID_TO_BIN(uuid)`.
pub(super) fn with_time_first(uuid: &[u8]) -> Vec<u8> {
    [&uuid[6..8], &uuid[4..6], &uuid[..4], &uuid[8..]].concat()
}
