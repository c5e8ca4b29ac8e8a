//! The keys that the filter holds for a column's values.

use bloomgate_filter::KeyBuffer;

use super::failure::SqlResult;
use super::kind::{Kind, Text};
use super::session::Session;
use super::sql;
use crate::folding::{Folding, TextColumn, Weights, packed_uuid_key};

/// Collations in which printable ASCII and Hangul weigh the same wherever they stand.
const KNOWN_ENDINGS: [&str; 9] = [
    "_0900_ai_ci",
    "_general_ci",
    "_unicode_ci",
    "_unicode_520_ci",
    "_uca1400_ai_ci",
    "_swedish_ci",
    "_korean_ci",
    "_bin",
    "_nopad_bin",
];

pub(super) struct Keying {
    kind: Kind,
    /// Whether the index is on the value in lower case.
    lowers: bool,
    /// The key of a space, where trailing ones do not count.
    padding: Option<Vec<u8>>,
}

fn is_known(Text { charset, collation, .. }: &Text) -> bool {
    let ending = collation.strip_prefix(charset.as_str()).unwrap_or_default();
    match (charset.as_str(), ending) {
        ("latin1", _) | (_, "_swedish_ci") => {
            charset == "latin1" && matches!(ending, "_swedish_ci" | "_bin" | "_nopad_bin")
        }
        ("utf8mb4", "_0900_bin") => true,
        ("utf8mb4" | "utf8mb3" | "utf8" | "ascii" | "euckr", _) => KNOWN_ENDINGS.contains(&ending),
        _ => false,
    }
}

impl Keying {
    /// The keys for a column, or why none can be relied on.
    pub fn new(
        session: &mut Session,
        kind: &Kind,
        lowers: bool,
    ) -> SqlResult<Result<Self, String>> {
        let mut keying = Self { kind: kind.clone(), lowers, padding: None };
        if let Kind::Text(text) = kind {
            if !is_known(text) {
                return Ok(Err(format!(
                    "only the server can tell what the collation {} finds equal",
                    text.collation
                )));
            }
            let (a, space) = (kind.admitted("'a'"), keying.key(&kind.admitted("' '")));
            let (pads, space): (bool, Vec<u8>) =
                session.row(&format!("SELECT {a} = {}, {space}", kind.admitted("'a '")))?;
            keying.padding =
                Some(space).filter(|space| (pads || text.is_char) && !space.is_empty());
        }
        Ok(Ok(keying))
    }

    /// Whether text is its own key.
    fn is_plain(&self, text: &Text) -> bool {
        text.charset == "utf8mb4" && text.collation.ends_with("_bin") && !self.lowers
    }

    /// SQL for the server's part of the key of `value`. [`Self::push`] does the rest.
    pub fn key(&self, value: &str) -> String {
        match &self.kind {
            Kind::Text(_) if self.lowers => format!("WEIGHT_STRING(LOWER({value}))"),
            Kind::Text(text) if !self.is_plain(text) => format!("WEIGHT_STRING({value})"),
            _ => value.into(),
        }
    }

    /// The same for a value in the log.
    pub fn logged_key(&self, bytes: &str) -> String {
        match &self.kind {
            Kind::Text(_) => self.key(&self.kind.logged(bytes)),
            _ => bytes.into(),
        }
    }

    pub fn push(&self, mut key: &[u8], keys: &mut KeyBuffer) {
        if let Some(padding) = &self.padding {
            while let Some(shorter) = key.strip_suffix(&padding[..]) {
                key = shorter;
            }
        } else if let Kind::Integer(_) = self.kind {
            // ZEROFILL
            while let [b'0', _, ..] = key {
                key = &key[1..];
            }
        } else if let (true, Ok(uuid)) = (self.kind.holds_packed_uuids(), key.try_into()) {
            return keys.push(&packed_uuid_key(uuid));
        }
        keys.push(key);
    }

    pub fn folding(&self, session: &mut Session) -> SqlResult<Folding> {
        Ok(match &self.kind {
            Kind::Text(text) => {
                let longest = text.bytes.map_or(text.characters, |bytes| bytes / 4);
                let column = TextColumn { longest: Some(longest), pads: self.padding.is_some() };
                if self.is_plain(text) {
                    Folding::Bytes(column)
                } else {
                    Folding::Weights(column, self.weights(session, text)?)
                }
            }
            kind if kind.holds_packed_uuids() => Folding::PackedUuid,
            &Kind::Binary { longest, is_filled } => {
                Folding::Binary(if is_filled { longest } else { 0 }..=longest)
            }
            Kind::Integer(range) => Folding::Integer(range.clone()),
            Kind::Uuid => Folding::Uuid,
        })
    }

    fn weights(&self, session: &mut Session, text: &Text) -> SqlResult<Weights> {
        let codes: Vec<_> = Weights::alphabet().map(|c| u32::from(c).to_string()).collect();
        let character = "CONVERT(CHAR(code USING utf32) USING utf8mb4)";
        let value = self.kind.logged(character);
        let mut condition = format!("HEX(CONVERT({value} USING utf8mb4)) = HEX({character})");
        if text.charset == "euckr" {
            // The syllables that only CP949 has are compared in another way than they are weighed.
            condition += &format!(
                " AND (code < 128 OR ORD({value}) DIV 256 > 160 AND ORD({value}) % 256 > 160)"
            );
        }
        let rows: Vec<(u32, Vec<u8>)> = session.rows(&format!(
            "SELECT code, {} FROM JSON_TABLE({}, '$[*]' COLUMNS (code INT PATH '$')) AS alphabet \
             WHERE {condition}",
            self.key(&value),
            sql::text(&format!("[{}]", codes.join(","))),
        ))?;
        let is_certain = |(character, weight): &(char, Vec<u8>)| {
            let looks_like_padding = self.padding.as_ref().is_some_and(|pad| weight.ends_with(pad));
            !weight.is_empty() && (*character == ' ' || !looks_like_padding)
        };
        let weights =
            rows.into_iter().filter_map(|(code, weight)| Some((char::from_u32(code)?, weight)));
        Ok(Weights::new(weights.filter(is_certain)))
    }
}
