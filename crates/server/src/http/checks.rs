//! `check` and `suggest`.

use std::time::Duration;

use axum::Json;
use axum::body::Body;
use axum::http::{HeaderValue, Uri, header};
use axum::response::Response;
use bloomgate_registry::{CheckOptions, Verdict};
use serde::Deserialize;
use serde_json::{Value, json};

use super::Named;
use super::body::{JsonBody, Keys};
use super::problem::Problem;
use super::query::Query;

const DEFAULT_SUGGESTIONS: usize = 5;
const MAX_SUGGESTIONS: usize = 100;
/// The bytes of a usual answer, apart from its ID.
const ANSWER_BYTES: usize = 64;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Batch<'a> {
    #[serde(borrow)]
    ids: Keys<'a>,
    confirm: Option<bool>,
    max_staleness_ms: Option<u64>,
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

pub(super) async fn check_one(registry: Named, uri: Uri) -> Result<Response, Problem> {
    let query = Query::of(&uri);
    let id = query.id()?;
    let verdicts = registry.check(&[&*id], options(&query, None, None)?).await?;
    let mut json = Vec::with_capacity(id.len() + ANSWER_BYTES);
    verdicts.iter().for_each(|verdict| write_answer(&mut json, &id, verdict));
    Ok(respond(json))
}

pub(super) async fn check_many(
    registry: Named,
    uri: Uri,
    body: JsonBody,
) -> Result<Response, Problem> {
    let batch: Batch = body.parse(r#"{"ids": ["alice", "bob"]}"#)?;
    let options = options(&Query::of(&uri), batch.confirm, batch.max_staleness_ms)?;
    let ids = batch.ids.within_limits()?;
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
    Ok(respond(json))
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

fn write_string(json: &mut Vec<u8>, text: &str) {
    // Writing to a vector cannot fail.
    let _ = serde_json::to_writer(json, text);
}

fn respond(json: Vec<u8>) -> Response {
    let mut response = Response::new(Body::from(json));
    response
        .headers_mut()
        .insert(header::CONTENT_TYPE, HeaderValue::from_static("application/json"));
    response
}

pub(super) async fn suggest(registry: Named, uri: Uri) -> Result<Json<Value>, Problem> {
    let query = Query::of(&uri);
    let expected = format!("a whole number from 1 to {MAX_SUGGESTIONS}");
    let count = query.parse("count", &expected)?.unwrap_or(DEFAULT_SUGGESTIONS);
    if !(1..=MAX_SUGGESTIONS).contains(&count) {
        return Err(Problem::bad_request(format!("count must be {expected}")));
    }
    Ok(Json(json!({ "suggestions": registry.suggest(&query.id()?, count).await? })))
}
