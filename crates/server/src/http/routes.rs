//! Builds the router and the OpenAPI document together, so that no route lacks its guard or its entry.

use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::body::Bytes;
use axum::extract::{Request, State};
use axum::http::{HeaderValue, Method, StatusCode, header};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{IntoResponse, Response};
use axum::routing::MethodRouter;
use axum::{Extension, Router};
use tower_http::cors::{AllowOrigin, CorsLayer};
use utoipa::OpenApi;
use utoipa::openapi::path::{Operation, ParameterIn};
use utoipa::openapi::security::{Http, HttpAuthScheme, SecurityRequirement, SecurityScheme};
use utoipa::openapi::{self, Content, Ref, RefOr};
use utoipa_axum::router::{OpenApiRouter, UtoipaMethodRouter};
use utoipa_axum::routes;

use super::guard;
use super::problem::{self, Problem};
use crate::Server;
use crate::access::Level;

/// One handler with its description, from `routes!`.
type Route = UtoipaMethodRouter<Arc<Server>>;

#[derive(OpenApi)]
#[openapi(
    info(title = "bloomgate", description = "Is this ID taken? Have we seen this key?"),
    components(schemas(problem::Document))
)]
struct Preamble;

pub(super) struct Routes {
    server: Arc<Server>,
    router: OpenApiRouter<Arc<Server>>,
}

/// What every request of one operation passes through.
struct Gate {
    server: Arc<Server>,
    operation: &'static str,
    level: Level,
    deadline: Duration,
}

impl Routes {
    pub fn new(server: Arc<Server>) -> Self {
        let mut preamble = Preamble::openapi();
        let bearer = SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer));
        preamble.components.get_or_insert_default().add_security_scheme("token", bearer);
        Self { server, router: OpenApiRouter::with_openapi(preamble) }
    }

    /// A route that needs no token.
    pub fn open(&mut self, route: Route) {
        self.add(route, Level::Probe, self.deadline());
    }

    /// A route for either token.
    pub fn read(&mut self, route: Route) {
        self.add(route, Level::Read, self.deadline());
    }

    /// A route for the full token.
    pub fn write(&mut self, route: Route) {
        self.add(route, Level::Full, self.deadline());
    }

    /// A route for the full token whose body may take any time. Its handler must limit each pause.
    pub fn unhurried(&mut self, route: Route) {
        self.add(route, Level::Full, Duration::MAX);
    }

    /// A file of the console. It needs no token, and is no part of the API.
    pub fn page(&mut self, path: &str, file: MethodRouter<Arc<Server>>) {
        let file = self.guarded(file, "console", Level::Probe, self.deadline());
        self.router = std::mem::take(&mut self.router).route(path, file);
    }

    /// One span for the body to arrive, and one to answer.
    fn deadline(&self) -> Duration {
        self.server.limits.request.saturating_mul(2)
    }

    fn add(&mut self, (schemas, mut paths, handler): Route, level: Level, deadline: Duration) {
        let mut name = "";
        for item in paths.paths.values_mut() {
            let operations = [&mut item.get, &mut item.put, &mut item.post, &mut item.delete];
            for operation in operations.into_iter().flatten() {
                complete(operation, level);
                name = operation.operation_id.clone().unwrap_or_default().leak();
            }
        }
        let handler = self.guarded(handler, name, level, deadline);
        self.router = std::mem::take(&mut self.router).routes((schemas, paths, handler));
    }

    fn guarded(
        &self,
        handler: MethodRouter<Arc<Server>>,
        operation: &'static str,
        level: Level,
        deadline: Duration,
    ) -> MethodRouter<Arc<Server>> {
        let gate = Gate { server: self.server.clone(), operation, level, deadline };
        handler.route_layer(from_fn_with_state(Arc::new(gate), pass))
    }

    pub fn finish(mut self) -> Router {
        let (schemas, paths, handler) = routes!(openapi_document);
        let document = Arc::new(std::sync::OnceLock::new());
        self.read((schemas, paths, handler.route_layer(Extension(document.clone()))));
        let (router, description) = self.router.split_for_parts();
        document.get_or_init(|| Bytes::from(description.to_json().unwrap_or_default()));

        let router = router
            .method_not_allowed_fallback(async || {
                let detail = "this route takes the methods in the Allow header";
                Problem::new(StatusCode::METHOD_NOT_ALLOWED, detail)
            })
            .fallback(async || Problem::not_found("no such route; /openapi.json lists them"));
        let origins = self.server.access.origins();
        let router = if origins.is_empty() { router } else { router.layer(cors(origins)) };
        router.with_state(self.server)
    }
}

