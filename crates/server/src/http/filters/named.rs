//! The filter that a path names, the ways to reach it, and what the store's errors mean in HTTP.

use std::sync::Arc;

use axum::extract::FromRequestParts;
use axum::http::StatusCode;
use axum::http::request::Parts;
use bloomgate_store::{Error, Session};
use percent_encoding::percent_decode_str;

use super::Description;
use crate::Server;
use crate::http::problem::Problem;
use crate::resp::reserved_prefix;

#[derive(utoipa::IntoParams)]
#[into_params(parameter_in = Path)]
#[allow(dead_code, reason = "it only describes the parameter")]
pub(super) struct FilterName {
    /// The filter's name, which is its key in the Redis protocol.
    #[param(example = "seen")]
    name: String,
}

pub(in crate::http) struct Named {
    pub server: Arc<Server>,
    pub name: Vec<u8>,
}

impl FromRequestParts<Arc<Server>> for Named {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, server: &Arc<Server>) -> Result<Self, Problem> {
        // The router's own parameters are text, and a name is any bytes.
        let segment = parts.uri.path().split('/').nth(3).unwrap_or_default();
        let name: Vec<u8> = percent_decode_str(segment).collect();
        if let Some(prefix) = reserved_prefix(&name) {
            return Err(Problem::bad_request(format!(
                "no filter's name may start with {prefix:?}"
            )));
        }
        Ok(Self { server: server.clone(), name })
    }
}

impl Named {
    pub(super) fn describe(session: &Session, name: &[u8]) -> Result<Description, Error> {
        let known = session.info(name).zip(session.forecast(name));
        known.map(|(info, forecast)| Description::new(name, info, forecast)).ok_or(Error::NotFound)
    }

    /// Gives the result of `work` once all that it changed or relied on is on disk.
    pub(super) async fn write<T>(
        &self,
        work: impl FnOnce(&mut Session, &[u8]) -> Result<T, Error>,
    ) -> Result<T, Problem> {
        let (result, ticket) = {
            let mut session = self.server.store.session();
            (work(&mut session, &self.name), session.commit())
        };
        ticket.wait().await?;
        Ok(result?)
    }

    /// The same for work that may take long, which must not hold up this thread's other connections.
    pub(super) async fn elsewhere<T: Send + 'static>(
        self,
        work: impl FnOnce(&mut Session, &[u8]) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Problem> {
        let done = tokio::task::spawn_blocking(move || {
            let mut session = self.server.store.session();
            (work(&mut session, &self.name), session.commit())
        });
        let (result, ticket) =
            done.await.map_err(|_| Problem::unavailable("the work was cut short"))?;
        ticket.wait().await?;
        Ok(result?)
    }
}

fn status_of(error: &Error) -> StatusCode {
    match error {
        Error::NotFound => StatusCode::NOT_FOUND,
        Error::Exists | Error::Full | Error::CannotGrow(_) => StatusCode::CONFLICT,
        Error::Rejected(_) => StatusCode::UNPROCESSABLE_ENTITY,
        Error::MemoryLimit { .. } | Error::Filter(bloomgate_filter::Error::OutOfMemory { .. }) => {
            StatusCode::INSUFFICIENT_STORAGE
        }
        Error::NameTooLong(_) | Error::UnknownRule(_) | Error::Filter(_) => StatusCode::BAD_REQUEST,
        _ => StatusCode::SERVICE_UNAVAILABLE,
    }
}

impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        Self::new(status_of(&error), error.to_string())
    }
}
