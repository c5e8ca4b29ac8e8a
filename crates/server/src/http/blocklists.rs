//! Checking URLs against a blocklist, and describing one.

use std::ops::Deref;
use std::sync::Arc;
use std::time::SystemTime;

use axum::Json;
use axum::extract::{FromRequestParts, RawPathParams, State};
use axum::http::Uri;
use axum::http::request::Parts;
use axum::response::Response;
use bloomgate_blocklist::Verdict;
use bloomgate_blocklist::sources::{Live, NotLoaded};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::body::{JsonBody, Keys};
use super::guard::Allowance;
use super::problem::Problem;
use super::query::Query;
use super::registries::position;
use super::reply::{self, write_string};
use crate::Server;

/// The bytes of a usual answer, apart from its URL.
const ANSWER_BYTES: usize = 64;

/// The blocklist that the path names.
pub(super) struct Named(Arc<Server>, usize);

#[derive(IntoParams)]
#[into_params(parameter_in = Path)]
#[expect(dead_code, reason = "it only describes the path")]
struct BlocklistName {
    /// The blocklist
    #[param(example = "malware")]
    name: String,
}

impl FromRequestParts<Arc<Server>> for Named {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, server: &Arc<Server>) -> Result<Self, Problem> {
        let path = RawPathParams::from_request_parts(parts, server).await.ok();
        let index = position(path, "blocklist", server.blocklists.iter().map(Live::name))?;
        Ok(Self(server.clone(), index))
    }
}

impl Deref for Named {
    type Target = Live;

    fn deref(&self) -> &Live {
        &self.0.blocklists[self.1]
    }
}

impl From<NotLoaded> for Problem {
    fn from(error: NotLoaded) -> Self {
        Self::unavailable(error.to_string())
    }
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(as = UrlCheckRequest)]
struct Batch<'a> {
    #[serde(borrow)]
    #[schema(value_type = Vec<String>, max_items = 10000, example = json!(["https://ads.example/a"]))]
    urls: Keys<'a>,
}

#[derive(ToSchema)]
#[expect(dead_code, reason = "it describes what `write_answer` writes")]
struct UrlCheck {
    /// The URL or host, as it was sent.
    url: String,
    blocked: bool,
    /// The entry that blocks it.
    #[schema(required)]
    matched: Option<String>,
    /// Why it is not a URL. No entry covers such text.
    invalid: Option<String>,
}

#[derive(ToSchema)]
#[expect(dead_code, reason = "it describes what `check_urls` writes")]
struct UrlChecks {
    /// One for each URL, in order.
    results: Vec<UrlCheck>,
}

/// Check a URL or a host
#[utoipa::path(get, path = "/v1/blocklists/{name}/check", tag = "blocklists",
    params(BlocklistName, ("url" = String, Query, example = "https://ads.example/a")),
    responses(
        (status = 200, description = "Whether it is blocked", body = UrlCheck),
        (status = 429, description = "The read token is past its rate")))]
pub(super) async fn check_url(
    list: Named,
    allowance: Allowance,
    uri: Uri,
) -> Result<Response, Problem> {
    let missing = || Problem::bad_request("the query needs a url, as in ?url=ads.example");
    let url = Query::of(&uri).text("url")?.ok_or_else(missing)?;
    // The rest of the URL would be lost, and the answer would be for another one.
    if uri.query().is_some_and(|query| query.trim_matches('&').contains('&')) {
        return Err(Problem::bad_request("the query has more than a url; write its & as %26"));
    }
    allowance.spend(1)?;
    let mut json = Vec::with_capacity(url.len() + ANSWER_BYTES);
    write_answer(&mut json, &url, list.check_many(&[&*url])?.get(0));
    Ok(reply::json(json.into()))
}

/// Check many URLs or hosts
#[utoipa::path(post, path = "/v1/blocklists/{name}/check", tag = "blocklists",
    params(BlocklistName), request_body = Batch,
    responses(
        (status = 200, description = "Whether each is blocked", body = UrlChecks),
        (status = 429, description = "The read token is past its rate")))]
