//! The `username` rule: RFC 8265 UsernameCaseMapped, then the script checks of UTS #39.

mod context;
mod lookalike;

use icu_casemap::CaseMapperBorrowed;
use icu_locale_core::LanguageIdentifier;

use crate::{Rejection, unicode};

/// Counted in the key, so that every spelling of a name is as long as the others.
pub(crate) const MAX_CHARACTERS: u32 = 64;

pub(crate) fn key(spelling: &str) -> Result<String, Rejection> {
    let trimmed = unicode::trim_within(spelling, MAX_CHARACTERS)?;
    let ordinary: String = trimmed.chars().map(unicode::ordinary_width).collect();
    // The standard library's lower case follows the compiler's Unicode version.
    let lower =
        CaseMapperBorrowed::new().lowercase_to_string(&ordinary, &LanguageIdentifier::UNKNOWN);
    let name = unicode::nfc(&lower);

    if name.chars().count() > MAX_CHARACTERS as usize {
        return Err(Rejection::TooLong(MAX_CHARACTERS));
    }
    name.chars().try_for_each(unicode::check_identifier_character)?;
    context::check(&name)?;
    Ok(lookalike::ascii_name(&name).unwrap_or_else(|| name.into_owned()))
}
