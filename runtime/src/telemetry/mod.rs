//! Logs, traces and metrics. Export follows the standard `OTEL_*` variables.

mod log;
pub mod metrics;
mod otlp;
mod trace;

use std::net::SocketAddr;
use std::time::Duration;

use mdhive_proto::{Error, Result};
pub use opentelemetry::KeyValue;
pub use opentelemetry::trace::SpanKind;
use opentelemetry::trace::TracerProvider;
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::metrics::SdkMeterProvider;
use opentelemetry_sdk::trace::SdkTracerProvider;

pub use self::log::init_logging;
pub use self::trace::{Span, Trace};
use crate::blocking;

const FLUSH_TIMEOUT: Duration = Duration::from_secs(3);

pub struct Telemetry {
    traces: Option<SdkTracerProvider>,
    metrics: Option<SdkMeterProvider>,
}

fn resource(service: &str) -> Resource {
    let is_set =
        |name, part| std::env::var(name).is_ok_and(|value: String| !value.is_empty() && value.contains(part));
    let resource =
        Resource::builder().with_attribute(KeyValue::new("service.version", env!("CARGO_PKG_VERSION")));
    match is_set("OTEL_SERVICE_NAME", "") || is_set("OTEL_RESOURCE_ATTRIBUTES", "service.name=") {
        true => resource.build(),
        false => resource.with_service_name(service.to_owned()).build(),
    }
}

impl Telemetry {
    /// Before any call is served. Prometheus text is served at `/metrics` on `metrics_address`.
    pub async fn start(service: &str, metrics_address: Option<SocketAddr>) -> Result<Self> {
        let traces = otlp::spans()?.map(|exporter| {
            SdkTracerProvider::builder()
                .with_resource(resource(service))
                .with_batch_exporter(exporter)
                .build()
        });
        if let Some(provider) = &traces {
            trace::TRACER.get_or_init(|| provider.tracer("mdhive"));
        }
        let pushed = otlp::metrics()?;
        if pushed.is_none() && metrics_address.is_none() {
            return Ok(Self { traces, metrics: None });
        }
        let mut meters = SdkMeterProvider::builder().with_resource(resource(service));
        if let Some(exporter) = pushed {
            meters = meters.with_periodic_exporter(exporter);
        }
        if let Some(address) = metrics_address {
            meters = meters.with_reader(serve_prometheus(address).await?);
        }
        let meters = meters.build();
        metrics::init(&meters);
        Ok(Self { traces, metrics: Some(meters) })
    }

    /// Sends what is still buffered. A collector that is down costs a few seconds.
    pub fn finish(self) {
        blocking(|| {
            self.traces.inspect(|traces| drop(traces.shutdown_with_timeout(FLUSH_TIMEOUT)));
            self.metrics.inspect(|metrics| drop(metrics.shutdown_with_timeout(FLUSH_TIMEOUT)));
        });
    }
}

async fn serve_prometheus(address: SocketAddr) -> Result<opentelemetry_prometheus::PrometheusExporter> {
    let unbound = |error| {
        Error::invalid(format!("cannot listen on {address}: {error}")).hint("Choose another --metrics-bind.")
    };
    let listener = tokio::net::TcpListener::bind(address).await.map_err(unbound)?;
    tracing::info!("metrics at http://{}/metrics", listener.local_addr().map_err(unbound)?);
    let registry = prometheus::Registry::new();
    let reader = opentelemetry_prometheus::exporter()
        .with_registry(registry.clone())
        .scope_info_enabled(false)
        .build();
    let page = move || async move {
        let text = prometheus::TextEncoder::new().encode_to_string(&registry.gather()).unwrap_or_default();
        ([(http::header::CONTENT_TYPE, prometheus::TEXT_FORMAT)], text)
    };
    tokio::spawn(
        axum::serve(listener, axum::Router::new().route("/metrics", axum::routing::get(page))).into_future(),
    );
    reader.map_err(Error::internal)
}
