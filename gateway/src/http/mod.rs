//! The HTTP server: MCP, OAuth, the admin API, and health.

mod admin;
mod mcp;
mod oauth;
mod origin;
mod stream;
mod tools;

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::body::{Body, Bytes};
use axum::extract::{Request, State};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::serve::ListenerExt;
use futures_util::StreamExt;
use http::request::Parts;
use http::{HeaderMap, HeaderValue, StatusCode, Uri, header};
use ipnet::IpNet;
use mdhive_proto::{Error, Kind, Result, pb};
use mdhive_runtime::Call;
use mdhive_runtime::telemetry::{Trace, metrics};
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tower::ServiceExt;

use crate::context::list_vaults;
use crate::identity::Identity;
use crate::limits::address::{self, ClientAddress};
use crate::{Gateway, error_json, failure};

const HEALTH_TIMEOUT: Duration = Duration::from_secs(1);
const BODY_TIMEOUT: Duration = Duration::from_secs(300);
const DISCARD_TIMEOUT: Duration = Duration::from_secs(2);
/// A client that ignores `Retry-After` and asks again at once is slowed by this much.
const REFUSAL_DELAY: Duration = Duration::from_millis(10);

#[derive(Clone, clap::Args)]
#[command(next_help_heading = "HTTP")]
pub struct HttpOptions {
    /// Where to listen
    #[arg(long, env = "MDHIVE_BIND", value_name = "ADDR", default_value = "127.0.0.1:3000", value_parser = mdhive_runtime::parse_bind)]
    pub bind: SocketAddr,
    /// The URL that clients use, when a proxy stands in front
    #[arg(long, env = "MDHIVE_PUBLIC_URL", value_name = "URL", value_parser = origin::parse_url)]
    pub public_url: Option<Uri>,
    /// Another path at which /mcp is served, for clients with a token
    #[arg(long, env = "MDHIVE_MCP_PATH", value_name = "PATH")]
    pub mcp_path: Option<String>,
    /// More names to accept in the Host header
    #[arg(long, env = "MDHIVE_ALLOWED_HOSTS", value_name = "LIST", value_delimiter = ',')]
    pub allowed_hosts: Vec<String>,
    /// Proxies whose X-Forwarded-For is believed, as addresses or networks
    #[arg(long, env = "MDHIVE_TRUSTED_PROXIES", value_name = "LIST", value_delimiter = ',', value_parser = parse_network)]
    pub trusted_proxies: Vec<IpNet>,
    /// The largest request to /mcp
    #[arg(long, env = "MDHIVE_MAX_BODY", value_name = "SIZE", default_value = "2MiB", value_parser = crate::admin::parse_size)]
    pub max_body: u64,
    /// Want a token on every request (the default)
    #[arg(long, env = "MDHIVE_REQUIRE_AUTH", value_parser = clap::builder::FalseyValueParser::new())]
    pub require_auth: bool,
    /// Serve /mcp without a token; only when bound to loopback
    #[arg(long, env = "MDHIVE_NO_AUTH", value_parser = clap::builder::FalseyValueParser::new())]
    pub no_auth: bool,
}

fn parse_network(text: &str) -> Result<IpNet, &'static str> {
    text.trim()
        .parse()
        .or_else(|_| text.trim().parse::<std::net::IpAddr>().map(IpNet::from))
        .map_err(|_| "give an address, or a network such as 10.0.0.0/8")
}

impl HttpOptions {
    pub fn wants_token(&self) -> bool {
        self.require_auth || !self.no_auth
    }

    pub async fn listen(&self) -> Result<TcpListener> {
        if !self.wants_token()
            && (!self.bind.ip().is_loopback() || self.public_url.is_some() || !self.allowed_hosts.is_empty())
        {
            return Err(Error::invalid(
                "--no-auth is only for a loopback address that no proxy makes public",
            )
            .hint("Bind to 127.0.0.1 without --public-url or --allowed-hosts, or use a token."));
        }
        let unbound = |error| {
            Error::invalid(format!("cannot listen on {}: {error}", self.bind)).hint("Choose another --bind.")
        };
        TcpListener::bind(self.bind).await.map_err(unbound)
    }
}

struct Server {
    gateway: Arc<Gateway>,
    options: HttpOptions,
    /// `--public-url`, as URLs start with it.
    public_base: Option<String>,
    address: ClientAddress,
    rmcp: mcp::Rmcp,
    /// Each large upload is in memory several times over.
    large_uploads: tokio::sync::Semaphore,
}

