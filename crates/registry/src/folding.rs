//! How a value becomes the key that the filter holds for it.
//!
//! No folding done here can match a collation on all of Unicode. So stored rows get their keys from the
//! server, and the filter is asked only about values whose key is certain. Any other value, and any
//! that the column might cut short or refuse, goes to the database.

use std::ops::RangeInclusive;

const PRINTABLE_ASCII: RangeInclusive<char> = ' '..='~';
const HANGUL: RangeInclusive<char> = '가'..='힣';
const ASCII_COUNT: usize = 95;

/// One way in which an index compares.
#[derive(Debug)]
pub enum Folding {
    /// Every value is its own key.
    Verbatim,
    /// Text without a NUL is its own key.
    Bytes(TextColumn),
    /// The key of printable ASCII and Hangul is the weights of its characters.
    Weights(TextColumn, Weights),
    /// A number in this range is its own key, written as the server would print it.
    Integer(RangeInclusive<i128>),
    /// The key is the usual form with hyphens, in lower case.
    Uuid,
    /// Bytes of a length in this range are their own key.
    Binary(RangeInclusive<usize>),
    /// A UUID that is stored in 16 bytes has the key that [`packed_uuid_key`] gives them.
    PackedUuid,
}

/// The bytes of a UUID in its usual form with hyphens.
pub(crate) fn pack_uuid(text: &[u8]) -> Option<[u8; 16]> {
    let mut number = 0_u128;
    for (place, &byte) in <&[u8; 36]>::try_from(text).ok()?.iter().enumerate() {
        match place {
            8 | 13 | 18 | 23 => (byte == b'-').then_some(())?,
            _ => number = number << 4 | u128::from(char::from(byte).to_digit(16)?),
        }
    }
    Some(number.to_be_bytes())
}

/// Applications may store a UUID's time fields in another order, so the key leaves that order out.
pub(crate) fn packed_uuid_key(mut bytes: [u8; 16]) -> [u8; 16] {
    bytes.as_chunks_mut::<2>().0[..4].sort_unstable();
    bytes
}

/// What a column does to text before the index compares it.
#[derive(Clone, Copy, Debug, Default)]
pub struct TextColumn {
    /// The most characters that it holds.
    pub longest: Option<usize>,
    /// Whether trailing spaces do not count. Keys from the server must then be without them too.
    pub pads: bool,
}

/// The server's form of each character that the filter answers for.
#[derive(Debug)]
pub struct Weights(Vec<Option<Box<[u8]>>>);

impl Weights {
    /// The characters to ask the server about: printable ASCII and precomposed Hangul.
    pub fn alphabet() -> impl Iterator<Item = char> {
        PRINTABLE_ASCII.chain(HANGUL)
    }

    /// A value with a character that is left out goes to the database.
    pub fn new(weights: impl IntoIterator<Item = (char, Vec<u8>)>) -> Self {
        let mut table = vec![None; Self::alphabet().count()];
        for (character, weight) in weights {
            if let Some(place) = Self::place(character) {
                table[place] = Some(weight.into());
            }
        }
        Self(table)
    }

    fn place(character: char) -> Option<usize> {
        let within = |range: RangeInclusive<char>| {
            range.contains(&character).then(|| character as usize - *range.start() as usize)
        };
        within(PRINTABLE_ASCII).or_else(|| Some(ASCII_COUNT + within(HANGUL)?))
    }

    fn append(&self, text: &str, key: &mut Vec<u8>) -> Option<()> {
        for character in text.chars() {
            match self.0[Self::place(character)?].as_deref()? {
                &[byte] => key.push(byte),
                &[high, low] => key.extend_from_slice(&[high, low]),
                weight => key.extend_from_slice(weight),
            }
        }
        Some(())
    }
}

impl TextColumn {
    /// The text as the index gets it, if the column takes it as it is.
    fn stored<'a>(&self, value: &'a [u8]) -> Option<&'a str> {
        let text = str::from_utf8(value).ok().filter(|_| !value.contains(&0))?;
        let fits = self
            .longest
            .is_none_or(|longest| text.len() <= longest || text.chars().count() <= longest);
        fits.then(|| if self.pads { text.trim_end_matches(' ') } else { text })
    }
}

impl Folding {
    /// The key of `value`, which may be put in `scratch`. `None` if only the database can judge it.
    pub fn key<'a>(&self, value: &'a [u8], scratch: &'a mut Vec<u8>) -> Option<&'a [u8]> {
        scratch.clear();
        match self {
            Self::Verbatim => Some(value),
            Self::Bytes(column) => column.stored(value).map(str::as_bytes),
            Self::Weights(column, weights) => {
                weights.append(column.stored(value)?, scratch).map(|()| &scratch[..])
            }
            Self::Integer(range) => {
                let number: i128 = str::from_utf8(value).ok()?.parse().ok()?;
                let is_as_printed =
                    matches!(value, [b'0'] | [b'1'..=b'9', ..] | [b'-', b'1'..=b'9', ..]);
                (is_as_printed && range.contains(&number)).then_some(value)
            }
            Self::Uuid => {
                pack_uuid(value)?;
                scratch.extend(value.iter().map(u8::to_ascii_lowercase));
                Some(scratch)
            }
            Self::Binary(lengths) => lengths.contains(&value.len()).then_some(value),
            Self::PackedUuid => {
                scratch.extend(packed_uuid_key(pack_uuid(value)?));
                Some(scratch)
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_values_with_a_certain_key_get_one() {
        let short = TextColumn { longest: Some(3), pads: true };
        let lower = Weights::alphabet()
            .filter(|&c| c != '똠')
            .map(|c| (c, c.to_lowercase().to_string().into()));
        let uuid = "0A0B0C0D-0000-4000-8000-00000000000F";
        type ValuesAndKeys<'a> = &'a [(&'a str, Option<&'a str>)];
        let cases: [(Folding, ValuesAndKeys); 4] = [
            (Folding::Bytes(short), &[("é가 ", Some("é가")), ("bob ", None), ("a\0", None)]),
            (
                Folding::Weights(short, Weights::new(lower)),
                &[
                    ("A힣 ", Some("a힣")),
                    (" ~가", Some(" ~가")),
                    ("é", None),
                    ("똠", None),
                    ("a\t", None),
                ],
            ),
            (
                Folding::Integer(-5..=300),
                &[
                    ("0", Some("0")),
                    ("-5", Some("-5")),
                    ("301", None),
                    ("07", None),
                    ("+7", None),
                    ("-0", None),
                ],
            ),
            (Folding::Uuid, &[(uuid, Some(&uuid.to_lowercase())), (&uuid.replace('-', ""), None)]),
        ];
        for (folding, values) in cases {
            for (value, key) in values {
                assert_eq!(
                    folding.key(value.as_bytes(), &mut Vec::new()),
                    key.map(str::as_bytes),
                    "{value}"
                );
            }
        }
    }
}