pub(super) async fn check_urls(
    list: Named,
    allowance: Allowance,
    body: JsonBody,
) -> Result<Response, Problem> {
    let batch: Batch = body.parse(r#"{"urls": ["https://ads.example/a"]}"#)?;
    let urls = batch.urls.within_limits()?;
    allowance.spend(urls.len())?;
    let answers = list.check_many(&urls)?;

    let mut json = Vec::with_capacity(urls.iter().map(|url| url.0.len() + ANSWER_BYTES).sum());
    json.extend_from_slice(br#"{"results":["#);
    for (url, verdict) in urls.iter().zip(answers.iter()) {
        write_answer(&mut json, &url.0, verdict);
        json.push(b',');
    }
    json.pop_if(|last| *last == b',');
    json.extend_from_slice(b"]}");
    body.answer(json)
}

fn write_answer(json: &mut Vec<u8>, url: &str, verdict: Verdict) {
    json.extend_from_slice(br#"{"url":"#);
    write_string(json, url);
    if let Some(entry) = verdict.matched() {
        json.extend_from_slice(br#","blocked":true,"matched":"#);
        write_string(json, entry);
    } else {
        json.extend_from_slice(br#","blocked":false,"matched":null"#);
    }
    if let Verdict::Invalid(invalid) = verdict {
        json.extend_from_slice(br#","invalid":"#);
        write_string(json, invalid.reason());
    }
    json.push(b'}');
}

#[derive(Serialize, ToSchema)]
pub(super) struct Blocklists {
    blocklists: Vec<Description>,
}

/// Counts are since the server started.
#[derive(Serialize, ToSchema)]
#[schema(as = Blocklist)]
pub(super) struct Description {
    pub name: String,
    /// While it is `stale`, an older list answers. While it is `loading` or `unavailable`, none does.
    #[schema(pattern = "^(ready|stale|loading|unavailable)$")]
    pub state: &'static str,
    /// The distinct entries that it blocks.
    pub entries: u64,
    /// The distinct entries that it allows.
    pub allowed: u64,
    /// The lines that could not be honoured. Not known for a list kept from an earlier run.
    pub unsupported: Option<u64>,
    /// The filter and the entries together.
    pub bytes: u64,
    /// The age of the list that answers.
    pub age_seconds: Option<f64>,
    pub checks: u64,
    pub blocked: u64,
    decided_by_filter: u64,
    pub refreshes: u64,
    pub failed_refreshes: u64,
    last_refresh: Option<Refresh>,
    pub filter: Filter,
}

#[derive(Serialize, ToSchema)]
#[schema(as = BlocklistRefresh)]
struct Refresh {
    /// When it ended.
    #[schema(format = DateTime)]
    at: String,
    /// Why it failed.
    error: Option<String>,
}

#[derive(Serialize, ToSchema)]
#[schema(as = BlocklistFilter)]
pub(super) struct Filter {
    bytes: u64,
    /// The share of bits set.
    pub fill: f64,
    /// The rate that it was built for.
    error_rate: f64,
    /// The most unlisted URLs that should need a look at the entries, as a share.
    pub estimated_error_rate: f64,
    /// The share of unlisted URLs that did.
    pub observed_error_rate: f64,
}

fn description(list: &Live) -> Description {
    let status = list.status();
    let age = |time: SystemTime| time.elapsed().unwrap_or_default().as_secs_f64();
    Description {
        name: list.name().into(),
        state: status.state().name(),
        entries: status.entries,
        allowed: status.allowed,
        unsupported: status.unsupported,
        bytes: status.stats.bytes,
        age_seconds: status.built_at.map(age),
        checks: status.checks,
        blocked: status.blocked,
        decided_by_filter: status.decided_by_filter,
        refreshes: status.refreshes,
        failed_refreshes: status.failed_refreshes,
        last_refresh: status.last_refresh.map(|refresh| Refresh {
            at: humantime::format_rfc3339_millis(refresh.at).to_string(),
            error: refresh.error,
        }),
        filter: Filter {
            bytes: status.stats.filter_bytes,
            fill: status.stats.fill,
            error_rate: status.stats.error_rate,
            estimated_error_rate: status.stats.estimated_error_rate,
            observed_error_rate: status.observed_error_rate,
        },
    }
}

pub(super) fn descriptions(server: &Server) -> Vec<Description> {
    server.blocklists.iter().map(description).collect()
}

/// Describe a blocklist
#[utoipa::path(get, path = "/v1/blocklists/{name}", tag = "blocklists", params(BlocklistName),
    responses((status = 200, description = "Its state and figures", body = Description)))]
pub(super) async fn describe_blocklist(list: Named) -> Json<Description> {
    Json(description(&list))
}

/// Describe every blocklist
#[utoipa::path(get, path = "/v1/blocklists", tag = "blocklists",
    responses((status = 200, description = "Their states and figures", body = Blocklists)))]
pub(super) async fn list_blocklists(State(server): State<Arc<Server>>) -> Json<Blocklists> {
    Json(Blocklists { blocklists: descriptions(&server) })
}
