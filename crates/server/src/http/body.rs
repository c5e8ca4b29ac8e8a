//! JSON request bodies, within the limits.

use std::borrow::Cow;
use std::fmt;
use std::time::Duration;

use axum::body::{Body, Bytes, HttpBody};
use axum::extract::{FromRequest, Request};
use axum::http::{StatusCode, header};
use http_body_util::{BodyExt, LengthLimitError, Limited};
use serde::de::{Deserialize, Deserializer, IgnoredAny, SeqAccess, Visitor};
use tokio::time::timeout;

use super::problem::Problem;
use crate::{MAX_KEY_BYTES, MAX_KEYS, MAX_REQUEST_BYTES};

const RECEIVE_WITHIN: Duration = Duration::from_secs(30);
const DISCARD_FOR: Duration = Duration::from_secs(5);

/// A body of any content type, so that a plain `curl -d` works. The guard keeps other sites' forms out.
pub(super) struct JsonBody(Bytes);

impl<S: Sync> FromRequest<S> for JsonBody {
    type Rejection = Problem;

    async fn from_request(request: Request, _: &S) -> Result<Self, Problem> {
        let waits_for_leave = request.headers().contains_key(header::EXPECT);
        let mut body = request.into_body();
        let is_declared_too_large = body.size_hint().lower() > MAX_REQUEST_BYTES as u64;
        if !is_declared_too_large {
            let read =
                timeout(RECEIVE_WITHIN, Limited::new(&mut body, MAX_REQUEST_BYTES).collect());
            let too_slow = |_| {
                Problem::new(
                    StatusCode::REQUEST_TIMEOUT,
                    format!("the body did not arrive in {RECEIVE_WITHIN:?}"),
                )
            };
            match read.await.map_err(too_slow)? {
                Ok(collected) => return Ok(Self(collected.to_bytes())),
                Err(error) if error.is::<LengthLimitError>() => {}
                Err(error) => {
                    return Err(Problem::bad_request(format!("the body cannot be read: {error}")));
                }
            }
        }
        if !(is_declared_too_large && waits_for_leave) {
            tokio::spawn(timeout(DISCARD_FOR, discard(body)));
        }
        Err(Problem::too_large(format!("a request may be {} MiB at most", MAX_REQUEST_BYTES >> 20)))
    }
}

/// Most clients send all before they read, and would see a reset connection in place of our answer.
async fn discard(mut body: Body) {
    while let Some(Ok(_)) = body.frame().await {}
}

impl JsonBody {
    pub fn parse<'a, T: Deserialize<'a>>(&'a self, example: &str) -> Result<T, Problem> {
        let malformed = |cause: &dyn fmt::Display| {
            Problem::bad_request(format!("the body must be JSON such as {example}: {cause}"))
        };
        let text = str::from_utf8(&self.0).map_err(|error| malformed(&error))?;
        // serde would fill a struct from an array too, and read ["alice", "bob"] as an ID and its owner.
        if text.trim_start().starts_with('[') {
            return Err(malformed(&"it is an array"));
        }
        serde_json::from_str(text).map_err(|error| malformed(&error))
    }
}

pub(super) fn limit_length(what: &str, text: &str) -> Result<(), Problem> {
    if text.len() > MAX_KEY_BYTES {
        return Err(Problem::too_large(format!(
            "{what} may be {} KiB at most",
            MAX_KEY_BYTES >> 10
        )));
    }
    Ok(())
}

/// A string that points into the body unless it has escapes.
#[derive(serde::Deserialize)]
#[serde(transparent)]
pub(super) struct Text<'a>(#[serde(borrow)] pub Cow<'a, str>);

impl AsRef<[u8]> for Text<'_> {
    fn as_ref(&self) -> &[u8] {
        self.0.as_bytes()
    }
}

/// A list of keys that stops growing once it is past the limit.
pub(super) struct Keys<'a>(Vec<Text<'a>>);

impl<'a> Keys<'a> {
    pub fn within_limits(self) -> Result<Vec<Text<'a>>, Problem> {
        if self.0.len() > MAX_KEYS {
            return Err(Problem::too_large(format!("a request may hold {MAX_KEYS} IDs at most")));
        }
        self.0.iter().try_for_each(|key| limit_length("an ID", &key.0))?;
        Ok(self.0)
    }
}

impl<'de: 'a, 'a> Deserialize<'de> for Keys<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_seq(Keys(Vec::new()))
    }
}

impl<'de: 'a, 'a> Visitor<'de> for Keys<'a> {
    type Value = Self;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("an array of strings")
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut keys: A) -> Result<Self, A::Error> {
        while self.0.len() <= MAX_KEYS {
            let Some(key) = keys.next_element()? else { return Ok(self) };
            self.0.push(key);
        }
        while keys.next_element::<IgnoredAny>()?.is_some() {}
        Ok(self)
    }
}
