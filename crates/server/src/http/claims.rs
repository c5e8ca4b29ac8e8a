//! `claim` and `release`.

use std::borrow::Cow;

use axum::Json;
use axum::http::{StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use bloomgate_registry::{Claim, Error, Release};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::body::{JsonBody, limit_length};
use super::problem::Problem;
use super::query::Query;
use super::registries::{Named, RegistryName};

// Unknown fields are refused: a misspelt `owner` would make a claim that anyone can release.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(as = ClaimRequest)]
struct Request<'a> {
    #[serde(borrow)]
    #[schema(example = "alice")]
    id: Cow<'a, str>,
    /// Who may repeat and release the claim.
    #[schema(min_length = 1, example = "user-17")]
    owner: Option<String>,
}

#[derive(Serialize, ToSchema)]
#[schema(as = Claim)]
struct Answer<'a> {
    id: &'a str,
    #[schema(pattern = "^(claimed|released|taken|invalid)$")]
    status: &'static str,
    /// Why it is invalid.
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<String>,
}

impl<'a> Request<'a> {
    fn parse(registry: &Named, uri: &Uri, body: &'a JsonBody) -> Result<Self, Problem> {
        if !registry.is_owned() {
            return Err(Error::Attached.into());
        }
        if Query::of(uri).text("owner")?.is_some() {
            return Err(Problem::bad_request("owner belongs in the body, not in the query"));
        }
        let request: Self = body.parse(r#"{"id": "alice", "owner": "user-17"}"#)?;
        limit_length("an ID", &request.id)?;
        match request.owner.as_deref() {
            // Everyone who sent an unset variable would be one owner, and each be told "claimed".
            Some("") => {
                return Err(Problem::bad_request("owner is empty; leave it out if there is none"));
            }
            Some(owner) => limit_length("an owner", owner)?,
            None => {}
        }
        Ok(request)
    }

    fn answer(&self, code: StatusCode, status: &'static str, reason: Option<String>) -> Response {
        (code, Json(Answer { id: &self.id, status, reason })).into_response()
    }
}

/// Claim an ID
#[utoipa::path(post, path = "/v1/registries/{name}/claim", tag = "registries",
    params(RegistryName), request_body = Request,
    responses(
        (status = 201, description = "It is claimed, and on disk", body = Answer),
        (status = 200, description = "This owner had claimed it before", body = Answer),
        (status = 409, description = "It is taken", body = Answer),
        (status = 422, description = "The rule rejects it", body = Answer),
        (status = 405, description = "The registry is attached"),
        (status = 507, description = "The disk is full")))]
pub(super) async fn claim(registry: Named, uri: Uri, body: JsonBody) -> Result<Response, Problem> {
    let request = Request::parse(&registry, &uri, &body)?;
    Ok(match registry.claim(&request.id, request.owner.as_deref()).await? {
        Claim::Won => request.answer(StatusCode::CREATED, "claimed", None),
        Claim::Repeated => request.answer(StatusCode::OK, "claimed", None),
        Claim::Taken => request.answer(StatusCode::CONFLICT, "taken", None),
        Claim::Invalid(rejection) => {
            request.answer(StatusCode::UNPROCESSABLE_ENTITY, "invalid", Some(rejection.to_string()))
        }
    })
}

/// Release an ID
#[utoipa::path(post, path = "/v1/registries/{name}/release", tag = "registries",
    params(RegistryName), request_body = Request,
    responses(
        (status = 200, description = "It is released", body = Answer),
        (status = 404, description = "It is not claimed, or there is no such registry"),
        (status = 409, description = "The claim has another owner"),
        (status = 405, description = "The registry is attached"),
        (status = 507, description = "The disk is full")))]
pub(super) async fn release(
    registry: Named,
    uri: Uri,
    body: JsonBody,
) -> Result<Response, Problem> {
    let request = Request::parse(&registry, &uri, &body)?;
    match registry.release(&request.id, request.owner.as_deref()).await? {
        Release::Released => Ok(request.answer(StatusCode::OK, "released", None)),
        Release::NotClaimed => Err(Problem::not_found("this ID is not claimed")),
        Release::NotOwner => Err(Problem::new(
            StatusCode::CONFLICT,
            "this claim has an owner, and only that owner can release it",
        )),
    }
}
