//! The OTLP exporters that the `OTEL_*` variables ask for.

use bytes::Bytes;
use mdhive_proto::{Error, Result};
use opentelemetry_http::{HttpClient, HttpError};
use opentelemetry_otlp::{MetricExporter, Protocol, SpanExporter, WithExportConfig, WithHttpConfig};

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().map(|value| value.trim().to_ascii_lowercase()).filter(|value| !value.is_empty())
}

/// `None` if `signal` is not exported. Nothing is sent anywhere unless a variable says so.
fn uses_grpc(signal: &str) -> Result<Option<bool>> {
    let setting = |name| {
        variable(&format!("OTEL_EXPORTER_OTLP_{signal}_{name}"))
            .or_else(|| variable(&format!("OTEL_EXPORTER_OTLP_{name}")))
    };
    let endpoint = setting("ENDPOINT");
    let wanted = variable(&format!("OTEL_{signal}_EXPORTER"))
        .map_or(endpoint.is_some(), |exporters| exporters.contains("otlp"));
    if !wanted || variable("OTEL_SDK_DISABLED").as_deref() == Some("true") {
        return Ok(None);
    }
    match setting("PROTOCOL").as_deref() {
        Some("grpc") => Ok(Some(true)),
        Some("http/protobuf") => Ok(Some(false)),
        Some(other) => Err(Error::invalid(format!("the OTLP protocol {other} is not supported"))
            .hint("Use grpc or http/protobuf.")),
        None => Ok(Some(!endpoint.is_some_and(|endpoint| endpoint.contains(":4318")))),
    }
}

fn unusable(error: impl std::fmt::Display) -> Error {
    Error::invalid(format!("cannot export telemetry: {error}"))
        .hint("Check the OTEL_EXPORTER_OTLP_* variables.")
}

pub fn spans() -> Result<Option<SpanExporter>> {
    let build = |grpc| match grpc {
        true => SpanExporter::builder().with_tonic().build(),
        false => SpanExporter::builder()
            .with_http()
            .with_protocol(Protocol::HttpBinary)
            .with_http_client(Blocking::new())
            .build(),
    };
    uses_grpc("TRACES")?.map(build).transpose().map_err(unusable)
}

pub fn metrics() -> Result<Option<MetricExporter>> {
    let build = |grpc| match grpc {
        true => MetricExporter::builder().with_tonic().build(),
        false => MetricExporter::builder()
            .with_http()
            .with_protocol(Protocol::HttpBinary)
            .with_http_client(Blocking::new())
            .build(),
    };
    uses_grpc("METRICS")?.map(build).transpose().map_err(unusable)
}

/// Exporters run on threads of their own, so they may block.
#[derive(Debug)]
struct Blocking(ureq::Agent);

impl Blocking {
    fn new() -> Self {
        Self(
            ureq::Agent::config_builder()
                .http_status_as_error(false)
                .timeout_global(Some(std::time::Duration::from_secs(10)))
                .build()
                .into(),
        )
    }
}

#[tonic::async_trait]
impl HttpClient for Blocking {
    async fn send_bytes(&self, request: http::Request<Bytes>) -> Result<http::Response<Bytes>, HttpError> {
        let (parts, mut body) = self.0.run(request.map(Vec::from))?.into_parts();
        Ok(http::Response::from_parts(parts, body.read_to_vec()?.into()))
    }
}