async fn pass(State(gate): State<Arc<Gate>>, request: Request, next: Next) -> Response {
    let Gate { server, operation, level, deadline } = &*gate;
    let started = server.has_metrics.then(Instant::now);
    let response = match guard::admit(&server.access, *level, request.headers()) {
        Ok(()) => tokio::time::timeout(*deadline, next.run(request)).await.unwrap_or_else(|_| {
            server.traffic.refused("request_time");
            Problem::unavailable(format!("there was no answer in {deadline:?}")).into_response()
        }),
        Err(problem) => problem.into_response(),
    };
    if let Some(started) = started {
        server.traffic.answered(operation, response.status().as_u16(), started.elapsed());
    }
    response
}

/// This document
#[utoipa::path(get, path = "/openapi.json", tag = "server",
    responses((status = 200, description = "OpenAPI 3.1", body = Object)))]
async fn openapi_document(document: Extension<Arc<std::sync::OnceLock<Bytes>>>) -> Response {
    super::reply::json(document.get().cloned().unwrap_or_default().into())
}

/// Adds the errors that follow from an operation's shape, and gives every bare error its problem document.
fn complete(operation: &mut Operation, level: Level) {
    let has = |place: ParameterIn| {
        let mut parameters = operation.parameters.iter().flatten();
        parameters.any(|found| matches!(found, RefOr::T(found) if found.parameter_in == place))
    };
    let (has_body, needs_token) = (operation.request_body.is_some(), level > Level::Probe);
    let errors = [
        (
            "400",
            has_body || has(ParameterIn::Query) || has(ParameterIn::Path),
            "The request is malformed",
        ),
        ("401", needs_token, "A token is set, and the request has no valid one"),
        ("403", true, "The token allows too little, or the Host or Origin is foreign"),
        ("404", has(ParameterIn::Path), "Nothing has this name"),
        ("408", has_body, "The body came too slowly"),
        ("413", has_body, "The request is past a limit of size"),
        ("503", true, "The server is overloaded, or cannot be sure of the answer"),
    ];
    let responses = &mut operation.responses.responses;
    for (code, _, description) in errors.into_iter().filter(|(_, applies, _)| *applies) {
        responses.entry(code.into()).or_insert_with(|| openapi::Response::new(description).into());
    }
    for (code, response) in responses {
        if let RefOr::T(response) = response
            && code.as_str() >= "400"
            && response.content.is_empty()
        {
            let content = Content::new(Some(Ref::from_schema_name("Problem")));
            response.content.insert(problem::CONTENT_TYPE.into(), content.into());
        }
    }
    if needs_token {
        let role = if level == Level::Full { "full" } else { "read" };
        operation.security = Some(vec![SecurityRequirement::new("token", [role])]);
    }
}

fn cors(origins: &[HeaderValue]) -> CorsLayer {
    CorsLayer::new()
        .allow_origin(AllowOrigin::list(origins.to_vec()))
        .allow_methods([Method::GET, Method::POST, Method::PUT, Method::DELETE])
        .allow_headers([header::AUTHORIZATION, header::CONTENT_TYPE])
        .expose_headers([header::RETRY_AFTER])
        .max_age(Duration::from_secs(3600))
}
