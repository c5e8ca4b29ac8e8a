//! The `[blocklists.NAME]` sections of `bloomgate.toml`, and the lists that `serve` starts from them.

use std::env;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use bloomgate_blocklist::sources::{Limits, Live, Settings, Source};
use bloomgate_registry::Name;
use serde::Deserialize;
use tokio::time::{sleep, timeout};

use crate::config::Config;
use crate::units;

const DEFAULT_REFRESH: Duration = Duration::from_secs(3600);
const LONGEST_SPAN: Duration = Duration::from_secs(366 * 24 * 3600);
/// A first refresh that ends this quickly is waited for, so that the first checks already use it.
const QUICK_LOAD: Duration = Duration::from_secs(2);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Entry {
    sources: Vec<String>,
    #[serde(default)]
    allow: Vec<String>,
    refresh: Option<String>,
    timeout: Option<String>,
    max_download: Option<String>,
}

/// Only `serve` checks these, so that no other command needs their files and variables.
pub fn settings(config: &Config) -> Result<Vec<Settings>> {
    let check = |(name, entry): (&String, &Entry)| {
        let place = || format!("{}: [blocklists.{name}]", config.file.display());
        entry.check(name, config).with_context(place)
    };
    config.blocklists.iter().map(check).collect()
}

pub async fn start(settings: Vec<Settings>) -> Result<Vec<Live>> {
    let lists: Vec<_> = settings.into_iter().map(Live::start).collect::<Result<_, _>>()?;
    let refreshed = async {
        while lists.iter().any(|list| list.status().refreshes == 0) {
            sleep(Duration::from_millis(2)).await;
        }
    };
    let _ = timeout(QUICK_LOAD, refreshed).await;
    Ok(lists)
}

impl Entry {
    fn check(&self, name: &str, config: &Config) -> Result<Settings> {
        ensure!(
            name.parse::<Name>().is_ok(),
            "a name has 1 to 40 lower-case letters, digits, _ or -"
        );
        ensure!(!self.sources.is_empty(), "sources is empty; name a file or a URL");
        let folder = config.file.parent().unwrap_or(&config.file);
        let sources = |setting: &str, texts: &[String]| -> Result<Vec<Source>> {
            let read = |(index, text): (usize, &String)| {
                source(text, folder).with_context(|| format!("{setting}[{index}]"))
            };
            texts.iter().enumerate().map(read).collect()
        };
        let usual = Limits::default();
        let bytes = self.max_download.as_deref().map_or(Ok(usual.bytes), units::parse_size);
        Ok(Settings {
            name: name.into(),
            sources: sources("sources", &self.sources)?,
            allow: sources("allow", &self.allow)?,
            refresh: self
                .refresh
                .as_deref()
                .map_or(Ok(DEFAULT_REFRESH), span)
                .context("refresh")?,
            limits: Limits {
                bytes: bytes.map_err(|hint| anyhow!("max_download: {hint}"))?,
                time: self.timeout.as_deref().map_or(Ok(usual.time), span).context("timeout")?,
            },
            copy: config.data.join(format!("{name}.blocklist")),
        })
    }
}

/// A path, a URL, or `env:VARIABLE`. No error repeats a URL, which may hold a key.
fn source(text: &str, folder: &Path) -> Result<Source> {
    let text = match text.strip_prefix("env:") {
        Some(name) => &env::var(name).map_err(|_| anyhow!("the variable {name} is not set"))?,
        None => text,
    };
    if text.contains("://") {
        return text.parse().map(Source::Web).map_err(anyhow::Error::msg);
    }
    let path = folder.join(text);
    let metadata = path.metadata().with_context(|| path.display().to_string())?;
    ensure!(metadata.is_file(), "{} is not a file", path.display());
    Ok(Source::File(path))
}

fn span(text: &str) -> Result<Duration> {
    // In lower case, because the parser reads `30M` as months.
    humantime::parse_duration(&text.to_ascii_lowercase())
        .ok()
        .filter(|span| !span.is_zero() && *span <= LONGEST_SPAN)
        .context("write a time above zero and up to a year, such as 30s, 15m, 1h or 1d")
}
