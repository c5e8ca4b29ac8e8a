//! Tokens, and what each one allows.

use std::net::SocketAddr;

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
}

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
}

impl Access {
    /// Reads the tokens from `BLOOMGATE_TOKEN` and `BLOOMGATE_READ_TOKEN`.
    pub fn from_environment() -> Result<Self, AccessError> {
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
        Ok(Self { tokens })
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
}
