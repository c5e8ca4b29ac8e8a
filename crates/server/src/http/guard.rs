//! Decides whether a request may reach its handler.

use std::net::IpAddr;
use std::sync::Arc;

use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use axum::http::{HeaderMap, HeaderValue, StatusCode, header};

use super::problem::Problem;
use crate::Server;
use crate::access::{Access, Level};

pub(super) fn admit(access: &Access, needed: Level, headers: &HeaderMap) -> Result<(), Problem> {
    let forbidden = |detail| Err(Problem::new(StatusCode::FORBIDDEN, detail));
    let host = headers.get(header::HOST);
    // A page can point its own domain at 127.0.0.1, and is then no foreign origin to the browser.
    if access.is_open() && host.is_some_and(|host| !is_this_machine(host)) {
        return forbidden(
            "without a token, Host must be localhost or a loopback address; set BLOOMGATE_TOKEN",
        );
    }
    let is_welcome = |origin| is_own_origin(origin, host) || access.origins().contains(origin);
    if !headers.get(header::ORIGIN).is_none_or(is_welcome) {
        return forbidden(
            "requests from a web page on another site are refused; see allowed_origins",
        );
    }
    match access.level_of(bearer_token(headers)) {
        level if level >= needed => Ok(()),
        Level::Probe => Err(Problem::new(
            StatusCode::UNAUTHORIZED,
            "send a valid token as Authorization: Bearer TOKEN",
        )),
        _ => forbidden("the read token allows only checks"),
    }
}

/// The caller's rate limit. Every handler that tells whether keys are there spends from it.
pub(super) struct Allowance(Option<(Arc<Server>, Level)>);

impl FromRequestParts<Arc<Server>> for Allowance {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, server: &Arc<Server>) -> Result<Self, Problem> {
        let caller = || (server.clone(), server.access.level_of(bearer_token(&parts.headers)));
        Ok(Self(server.access.limits_reads().then(caller)))
    }
}

impl Allowance {
    pub fn spend(&self, keys: usize) -> Result<(), Problem> {
        let Some((server, level)) = &self.0 else { return Ok(()) };
        server.access.spend(*level, keys).map_err(|throttled| {
            server.traffic.refused("read_rate");
            Problem::new(StatusCode::TOO_MANY_REQUESTS, throttled.to_string())
        })
    }
}

fn is_this_machine(host: &HeaderValue) -> bool {
    let host = host.to_str().unwrap_or_default();
    let name = match host.strip_prefix('[') {
        Some(bracketed) => bracketed.split_once(']').map_or("", |(address, _)| address),
        None => host.split_once(':').map_or(host, |(name, _)| name),
    };
    name.eq_ignore_ascii_case("localhost")
        || name.parse::<IpAddr>().is_ok_and(|address| address.to_canonical().is_loopback())
}

fn is_own_origin(origin: &HeaderValue, host: Option<&HeaderValue>) -> bool {
    let origin = origin.as_bytes();
    let authority = origin.strip_prefix(b"http://").or_else(|| origin.strip_prefix(b"https://"));
    authority
        .zip(host)
        .is_some_and(|(authority, host)| authority.eq_ignore_ascii_case(host.as_bytes()))
}

fn bearer_token(headers: &HeaderMap) -> &[u8] {
    const SCHEME: &[u8] = b"bearer ";
    let value = headers.get(header::AUTHORIZATION).map_or(&[][..], HeaderValue::as_bytes);
    match value.split_at_checked(SCHEME.len()) {
        Some((scheme, token)) if scheme.eq_ignore_ascii_case(SCHEME) => token.trim_ascii(),
        _ => &[],
    }
}
