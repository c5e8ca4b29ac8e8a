//! Statistics and probes.

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use bloomgate_registry::{self as registry, FilterStats, Registry};
use serde::Serialize;

use super::Named;
use super::problem::Problem;
use crate::Service;

#[derive(Serialize)]
pub(super) struct Registries {
    registries: Vec<Description>,
}

#[derive(Serialize)]
pub(super) struct Description {
    name: String,
    kind: &'static str,
    rule: &'static str,
    state: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<String>,
    ids: Option<u64>,
    loaded: u64,
    checks: u64,
    decided_by_filter: u64,
    database_queries: u64,
    polls: u64,
    claims: u64,
    releases: u64,
    rebuilds: u64,
    filter: Filter,
}

#[derive(Serialize)]
struct Filter {
    bytes: u64,
    capacity: u64,
    layers: u32,
    fill: f64,
    estimated_error_rate: f64,
    observed_error_rate: f64,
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
        checks: stats.checks,
        decided_by_filter: stats.decided_by_filter,
        database_queries: stats.database_queries,
        polls: stats.polls,
        claims: stats.claims,
        releases: stats.releases,
        rebuilds: stats.rebuilds,
        filter: Filter { bytes, capacity, layers, fill, estimated_error_rate, observed_error_rate },
    })
}

pub(super) async fn describe(registry: Named) -> Result<Json<Description>, Problem> {
    description(&registry).await.map(Json)
}

pub(super) async fn list(State(service): State<Arc<Service>>) -> Result<Json<Registries>, Problem> {
    let mut registries = Vec::new();
    for registry in &service.registries {
        registries.push(description(registry).await?);
    }
    Ok(Json(Registries { registries }))
}

pub(super) async fn healthz() -> &'static str {
    "ok\n"
}

/// A registry that is still loading can answer, from its database.
pub(super) async fn readyz(State(service): State<Arc<Service>>) -> Result<&'static str, Problem> {
    let is_down =
        |registry: &&Registry| matches!(registry.state(), registry::State::Unreachable(_));
    match service.registries.iter().find(is_down) {
        // No token is needed here, so the cause stays in the statistics.
        Some(_) => Err(Problem::new(
            StatusCode::SERVICE_UNAVAILABLE,
            "a database is unreachable; see /v1/registries",
        )),
        None => Ok("ready\n"),
    }
}
