//! Names in other scripts that only look like an ASCII name.

use icu_casemap::CaseMapperBorrowed;
use icu_properties::props::{EnumeratedProperty, GeneralCategory};
use unicode_script::{Script, UnicodeScript};

use super::context::is_right_to_left;

/// The ASCII name that a lower-case name can pass for.
///
/// Letter case does not tell names apart, so the capitals count as well: Cyrillic `том` is `ТОМ`,
/// which is `tom`. Where the two differ (Greek `ν`, `Ν`), a likeness wholly in lower case wins.
pub(super) fn ascii_name(name: &str) -> Option<String> {
    if !name.chars().all(|character| character.is_ascii() || can_pass_for_ascii(character)) {
        return None;
    }
    let as_capital = |small| ascii_twin(CaseMapperBorrowed::new().simple_uppercase(small));
    let in_lower_case: Option<String> = name.chars().map(ascii_twin).collect();
    in_lower_case
        .or_else(|| name.chars().map(|c| as_capital(c).or_else(|| ascii_twin(c))).collect())
}

/// Latin letters are compared as they are, `ㅇㅇ` is not `oo`, and right-to-left text is shown in
/// another order.
fn can_pass_for_ascii(character: char) -> bool {
    use Script::*;
    !matches!(
        character.script(),
        Latin | Common | Inherited | Hangul | Han | Hiragana | Katakana | Bopomofo
    ) && !is_right_to_left(character)
}

/// The lower case of the one ASCII letter or digit that UTS #39 finds confusable with a character.
fn ascii_twin(character: char) -> Option<char> {
    if character.is_ascii() {
        return Some(character);
    }
    let mut buffer = [0; 4];
    let mut skeleton = unicode_security::skeleton(character.encode_utf8(&mut buffer));
    let category = GeneralCategory::for_char(character);
    // A skeleton stands for several ASCII characters that are distinct here: `l`, `I` and `1`, say.
    match (skeleton.next()?, skeleton.next(), skeleton.next(), category) {
        ('r', Some('n'), None, _) => Some('m'),
        ('l', None, _, GeneralCategory::UppercaseLetter) => Some('i'),
        ('l', None, _, GeneralCategory::DecimalNumber) => Some('1'),
        ('O', None, _, GeneralCategory::DecimalNumber) => Some('0'),
        (twin, None, ..) if twin.is_ascii_alphanumeric() => Some(twin.to_ascii_lowercase()),
        _ => None,
    }
}
