//! What the server counts about its own traffic.

use std::time::Duration;

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::Histogram;
use prometheus_client::registry::{Registry, Unit};

const SECONDS: [f64; 9] = [1e-5, 1e-4, 5e-4, 1e-3, 5e-3, 0.025, 0.1, 1.0, 10.0];
const LIMITS: [&str; 4] = ["connections", "read_rate", "request_memory", "request_time"];

type Label = [(&'static str, &'static str); 1];

#[derive(Clone, Debug, Hash, PartialEq, Eq, prometheus_client::encoding::EncodeLabelSet)]
struct Answer {
    operation: &'static str,
    code: u16,
}

pub(crate) struct Traffic {
    requests: Family<Answer, Histogram>,
    connections: Family<Label, Gauge>,
    refusals: Family<Label, Counter>,
}

/// Counts as a connection until it is dropped.
pub(crate) struct Open(Gauge);

impl Default for Traffic {
    fn default() -> Self {
        // An alert on a rate would miss the first step of a series that did not start at zero.
        let refusals = Family::<Label, Counter>::default();
        LIMITS.iter().for_each(|&limit| drop(refusals.get_or_create(&[("limit", limit)])));
        Self {
            requests: Family::new_with_constructor(|| Histogram::new(SECONDS)),
            connections: Family::default(),
            refusals,
        }
    }
}

impl Traffic {
    pub fn answered(&self, operation: &'static str, code: u16, time: Duration) {
        self.requests.get_or_create(&Answer { operation, code }).observe(time.as_secs_f64());
    }

    pub fn connected(&self, protocol: &'static str) -> Open {
        let gauge = self.connections.get_or_create_owned(&[("protocol", protocol)]);
        gauge.inc();
        Open(gauge)
    }

    /// Counts a connection or a request that `limit` has turned away.
    pub fn refused(&self, limit: &'static str) {
        self.refusals.get_or_create(&[("limit", limit)]).inc();
    }

    pub fn register(&self, metrics: &mut Registry) {
        let help = "HTTP requests, timed from the head to the start of the answer";
        metrics.register_with_unit("http_request", help, Unit::Seconds, self.requests.clone());
        metrics.register("connections", "Open connections", self.connections.clone());
        let help = "Connections and requests turned away by a limit";
        metrics.register("refusals", help, self.refusals.clone());
    }
}

impl Drop for Open {
    fn drop(&mut self) {
        self.0.dec();
    }
}
