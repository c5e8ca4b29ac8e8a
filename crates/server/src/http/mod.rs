//! The HTTP API. `docs/http.md` is its manual.

mod body;
mod checks;
mod claims;
mod guard;
mod problem;
mod query;
mod status;

use std::ops::Deref;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::{FromRequestParts, RawPathParams, Request, State};
use axum::http::StatusCode;
use axum::http::request::Parts;
use axum::middleware::map_request_with_state;
use axum::routing::{get, post};
use axum::serve::ListenerExt;
use bloomgate_registry::Registry;
use tokio::net::TcpListener;
use tokio::sync::oneshot;

use self::problem::Problem;
use crate::Service;
use crate::access::Level;

/// How long the requests under way may take once the server is told to stop.
const DRAIN: Duration = Duration::from_secs(5);

/// Answers on `listener` until `shutdown` completes, and then finishes the requests under way.
pub async fn serve(
    listener: TcpListener,
    service: Arc<Service>,
    shutdown: impl Future<Output = ()>,
) -> std::io::Result<()> {
    let listener = listener.tap_io(|socket| {
        // Failing to set it costs only time.
        let _ = socket.set_nodelay(true);
    });
    let (stop, stopping) = oneshot::channel::<()>();
    let serving = axum::serve(listener, router(service)).with_graceful_shutdown(async {
        let _ = stopping.await;
    });
    let deadline = async {
        shutdown.await;
        drop(stop);
        tokio::time::sleep(DRAIN).await;
        tracing::warn!("closing connections whose requests did not finish in {DRAIN:?}");
    };
    tokio::select! {
        result = serving => result,
        () = deadline => Ok(()),
    }
}

fn router(service: Arc<Service>) -> Router {
    let probes = Router::new()
        .route("/healthz", get(status::healthz))
        .route("/readyz", get(status::readyz))
        .fallback(async || {
            Problem::new(StatusCode::NOT_FOUND, "no such route; the API is under /v1/registries")
        });
    let reads = Router::new()
        .route("/v1/registries", get(status::list))
        .route("/v1/registries/{name}", get(status::describe))
        .route("/v1/registries/{name}/check", get(checks::check_one).post(checks::check_many))
        .route("/v1/registries/{name}/suggest", get(checks::suggest));
    let writes = Router::new()
        .route("/v1/registries/{name}/claim", post(claims::claim))
        .route("/v1/registries/{name}/release", post(claims::release));

    let guarded = |routes: Router<Arc<Service>>, level: Level| {
        let admit = move |State(service): State<Arc<Service>>, request: Request| async move {
            guard::admit(&service.access, level, request.headers()).map(|()| request)
        };
        routes
            .method_not_allowed_fallback(async || {
                Problem::new(
                    StatusCode::METHOD_NOT_ALLOWED,
                    "this route takes the methods in the Allow header",
                )
            })
            .layer(map_request_with_state(service.clone(), admit))
    };
    guarded(reads, Level::Read)
        .merge(guarded(writes, Level::Full))
        .merge(guarded(probes, Level::Probe))
        .with_state(service.clone())
}

/// The registry that the path names.
struct Named {
    service: Arc<Service>,
    index: usize,
}

impl FromRequestParts<Arc<Service>> for Named {
    type Rejection = Problem;

    async fn from_request_parts(
        parts: &mut Parts,
        service: &Arc<Service>,
    ) -> Result<Self, Problem> {
        let parameters = RawPathParams::from_request_parts(parts, service).await.ok();
        let name = parameters.iter().flatten().next().map_or("", |(_, name)| name);
        let names = || service.registries.iter().map(|registry| registry.name().as_str());
        match names().position(|known| known == name) {
            Some(index) => Ok(Self { service: service.clone(), index }),
            None => {
                let known = names().collect::<Vec<_>>().join(", ");
                Err(Problem::new(
                    StatusCode::NOT_FOUND,
                    format!("no registry is named {name:?}; there is: {known}"),
                ))
            }
        }
    }
}

impl Deref for Named {
    type Target = Registry;

    fn deref(&self) -> &Registry {
        &self.service.registries[self.index]
    }
}
