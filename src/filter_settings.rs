//! The `[filters]` section of `bloomgate.toml`.

use anyhow::{Context, Result, anyhow};
use bloomgate_filter::Plan;
use serde::Deserialize;

use crate::units;

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct FilterSettings {
    error_rate: Option<f64>,
    memory_limit: Option<String>,
}

impl FilterSettings {
    pub fn error_rate(&self) -> Result<f64> {
        let rate = self.error_rate.unwrap_or(Plan::DEFAULT_ERROR_RATE);
        Plan::new(1, rate).map(|_| rate).context("[filters] error_rate")
    }

    pub fn memory_limit(&self) -> Result<Option<u64>> {
        let limit = self.memory_limit.as_deref().map(units::parse_size).transpose();
        limit.map_err(|hint| anyhow!("[filters] memory_limit: {hint}"))
    }
}
