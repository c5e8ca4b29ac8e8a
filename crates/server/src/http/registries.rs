//! Finding, describing and rebuilding a registry.

use std::ops::Deref;
use std::sync::Arc;

use axum::Json;
use axum::extract::{FromRequestParts, RawPathParams, State};
use axum::http::StatusCode;
use axum::http::request::Parts;
use bloomgate_registry::{self as registry, FilterStats, Registry};
use serde::Serialize;
use utoipa::{IntoParams, ToSchema};

use super::problem::Problem;
use crate::Server;

/// The registry that the path names.
pub(super) struct Named {
    server: Arc<Server>,
    index: usize,
}

#[derive(IntoParams)]
#[into_params(parameter_in = Path)]
#[expect(dead_code, reason = "it only describes the path")]
pub(super) struct RegistryName {
    /// The registry
    #[param(example = "usernames")]
    name: String,
}

impl FromRequestParts<Arc<Server>> for Named {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, server: &Arc<Server>) -> Result<Self, Problem> {
        let path = RawPathParams::from_request_parts(parts, server).await.ok();
        let names = server.registries.iter().map(|registry| registry.name().as_str());
        Ok(Self { index: position(path, "registry", names)?, server: server.clone() })
    }
}

/// Which of `names` the path holds.
pub(super) fn position<'a>(
    path: Option<RawPathParams>,
    kind: &str,
    names: impl Iterator<Item = &'a str> + Clone,
) -> Result<usize, Problem> {
    let name = path.iter().flatten().next().map_or("", |(_, name)| name);
    names.clone().position(|known| known == name).ok_or_else(|| {
        let known = names.collect::<Vec<_>>().join(", ");
        let known = if known.is_empty() { "none" } else { &known };
        Problem::not_found(format!("no {kind} is named {name:?}; there is: {known}"))
    })
}

impl Deref for Named {
    type Target = Registry;

    fn deref(&self) -> &Registry {
        &self.server.registries[self.index]
    }
}

#[derive(Serialize, ToSchema)]
pub(super) struct Registries {
    registries: Vec<Description>,
}

/// Counts are since the server started.
#[derive(Serialize, ToSchema)]
#[schema(as = Registry)]
pub(super) struct Description {
    pub name: String,
    #[schema(pattern = "^(owned|attached)$")]
    kind: &'static str,
    rule: &'static str,
    #[schema(pattern = "^(ready|loading|bypassed|unreachable)$")]
    pub state: &'static str,
    /// Why it is bypassed or unreachable.
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<String>,
    /// The IDs in its table, which PostgreSQL and MySQL only estimate.
    pub ids: Option<u64>,
    /// The IDs read so far by a load that is under way.
    loaded: u64,
    /// The age of the last good read of the change log.
    pub lag_seconds: f64,
    pub checks: u64,
    pub decided_by_filter: u64,
    pub database_queries: u64,
    pub polls: u64,
    pub claims: u64,
    pub releases: u64,
    pub rebuilds: u64,
    pub filter: Filter,
}

#[derive(Serialize, ToSchema)]
#[schema(as = RegistryFilter)]
pub(super) struct Filter {
    pub bytes: u64,
    capacity: u64,
    layers: u32,
    /// The share of bits set.
    pub fill: f64,
    /// The rate asked for.
    pub error_rate: f64,
    /// The share of unused IDs that should get "maybe", from the bits that are set.
    pub estimated_error_rate: f64,
    /// The share of available IDs that did, since this filter went live.
    pub observed_error_rate: f64,
}

async fn description(registry: &Registry) -> Result<Description, Problem> {
    let stats = registry.stats().await?;
    let (state, reason) = match stats.state {
        registry::State::Loading => ("loading", None),
        registry::State::Ready => ("ready", None),
        registry::State::Bypassed(reason) => ("bypassed", Some(reason)),
        registry::State::Unreachable(reason) => ("unreachable", Some(reason)),
    };
    let FilterStats { bytes, capacity, layers, fill, estimated_error_rate, observed_error_rate } =
        stats.filter;
    Ok(Description {
        name: registry.name().to_string(),
        kind: if registry.is_owned() { "owned" } else { "attached" },
        rule: registry.rule().name(),
        state,
        reason,
        ids: stats.ids,
        loaded: stats.loaded,
        lag_seconds: stats.lag.as_secs_f64(),
        checks: stats.checks,
        decided_by_filter: stats.decided_by_filter,
        database_queries: stats.database_queries,
        polls: stats.polls,
        claims: stats.claims,
        releases: stats.releases,
        rebuilds: stats.rebuilds,
        filter: Filter {
            bytes,
            capacity,
            layers,
            fill,
            error_rate: registry.error_rate(),
            estimated_error_rate,
            observed_error_rate,
        },
    })
}

pub(super) async fn descriptions(server: &Server) -> Result<Vec<Description>, Problem> {
    futures_util::future::try_join_all(server.registries.iter().map(description)).await
}

/// Describe a registry
#[utoipa::path(get, path = "/v1/registries/{name}", tag = "registries", params(RegistryName),
    responses((status = 200, description = "Its state and figures", body = Description)))]
pub(super) async fn describe_registry(registry: Named) -> Result<Json<Description>, Problem> {
    description(&registry).await.map(Json)
}

/// Describe every registry
#[utoipa::path(get, path = "/v1/registries", tag = "registries",
    responses((status = 200, description = "Their states and figures", body = Registries)))]
pub(super) async fn list_registries(
    State(server): State<Arc<Server>>,
) -> Result<Json<Registries>, Problem> {
    Ok(Json(Registries { registries: descriptions(&server).await? }))
}

/// Build a registry's filter again from its table
///
/// The present filter answers until the new one is whole, when `rebuilds` goes up.
#[utoipa::path(post, path = "/v1/registries/{name}/rebuild", tag = "registries", params(RegistryName),
    responses((status = 202, description = "It will start at once")))]
pub(super) async fn rebuild(registry: Named) -> StatusCode {
    registry.rebuild();
    StatusCode::ACCEPTED
}