/// Serves until `stop` completes, then finishes the requests under way.
pub async fn serve(
    gateway: Arc<Gateway>,
    options: HttpOptions,
    listener: TcpListener,
    stop: impl Future<Output = ()> + Send + 'static,
) -> Result<()> {
    let address = ClientAddress(options.trusted_proxies.clone().into());
    let stopping = gateway.clone();
    let server = Arc::new(Server {
        rmcp: mcp::rmcp(&gateway, &options),
        large_uploads: tokio::sync::Semaphore::new(2),
        public_base: options.public_url.as_ref().map(|url| base_of(&url.to_string())),
        gateway,
        options,
        address,
    });
    let guarded = Router::new()
        .route("/mcp", post(mcp::handle))
        .route("/t/{tenant}/mcp", post(mcp::handle))
        .route("/tools/{name}", post(tools::handle))
        .route("/t/{tenant}/tools/{name}", post(tools::handle))
        .route(
            "/admin/openapi.json",
            get(async || json_response(StatusCode::OK, crate::admin::openapi().to_string())),
        )
        .route("/admin/{noun}/{verb}", post(admin::handle))
        .merge(oauth::routes())
        .with_state(server.clone());
    let limited = server.gateway.limits.of_address().map(|rate| {
        let server = server.clone();
        address::limited(guarded.clone(), rate, server.address.clone(), move |error| {
            metrics::limit_hit("address");
            server.gateway.audit.record_soon(anonymous_event(&error, String::new()));
            refusal(&Value::Null, &error)
        })
    });
    let routes = Arc::new(Routes { server: server.clone(), guarded, limited });
    let app = Router::new()
        .route("/health", get(health))
        .route("/healthz", get(async || "ok"))
        .route("/ready", get(ready))
        .with_state(server);
    let app = app.fallback(move |request: Request| {
        Trace::continuing(header_text(request.headers(), "traceparent")).scope(routes.route(request))
    });
    let stop = async move {
        stop.await;
        stopping.stop();
    };
    let listener = listener.tap_io(|stream| drop(stream.set_nodelay(true)));
    axum::serve(listener, app.into_make_service_with_connect_info::<SocketAddr>())
        .with_graceful_shutdown(stop)
        .await
        .map_err(Error::internal)
}

struct Routes {
    server: Arc<Server>,
    guarded: Router,
    /// The same, behind the limit by address.
    limited: Option<Router>,
}

impl Routes {
    async fn route(self: Arc<Self>, mut request: Request) -> Response {
        let Server { gateway, options, .. } = &*self.server;
        if options.mcp_path.as_deref() == Some(request.uri().path()) {
            *request.uri_mut() = Uri::from_static("/mcp");
        }
        if let Err(error) = origin::check(options, &request, oauth::is_for_any_origin(request.uri().path())) {
            gateway.audit.record_soon(anonymous_event(&error, String::new()));
            return json_response(
                StatusCode::FORBIDDEN,
                failure::rpc_error(&Value::Null, error_json(&error)),
            );
        }
        // A known token has buckets of its own, so a flood from its address cannot shut it out.
        let is_stranger = self.limited.is_some()
            && (!request.uri().path().ends_with("/mcp")
                && !request.uri().path().starts_with("/admin/")
                && !request.uri().path().contains("/tools/")
                || options.wants_token()
                    && !token(request.headers()).is_some_and(|token| gateway.identities.has_seen(token)));
        let routes = self.limited.as_ref().filter(|_| is_stranger).unwrap_or(&self.guarded).clone();
        let response = routes.oneshot(request).await.into_response();
        if response.status() == StatusCode::TOO_MANY_REQUESTS {
            tokio::time::sleep(REFUSAL_DELAY).await;
        }
        response
    }
}

fn json_response(status: StatusCode, body: String) -> Response {
    let headers = [(header::CONTENT_TYPE, "application/json"), (header::CACHE_CONTROL, "no-store")];
    (status, headers.map(|(name, value)| (name, HeaderValue::from_static(value))), body).into_response()
}

