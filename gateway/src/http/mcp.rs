//! `POST /mcp`: authenticate, charge, check scopes, then answer. No request needs an earlier one.

use std::sync::Arc;

use axum::body::{Body, Bytes, HttpBody};
use axum::extract::{Request, State};
use axum::response::{IntoResponse, Response};
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use http::request::Parts;
use http::{HeaderMap, HeaderValue, StatusCode, header};
use mdhive_proto::{Error, Kind, Result, Scope, pb};
use rmcp::model::ProtocolVersion;
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use serde_json::Value;

use super::{HttpOptions, Server, header_text, json_response, oauth, read_body, refusal, stream};
use crate::identity::Identity;
use crate::limits::{Cost, Slot};
use crate::mcp::call::DirectCall;
use crate::mcp::message::{self, Body as Messages, Message};
use crate::mcp::notices::Notices;
use crate::mcp::subscription::{self, LISTEN};
use crate::mcp::{Handler, Sender};
use crate::registry::find_tool;
use crate::{Gateway, failure};

const SESSION_ID: &str = "mcp-session-id";
const SMALL_BODY: u64 = 16 << 10;

pub type Rmcp = StreamableHttpService<Handler, NeverSessionManager>;

pub fn rmcp(gateway: &Arc<Gateway>, options: &HttpOptions) -> Rmcp {
    let handler = Handler { gateway: gateway.clone(), is_local: false };
    let stateless =
        StreamableHttpServerConfig::default().with_legacy_session_mode(false).with_json_response(true);
    // `Host` and `Origin` have been checked for every route.
    let config = stateless
        .disable_allowed_hosts()
        .disable_allowed_origins()
        .with_max_request_body_bytes(options.max_body as usize);
    StreamableHttpService::new(move || Ok(handler.clone()), Arc::default(), config)
}

/// The id carries only the client's name, so any replica can read it and none needs it.
fn session_id(client: &str) -> String {
    format!(
        "{:x}.{}",
        mdhive_proto::random_id(),
        URL_SAFE_NO_PAD.encode(&client[..client.floor_char_boundary(80)])
    )
}

pub(super) fn client_name(headers: &HeaderMap) -> String {
    let named = header_text(headers, SESSION_ID)
        .and_then(|id| String::from_utf8(URL_SAFE_NO_PAD.decode(id.split_once('.')?.1).ok()?).ok());
    named.unwrap_or_else(|| header_text(headers, "user-agent").unwrap_or_default().to_owned())
}

pub async fn handle(State(server): State<Arc<Server>>, request: Request) -> Response {
    let (parts, body) = request.into_parts();
    stream::reply(|stream| async move {
        let takes_stream =
            header_text(&parts.headers, "accept").is_some_and(|kinds| kinds.contains("text/event-stream"));
        let notices = if takes_stream { Notices::Stream(&stream) } else { Notices::Nowhere };
        server
            .receive(&parts, body, notices)
            .await
            .unwrap_or_else(|refusal| oauth::with_challenge(&server, &parts, refusal))
    })
    .await
}

/// Whether the headers say what the protocol's revision requires of them.
fn headers_agree(headers: &HeaderMap, routed: &[(&str, &str)], stands_alone: bool) -> bool {
    let only = |name| header_text(headers, name).filter(|_| headers.get_all(name).iter().count() == 1);
    let is_json = only("content-type").is_some_and(|kind| {
        kind.split(';').next().is_some_and(|kind| kind.trim().eq_ignore_ascii_case("application/json"))
    });

    let version = only("mcp-protocol-version");
    is_json
        && match stands_alone {
            true => {
                version == Some(ProtocolVersion::V_2026_07_28.as_str())
                    && routed.iter().all(|(name, value)| only(name) == Some(value))
            }
            false => {
                let mut older = ProtocolVersion::KNOWN_VERSIONS.iter().filter(|known| known.has_initialize());
                !headers.contains_key("mcp-protocol-version")
                    || older.any(|known| Some(known.as_str()) == version)
            }
        }
}

