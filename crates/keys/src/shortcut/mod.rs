//! Keys of common spellings, found without Unicode tables or a parser.
//!
//! A shortcut never rejects: whatever it does not recognise goes to the rule's full definition.

use crate::scan::{all, any, any_pair};
use crate::{Rule, digits, url, username};

/// How to get the key from the trimmed spelling.
#[derive(Clone, Copy)]
pub(crate) enum Shortcut<'a> {
    Itself(&'a [u8]),
    Lowercase(&'a [u8]),
    DigitsOf(&'a [u8]),
}

impl Shortcut<'_> {
    #[inline(always)]
    pub(crate) fn append_to(self, out: &mut Vec<u8>) {
        match self {
            Shortcut::Itself(key) => out.extend_from_slice(key),
            Shortcut::Lowercase(text) => out.extend(text.iter().map(u8::to_ascii_lowercase)),
            Shortcut::DigitsOf(text) => out.extend(text.iter().filter(|b| b.is_ascii_digit())),
        }
    }
}

#[inline(always)]
pub(crate) fn find(rule: Rule, spelling: &[u8]) -> Option<Shortcut<'_>> {
    match rule {
        Rule::Exact => Some(Shortcut::Itself(spelling)),
        Rule::Text => text(spelling.trim_ascii()),
        Rule::Username => name(spelling.trim_ascii()),
        Rule::Email => address(spelling.trim_ascii()),
        Rule::Digits => number(spelling),
        Rule::KrBusinessNumber => business_number(spelling.trim_ascii()),
        Rule::Url => web_url(spelling.trim_ascii()),
    }
}

#[inline(always)]
fn text(text: &[u8]) -> Option<Shortcut<'_>> {
    // The one ASCII white space that `trim_ascii` leaves.
    const VERTICAL_TAB: u8 = 0x0B;
    let is_plain = |byte: u8| byte.is_ascii() & (byte != VERTICAL_TAB);
    (all(text, is_plain) || is_hangul_and(text, is_plain)).then_some(Shortcut::Itself(text))
}

#[inline(always)]
fn name(name: &[u8]) -> Option<Shortcut<'_>> {
    let is_plain = |byte: u8| byte.is_ascii_graphic();
    let is_valid = (1..=username::MAX_CHARACTERS as usize).contains(&name.len())
        && (all(name, is_plain) || is_hangul_and(name, is_plain));
    is_valid.then(|| in_lower_case(name))
}

fn address(address: &[u8]) -> Option<Shortcut<'_>> {
    let is_separator = |byte: u8| (byte == b'.') | (byte == b'-') | (byte == b'@');
    let in_domain = |byte: u8| byte.is_ascii_alphanumeric() | (byte == b'.') | (byte == b'-');
    let in_local = |byte: u8| in_domain(byte) | (byte == b'_') | (byte == b'+');

    // No part of an address this short can be too long.
    let (2..=64, &[first, .., last]) = (address.len(), address) else { return None };
    let at = memchr::memchr(b'@', address)?;
    let (local, domain) = (&address[..at], &address[at + 1..]);
    let is_valid = first.is_ascii_alphanumeric()
        && last.is_ascii_alphabetic()
        && all(local, in_local)
        && all(domain, in_domain)
        && any(domain, |byte| byte == b'.')
        // This also leaves `xn--`, whose punycode must be checked, to the full rule.
        && !any_pair(address, |left, right| is_separator(left) & is_separator(right));
    is_valid.then(|| in_lower_case(address))
}

#[inline(always)]
fn number(number: &[u8]) -> Option<Shortcut<'_>> {
    if !number.first()?.is_ascii_digit() {
        None
    } else if all(number, |byte| byte.is_ascii_digit()) {
        Some(Shortcut::Itself(number))
    } else {
        all(number, |byte| byte.is_ascii_digit() | (byte == b'-') | (byte == b' '))
            .then_some(Shortcut::DigitsOf(number))
    }
}

fn business_number(number: &[u8]) -> Option<Shortcut<'_>> {
    let (digits, shortcut) = match *number {
        [a, b, c, b'-', d, e, b'-', f, g, h, i, j] => {
            ([a, b, c, d, e, f, g, h, i, j], Shortcut::DigitsOf(number))
        }
        _ => (number.try_into().ok()?, Shortcut::Itself(number)),
    };
    (digits.iter().all(u8::is_ascii_digit) && digits::has_right_check_digit(&digits))
        .then_some(shortcut)
}

/// An HTTP URL that is already written as the parser would write it.
fn web_url(url: &[u8]) -> Option<Shortcut<'_>> {
    let in_host = |byte: u8| {
        byte.is_ascii_lowercase() | byte.is_ascii_digit() | (byte == b'.') | (byte == b'-')
    };
    let is_verbatim = |byte: u8| {
        byte.is_ascii_graphic() & br##""#'<>\^`{|}"##.iter().fold(true, |ok, &b| ok & (byte != b))
    };
    let may_start_dot_segment =
        |left: u8, right: u8| (left == b'/') & ((right == b'.') | (right == b'%'));

    let rest = url.strip_prefix(b"https://").or_else(|| url.strip_prefix(b"http://"))?;
    let (host, path) = rest.split_at(memchr::memchr(b'/', rest)?);
    let top_level = host.rsplit(|&byte| byte == b'.').next()?;
    let is_canonical = url.len() <= url::MAX_LENGTH as usize
        // Otherwise the host may be an IPv4 address, which has many spellings.
        && top_level.first()?.is_ascii_lowercase()
        && all(host, in_host)
        && !any_pair(host, |left, right| (left == b'-') & (right == b'-'))
        && all(path, is_verbatim)
        && !any_pair(path, may_start_dot_segment);
    is_canonical.then_some(Shortcut::Itself(url))
}

#[inline(always)]
fn in_lower_case(text: &[u8]) -> Shortcut<'_> {
    if any(text, |byte| byte.is_ascii_uppercase()) {
        Shortcut::Lowercase(text)
    } else {
        Shortcut::Itself(text)
    }
}

/// Whether the text is UTF-8 for precomposed Hangul syllables and ASCII bytes that pass the test.
#[inline(always)]
fn is_hangul_and(mut text: &[u8], ascii_test: impl Fn(u8) -> bool) -> bool {
    let is_syllable =
        |bytes: u32| (0xEA_B080..=0xED_9EA3).contains(&bytes) & (bytes & 0xC0C0 == 0x8080);
    loop {
        text = match *text {
            [] => return true,
            [a, b, c, ref rest @ ..] if is_syllable(u32::from_be_bytes([0, a, b, c])) => rest,
            [byte, ref rest @ ..] if ascii_test(byte) => rest,
            _ => return false,
        }
    }
}

#[cfg(test)]
mod tests;
