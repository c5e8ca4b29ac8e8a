//! `check` and `suggest`.

use std::time::Duration;

use axum::Json;
use axum::http::Uri;
use axum::response::Response;
use bloomgate_registry::{CheckOptions, Verdict};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::body::{JsonBody, Keys};
use super::guard::Allowance;
use super::problem::Problem;
use super::query::Query;
use super::registries::{Named, RegistryName};
use super::reply::{self, write_string};

const DEFAULT_SUGGESTIONS: usize = 5;
const MAX_SUGGESTIONS: usize = 100;
/// The bytes of a usual answer, apart from its ID.
const ANSWER_BYTES: usize = 64;

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(as = CheckRequest)]
struct Batch<'a> {
    #[serde(borrow)]
    #[schema(value_type = Vec<String>, max_items = 10000, example = json!(["alice", "홍길동"]))]
    ids: Keys<'a>,
    confirm: Option<bool>,
    max_staleness_ms: Option<u64>,
}

#[derive(IntoParams)]
#[into_params(parameter_in = Query)]
#[expect(dead_code, reason = "it only describes the query")]
struct Options {
    /// If false, a "maybe" of the filter is not looked up, and is `probably_taken`
    confirm: Option<bool>,
    /// The answer may overlook rows committed in this time
    max_staleness_ms: Option<u64>,
}

#[derive(ToSchema)]
#[expect(dead_code, reason = "it describes what `write_answer` writes")]
struct Check {
    /// The ID, as it was sent.
    id: String,
    #[schema(pattern = "^(available|taken|probably_taken|invalid)$")]
    status: String,
    #[schema(pattern = "^(filter|database|rules)$")]
    decided_by: String,
    /// Why it is invalid.
    reason: Option<String>,
}

#[derive(ToSchema)]
#[expect(dead_code, reason = "it describes what `check_ids` writes")]
struct Checks {
    /// One for each ID, in order.
    results: Vec<Check>,
}

#[derive(Serialize, ToSchema)]
pub(super) struct Suggestions {
    suggestions: Vec<String>,
}

/// The body's options count before the query's.
fn options(
    query: &Query,
    confirm: Option<bool>,
    staleness: Option<u64>,
) -> Result<CheckOptions, Problem> {
    let confirm = confirm.or(query.parse("confirm", "true or false")?);
    let staleness = staleness.or(query.parse("max_staleness_ms", "a whole number, 0 or more")?);
    Ok(CheckOptions {
        confirm: confirm.unwrap_or(true),
        max_staleness: staleness.map(Duration::from_millis),
    })
}

/// Check an ID
#[utoipa::path(get, path = "/v1/registries/{name}/check", tag = "registries",
    params(RegistryName, ("id" = String, Query, example = "alice"), Options),
    responses(
        (status = 200, description = "Whether it is available", body = Check),
        (status = 429, description = "The read token is past its rate")))]
pub(super) async fn check_id(
    registry: Named,
    allowance: Allowance,
    uri: Uri,
) -> Result<Response, Problem> {
    let query = Query::of(&uri);
    let id = query.id()?;
    allowance.spend(1)?;
    let verdicts = registry.check(&[&*id], options(&query, None, None)?).await?;
    let mut json = Vec::with_capacity(id.len() + ANSWER_BYTES);
    verdicts.iter().for_each(|verdict| write_answer(&mut json, &id, verdict));
    Ok(reply::json(json.into()))
}

/// Check many IDs
#[utoipa::path(post, path = "/v1/registries/{name}/check", tag = "registries",
    params(RegistryName, Options), request_body = Batch,
    responses(
        (status = 200, description = "Whether each is available", body = Checks),
        (status = 429, description = "The read token is past its rate")))]
pub(super) async fn check_ids(
    registry: Named,
    allowance: Allowance,
    uri: Uri,
    body: JsonBody,
) -> Result<Response, Problem> {
    let batch: Batch = body.parse(r#"{"ids": ["alice", "bob"]}"#)?;
    let options = options(&Query::of(&uri), batch.confirm, batch.max_staleness_ms)?;
    let ids = batch.ids.within_limits()?;
    allowance.spend(ids.len())?;
    let verdicts = registry.check(&ids, options).await?;

    let mut json = Vec::with_capacity(ids.iter().map(|id| id.0.len() + ANSWER_BYTES).sum());
    json.extend_from_slice(br#"{"results":["#);
    for (index, (id, verdict)) in ids.iter().zip(&verdicts).enumerate() {
        if index > 0 {
            json.push(b',');
        }
        write_answer(&mut json, &id.0, verdict);
    }
    json.extend_from_slice(b"]}");
    body.answer(json)
}

/// Written from fixed pieces: a derived serialiser would cost more than the check itself.
fn write_answer(json: &mut Vec<u8>, id: &str, verdict: &Verdict) {
    json.extend_from_slice(br#"{"id":"#);
    write_string(json, id);
    json.extend_from_slice(match verdict {
        Verdict::AvailableByFilter => br#","status":"available","decided_by":"filter""#,
        Verdict::AvailableByDatabase => br#","status":"available","decided_by":"database""#,
        Verdict::Taken => br#","status":"taken","decided_by":"database""#,
        Verdict::ProbablyTaken => br#","status":"probably_taken","decided_by":"filter""#,
        Verdict::Reserved => br#","status":"taken","decided_by":"rules""#,
        Verdict::Unfit(_) => br#","status":"invalid","decided_by":"database","reason":"#,
        Verdict::Invalid(_) => br#","status":"invalid","decided_by":"rules","reason":"#,
    });
    match verdict {
        Verdict::Invalid(rejection) => write_string(json, &rejection.to_string()),
        Verdict::Unfit(reason) => write_string(json, reason),
        _ => {}
    }
    json.push(b'}');
}

/// Suggest available IDs like this one
#[utoipa::path(get, path = "/v1/registries/{name}/suggest", tag = "registries",
    params(RegistryName, ("id" = String, Query, example = "alice"),
        ("count" = Option<u8>, Query, minimum = 1, maximum = 100, description = "5 by default")),
    responses(
        (status = 200, description = "IDs that are valid, and were available just now", body = Suggestions),
        (status = 429, description = "The read token is past its rate")))]
pub(super) async fn suggest(
    registry: Named,
    allowance: Allowance,
    uri: Uri,
) -> Result<Json<Suggestions>, Problem> {
    let query = Query::of(&uri);
    let expected = format!("a whole number from 1 to {MAX_SUGGESTIONS}");
    let count = query.parse("count", &expected)?.unwrap_or(DEFAULT_SUGGESTIONS);
    if !(1..=MAX_SUGGESTIONS).contains(&count) {
        return Err(Problem::bad_request(format!("count must be {expected}")));
    }
    allowance.spend(count)?;
    Ok(Json(Suggestions { suggestions: registry.suggest(&query.id()?, count).await? }))
}
