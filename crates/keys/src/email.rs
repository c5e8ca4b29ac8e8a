//! The `email` rule.

use icu_casemap::CaseMapperBorrowed;
use idna::uts46::{AsciiDenyList, DnsLength, Hyphens, Uts46};

use crate::Rejection::{self, NotAnAddress};
use crate::unicode;

// The limits of RFC 5321, in bytes of the key.
const MAX_ADDRESS: u32 = 254;
const MAX_LOCAL_PART: usize = 64;

pub(crate) fn key(spelling: &str) -> Result<String, Rejection> {
    let trimmed = unicode::trim_within(spelling, MAX_ADDRESS)?;
    let address: String = trimmed.chars().map(unicode::ordinary_width).collect();
    let (local, domain) = address.split_once('@').ok_or(NotAnAddress("it has no @"))?;
    if domain.contains('@') {
        return Err(NotAnAddress("it has more than one @"));
    }
    let mut key = local_part(local)?;
    key.push('@');
    key.push_str(&ascii_domain(domain)?);
    if key.len() > MAX_ADDRESS as usize {
        return Err(Rejection::TooLong(MAX_ADDRESS));
    }
    Ok(key)
}

/// The dot-atom of RFC 5322, with the letters and digits of any script.
fn local_part(spelling: &str) -> Result<String, Rejection> {
    let fold = |character| CaseMapperBorrowed::new().simple_fold(character);
    let folded: String = unicode::nfd(spelling).chars().map(fold).collect();
    let local = unicode::nfc(&folded);
    for character in local.chars() {
        unicode::check_identifier_character(character)?;
        if r#""(),:;<>[\]"#.contains(character) {
            return Err(Rejection::Disallowed(character));
        }
    }
    if local.is_empty() {
        Err(NotAnAddress("nothing comes before the @"))
    } else if local.split('.').any(str::is_empty) {
        Err(NotAnAddress("a dot is first, last or doubled before the @"))
    } else if local.len() > MAX_LOCAL_PART {
        Err(NotAnAddress("the part before the @ is too long"))
    } else {
        Ok(local.into_owned())
    }
}

fn ascii_domain(spelling: &str) -> Result<String, Rejection> {
    let ascii = Uts46::new().to_ascii(
        spelling.as_bytes(),
        AsciiDenyList::STD3,
        Hyphens::CheckFirstLast,
        DnsLength::Verify,
    );
    let has_top_level = |domain: &str| {
        domain.rsplit_once('.').is_some_and(|(_, top)| !top.bytes().all(|b| b.is_ascii_digit()))
    };
    match ascii {
        Ok(domain) if has_top_level(&domain) => Ok(domain.into_owned()),
        _ => Err(NotAnAddress("the part after the @ is not a domain such as example.com")),
    }
}