impl Server {
    pub(super) async fn take_body(
        &self,
        parts: &Parts,
        body: Body,
    ) -> Result<(Arc<Identity>, Option<Slot<'_>>, Bytes), Response> {
        let refused = |error: Error| refusal(&Value::Null, &error);
        let identity = self.identify(parts).await.map_err(refused)?;
        // A large body takes one of the tenant's places while it arrives, which bounds how many can.
        let is_small = body.size_hint().upper().is_some_and(|length| length <= SMALL_BODY);
        let place = if is_small {
            None
        } else {
            self.gateway.limits.enter(&identity.caller).await.map_err(refused)?
        };
        let bytes = read_body(
            parts,
            body,
            self.options.max_body,
            "Send less, or start the server with a larger --max-body.",
        )
        .await?;
        Ok((identity, place, bytes))
    }

    async fn receive(&self, parts: &Parts, body: Body, notices: Notices<'_>) -> Result<Response, Response> {
        let (identity, place, bytes) = self.take_body(parts, body).await?;
        let messages = match message::read(&bytes) {
            Ok(messages) => messages,
            Err(reply) => {
                self.gateway
                    .limits
                    .charge(&identity.caller, Cost { others: 1, ..Cost::default() })
                    .await
                    .map_err(|error| refusal(&Value::Null, &error))?;
                return Err(json_response(StatusCode::BAD_REQUEST, reply));
            }
        };
        let span = messages.span("tcp");
        let sender = Sender { identity, client: client_name(&parts.headers), trace: span.trace.clone() };
        let id = if let Messages::One(message) = &messages { message.id.clone() } else { Value::Null };
        let answer = async {
            self.answer_all(parts, sender, messages, place, notices).await.map_err(|error| {
                span.trace.fail(failure::kind_name(&error));
                refusal(&id, &error)
            })
        };
        span.trace.scope(answer).await
    }

    async fn answer_all(
        &self,
        parts: &Parts,
        mut sender: Sender,
        messages: Messages<'_>,
        place: Option<Slot<'_>>,
        notices: Notices<'_>,
    ) -> Result<Response> {
        let place = self.admit(&sender, messages.messages(), place).await?;
        // The token may have been revoked while the body arrived, or the call waited for its place.
        sender.identity = self.identify(parts).await?;
        let messages = match messages {
            Messages::One(message) => {
                // A subscription lasts, and has a cap of its own.
                let _place = place.filter(|_| message.method != LISTEN);
                return Ok(self.answer(parts, &sender, message, notices).await);
            }
            Messages::Batch(messages) => messages,
        };
        // One at a time, since the batch has one place.
        let mut replies = Vec::new();
        for message in messages {
            let response = self.answer(parts, &sender, message, Notices::Nowhere).await;
            let is_json = header_text(response.headers(), "content-type")
                .is_some_and(|kind| kind.starts_with("application/json"));
            // Such a refusal is of the headers, which all of its messages share.
            if !is_json && response.status().is_client_error() && replies.iter().all(Option::is_none) {
                return Ok(response);
            }
            replies.push(stream::text_of(response).await.filter(|reply| reply.starts_with('{')));
        }
        Ok(message::join(replies)
            .map_or(StatusCode::ACCEPTED.into_response(), |replies| json_response(StatusCode::OK, replies)))
    }

    pub(super) async fn identify(&self, parts: &Parts) -> Result<Arc<Identity>> {
        let identity = match self.options.wants_token() {
            true => self.authenticate(parts).await?,
            false => self.gateway.identities.local(Scope::USUAL).await?,
        };
        let tenant = parts.uri.path().strip_circumfix("/t/", "/mcp");
        if tenant.is_some_and(|tenant| tenant != identity.caller.tenant) {
            self.gateway.audit.record_soon(identity.call("").audit_event("authenticate", "Unauthorized"));
            return Err(Error::new(Kind::Unauthorized, "the token is not for the tenant in this URL")
                .hint("Use that tenant's token, or /mcp."));
        }
        Ok(identity)
    }

