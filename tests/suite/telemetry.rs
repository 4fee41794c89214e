//! Traces, metrics and logs, as a collector receives them.

use std::io::{BufRead, BufReader, Read, Write};
use std::sync::{Arc, Mutex};

use opentelemetry_proto::tonic::collector::metrics::v1 as metrics;
use opentelemetry_proto::tonic::collector::trace::v1 as traces;
use opentelemetry_proto::tonic::trace::v1::Span;
use prost::Message;
use tonic::{Request, Response, Status};

use crate::world::*;

const TRACE: &str = "4bf92f3577b34da6a3ce929d0e0e4736";
const TRACEPARENT: &str = "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01";

#[derive(Clone, Default)]
struct Receiver {
    /// Each with its service's name.
    spans: Arc<Mutex<Vec<(String, Span)>>>,
    everything: Arc<Mutex<String>>,
}

#[tonic::async_trait]
impl traces::trace_service_server::TraceService for Receiver {
    async fn export(
        &self,
        request: Request<traces::ExportTraceServiceRequest>,
    ) -> Result<Response<traces::ExportTraceServiceResponse>, Status> {
        *self.everything.lock().unwrap() += &format!("{:?}", request.get_ref());
        for batch in request.into_inner().resource_spans {
            let described = format!("{:?}", batch.resource);
            let role = Deployment::ROLES
                .into_iter()
                .find(|role| described.contains(&format!("mdhive-{role}")))
                .unwrap();
            self.spans.lock().unwrap().extend(
                batch
                    .scope_spans
                    .into_iter()
                    .flat_map(|scope| scope.spans)
                    .map(|span| (role.to_owned(), span)),
            );
        }
        Ok(Response::new(Default::default()))
    }
}

#[tonic::async_trait]
impl metrics::metrics_service_server::MetricsService for Receiver {
    async fn export(
        &self,
        request: Request<metrics::ExportMetricsServiceRequest>,
    ) -> Result<Response<metrics::ExportMetricsServiceResponse>, Status> {
        *self.everything.lock().unwrap() += &format!("{:?}", request.get_ref());
        Ok(Response::new(Default::default()))
    }
}

impl Receiver {
    /// The spans from the client's down to the first one with this name in this role.
    fn chain_to(&self, role: &str, name: &str) -> Option<Vec<String>> {
        let spans = self.spans.lock().unwrap();
        let in_trace = |span: &Span| span.trace_id == u128::from_str_radix(TRACE, 16).unwrap().to_be_bytes();
        let last = spans.iter().find(|(own, span)| own == role && span.name == name && in_trace(span));
        let chain: Vec<_> = std::iter::successors(last, |(_, child)| {
            spans.iter().find(|(_, span)| span.span_id == child.parent_span_id)
        })
        .collect();
        let is_whole = chain.last()?.1.parent_span_id == 0x00f067aa0ba902b7_u64.to_be_bytes();
        is_whole.then(|| chain.iter().rev().map(|(role, span)| format!("{role}: {}", span.name)).collect())
    }
}

fn traced_cluster(flags: &[&str]) -> (World, Receiver, tokio::runtime::Runtime) {
    let (receiver, runtime) = (Receiver::default(), tokio::runtime::Runtime::new().unwrap());
    let incoming = runtime
        .block_on(async { tonic::transport::server::TcpIncoming::bind(([127, 0, 0, 1], 0).into()).unwrap() });
    let mut world = World::prepare(Wiring::Cluster, &[("a.md", "confidential")], flags);
    world.set_env("OTEL_EXPORTER_OTLP_ENDPOINT", &format!("http://{}", incoming.local_addr().unwrap()));
    ["OTEL_BSP_SCHEDULE_DELAY", "OTEL_METRIC_EXPORT_INTERVAL"]
        .into_iter()
        .for_each(|name| world.set_env(name, "100"));
    world.set_env("RUST_LOG", "trace");
    let server = tonic::transport::Server::builder()
        .add_service(traces::trace_service_server::TraceServiceServer::new(receiver.clone()));
    runtime.spawn(
        server
            .add_service(metrics::metrics_service_server::MetricsServiceServer::new(receiver.clone()))
            .serve_with_incoming(incoming),
    );
    world.start();
    world.call("kb_reindex", json!({}));
    (world, receiver, runtime)
}

