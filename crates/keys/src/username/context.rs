//! The checks that look at a name as a whole.

use icu_properties::props::{BidiClass, EnumeratedProperty};
use unicode_script::{Script, UnicodeScript};
use unicode_security::mixed_script::AugmentedScriptSet;

use crate::Rejection;

pub(super) fn check(name: &str) -> Result<(), Rejection> {
    if name.is_ascii() {
        return Ok(());
    }
    check_neighbours(name)?;
    check_scripts(name)?;
    check_direction(name)
}

/// RFC 5892, appendix A. Its rule against two kinds of Arabic digits follows from the bidi rule.
fn check_neighbours(name: &str) -> Result<(), Rejection> {
    let is_japanese =
        |c: char| matches!(c.script(), Script::Hiragana | Script::Katakana | Script::Han);
    for (start, character) in name.char_indices() {
        let before = || name[..start].chars().next_back();
        let after = || name[start..].chars().nth(1);
        let fits = match character {
            '\u{B7}' => before() == Some('l') && after() == Some('l'),
            '\u{375}' => after().is_some_and(|c| c.script() == Script::Greek),
            '\u{5F3}' | '\u{5F4}' => before().is_some_and(|c| c.script() == Script::Hebrew),
            '\u{30FB}' => name.chars().any(is_japanese),
            _ => true,
        };
        if !fits {
            return Err(Rejection::Misplaced(character));
        }
    }
    Ok(())
}

/// The "highly restrictive" level of UTS #39: one script, or Latin with Korean, Japanese or Chinese.
fn check_scripts(name: &str) -> Result<(), Rejection> {
    let mut shared = AugmentedScriptSet::default();
    let mut beside_latin = AugmentedScriptSet::default();
    for character in name.chars() {
        let scripts = AugmentedScriptSet::for_char(character);
        shared.intersect_with(scripts);
        if !scripts.base.contains_script(Script::Latin) {
            beside_latin.intersect_with(scripts);
        }
        if shared.is_empty() && !(beside_latin.kore || beside_latin.jpan || beside_latin.hanb) {
            return Err(Rejection::MixedScripts(character));
        }
    }
    Ok(())
}

pub(super) fn is_right_to_left(character: char) -> bool {
    matches!(
        BidiClass::for_char(character),
        BidiClass::RightToLeft | BidiClass::ArabicLetter | BidiClass::ArabicNumber
    )
}

/// The bidi rule of RFC 5893. The character class has already refused spaces and bidi controls.
fn check_direction(name: &str) -> Result<(), Rejection> {
    if !name.chars().any(is_right_to_left) {
        return Ok(());
    }
    let classes = || name.chars().map(BidiClass::for_char);
    let has = |wanted| classes().any(|class| class == wanted);
    let is_letter = |class| matches!(class, BidiClass::RightToLeft | BidiClass::ArabicLetter);
    let is_digit = |class| matches!(class, BidiClass::EuropeanNumber | BidiClass::ArabicNumber);

    let last = classes().rfind(|&class| class != BidiClass::NonspacingMark);
    let is_unambiguous = classes().next().is_some_and(is_letter)
        && last.is_some_and(|class| is_letter(class) || is_digit(class))
        && !has(BidiClass::LeftToRight)
        && !(has(BidiClass::EuropeanNumber) && has(BidiClass::ArabicNumber));
    if is_unambiguous { Ok(()) } else { Err(Rejection::MixedDirections) }
}