    /// These refusals have an HTTP status of their own, so they come before any message is answered.
    pub(super) async fn admit<'a>(
        &'a self,
        sender: &Sender,
        messages: &[Message<'_>],
        place: Option<Slot<'a>>,
    ) -> Result<Option<Slot<'a>>> {
        let (gateway, caller) = (&self.gateway, &sender.identity.caller);
        let calls: Vec<_> = messages
            .iter()
            .filter_map(|message| Some((find_tool(caller, message.tool_name()?).ok()?, message)))
            .collect();
        let record = |action: &str, message: Option<&Message>, error: &Error| {
            let event = sender.identity.call(&sender.client).audit_event(action, failure::kind_name(error));
            let [path, vault] =
                ["path", "vault"].map(|name| message.map_or("", |message| message.argument(name)).to_owned());
            gateway.audit.record_soon(pb::AuditEvent { path, vault, ..event });
        };
        let overloaded =
            |error: &Error| record(calls.first().map_or("request", |(tool, _)| tool.about.name), None, error);
        let writes =
            calls.iter().filter(|(tool, _)| tool.about.effect != crate::registry::Effect::Reads).count()
                as u32;
        let reads_resources = |message: &&Message| {
            matches!(&*message.method, "resources/list" | "resources/read" | "completion/complete" | LISTEN)
        };
        let charged = calls.len() + messages.iter().filter(reads_resources).count();
        let cost =
            Cost { calls: charged as u32, writes, others: (messages.len() - charged) as u32, files: 0 };
        gateway.limits.charge(caller, cost).await.inspect_err(overloaded)?;
        for (tool, message) in
            calls.iter().filter(|(tool, _)| !(tool.writes() && gateway.gates_writes(caller)))
        {
            gateway
                .authorize(caller, tool)
                .inspect_err(|error| record(tool.about.name, Some(message), error))?;
        }
        if messages.iter().any(|message| matches!(&*message.method, "resources/read" | LISTEN)) {
            caller.require(Scope::Read)?;
        }
        if charged == 0 || place.is_some() {
            Ok(place)
        } else {
            gateway.limits.enter(caller).await.inspect_err(overloaded)
        }
    }

    async fn answer(
        &self,
        parts: &Parts,
        sender: &Sender,
        mut message: Message<'_>,
        notices: Notices<'_>,
    ) -> Response {
        let is_routed = |call: &DirectCall| {
            headers_agree(
                &parts.headers,
                &[("mcp-method", "tools/call"), ("mcp-name", call.tool.about.name)],
                call.stands_alone,
            )
        };
        if let Some(call) = DirectCall::take(&mut message, &sender.identity, is_routed) {
            return json_response(
                StatusCode::OK,
                call.answer(&self.gateway, &sender.identity, &sender.client, notices).await,
            );
        }
        if message.listens() && headers_agree(&parts.headers, &[("mcp-method", LISTEN)], true) {
            return json_response(
                StatusCode::OK,
                subscription::listen(&self.gateway, sender.identity.clone(), &message, notices).await,
            );
        }
        if message.is_response {
            return StatusCode::ACCEPTED.into_response();
        }
        if let Some(reply) =
            message.misshapen_call().or_else(|| message.method.is_empty().then(|| message.malformed()))
        {
            return json_response(StatusCode::BAD_REQUEST, reply);
        }
        let mut request = Request::from_parts(parts.clone(), Body::from(message.text.to_owned()));
        request.extensions_mut().insert(sender.clone());
        // Replies are plain JSON, so a client need not also accept a stream.
        request
            .headers_mut()
            .insert(header::ACCEPT, HeaderValue::from_static("application/json, text/event-stream"));
        let mut response = self.rmcp.handle(request).await.into_response();
        if let Some(Ok(id)) = (message.method == "initialize")
            .then(|| session_id(message.client_name().unwrap_or_default()).try_into())
        {
            response.headers_mut().insert(SESSION_ID, id);
        }
        response
    }
}
