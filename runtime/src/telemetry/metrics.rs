//! Every metric, declared once. No label takes a value that a user chooses.

use std::sync::OnceLock;

use opentelemetry::KeyValue;
use opentelemetry::metrics::{Counter, Gauge, Histogram, MeterProvider};

const SECONDS: [f64; 14] =
    [0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 10.0, 30.0];

pub struct Metrics {
    pub tool_calls: Histogram<f64>,
    pub rpcs: Histogram<f64>,
    pub index_lag: Histogram<f64>,
    pub cache_lookups: Counter<u64>,
    pub cache_memory: Gauge<u64>,
    pub cache_vaults: Gauge<u64>,
    refusals: Counter<u64>,
    pub redis_failures: Counter<u64>,
}

static METRICS: OnceLock<Metrics> = OnceLock::new();

pub(super) fn init(provider: &impl MeterProvider) {
    let meter = provider.meter("mdhive");
    let seconds = |name, about| {
        meter
            .f64_histogram(name)
            .with_description(about)
            .with_unit("s")
            .with_boundaries(SECONDS.into())
            .build()
    };
    let count = |name, about| meter.u64_counter(name).with_description(about).build();
    METRICS.get_or_init(|| Metrics {
        tool_calls: seconds("mcp.server.operation.duration", "Tool calls, by tool and kind of error"),
        rpcs: seconds("rpc.server.call.duration", "Calls that a service answered"),
        index_lag: seconds("mdhive.index.lag", "Time that an index took to catch up with the store"),
        cache_lookups: count("mdhive.cache.lookups", "Queries that found their vault's index open, or not"),
        cache_memory: meter
            .u64_gauge("mdhive.cache.memory")
            .with_description("Estimated size of the open indexes")
            .with_unit("By")
            .build(),
        cache_vaults: meter.u64_gauge("mdhive.cache.vaults").with_description("Open indexes").build(),
        refusals: count("mdhive.limit.refusals", "Calls refused by a limit"),
        redis_failures: count("mdhive.redis.failures", "Times that Redis did not answer"),
    });
}

/// Runs `record` only if metrics are collected.
pub fn record(record: impl FnOnce(&Metrics)) {
    if let Some(metrics) = METRICS.get() {
        record(metrics);
    }
}

pub fn limit_hit(limit: &'static str) {
    record(|metrics| metrics.refusals.add(1, &[KeyValue::new("limit", limit)]));
}

pub fn are_collected() -> bool {
    METRICS.get().is_some()
}
