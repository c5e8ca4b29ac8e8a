use std::net::{SocketAddr, ToSocketAddrs};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use bloomgate_registry::{Database, Error, Registry, Settings};
use bloomgate_server::{Ports, Service, Tls};
use bloomgate_store::Store;
use tokio::net::{TcpListener, TcpSocket};
use tokio::time::{Instant, timeout_at};
use tracing::{info, warn};

use crate::config::{ConfigArgs, RegistryConfig, Tables};
use crate::log::LogArgs;
use crate::signals::stop_requested;
use crate::{blocklists, reserved, units};

/// A filter that loads this quickly is waited for, so that the first checks already use it.
const QUICK_LOAD: Duration = Duration::from_millis(200);
/// A client whose connection finds this queue full waits a second before it tries again.
const BACKLOG: u32 = 4096;

/// Answer for registries, named filters and blocklists, over HTTP and the Redis protocol
#[derive(clap::Args)]
pub struct Serve {
    #[command(flatten)]
    config: ConfigArgs,
    /// Where to listen. Any address but loopback needs BLOOMGATE_TOKEN
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:8407", value_parser = address)]
    http: SocketAddr,
    /// Where to listen for Redis clients
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:6407", value_parser = address)]
    resp: SocketAddr,
    /// Encrypt every port with this certificate chain, in PEM
    #[arg(long, value_name = "FILE", requires = "tls_key")]
    tls_cert: Option<PathBuf>,
    /// The certificate's private key, in PEM
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,
    #[command(flatten)]
    pub log: LogArgs,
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
        config.registries.iter().try_for_each(RegistryConfig::refuse_if_lost)?;
        let settings = config.registries.iter().map(settings).collect::<Result<Vec<_>>>()?;
        let in_file = || config.file.display().to_string();
        let limits = config.server.limits().with_context(in_file)?;
        let default_error_rate = config.filters.error_rate().with_context(in_file)?;
        let memory_limit = config.filters.memory_limit().with_context(in_file)?;
        let blocklists = blocklists::settings(&config)?;
        let access = config.server.access()?;
        access.allow_listening_on(self.http)?;
        access.allow_listening_on(self.resp)?;
        let tls = self.tls_cert.zip(self.tls_key).map(|(chain, key)| Tls::from_files(&chain, &key));
        let (http, resp) = (listen(self.http, "--http")?, listen(self.resp, "--resp")?);
        let ports = Ports { tls: tls.transpose()?, http, resp };

        config.create_data_directory()?;
        info!("data directory: {}", config.data.display());
        let store = open_store(&config.store_folder(), memory_limit)?;
        let mut registries = Vec::new();
        for (registry, settings) in config.registries.iter().zip(settings) {
            let started = start(settings, &registry.tables);
            registries.push(started.with_context(|| format!("registry {}", registry.name))?);
        }
        let blocklists = blocklists::start(blocklists).await?;
        let deadline = Instant::now() + QUICK_LOAD;
        for registry in &registries {
            let _ = timeout_at(deadline, registry.loaded()).await;
        }

        let secure = if ports.tls.is_some() { "s" } else { "" };
        info!("listening on redis{secure}://{}", ports.resp.local_addr()?);
        info!("listening on http{secure}://{}", ports.http.local_addr()?);
        let stop = async {
            stop.await;
            info!("stopping; a second signal stops at once");
            if let Ok(again) = stop_requested() {
                tokio::spawn(async {
                    again.await;
                    std::process::exit(2)
                });
            }
        };
        let has_metrics = config.server.has_metrics();
        let service = Service {
            registries,
            store,
            blocklists,
            default_error_rate,
            access,
            limits,
            has_metrics,
        };
        bloomgate_server::serve(ports, service, stop).await?;
        info!("stopped");
        Ok(())
    }
}

fn listen(address: SocketAddr, flag: &str) -> Result<TcpListener> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    // So that a restart need not wait for the last run's connections to time out.
    socket.set_reuseaddr(cfg!(unix))?;
    let listener = socket.bind(address).and_then(|()| socket.listen(BACKLOG));
    listener
        .with_context(|| format!("cannot listen on {address} (choose another address with {flag})"))
}

fn open_store(folder: &Path, memory_limit: Option<u64>) -> Result<Store> {
    let store = Store::open(folder, memory_limit).with_context(|| folder.display().to_string())?;
    let stats = store.session().stats();
    let [used, limit] = [stats.memory_bytes, stats.memory_limit].map(units::size);
    info!("named filters: {}, in {used} of {limit}", units::count(stats.filters));
    Ok(store)
}

fn start(settings: Settings, tables: &Tables) -> Result<Registry> {
    let (name, rule) = (&settings.name, settings.rule);
    // A database that is down comes back by itself. Any other fault needs a person, who is here now.
    let announce = |table: &dyn Database, holds: bloomgate_registry::Result<String>| {
        match holds {
            Ok(holds) => {
                info!(registry = %name, "{name}: {holds}, rule {rule}, in {}", table.location())
            }
            Err(Error::Unavailable(reason)) => {
                warn!(registry = %name, "{name}: {reason}; checks get 503 until it answers");
            }
            Err(error) => return Err(error),
        }
        Ok(())
    };
    Ok(match tables {
        Tables::Owned(address) => {
            let table = address.owned(name, rule)?;
            let holds = table.create().and_then(|is_new| {
                Ok(if is_new {
                    "created an empty registry, 0 IDs".into()
                } else {
                    format!("{} IDs", table.rows()?)
                })
            });
            announce(&*table, holds)?;
            Registry::owned(settings, table)?
        }
        Tables::Attached(addresses, column) => {
            let mut shards: Vec<Arc<dyn Database>> = Vec::new();
            for address in addresses {
                let table = address.attached(name, column)?;
                announce(&*table, table.rows().map(|rows| format!("about {rows} IDs")))?;
                shards.push(table);
            }
            Registry::attached(settings, shards)?
        }
    })
}

fn settings(registry: &RegistryConfig) -> Result<Settings> {
    let reserved = reserved::keys(&registry.reserved, registry.rule);
    Ok(Settings {
        name: registry.name.clone(),
        rule: registry.rule,
        reserved: reserved.with_context(|| format!("the reserved names of {}", registry.name))?,
        error_rate: registry.error_rate,
        max_staleness: registry.max_staleness,
        snapshot: registry.snapshot.clone(),
    })
}
