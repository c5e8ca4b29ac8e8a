//! Tokens, and what each one allows.

use std::net::SocketAddr;
use std::num::NonZeroU32;

use axum::http::{HeaderValue, Uri};
use governor::{DefaultDirectRateLimiter, Quota};
use subtle::ConstantTimeEq;

const FULL_VARIABLE: &str = "BLOOMGATE_TOKEN";
const READ_VARIABLE: &str = "BLOOMGATE_READ_TOKEN";

/// What a caller may do, from least to most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Level {
    Probe,
    Read,
    Full,
}

/// The tokens that a server accepts. With none, it serves only its own machine.
pub struct Access {
    tokens: Vec<(Level, String)>,
    origins: Vec<HeaderValue>,
    read_limit: Option<(NonZeroU32, DefaultDirectRateLimiter)>,
}

/// The read token has asked about too many keys.
#[derive(Debug, thiserror::Error)]
#[error("the read token may check {0} keys a second, and no more than that at once")]
pub(crate) struct Throttled(NonZeroU32);

/// Why a server must not start.
#[derive(Debug, thiserror::Error)]
pub enum AccessError {
    /// A token that could not be sent in a header.
    #[error("{0} must be one or more printable ASCII characters, without spaces")]
    BadToken(&'static str),
    /// The read token would allow everything.
    #[error("{READ_VARIABLE} must differ from {FULL_VARIABLE}")]
    SameTokens,
    /// Other machines could use the server without a token.
    #[error("other machines can reach {0}; set {FULL_VARIABLE}, or listen on 127.0.0.1")]
    Exposed(SocketAddr),
    /// An allowed origin that no browser would send.
    #[error("allowed_origins: {0:?} is not an origin, such as https://shop.example")]
    BadOrigin(String),
    /// A rate limit that would limit nobody.
    #[error("read_keys_per_second limits the read token, so {READ_VARIABLE} must be set")]
    NothingToLimit,
}

impl Access {
    /// Reads the tokens from `BLOOMGATE_TOKEN` and `BLOOMGATE_READ_TOKEN`. Pages of `origins` may call the
    /// server, and the read token may check `read_rate` keys a second.
    pub fn from_environment(
        origins: &[String],
        read_rate: Option<NonZeroU32>,
    ) -> Result<Self, AccessError> {
        let mut tokens: Vec<(Level, String)> = Vec::new();
        for (level, variable) in [(Level::Full, FULL_VARIABLE), (Level::Read, READ_VARIABLE)] {
            let Some(token) = std::env::var_os(variable) else { continue };
            let token = token.into_string().unwrap_or_default();
            if token.is_empty() || !token.bytes().all(|byte| byte.is_ascii_graphic()) {
                return Err(AccessError::BadToken(variable));
            }
            if tokens.iter().any(|(_, other)| *other == token) {
                return Err(AccessError::SameTokens);
            }
            tokens.push((level, token));
        }
        if read_rate.is_some() && !tokens.iter().any(|(level, _)| *level == Level::Read) {
            return Err(AccessError::NothingToLimit);
        }
        let origin =
            |text: &String| as_origin(text).ok_or_else(|| AccessError::BadOrigin(text.clone()));
        Ok(Self {
            tokens,
            origins: origins.iter().map(origin).collect::<Result<_, _>>()?,
            read_limit: read_rate
                .map(|rate| (rate, DefaultDirectRateLimiter::direct(Quota::per_second(rate)))),
        })
    }

    /// Refuses any address but loopback unless there is a token.
    pub fn allow_listening_on(&self, address: SocketAddr) -> Result<(), AccessError> {
        if self.is_open() && !address.ip().to_canonical().is_loopback() {
            return Err(AccessError::Exposed(address));
        }
        Ok(())
    }

    pub(crate) fn is_open(&self) -> bool {
        self.tokens.is_empty()
    }

    pub(crate) fn level_of(&self, token: &[u8]) -> Level {
        if self.is_open() {
            return Level::Full;
        }
        let matching = self.tokens.iter().filter(|(_, known)| known.as_bytes().ct_eq(token).into());
        matching.map(|(level, _)| *level).max().unwrap_or(Level::Probe)
    }

    pub(crate) fn origins(&self) -> &[HeaderValue] {
        &self.origins
    }

    pub(crate) fn limits_reads(&self) -> bool {
        self.read_limit.is_some()
    }

    /// Counts `keys` against the caller's rate. Keys and not requests, or one batch could list the accounts.
    pub(crate) fn spend(&self, level: Level, keys: usize) -> Result<(), Throttled> {
        let Some((rate, limiter)) = self.read_limit.as_ref().filter(|_| level < Level::Full) else {
            return Ok(());
        };
        let keys = NonZeroU32::new(keys.try_into().unwrap_or(u32::MAX)).unwrap_or(NonZeroU32::MIN);
        matches!(limiter.check_n(keys), Ok(Ok(()))).then_some(()).ok_or(Throttled(*rate))
    }
}

/// The origin as a browser writes it: in lower case, without a default port or a slash.
fn as_origin(text: &str) -> Option<HeaderValue> {
    let url: Uri = text.to_ascii_lowercase().parse().ok()?;
    let (scheme, authority) = (url.scheme_str()?, url.authority()?.as_str());
    let default_port = if scheme == "https" { ":443" } else { ":80" };
    let origin =
        format!("{scheme}://{}", authority.strip_suffix(default_port).unwrap_or(authority));
    let is_bare = url.path() == "/" && url.query().is_none() && !authority.contains(['*', '@']);
    is_bare.then(|| origin.parse().ok())?
}