/// A JSON-RPC error with the HTTP status of its kind.
fn refusal(id: &Value, error: &Error) -> Response {
    let mut response = json_response(failure::status(error), failure::rpc_error(id, error_json(error)));
    let headers = response.headers_mut();
    if error.retry_after_seconds > 0 {
        headers.insert(header::RETRY_AFTER, error.retry_after_seconds.into());
    }
    if matches!(error.kind(), Kind::Unauthorized | Kind::ScopesDenied) {
        headers.insert(header::WWW_AUTHENTICATE, HeaderValue::from_static(r#"Bearer realm="mdhive""#));
        response.extensions_mut().insert(error.clone());
    }
    response
}

fn header_text<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}

fn token(headers: &HeaderMap) -> Option<&str> {
    let (scheme, token) = header_text(headers, "authorization")?.trim().split_once(' ')?;
    ["Bearer", "Stratum-MCP"].iter().any(|known| known.eq_ignore_ascii_case(scheme)).then(|| token.trim())
}

/// Filed under the token's tenant, if the auth service knew the token.
fn anonymous_event(error: &Error, address: String) -> pb::AuditEvent {
    let subject = if error.subject.is_empty() { address } else { error.subject.clone() };
    pb::AuditEvent {
        tenant: error.tenant.clone(),
        subject,
        ..Call::system().audit_event("authenticate", failure::kind_name(error))
    }
}

/// A server's URL in one spelling, without `/mcp` or a final slash.
pub fn base_of(url: &str) -> String {
    let url = url::Url::parse(url).map_or(url.to_owned(), String::from);
    url.trim_end_matches('/').trim_end_matches("/mcp").to_owned()
}

impl Server {
    /// The URL that this request's sender knows the server by. Its `Host` has been checked.
    fn base(&self, headers: &HeaderMap) -> String {
        self.public_base
            .clone()
            .unwrap_or_else(|| base_of(&origin::of_host(header_text(headers, "host").unwrap_or_default())))
    }

    async fn authenticate(&self, parts: &Parts) -> Result<Arc<Identity>> {
        let missing = Error::new(Kind::Unauthorized, "this server needs a token").hint(
            "Sign in by OAuth, or send `Authorization: Bearer TOKEN`; `mdhive token create` makes one.",
        );
        let identity = match token(&parts.headers) {
            Some(token) => self.gateway.identities.of_token(token).await,
            None => Err(missing),
        };
        let identity = identity.and_then(|identity| {
            let is_here = |audience: &String| {
                audience.strip_prefix(self.public_base.as_deref().unwrap_or("")) == Some(parts.uri.path())
            };
            let elsewhere = || {
                Error::new(Kind::Unauthorized, "the token was issued for another URL")
                    .hint("Sign in again from this one.")
                    .of_caller(&identity.caller.tenant, &identity.caller.subject)
            };
            if identity.audiences.is_empty() || identity.audiences.iter().any(is_here) {
                Ok(identity)
            } else {
                Err(elsewhere())
            }
        });
        identity.inspect_err(|error| {
            let address =
                self.address.of(&parts.extensions, &parts.headers).map(|address| address.to_string());
            self.gateway.audit.record_soon(anonymous_event(error, address.unwrap_or_default()));
        })
    }
}

/// Refuses a body past `limit` before reading it, when its length is declared.
async fn read_body(parts: &Parts, body: Body, limit: u64, hint: &str) -> Result<Bytes, Response> {
    let declared =
        header_text(&parts.headers, "content-length").and_then(|length| length.parse::<u64>().ok());
    let mut chunks = body.into_data_stream();
    if declared.is_none_or(|length| length <= limit) {
        let read = async {
            let mut bytes = Vec::new();
            while let Some(chunk) = chunks.next().await {
                bytes.extend_from_slice(
                    &chunk.ok().filter(|chunk| (bytes.len() + chunk.len()) as u64 <= limit)?,
                );
            }
            Some(bytes)
        };
        if let Ok(Some(bytes)) = tokio::time::timeout(BODY_TIMEOUT, read).await {
            return Ok(bytes.into());
        }
    }
    // Closing on a client that is still sending would show it a broken pipe, not the refusal.
    tokio::spawn(tokio::time::timeout(DISCARD_TIMEOUT, async move {
        while let Some(Ok(_)) = chunks.next().await {}
    }));
    let size = if limit.is_multiple_of(1 << 20) {
        format!("{} MiB ({limit} bytes)", limit >> 20)
    } else {
        format!("{limit} bytes")
    };
    let error =
        Error::invalid(format!("the request's body is over the limit of {size}, or did not arrive whole"))
            .hint(hint);
    Err((StatusCode::PAYLOAD_TOO_LARGE, refusal(&Value::Null, &error)).into_response())
}

fn status_response(well: bool, mut body: Value) -> Response {
    body["status"] = if well { "ok" } else { "degraded" }.into();
    json_response(if well { StatusCode::OK } else { StatusCode::SERVICE_UNAVAILABLE }, body.to_string())
}

async fn store_answers(server: &Server) -> bool {
    list_vaults(&server.gateway.services, &Call::system().with_timeout(HEALTH_TIMEOUT), "", 1).await.is_ok()
}

async fn health(State(server): State<Arc<Server>>) -> Response {
    let store = store_answers(&server).await;
    status_response(store, json!({"store_connectivity": store, "version": env!("CARGO_PKG_VERSION")}))
}

/// Search and graph are not asked: without them, the other tools still work.
async fn ready(State(server): State<Arc<Server>>) -> Response {
    let request = Call::system().with_timeout(HEALTH_TIMEOUT).request(pb::Empty {});
    let auth = server.gateway.services.auth().has_tokens(request).await.is_ok();
    let store = store_answers(&server).await;
    status_response(store && auth, json!({"store": store, "auth": auth}))
}
