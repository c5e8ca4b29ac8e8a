//! `bloomgate.toml`, and the flags that say where it and the data are.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, fs, io};

use anyhow::{Context, Result, anyhow, bail, ensure};
use bloomgate_filter::Plan;
use bloomgate_keys::Rule;
use bloomgate_registry::{Name, Sqlite};
use serde::Deserialize;

const DEFAULT_FILE: &str = "bloomgate.toml";
const DEFAULT_REGISTRY: &str = "usernames";
const DEFAULT_ERROR_RATE: f64 = 0.01;

#[derive(clap::Args)]
pub struct ConfigArgs {
    /// The configuration [default: bloomgate.toml, if there is one]
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// The data directory
    #[arg(long, value_name = "DIR", default_value = "bloomgate-data")]
    data: PathBuf,
}

/// A checked configuration, with absolute paths.
pub struct Config {
    pub data: PathBuf,
    pub registries: Vec<RegistryConfig>,
}

pub struct RegistryConfig {
    pub name: Name,
    pub rule: Rule,
    pub reserved: Vec<PathBuf>,
    pub error_rate: f64,
    pub max_staleness: Duration,
    pub snapshot: PathBuf,
    sqlite: PathBuf,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    #[serde(default)]
    registries: BTreeMap<String, Entry>,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct Entry {
    rule: Option<String>,
    #[serde(default)]
    reserved: Vec<PathBuf>,
    database: Option<String>,
    error_rate: Option<f64>,
    #[serde(default)]
    max_staleness_ms: u64,
}

impl ConfigArgs {
    /// Reads and checks the configuration. Nothing is created.
    pub fn load(&self) -> Result<Config> {
        let path = std::path::absolute(self.config.as_deref().unwrap_or(Path::new(DEFAULT_FILE)))?;
        let data = std::path::absolute(&self.data)?;
        let entries = match fs::read_to_string(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound && self.config.is_none() => {
                Ok(BTreeMap::from([(DEFAULT_REGISTRY.into(), Entry::default())]))
            }
            text => text.map_err(Into::into).and_then(|text| parse(&text)),
        };
        let folder = path.parent().unwrap_or(&path);
        let check = |(name, entry): (String, Entry)| {
            entry.check(&name, folder, &data).with_context(|| format!("[registries.{name}]"))
        };
        let registries = entries.and_then(|entries| entries.into_iter().map(check).collect());
        Ok(Config { registries: registries.with_context(|| path.display().to_string())?, data })
    }
}

fn parse(text: &str) -> Result<BTreeMap<String, Entry>> {
    let file: File = toml::from_str(text).map_err(|error: toml::de::Error| {
        // The parser's own report quotes the line, which may hold a password.
        let before = error.span().and_then(|span| text.get(..span.start)).unwrap_or_default();
        anyhow!("line {}: {}", before.matches('\n').count() + 1, error.message())
    })?;
    ensure!(
        !file.registries.is_empty(),
        "it names no registry; add one, such as [registries.usernames]"
    );
    Ok(file.registries)
}

impl Entry {
    /// Paths in the file are relative to its `folder`.
    fn check(self, name: &str, folder: &Path, data: &Path) -> Result<RegistryConfig> {
        let name: Name = name.parse()?;
        let rule = match self.rule {
            Some(rule) => rule.parse()?,
            None if name.as_str() == DEFAULT_REGISTRY => Rule::Username,
            None => Rule::Text,
        };
        let error_rate = self.error_rate.unwrap_or(DEFAULT_ERROR_RATE);
        Plan::new(1, error_rate).context("error_rate")?;
        let sqlite = match self.database {
            Some(database) => folder.join(sqlite_path(database).context("database")?),
            None => data.join(format!("{name}.sqlite")),
        };
        Ok(RegistryConfig {
            rule,
            reserved: self.reserved.iter().map(|list| folder.join(list)).collect(),
            error_rate,
            max_staleness: Duration::from_millis(self.max_staleness_ms),
            snapshot: data.join(format!("{name}.snapshot")),
            sqlite,
            name,
        })
    }
}

/// No error repeats the URL, which may hold a password.
fn sqlite_path(database: String) -> Result<PathBuf> {
    let url = match database.strip_prefix("env:") {
        Some(variable) => {
            env::var(variable).map_err(|_| anyhow!("the variable {variable} is not set"))?
        }
        None => database,
    };
    match url.strip_prefix("sqlite:") {
        // Other tools disagree on whether sqlite:///a means a or /a, and a wrong guess is an empty registry.
        Some(path) if path.starts_with("//") => {
            bail!("write sqlite:PATH, without slashes of its own")
        }
        Some("" | ":memory:") => bail!("sqlite: needs the path of a file after it"),
        Some(path) => Ok(path.into()),
        None => bail!(
            "this release supports only sqlite:PATH, or env:VARIABLE for a variable that holds it"
        ),
    }
}

impl Config {
    pub fn registry(&self, name: &str) -> Result<&RegistryConfig> {
        self.registries.iter().find(|registry| registry.name.as_str() == name).with_context(|| {
            let known: Vec<_> =
                self.registries.iter().map(|registry| registry.name.as_str()).collect();
            format!("no registry is named {name:?}; the configuration has: {}", known.join(", "))
        })
    }

    /// The directory holds a list of accounts, so a new one is private to its user.
    pub fn create_data_directory(&self) -> Result<()> {
        let mut builder = fs::DirBuilder::new();
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
        let created = builder.recursive(true).create(&self.data);
        created.with_context(|| format!("cannot create the data directory {}", self.data.display()))
    }
}

impl RegistryConfig {
    pub fn open_table(&self) -> Result<Sqlite> {
        Ok(Sqlite::open(&self.sqlite, &self.name, self.rule)?)
    }
}
