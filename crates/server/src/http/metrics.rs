//! `/metrics`, for Prometheus.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use axum::extract::State;
use axum::http::header;
use axum::response::IntoResponse;
use bloomgate_blocklist::sources;
use prometheus_client::encoding::prometheus_text::encode;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::info::Info;
use prometheus_client::registry::Registry;

use super::blocklists;
use super::problem::Problem;
use super::registries::{self, Description};
use crate::Server;

const TEXT_FORMAT: &str = "text/plain; version=0.0.4; charset=utf-8";

type Labels = Vec<(&'static str, String)>;

/// One figure for each of several things of a kind.
struct Figures<'a, T> {
    metrics: &'a mut Registry,
    things: Vec<(Labels, T)>,
}

impl<T> Figures<'_, T> {
    fn counter(&mut self, name: &str, help: &str, figure: impl Fn(&T) -> u64) {
        let family = Family::<Labels, Counter>::default();
        for (labels, thing) in &self.things {
            family.get_or_create(labels).inc_by(figure(thing));
        }
        self.metrics.register(name, help, family);
    }

    fn gauge<F: Into<Option<f64>>>(&mut self, name: &str, help: &str, figure: impl Fn(&T) -> F) {
        let family = Family::<Labels, Gauge<f64, AtomicU64>>::default();
        for (labels, thing) in &self.things {
            figure(thing).into().map(|figure| family.get_or_create(labels).set(figure));
        }
        self.metrics.register(name, help, family);
    }

    fn state(&mut self, states: &[&str], state: impl Fn(&T) -> &str) {
        let family = Family::<Labels, Gauge>::default();
        for (labels, thing) in &self.things {
            for &possible in states {
                let labels = [&labels[..], &[("state", possible.to_owned())]].concat();
                family.get_or_create(&labels).set((state(thing) == possible).into());
            }
        }
        self.metrics.register("state", "1 for the state that it is in", family);
    }
}

/// Metrics for Prometheus
#[utoipa::path(get, path = "/metrics", tag = "server", responses(
    (status = 200, description = "The metrics", body = String)))]
pub(super) async fn metrics(
    State(server): State<Arc<Server>>,
) -> Result<impl IntoResponse, Problem> {
    let mut metrics = Registry::with_prefix("bloomgate");
    metrics.register("build", "The version", Info::new([("version", env!("CARGO_PKG_VERSION"))]));
    server.traffic.register(&mut metrics);
    of_registries(&mut metrics, registries::descriptions(&server).await?);
    of_store(&mut metrics, server.store.session().stats());
    of_blocklists(&mut metrics, blocklists::descriptions(&server));

    let mut text = String::new();
    // Writing to a string cannot fail.
    let _ = encode(&mut text, &metrics);
    Ok(([(header::CONTENT_TYPE, TEXT_FORMAT)], text))
}

fn of_registries(metrics: &mut Registry, registries: Vec<Description>) {
    let things =
        registries.into_iter().map(|it| (vec![("registry", it.name.clone())], it)).collect();
    let mut add = Figures { metrics: metrics.sub_registry_with_prefix("registry"), things };
    add.state(&["ready", "loading", "bypassed", "unreachable"], |it| it.state);
    add.gauge("ids", "IDs in the table", |it| it.ids.map(|ids| ids as f64));
    add.gauge("lag_seconds", "The age of the last read of the change log", |it| it.lag_seconds);
    add.counter("checks", "IDs checked", |it| it.checks);
    add.counter("decided_by_filter", "IDs that the filter answered for", |it| it.decided_by_filter);
    add.counter("database_queries", "IDs looked up in the table", |it| it.database_queries);
    add.counter("polls", "Reads of the change log", |it| it.polls);
    add.counter("claims", "IDs claimed", |it| it.claims);
    add.counter("releases", "IDs released", |it| it.releases);
    add.counter("rebuilds", "Filters built from the table", |it| it.rebuilds);
    add.gauge("filter_bytes", "The size of the filter", |it| it.filter.bytes as f64);
    add.gauge("filter_fill_ratio", "The share of bits set", |it| it.filter.fill);
    add.gauge("error_rate", "The error rate asked for", |it| it.filter.error_rate);
    add.gauge("estimated_error_rate", "The rate, from the bits", |it| {
        it.filter.estimated_error_rate
    });
    add.gauge("observed_error_rate", "The rate, from checks", |it| it.filter.observed_error_rate);
}

/// There may be millions of named filters, so they are counted together.
fn of_store(metrics: &mut Registry, stats: bloomgate_store::Stats) {
    let things = vec![(Vec::new(), stats)];
    let mut add = Figures { metrics: metrics.sub_registry_with_prefix("store"), things };
    add.gauge("filters", "Named filters", |it| it.filters as f64);
    add.counter("expired", "Filters that have expired", |it| it.expired);
    add.gauge("memory_bytes", "The memory that they take", |it| it.memory_bytes as f64);
    add.gauge("memory_limit_bytes", "The memory that they may take", |it| it.memory_limit as f64);
    add.gauge("log_bytes", "The log that a restart would read", |it| it.log_bytes as f64);
    add.gauge("writes_failing", "1 if the disk has failed", |it| f64::from(it.failure.is_some()));
    add.gauge("snapshots_failing", "1 if the last snapshot failed", |it| {
        f64::from(it.snapshot_error.is_some())
    });
}

fn of_blocklists(metrics: &mut Registry, lists: Vec<blocklists::Description>) {
    let things = lists.into_iter().map(|it| (vec![("blocklist", it.name.clone())], it)).collect();
    let mut add = Figures { metrics: metrics.sub_registry_with_prefix("blocklist"), things };
    add.state(&sources::State::ALL.map(sources::State::name), |it| it.state);
    add.gauge("entries", "Entries to block", |it| it.entries as f64);
    add.gauge("allowed", "Entries to allow", |it| it.allowed as f64);
    add.gauge("unsupported", "Lines left out", |it| it.unsupported.map(|lines| lines as f64));
    add.gauge("age_seconds", "The age of the list that answers", |it| it.age_seconds);
    add.gauge("bytes", "The size of the filter and the entries", |it| it.bytes as f64);
    add.counter("checks", "URLs checked", |it| it.checks);
    add.counter("blocked", "URLs blocked", |it| it.blocked);
    add.counter("refreshes", "Tries at reading the sources", |it| it.refreshes);
    add.counter("failed_refreshes", "Tries that failed", |it| it.failed_refreshes);
    add.gauge("filter_fill_ratio", "The share of bits set", |it| it.filter.fill);
    add.gauge("estimated_error_rate", "The rate, from the bits", |it| {
        it.filter.estimated_error_rate
    });
    add.gauge("observed_error_rate", "The rate, from checks", |it| it.filter.observed_error_rate);
}
