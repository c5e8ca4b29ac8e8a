use std::net::{SocketAddr, ToSocketAddrs};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use bloomgate_files::Plan;
use bloomgate_keys::Rule;
use bloomgate_registry::{Database, Registry, Settings};
use bloomgate_server::{Access, Service, http};
use tokio::net::TcpListener;
use tokio::time::{Instant, timeout_at};
use tracing::info;

use crate::config::{ConfigArgs, RegistryConfig};
use crate::signals::stop_requested;

/// A filter that loads this quickly is waited for, so that the first checks already use it.
const QUICK_LOAD: Duration = Duration::from_millis(200);

/// Answer ID checks and claims over HTTP
#[derive(clap::Args)]
pub struct Serve {
    #[command(flatten)]
    config: ConfigArgs,
    /// Where to listen. Any address but loopback needs BLOOMGATE_TOKEN
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:8407", value_parser = address)]
    http: SocketAddr,
}

fn address(text: &str) -> Result<SocketAddr, String> {
    let addresses =
        text.to_socket_addrs().map_err(|error| format!("{error}; write it as 127.0.0.1:8407"))?;
    addresses.min_by_key(SocketAddr::is_ipv6).ok_or_else(|| "that name has no address".into())
}

impl Serve {
    pub async fn run(self) -> Result<()> {
        let stop = stop_requested()?;
        let config = self.config.load()?;
        let settings = config.registries.iter().map(settings).collect::<Result<Vec<_>>>()?;
        let access = Access::from_environment()?;
        access.allow_listening_on(self.http)?;
        let listener = TcpListener::bind(self.http).await.with_context(|| {
            format!("cannot listen on {} (choose another address with --http)", self.http)
        })?;

        config.create_data_directory()?;
        info!("data directory: {}", config.data.display());
        let mut registries = Vec::new();
        for (registry, settings) in config.registries.iter().zip(settings) {
            let table = registry.open_table()?;
            let (name, rule, location) = (&registry.name, registry.rule, table.location());
            if table.is_new() {
                info!("{name}: created an empty registry (0 IDs, rule {rule}) in {location}");
            } else {
                info!("{name}: {} IDs, rule {rule}, in {location}", table.rows()?);
            }
            registries.push(Registry::start(settings, Arc::new(table))?);
        }
        let deadline = Instant::now() + QUICK_LOAD;
        for registry in &registries {
            let _ = timeout_at(deadline, registry.loaded()).await;
        }

        info!("listening on http://{}", listener.local_addr()?);
        http::serve(listener, Service { registries, access }, stop).await?;
        info!("stopped");
        Ok(())
    }
}

fn settings(registry: &RegistryConfig) -> Result<Settings> {
    let reserved = reserved_keys(&registry.reserved, registry.rule);
    Ok(Settings {
        name: registry.name.clone(),
        rule: registry.rule,
        reserved: reserved.with_context(|| format!("the reserved names of {}", registry.name))?,
        error_rate: registry.error_rate,
        max_staleness: registry.max_staleness,
        snapshot: registry.snapshot.clone(),
    })
}

fn reserved_keys(lists: &[PathBuf], rule: Rule) -> Result<Vec<Vec<u8>>> {
    let mut keys = Vec::new();
    for list in lists {
        let mut plan = Plan::new([list], rule);
        // A name that the rule rejects is never available anyway. That passes over comments too.
        plan.skip_invalid = true;
        let summary = plan.scan(
            |_| Ok(()),
            |batch, ()| {
                // But a name in another encoding would be left free for anyone to take.
                if let Some(row) =
                    batch.rejected().find(|row| str::from_utf8(row.spelling).is_err())
                {
                    bail!(
                        "{}, line {}: this is not UTF-8; save the file as UTF-8",
                        batch.file(),
                        row.line
                    );
                }
                keys.extend(batch.keys().map(<[u8]>::to_vec));
                Ok(())
            },
        )?;
        info!("reserved names in {}: {summary}", list.display());
    }
    Ok(keys)
}