#[test]
fn one_trace_runs_from_the_client_through_gateway_search_and_store_to_sql() {
    let (world, receiver, _runtime) = traced_cluster(&["--slow-call-ms", "0"]);
    let search = json!({"name": "kb_search", "arguments": {"query": "confidential"}, "_meta": {"traceparent": TRACEPARENT}});
    world.rpc("tools/call", search);
    let failure = world.http().send(
        "POST",
        "/mcp",
        &[("traceparent", TRACEPARENT)],
        &tool_call("kb_get_page", json!({"path": "confidential"})),
    );
    assert_eq!(failure.json()["result"]["structuredContent"]["error"]["data"]["trace_id"], TRACE);

    let to_store = [
        "gateway: tools/call kb_search",
        "gateway: mdhive.v1.Search/Find",
        "search: mdhive.v1.Search/Find",
        "search: mdhive.v1.Store/Follow",
        "store: mdhive.v1.Store/Follow",
    ];
    assert_eq!(
        eventually("the whole trace", || receiver.chain_to("store", "mdhive.v1.Store/Follow")),
        to_store
    );
    eventually("a span for SQL", || receiver.chain_to("store", "SELECT store"));
    eventually("the header's trace", || receiver.chain_to("gateway", "tools/call kb_get_page"));
    eventually("metrics", || {
        receiver.everything.lock().unwrap().contains("mcp.server.operation.duration").then_some(())
    });

    let lines: Vec<Value> = world.log().lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert!(lines.iter().any(|line| line["message"] == "slow call"
        && line["tool"] == "kb_search"
        && line["trace_id"] == TRACE));
    let told = world.log() + &receiver.everything.lock().unwrap();
    ["confidential", Deployment::TOKEN, "the cluster's secret"]
        .into_iter()
        .for_each(|secret| assert!(!told.contains(secret), "{secret}"));
}

#[test]
#[cfg_attr(not(test_tools), ignore = "needs redis-server: use tests/run")]
fn the_trace_includes_redis() {
    let port = free_port();
    let _redis = redis(port);
    let (world, receiver, _runtime) =
        traced_cluster(&["--rate-limit-rps", "100", "--redis", &format!("redis://127.0.0.1:{port}")]);
    world.http().send(
        "POST",
        "/mcp",
        &[("traceparent", TRACEPARENT)],
        &tool_call("kb_list_pages", json!({})),
    );
    assert_eq!(eventually("the span", || receiver.chain_to("gateway", "EVALSHA limits")).len(), 2);
}

#[test]
fn spans_also_go_over_http_and_are_sent_before_the_process_ends() {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let mut world = World::prepare(Wiring::Stdio, &[], &[]);
    world.set_env(
        "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT",
        &format!("http://{}/v1/traces", listener.local_addr().unwrap()),
    );
    world.set_env("OTEL_EXPORTER_OTLP_PROTOCOL", "http/protobuf");
    world.start();
    world.listed();
    world.processes["gateway"].signal("TERM");
    listener.set_nonblocking(true).unwrap();
    let (stream, _) = eventually("an export", || listener.accept().ok());
    stream.set_nonblocking(false).unwrap();
    let mut reader = BufReader::new(&stream);
    let head: Vec<String> = reader
        .by_ref()
        .lines()
        .map(|line| line.unwrap().to_lowercase())
        .take_while(|line| !line.is_empty())
        .collect();
    let mut body =
        vec![0; head.iter().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok()).unwrap()];
    reader.read_exact(&mut body).unwrap();
    (&stream).write_all(b"HTTP/1.1 200 OK\r\ncontent-length: 0\r\n\r\n").unwrap();
    assert_mentions(
        &format!("{:?}", traces::ExportTraceServiceRequest::decode(&body[..]).unwrap()),
        &["tools/call kb_list_pages"],
    );
}

#[test]
fn prometheus_text_has_every_metric_that_the_alerts_and_the_dashboard_use() {
    let (address, no_redis) =
        (format!("127.0.0.1:{}", free_port()), format!("redis://127.0.0.1:{}", free_port()));
    let flags = [
        "--metrics-bind",
        &address,
        "--rate-limit-rps",
        "0.001",
        "--rate-limit-burst",
        "2",
        "--redis",
        &no_redis,
    ];
    let world = World::start(Wiring::Http, &[("a.md", "lantern")], &flags);
    world.search("lantern");
    world.refused("NotFound", "kb_get_page", json!({"path": "b"}));
    world.refused("RateLimited", "kb_list_pages", json!({}));
    let text = Http::new(&address, None).send("GET", "/metrics", &[], "").body;
    assert_mentions(
        &text,
        &[r#"gen_ai_tool_name="kb_search""#, r#"error_type="NotFound""#, r#"limit="calls""#],
    );
    assert_eq!(world.http().send("GET", "/metrics", &[], "").status, 404);
    let monitoring = [
        include_str!("../../k8s/monitoring/alerts.yaml"),
        include_str!("../../k8s/monitoring/dashboard.json"),
    ]
    .concat();
    let words = monitoring.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
    let used: Vec<&str> = words
        .filter(|word| {
            ["mdhive_", "mcp_server_", "rpc_server_"].iter().any(|prefix| word.starts_with(prefix))
        })
        .collect();
    assert!(used.len() > 8);
    used.iter().for_each(|name| assert_mentions(&text, &[&format!("\n{name}")]));
}
