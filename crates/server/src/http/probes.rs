//! The routes for a supervisor or a load balancer.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use axum::extract::State;
use bloomgate_blocklist::sources::Live;
use bloomgate_registry::{self as registry, Registry};

use super::problem::Problem;
use crate::Server;

/// Whether the process is alive
#[utoipa::path(get, path = "/healthz", tag = "server",
    responses((status = 200, description = "It is", body = String)))]
pub(super) async fn healthz() -> &'static str {
    "ok\n"
}

/// Whether to send requests here
///
/// A registry that is still loading can answer, from its database.
#[utoipa::path(get, path = "/readyz", tag = "server", responses(
    (status = 200, description = "Yes", body = String),
    (status = 503, description = "A database is unreachable, a blocklist has not loaded, or the server is stopping")))]
pub(super) async fn readyz(State(server): State<Arc<Server>>) -> Result<&'static str, Problem> {
    if server.is_draining.load(Ordering::Relaxed) {
        return Err(Problem::unavailable("the server is stopping"));
    }
    let is_down = |registry: &Registry| matches!(registry.state(), registry::State::Unreachable(_));
    if server.registries.iter().any(is_down) {
        // No token is needed here, so the cause stays in the statistics.
        return Err(Problem::unavailable("a database is unreachable; see /v1/registries"));
    }
    if !server.blocklists.iter().all(Live::is_loaded) {
        return Err(Problem::unavailable("a blocklist has not loaded; see /v1/blocklists"));
    }
    Ok("ready\n")
}
