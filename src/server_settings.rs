//! The `[server]` section of `bloomgate.toml`.

use std::num::NonZeroU32;
use std::time::Duration;

use anyhow::{Result, anyhow, ensure};
use bloomgate_server::{Access, Limits, MAX_REQUEST_BYTES};
use serde::Deserialize;

use crate::units;

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ServerSettings {
    max_connections: Option<NonZeroU32>,
    request_seconds: Option<NonZeroU32>,
    idle_seconds: Option<NonZeroU32>,
    drain_seconds: Option<u32>,
    request_memory: Option<String>,
    read_keys_per_second: Option<NonZeroU32>,
    #[serde(default)]
    allowed_origins: Vec<String>,
    metrics: Option<bool>,
}

impl ServerSettings {
    pub fn limits(&self) -> Result<Limits> {
        let usual = Limits::default();
        let seconds = |seconds: u32| Duration::from_secs(seconds.into());
        let memory = self.request_memory.as_deref().map(units::parse_size).transpose();
        let memory = memory.map_err(|hint| anyhow!("request_memory: {hint}"))?;
        let request_memory =
            memory.map_or(usual.request_memory, |bytes| bytes.min(1 << 40) as usize);
        // The largest request and its answer must fit, or trying again would never help.
        ensure!(request_memory >= 4 * MAX_REQUEST_BYTES, "request_memory must be 32M or more");
        Ok(Limits {
            connections: self.max_connections.map_or(usual.connections, |most| most.get() as usize),
            request: self.request_seconds.map(u32::from).map_or(usual.request, seconds),
            idle: self.idle_seconds.map(u32::from).map_or(usual.idle, seconds),
            drain: self.drain_seconds.map_or(usual.drain, seconds),
            request_memory,
        })
    }

    pub fn access(&self) -> Result<Access> {
        Ok(Access::from_environment(&self.allowed_origins, self.read_keys_per_second)?)
    }

    pub fn has_metrics(&self) -> bool {
        self.metrics.unwrap_or(true)
    }
}
