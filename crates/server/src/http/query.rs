//! Query parameters.

use std::borrow::Cow;
use std::str::FromStr;

use axum::http::Uri;
use percent_encoding::percent_decode_str;

use super::problem::Problem;

/// The usual form decoders turn bytes that are not UTF-8 into U+FFFD, and would have us answer for
/// another ID than the one that was meant. This refuses them.
pub(super) struct Query<'a>(&'a str);

impl<'a> Query<'a> {
    pub fn of(uri: &'a Uri) -> Self {
        Self(uri.query().unwrap_or_default())
    }

    pub fn text(&self, name: &str) -> Result<Option<Cow<'a, str>>, Problem> {
        let mut values =
            self.0.split('&').filter_map(|pair| pair.strip_prefix(name)?.strip_prefix('='));
        let Some(value) = values.next() else { return Ok(None) };
        if values.next().is_some() {
            return Err(Problem::bad_request(format!("the query has {name} more than once")));
        }
        let decoded = if value.contains('+') {
            percent_decode_str(&value.replace('+', " "))
                .decode_utf8()
                .map(|text| text.into_owned().into())
        } else {
            percent_decode_str(value).decode_utf8()
        };
        decoded
            .map(Some)
            .map_err(|_| Problem::bad_request(format!("{name} is not percent-encoded UTF-8")))
    }

    pub fn id(&self) -> Result<Cow<'a, str>, Problem> {
        self.text("id")?
            .ok_or_else(|| Problem::bad_request("the query needs an id, as in ?id=alice"))
    }

    /// Reads a value with `parse`, whose error says how to write one.
    pub fn read<T>(
        &self,
        name: &str,
        parse: fn(&str) -> Result<T, &'static str>,
    ) -> Result<Option<T>, Problem> {
        let value = self.text(name)?.map(|text| parse(&text)).transpose();
        value.map_err(|hint| Problem::bad_request(format!("{name}: {hint}")))
    }

    pub fn parse<T: FromStr>(&self, name: &str, expected: &str) -> Result<Option<T>, Problem> {
        // In any letter case, because Python writes `False`.
        let value = self.text(name)?.map(|text| text.to_ascii_lowercase().parse()).transpose();
        value.map_err(|_| Problem::bad_request(format!("{name} must be {expected}")))
    }
}
