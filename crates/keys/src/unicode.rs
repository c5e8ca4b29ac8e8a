//! The Unicode mappings and the character class that several rules share.

use std::borrow::Cow;

use icu_normalizer::{ComposingNormalizerBorrowed, DecomposingNormalizerBorrowed};
use icu_properties::props::{
    BinaryProperty, DefaultIgnorableCodePoint, Emoji, EnumeratedProperty, GeneralCategory,
    HangulSyllableType,
};

use crate::Rejection;

const NFKC: ComposingNormalizerBorrowed = ComposingNormalizerBorrowed::new_nfkc();

pub(crate) fn nfc(text: &str) -> Cow<'_, str> {
    const { ComposingNormalizerBorrowed::new_nfc() }.normalize(text)
}

pub(crate) fn nfd(text: &str) -> Cow<'_, str> {
    const { DecomposingNormalizerBorrowed::new_nfd() }.normalize(text)
}

/// Trims a spelling, and refuses it unread if no mapping could bring it down to `limit` characters.
pub(crate) fn trim_within(spelling: &str, limit: u32) -> Result<&str, Rejection> {
    // NFC joins at most four characters, each of at most four bytes.
    const MOST_BYTES_PER_CHARACTER: usize = 16;
    match spelling.trim() {
        "" => Err(Rejection::Empty),
        long if long.len() > limit as usize * MOST_BYTES_PER_CHARACTER => {
            Err(Rejection::TooLong(limit))
        }
        trimmed => Ok(trimmed),
    }
}

/// Maps a full-width or half-width form to the ordinary character.
pub(crate) fn ordinary_width(character: char) -> char {
    let shifted = |from: char, to: char| {
        char::from_u32(character as u32 - from as u32 + to as u32).unwrap_or(character)
    };
    match character {
        '\u{FF01}'..='\u{FF5E}' => shifted('\u{FF01}', '!'),
        // NFKC would go a step further, to conjoining jamo, and join `ㄱㅏ` into `가`.
        '\u{FFA1}'..='\u{FFBE}' => shifted('\u{FFA1}', 'ㄱ'),
        '\u{FFC2}'..='\u{FFC7}' => shifted('\u{FFC2}', 'ㅏ'),
        '\u{FFCA}'..='\u{FFCF}' => shifted('\u{FFCA}', 'ㅕ'),
        '\u{FFD2}'..='\u{FFD7}' => shifted('\u{FFD2}', 'ㅛ'),
        '\u{FFDA}'..='\u{FFDC}' => shifted('\u{FFDA}', 'ㅡ'),
        // The other width forms are symbols and fillers, which no rule accepts at any width.
        '\u{FF61}'..='\u{FF9F}' => {
            NFKC.normalize_iter([character].into_iter()).next().unwrap_or(character)
        }
        _ => character,
    }
}

/// Checks a character against the IdentifierClass of RFC 8264, apart from the rules about its
/// neighbours. Unlike the RFC, this takes the modern Korean letters (`ㅋ`) and never a joiner.
pub(crate) fn check_identifier_character(character: char) -> Result<(), Rejection> {
    match character {
        '!'..='~' | '가'..='힣' | 'ㄱ'..='ㅣ' => Ok(()),
        // The exceptions of RFC 5892, section 2.6: valid, valid in context, and disallowed.
        '\u{6FD}' | '\u{6FE}' | '\u{F0B}' | '\u{3007}' => Ok(()),
        '\u{B7}' | '\u{375}' | '\u{5F3}' | '\u{5F4}' | '\u{30FB}' => Ok(()),
        '\u{640}' | '\u{7FA}' | '\u{302E}' | '\u{302F}' | '\u{3031}'..='\u{3035}' | '\u{303B}' => {
            Err(Rejection::Disallowed(character))
        }
        _ if character.is_whitespace() && !character.is_control() => {
            Err(Rejection::Space(character))
        }
        _ if is_invisible(character) => Err(Rejection::Invisible(character)),
        _ if is_plain_letter_or_digit(character) => Ok(()),
        _ if Emoji::for_char(character) => Err(Rejection::Emoji(character)),
        _ => Err(Rejection::Disallowed(character)),
    }
}

fn is_invisible(character: char) -> bool {
    character.is_control() || DefaultIgnorableCodePoint::for_char(character)
}

fn is_plain_letter_or_digit(character: char) -> bool {
    use GeneralCategory::*;
    let is_letter_or_digit = matches!(
        GeneralCategory::for_char(character),
        LowercaseLetter
            | UppercaseLetter
            | OtherLetter
            | ModifierLetter
            | DecimalNumber
            | NonspacingMark
            | SpacingMark
    );
    is_letter_or_digit
        && HangulSyllableType::for_char(character) == HangulSyllableType::NotApplicable
        && NFKC.is_normalized(character.encode_utf8(&mut [0; 4]))
}
