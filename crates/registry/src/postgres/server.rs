//! A database and its pool of connections.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::connection::Connection;
use super::failure::{Failure, SqlResult};
use super::url::Url;
use crate::pool::Pool;
use crate::{Error, Result};

pub(super) struct Server {
    pub location: String,
    pool: Pool<Connection>,
    was_primary: Arc<AtomicBool>,
}

impl Server {
    pub fn new(url: &str) -> Result<Self> {
        let url = Url::parse(url).map_err(Error::Setup)?;
        let (location, was_primary) = (url.location(), Arc::new(AtomicBool::new(false)));
        let has_connected = was_primary.clone();
        let pool = Pool::new(move || {
            Connection::open(&url)
                .inspect(|_| has_connected.store(true, Relaxed))
                .map_err(|failure| failure.at(&url.location(), has_connected.load(Relaxed)))
        });
        Ok(Self { location, pool, was_primary })
    }

    /// Does work that can be repeated.
    pub fn read<T>(&self, work: impl Fn(&mut Connection) -> SqlResult<T>) -> Result<T> {
        self.pool.read(|connection| self.judge(work(connection)))?
    }

    pub fn once<T>(&self, work: impl FnOnce(&mut Connection) -> SqlResult<T>) -> Result<T> {
        self.pool.run(|connection| self.judge(work(connection)))?
    }

    /// The outer error closes the connection. A wrong set-up fails every check, and must not cost a
    /// new connection each time.
    fn judge<T>(&self, result: SqlResult<T>) -> Result<Result<T>> {
        let is_sound = matches!(result, Err(Failure::Server { .. } | Failure::Setup(_)));
        match result.map_err(|failure| failure.at(&self.location, self.was_primary.load(Relaxed))) {
            Err(error @ Error::Setup(_)) if is_sound => Ok(Err(error)),
            result => result.map(Ok),
        }
    }
}
