//! The Redis protocol. `docs/redis.md` is its manual.

mod commands;
mod conversation;
mod decoder;
mod executor;
mod inline;
mod items;
mod pattern;
mod replies;
mod requests;
mod sets;
mod wire;

use std::num::NonZeroU16;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::time::Instant;

use bloomgate_store::{Growth, Spec};
use tokio::sync::watch;

use self::conversation::Conversation;
pub(crate) use self::sets::reserved_prefix;
use crate::Server;
use crate::connections::{Protocol, Stream};

/// RedisBloom's defaults, which its clients count on.
const CAPACITY: u64 = 100;
const EXPANSION: NonZeroU16 = NonZeroU16::new(2).unwrap();

pub(crate) struct Resp(Arc<Shared>);

struct Shared {
    server: Arc<Server>,
    /// The filter that an add creates when there is none.
    implicit: Spec,
    started: Instant,
    connections: AtomicU64,
    connections_received: AtomicU64,
    commands_processed: AtomicU64,
}

impl Resp {
    pub fn new(server: Arc<Server>) -> Self {
        let growth = Growth::Expansion(EXPANSION);
        Self(Arc::new(Shared {
            implicit: Spec { growth, ..Spec::new(CAPACITY, server.default_error_rate) },
            server,
            started: Instant::now(),
            connections: AtomicU64::new(0),
            connections_received: AtomicU64::new(0),
            commands_processed: AtomicU64::new(0),
        }))
    }
}

impl Protocol for Resp {
    const NAME: &'static str = "resp";
    const TOO_MANY_CONNECTIONS: &'static [u8] = b"-ERR max number of clients reached\r\n";

    async fn converse(&self, stream: Stream, stopping: &mut watch::Receiver<()>) {
        Conversation::new(self.0.clone(), stream).hold(stopping).await;
    }
}
