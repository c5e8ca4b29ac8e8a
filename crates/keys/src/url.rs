//! The `url` rule.

use ::url::{ParseError, Url};

use crate::Rejection::{self, NotAUrl};

/// The longest URL that Chromium opens, in bytes.
pub(crate) const MAX_LENGTH: u32 = 2 << 20;

pub(crate) fn key(spelling: &str) -> Result<String, Rejection> {
    let mut url = parse(spelling)?;
    if matches!(url.scheme(), "http" | "https") {
        return Ok(url.into());
    }
    // Some `file:` and opaque URLs are written in a form that parses to yet another.
    for _ in 0..4 {
        let again = parse(url.as_str())?;
        if again == url {
            return Ok(url.into());
        }
        url = again;
    }
    Err(NotAUrl("it reads differently each time it is parsed"))
}

fn parse(text: &str) -> Result<Url, Rejection> {
    check_length(text.trim_ascii())?;
    let mut url = Url::parse(text).map_err(|error| {
        NotAUrl(match error {
            ParseError::RelativeUrlWithoutBase => "it must start with a scheme such as https://",
            ParseError::EmptyHost => "it has no host",
            ParseError::InvalidPort => "its port is not a number up to 65535",
            _ => "its host is not a domain or an IP address",
        })
    })?;
    url.set_fragment(None);
    check_length(url.as_str())?;
    Ok(url)
}

fn check_length(text: &str) -> Result<(), Rejection> {
    if text.len() > MAX_LENGTH as usize { Err(Rejection::TooLong(MAX_LENGTH)) } else { Ok(()) }
}
