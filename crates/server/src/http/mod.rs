//! The HTTP API. `docs/http.md` is its manual.

mod body;
mod checks;
mod claims;
mod guard;
mod problem;
mod query;
mod status;

use std::ops::Deref;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::{FromRequestParts, RawPathParams, Request, State};
use axum::http::StatusCode;
use axum::http::request::Parts;
use axum::middleware::map_request_with_state;
use axum::routing::{get, post};
use bloomgate_registry::Registry;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::net::TcpListener;

use self::problem::Problem;
use crate::access::Level;
use crate::{Service, connections};

/// How long a connection may go without a whole request head. Longer than a load balancer keeps one.
const IDLE: Duration = Duration::from_secs(620);

/// Answers on `listener` until `shutdown` completes. Then it finishes the requests under way, and
/// drops the service.
pub async fn serve(
    listener: TcpListener,
    service: Service,
    shutdown: impl Future<Output = ()>,
) -> std::io::Result<()> {
    let router = TowerToHyperService::new(router(Arc::new(service)));
    let mut protocol = http1::Builder::new();
    // One plain write of a small answer is cheaper than a gathering one.
    protocol.timer(TokioTimer::new()).header_read_timeout(IDLE).writev(false);
    connections::serve(listener, shutdown, move |socket, mut stopping| {
        let connection = protocol.serve_connection(TokioIo::new(socket), router.clone());
        async move {
            let mut connection = pin!(connection);
            // A connection that fails is the client's affair.
            tokio::select! {
                biased;
                _ = connection.as_mut() => return,
                _ = stopping.changed() => connection.as_mut().graceful_shutdown(),
            }
            let _ = connection.await;
        }
    })
    .await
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
