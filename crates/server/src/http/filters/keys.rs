//! Adding keys to a named filter, and checking them.

use axum::Json;
use bloomgate_store::Error;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::named::{FilterName, Named};
use crate::http::body::{JsonBody, Keys, Text};
use crate::http::guard::Allowance;
use crate::http::problem::Problem;

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(as = Keys)]
struct Batch<'a> {
    #[serde(borrow)]
    #[schema(value_type = Vec<String>, max_items = 10_000, example = json!(["alice", "bob"]))]
    keys: Keys<'a>,
}

#[derive(Serialize, ToSchema)]
pub(in crate::http) struct Added {
    /// For each key: true if it was certainly new.
    added: Vec<bool>,
}

#[derive(Serialize, ToSchema)]
pub(in crate::http) struct Checked {
    /// For each key: false if it was certainly never added.
    might_contain: Vec<bool>,
}

fn keys_in(body: &JsonBody) -> Result<Vec<Text<'_>>, Problem> {
    body.parse::<Batch>(r#"{"keys": ["alice", "bob"]}"#)?.keys.within_limits()
}

/// Add keys
#[utoipa::path(post, path = "/v1/filters/{name}/add", tag = "filters",
    params(FilterName), request_body = Batch,
    responses(
        (status = 200, description = "They are in it, and on disk", body = Added),
        (status = 409, description = "It is full. `added` has the answers for the keys that went in"),
        (status = 422, description = "Its rule rejects a key. Nothing was added"),
        (status = 507, description = "It cannot grow within the memory limit. `added` is as for 409")))]
pub(in crate::http) async fn add_keys(
    filter: Named,
    body: JsonBody,
) -> Result<Json<Added>, Problem> {
    let keys = keys_in(&body)?;
    let mut added = vec![false; keys.len()];
    match filter.write(|session, name| Ok(session.add(name, &keys, &mut added, None))).await? {
        Ok(()) => Ok(Json(Added { added })),
        // Sent again, the keys that went in would pass for repeats.
        Err(stopped) => Err(Problem::from(stopped.error).after_adding(&added[..stopped.done])),
    }
}

/// Check keys
#[utoipa::path(post, path = "/v1/filters/{name}/check", tag = "filters",
    params(FilterName), request_body = Batch,
    responses(
        (status = 200, description = "The answers, in order", body = Checked),
        (status = 422, description = "Its rule rejects a key"),
        (status = 429, description = "The read token is past its rate")))]
pub(in crate::http) async fn check_keys(
    filter: Named,
    allowance: Allowance,
    body: JsonBody,
) -> Result<Json<Checked>, Problem> {
    let keys = keys_in(&body)?;
    allowance.spend(keys.len())?;
    let mut might_contain = vec![false; keys.len()];
    if !filter.server.store.session().contains(&filter.name, &keys, &mut might_contain)? {
        return Err(Error::NotFound.into());
    }
    Ok(Json(Checked { might_contain }))
}
