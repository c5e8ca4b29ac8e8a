//! Where a URL leads. Entries and queries both come through here.

use std::borrow::Cow;
use std::net::Ipv6Addr;

use percent_encoding::percent_decode_str;
use url::{Host, ParseError, Url};

use crate::{path, plain};

/// The URL standard reads a host after these schemes, however many slashes follow.
const SPECIAL_SCHEMES: [&str; 6] = ["http", "https", "ws", "wss", "ftp", "file"];
/// These wrap another URL, whose host serves the content.
const WRAPPING_SCHEMES: [&str; 2] = ["view-source", "blob"];
/// Any other word before a colon, without `//` after it, is a host before its port or a user's name.
const HOSTLESS_SCHEMES: [&str; 9] =
    ["about", "blob", "data", "javascript", "magnet", "mailto", "sms", "tel", "urn"];

/// Why some text is neither a URL nor a host.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{}", self.reason())]
#[non_exhaustive]
#[allow(missing_docs, reason = "each one's reason says what it is")]
pub enum Invalid {
    NotText,
    NoHost,
    Host,
    Port,
}

impl Invalid {
    /// The cause, in words fit to show.
    pub fn reason(self) -> &'static str {
        match self {
            Self::NotText => "not a URL: it is not UTF-8 text",
            Self::NoHost => "not a URL: it has no host",
            Self::Host => "not a URL: its host is not a domain or an IP address",
            Self::Port => "not a URL: its port is not a number up to 65535",
        }
    }
}

/// A URL, in the one spelling that all its spellings share.
#[derive(Debug, PartialEq)]
pub(crate) struct Address {
    /// Lower-case ASCII with no dot at its end. IPv6 is in brackets.
    pub host: String,
    /// Never 80 or 443, which only say what a scheme says.
    pub port: Option<u16>,
    /// With the query, as [`path::canonical`] writes them.
    pub path: String,
}

impl Address {
    /// `None` is a URL that names no host, such as `about:blank`.
    pub fn read(url: &[u8]) -> Result<Option<Self>, Invalid> {
        match Self::read_plain(url) {
            Some(address) => Ok(Some(address)),
            None => Self::read_in_full(url),
        }
    }

    /// The same as `read_in_full`, wherever it answers.
    pub fn read_plain(url: &[u8]) -> Option<Self> {
        let mut lowered = [0; plain::WINDOW];
        let found = plain::host(url, &mut lowered)?;
        let path = path::canonical_if_plain(&url[found.path_start..])?;
        let host = str::from_utf8(&lowered[found.start..found.end]).ok()?.to_owned();
        Some(Self { host, port: telling(found.port), path })
    }

    pub fn read_in_full(url: &[u8]) -> Result<Option<Self>, Invalid> {
        let text = cleaned(str::from_utf8(url).map_err(|_| Invalid::NotText)?);
        let Some(absolute) = absolute(&text)? else { return Ok(None) };
        let (parsed, ascii_host) = match Url::parse(&absolute) {
            Err(ParseError::IdnaError) if let Some((host, other)) = take_ascii_host(&absolute) => {
                (Url::parse(&other), Some(host))
            }
            parsed => (parsed, None),
        };
        let url = parsed.map_err(|error| match error {
            ParseError::EmptyHost => Invalid::NoHost,
            ParseError::InvalidPort => Invalid::Port,
            _ => Invalid::Host,
        })?;
        let host = match ascii_host.as_deref().map(Host::Domain).or(url.host()) {
            None => return Ok(None),
            Some(Host::Domain(name)) => name.trim_end_matches('.').to_owned(),
            Some(Host::Ipv6(address)) if let Some(mapped) = address.to_ipv4_mapped() => {
                mapped.to_string()
            }
            Some(address) => address.to_string(),
        };
        if host.is_empty() {
            return Err(Invalid::NoHost);
        }
        let path = path::canonical(url.path(), url.query().unwrap_or_default());
        Ok(Some(Self { host, port: telling(url.port()), path }))
    }
}

/// Browsers look up an ASCII host even if its `xn--` labels are not sound punycode, and the `url`
/// crate refuses it. Gives such a host, and the URL with another in its place.
fn take_ascii_host(url: &str) -> Option<(String, String)> {
    let (scheme, rest) = url.split_once(':')?;
    let rest = rest.trim_start_matches(['/', '\\']);
    let authority = rest.split(['/', '\\', '?', '#']).next()?;
    let rest = &rest[authority.rfind('@').map_or(0, |at| at + 1)..];
    let (host, rest) = rest.split_at(rest.find([':', '/', '\\', '?', '#']).unwrap_or(rest.len()));
    let host = percent_decode_str(host).decode_utf8().ok()?.to_ascii_lowercase();
    let is_allowed = |byte: u8| byte.is_ascii_graphic() && !b"#%/:<>?@[\\]^|".contains(&byte);
    host.bytes().all(is_allowed).then(|| (host, format!("{scheme}://host{rest}")))
}

fn telling(port: Option<u16>) -> Option<u16> {
    port.filter(|port| ![80, 443].contains(port))
}

/// Without what a browser drops before it looks for a scheme, and what copying and pasting adds.
fn cleaned(text: &str) -> Cow<'_, str> {
    let text = text.trim_matches(|c: char| c <= ' ' || c.is_whitespace() || c == '\u{feff}');
    match memchr::memchr3(b'\t', b'\n', b'\r', text.as_bytes()) {
        Some(_) => text.replace(['\t', '\n', '\r'], "").into(),
        None => text.into(),
    }
}

/// The scheme and what follows its colon, if the text starts as a scheme does.
pub(crate) fn split_scheme(text: &str) -> Option<(&str, &str)> {
    let (scheme, rest) = text.split_once(':')?;
    let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"+-.".contains(&byte);
    (scheme.starts_with(|c: char| c.is_ascii_alphabetic()) && scheme.bytes().all(is_allowed))
        .then_some((scheme, rest))
}

fn is_among(scheme: &str, schemes: &[&str]) -> bool {
    schemes.iter().any(|known| scheme.eq_ignore_ascii_case(known))
}

/// The text under a scheme whose hosts the URL standard normalises, unless it names no host.
fn absolute(mut text: &str) -> Result<Option<Cow<'_, str>>, Invalid> {
    while let Some((scheme, inner)) = split_scheme(text)
        && is_among(scheme, &WRAPPING_SCHEMES)
        && split_scheme(inner).is_some()
    {
        text = inner;
    }
    Ok(Some(match split_scheme(text) {
        Some((scheme, _)) if is_among(scheme, &SPECIAL_SCHEMES) => text.into(),
        Some((scheme, _)) if is_among(scheme, &HOSTLESS_SCHEMES) => return Ok(None),
        Some((_, rest)) if rest.starts_with("///") => return Ok(None),
        Some((_, rest)) if rest.starts_with("//") => format!("http:{rest}").into(),
        _ if text.parse::<Ipv6Addr>().is_ok() => format!("http://[{text}]").into(),
        // One slash starts a path, and two a host.
        _ if text.bytes().take_while(|byte| b"/\\".contains(byte)).count() == 1 => {
            return Err(Invalid::NoHost);
        }
        _ => format!("http://{text}").into(),
    }))
}
