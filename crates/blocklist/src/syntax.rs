//! The formats of lists. Each line shows its own, so they may be mixed.

use std::fmt;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use crate::address::{Address, split_scheme};
use crate::keys::{self, MAX_DEPTH, MAX_KEY_BYTES};

/// What hosts files call the machine itself. Lists that are made from them often keep these.
const LOCAL_NAMES: [&str; 14] = [
    "0.0.0.0",
    "broadcasthost",
    "ip6-allhosts",
    "ip6-allnodes",
    "ip6-allrouters",
    "ip6-localhost",
    "ip6-localnet",
    "ip6-loopback",
    "ip6-mcastprefix",
    "local",
    "localhost",
    "localhost.localdomain",
    "localhost6",
    "localhost6.localdomain6",
];
/// The options that do not narrow a rule.
const BROAD_OPTIONS: [&str; 2] = ["all", "important"];

/// What a line of a list held.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Line {
    /// How many entries were taken from it. A comment has none.
    pub entries: usize,
    /// Why it was left out or, in a hosts line, why one of its names was.
    pub unsupported: Option<Unsupported>,
}

/// Why a rule is left out. Taking a part of it would block what its author did not mean to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each one's description says what it is")]
pub enum Unsupported {
    Cosmetic,
    Options,
    Pattern,
    Redirect,
    Range,
    Fragment,
    OneWord,
    TooLong,
    Unreadable,
}

impl fmt::Display for Unsupported {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Cosmetic => "a rule that changes a page",
            Self::Options => "a rule with $ options",
            Self::Pattern => "a pattern other than ||domain^ and *.domain",
            Self::Redirect => "a hosts line that gives a real address",
            Self::Range => "a range of addresses",
            Self::Fragment => "a URL whose page is named after its #",
            Self::OneWord => "one word (a top-level domain is written ||zip^)",
            Self::TooLong => "longer than 8 KiB or deeper than 127 levels",
            Self::Unreadable => "not a domain, an IP address or a URL",
        })
    }
}

type Key = Result<Vec<u8>, Unsupported>;

/// Gives `add` the key of each entry in the line, and whether it is an exception.
pub(crate) fn read(line: &str, add: &mut dyn FnMut(&[u8], bool)) -> Line {
    let mut found = Line::default();
    let mut take = |key: Key, is_exception: bool| match key {
        Ok(key) if key.len() > MAX_KEY_BYTES || keys::depth(&key) > MAX_DEPTH => {
            found.unsupported = Some(Unsupported::TooLong);
        }
        Ok(key) => {
            add(&key, is_exception);
            found.entries += 1;
        }
        Err(reason) => found.unsupported = Some(reason),
    };

    let line = line.trim_matches(|c: char| c.is_whitespace() || c == '\u{feff}');
    let (first, rest) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
    if !first.starts_with('!') && is_cosmetic(first) {
        take(Err(Unsupported::Cosmetic), false);
    } else if line.is_empty() || starts_comment(first) || is_section(line) {
    } else if let Some(is_sink) = hosts_address(first).filter(|_| !before_comment(rest).is_empty())
    {
        let names = before_comment(rest).split('#').next().unwrap_or_default().split_whitespace();
        for name in names.filter(|name| !is_local(name)) {
            take(if is_sink { listed_name(name) } else { Err(Unsupported::Redirect) }, false);
        }
    } else {
        let text = if rest.is_empty() { line } else { before_comment(line) };
        match text.strip_prefix("@@") {
            Some(rule) => take(adblock_rule(rule), true),
            None if text.starts_with('|') => take(adblock_rule(text), false),
            None if is_local(text) => {}
            None => take(entry(text), false),
        }
    }
    found
}

pub(crate) fn starts_comment(word: &str) -> bool {
    word.starts_with(['#', '!', ';']) || word == "//"
}

/// Such as `[Adblock Plus 2.0]`.
fn is_section(line: &str) -> bool {
    line.starts_with('[') && line.ends_with(']') && !line.contains(':')
}

fn before_comment(text: &str) -> &str {
    let comment = text.split_whitespace().find(|word| starts_comment(word));
    text[..comment.map_or(text.len(), |word| word.as_ptr().addr() - text.as_ptr().addr())].trim()
}

/// `example.com##.banner` hides a part of a page, and must not be read as a domain and a comment.
fn is_cosmetic(word: &str) -> bool {
    let Some((sites, marker)) = word.split_once('#') else { return false };
    let selector = marker.trim_start_matches(['@', '?', '$', '%']).strip_prefix('#');
    // With no site before it, `##`, `###` or `####Title` is a comment.
    selector.is_some_and(|selector| {
        !sites.is_empty() || !(["", "#"].contains(&selector) || selector.starts_with("##"))
    })
}

/// If the word is an address, whether it is one that leads nowhere.
fn hosts_address(word: &str) -> Option<bool> {
    match word {
        "0" | "0.0.0.0" | "127.0.0.1" => Some(true),
        _ => {
            let address: IpAddr = word.split('%').next()?.parse().ok()?;
            Some(address.is_unspecified() || address.is_loopback())
        }
    }
}

