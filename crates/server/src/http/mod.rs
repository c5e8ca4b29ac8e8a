//! The HTTP API. `docs/http.md` is its manual.

mod blocklists;
mod body;
mod checks;
mod claims;
mod console;
mod filters;
mod guard;
mod metrics;
mod plan;
mod probes;
mod problem;
mod query;
mod registries;
mod reply;
mod routes;

use std::pin::pin;
use std::sync::Arc;

use axum::Router;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::sync::watch;
use utoipa_axum::routes;

use self::routes::Routes;
use crate::Server;
use crate::connections::{Protocol, Stream};

/// The most that a connection buffers each way. It has room for the longest URL.
const BUFFER_BYTES: usize = 80 << 10;

fn router(server: Arc<Server>) -> Router {
    let mut api = Routes::new(server.clone());
    console::files().for_each(|(path, file)| api.page(path, file));
    api.open(routes!(probes::healthz));
    api.open(routes!(probes::readyz));
    if server.has_metrics {
        api.read(routes!(metrics::metrics));
    }
    api.read(routes!(plan::plan));

    api.read(routes!(registries::list_registries));
    api.read(routes!(registries::describe_registry));
    api.read(routes!(checks::check_id));
    api.read(routes!(checks::check_ids));
    api.read(routes!(checks::suggest));
    api.write(routes!(claims::claim));
    api.write(routes!(claims::release));
    api.write(routes!(registries::rebuild));

    api.read(routes!(filters::list_filters));
    api.read(routes!(filters::describe_filter));
    api.read(routes!(filters::keys::check_keys));
    api.write(routes!(filters::create_filter));
    api.write(routes!(filters::delete_filter));
    api.write(routes!(filters::keys::add_keys));
    api.write(routes!(filters::file::download_filter));
    api.unhurried(routes!(filters::file::upload_filter));

    api.read(routes!(blocklists::list_blocklists));
    api.read(routes!(blocklists::describe_blocklist));
    api.read(routes!(blocklists::check_url));
    api.read(routes!(blocklists::check_urls));

    api.finish()
}

pub(crate) struct Http {
    builder: http1::Builder,
    router: TowerToHyperService<Router>,
}

impl Http {
    pub fn new(server: Arc<Server>) -> Self {
        let mut builder = http1::Builder::new();
        builder.timer(TokioTimer::new()).header_read_timeout(server.limits.idle);
        // One plain write of a small answer is cheaper than a gathering one.
        builder.writev(false).max_buf_size(BUFFER_BYTES);
        Self { builder, router: TowerToHyperService::new(router(server)) }
    }
}

impl Protocol for Http {
    const NAME: &'static str = "http";
    const TOO_MANY_CONNECTIONS: &'static [u8] = b"HTTP/1.1 503 Service Unavailable\r\n\
        content-type: application/problem+json\r\nretry-after: 1\r\nconnection: close\r\n\r\n\
        {\"type\":\"about:blank\",\"title\":\"Service Unavailable\",\"status\":503,\
        \"detail\":\"the server has reached max_connections\"}";

    async fn converse(&self, stream: Stream, stopping: &mut watch::Receiver<()>) {
        let mut connection =
            pin!(self.builder.serve_connection(TokioIo::new(stream), self.router.clone()));
        // A connection that fails is the client's affair.
        tokio::select! {
            biased;
            _ = connection.as_mut() => return,
            _ = stopping.changed() => connection.as_mut().graceful_shutdown(),
        }
        let _ = connection.await;
    }
}