fn is_local(name: &str) -> bool {
    LOCAL_NAMES.iter().any(|local| name.eq_ignore_ascii_case(local))
}

fn adblock_rule(rule: &str) -> Key {
    let (pattern, options) = rule.split_once('$').unwrap_or((rule, BROAD_OPTIONS[0]));
    let is_broad =
        |option: &str| BROAD_OPTIONS.iter().any(|broad| option.eq_ignore_ascii_case(broad));
    if !options.split(',').all(is_broad) {
        return Err(Unsupported::Options);
    }
    let name = pattern.strip_prefix("||").and_then(|rest| rest.strip_suffix('^'));
    name.and_then(|name| domain(name).ok()).ok_or(Unsupported::Pattern)
}

/// A line that is no rule and has no address before it.
fn entry(text: &str) -> Key {
    if is_name(text) {
        return listed_name(text);
    }
    let has_scheme = split_scheme(text).is_some_and(|(_, rest)| rest.starts_with(['/', '\\']));
    if text.ends_with(['*', '^', '|'])
        || !has_scheme && (text.starts_with(['/', '.']) || text.contains(['*', '^', '|', '$']))
    {
        return Err(Unsupported::Pattern);
    }
    // Without a scheme, `bob@example.com` is one person's address, and not the whole domain.
    let authority = text.split(['/', '\\', '?', '#']).next().unwrap_or_default();
    if text.contains('\t') || !has_scheme && (authority.contains('@') || text.contains(' ')) {
        return Err(Unsupported::Unreadable);
    }
    if let Some((address, bits)) = text.split_once('/')
        && address.parse::<IpAddr>().is_ok()
        && (bits.parse::<u8>().is_ok() || bits.parse::<Ipv4Addr>().is_ok())
    {
        return Err(Unsupported::Range);
    }

    let address = sound_address(text)?;
    if !has_scheme && is_one_word(address.host.as_bytes()) {
        return Err(Unsupported::OneWord);
    }
    // A fragment is never sent. Where it names the page, the rest of the URL is a whole site.
    if let Some((_, fragment)) = text.split_once('#')
        && !fragment.is_empty()
        && (address.path == "/" || fragment.starts_with(['!', '/']))
    {
        return Err(Unsupported::Fragment);
    }
    let mut key = Vec::new();
    keys::url_key(&address, address.port, &mut key);
    Ok(key)
}

/// Whether the text can be nothing more than a host.
fn is_name(text: &str) -> bool {
    !text.bytes().any(|byte| matches!(byte, b'/' | b'\\' | b'?' | b'#' | b':' | b'@'))
        || text.trim_start_matches('[').trim_end_matches(']').parse::<Ipv6Addr>().is_ok()
}

fn is_one_word(host: &[u8]) -> bool {
    !host.contains(&b'.') && !host.starts_with(b"[")
}

/// As [`domain`], where a title or a column's name could be taken for a top-level domain.
fn listed_name(name: &str) -> Key {
    let key = domain(name)?;
    if is_one_word(&key) && !name.starts_with('.') { Err(Unsupported::OneWord) } else { Ok(key) }
}

/// `example.com` or `.example.com` with its subdomains, `*.example.com` for only those, or an address.
fn domain(name: &str) -> Key {
    let parent = name.strip_prefix("*.");
    let name = parent.or(name.strip_prefix('.')).unwrap_or(name);
    if name.bytes().any(|byte| matches!(byte, b'*' | b'^' | b'|' | b'$')) {
        return Err(Unsupported::Pattern);
    }
    if !is_name(name) || name.contains('\t') {
        return Err(Unsupported::Unreadable);
    }
    let host = sound_address(name)?.host;
    Ok(if parent.is_some() { format!(".{host}") } else { host }.into_bytes())
}

/// A browser reads hosts that no name server has, such as `a.com,b.com` and `2024`. In a list they are slips.
fn sound_address(text: &str) -> Result<Address, Unsupported> {
    let address = Address::read(text.as_bytes()).ok().flatten().ok_or(Unsupported::Unreadable)?;
    let host = address.host.as_bytes();
    let is_label = |label: &[u8]| {
        let is_allowed = |&byte: &u8| byte.is_ascii_alphanumeric() || byte == b'-' || byte == b'_';
        !label.is_empty() && label.iter().all(is_allowed)
    };
    let mut labels = host.split(|&byte| byte == b'.');
    let is_sound =
        if labels.clone().next_back().is_some_and(|last| last.iter().all(u8::is_ascii_digit)) {
            address.host.parse::<Ipv4Addr>().is_ok_and(|address| address.octets()[0] != 0)
        } else {
            host.starts_with(b"[") || labels.all(is_label)
        };
    if is_sound { Ok(address) } else { Err(Unsupported::Unreadable) }
}
