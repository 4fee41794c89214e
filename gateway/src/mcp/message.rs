//! A first look at each message, for what rmcp cannot do: batches, refusals with an HTTP status,
//! and answering a plain tool call without building its result twice over as JSON trees.

use mdhive_runtime::telemetry::{KeyValue, Span, SpanKind, Trace};
use rmcp::model::{ProtocolVersion, RequestMetaObject};
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use crate::context::Consent;
use crate::failure::{INVALID_REQUEST, PARSE_ERROR, protocol_error};
use crate::identity::Identity;
use crate::registry::{Arguments, Declared};
use crate::{Gateway, error_json};

const MAX_BATCH: usize = 64;
const QUESTION: &str = "confirm";
const VERSION_KEY: &str = "io.modelcontextprotocol/protocolVersion";

#[derive(Default, Deserialize)]
struct Envelope {
    #[serde(default)]
    jsonrpc: Value,
    #[serde(default)]
    id: Value,
    #[serde(default)]
    method: Value,
    #[serde(default)]
    params: Value,
}

pub struct Message<'a> {
    pub text: &'a str,
    /// Null in a notification.
    pub id: Value,
    pub method: String,
    params: Value,
    is_json_rpc: bool,
}

pub enum Body<'a> {
    One(Message<'a>),
    Batch(Vec<Message<'a>>),
}

/// An error is the reply to send.
pub fn read(bytes: &[u8]) -> Result<Body<'_>, String> {
    let unreadable = |cause: &dyn std::fmt::Display| {
        protocol_error(
            &Value::Null,
            PARSE_ERROR,
            &format!("the message is not valid JSON: {cause}"),
            "Send one JSON-RPC message in UTF-8.",
        )
    };
    let text =
        str::from_utf8(bytes).map_err(|error| unreadable(&error))?.trim_start_matches('\u{feff}').trim();
    if !text.starts_with('[') {
        return Message::read(text).map(Body::One).map_err(|error| unreadable(&error));
    }
    let items: Vec<&RawValue> = serde_json::from_str(text).map_err(|error| unreadable(&error))?;
    if !(1..=MAX_BATCH).contains(&items.len()) {
        return Err(protocol_error(
            &Value::Null,
            INVALID_REQUEST,
            &format!("a batch holds 1 to {MAX_BATCH} messages"),
            "Split it.",
        ));
    }
    items
        .into_iter()
        .map(|item| Message::read(item.get()))
        .collect::<Result<_, _>>()
        .map(Body::Batch)
        .map_err(|error| unreadable(&error))
}

/// `None` when no message of the batch has a reply.
pub fn join(replies: impl IntoIterator<Item = Option<String>>) -> Option<String> {
    let replies: Vec<String> = replies.into_iter().flatten().collect();
    (!replies.is_empty()).then(|| format!("[{}]", replies.join(",")))
}

impl<'a> Body<'a> {
    /// The server's span, named by MCP's conventions. A `traceparent` in `_meta` wins over the transport's.
    pub fn span(&self, gateway: &Gateway, transport: &'static str) -> Span {
        const METHODS: [&str; 8] = [
            "tools/call",
            "tools/list",
            "initialize",
            "server/discover",
            "ping",
            "resources/list",
            "resources/read",
            "prompts/list",
        ];
        let first = &self.messages()[0];
        let named = first.params["_meta"]["traceparent"]
            .as_str()
            .map(|traceparent| Trace::continuing(Some(traceparent)));
        let parent = named.or_else(Trace::current).unwrap_or_else(|| Trace::continuing(None));
        parent.span(SpanKind::Server, || {
            // Only names that we know, since a client can write anything there.
            let method = METHODS
                .into_iter()
                .find(|known| *known == first.method && matches!(self, Self::One(_)))
                .unwrap_or("_OTHER");
            let tool = first.tool_name().and_then(|name| gateway.tool(name).ok()).map(|tool| tool.about.name);
            let of_tool = tool
                .into_iter()
                .flat_map(|tool| [("gen_ai.tool.name", tool), ("gen_ai.operation.name", "execute_tool")]);
            let attributes =
                [("mcp.method.name", method), ("network.transport", transport)].into_iter().chain(of_tool);
            (
                tool.map_or(method.to_owned(), |tool| format!("{method} {tool}")),
                attributes.map(|(key, value)| KeyValue::new(key, value)).collect(),
            )
        })
    }

    pub fn messages(&self) -> &[Message<'a>] {
        match self {
            Self::One(message) => std::slice::from_ref(message),
            Self::Batch(messages) => messages,
        }
    }
}

/// A well-formed call of a tool that exists.
pub struct DirectCall {
    id: Value,
    pub tool: &'static Declared,
    arguments: Arguments,
    meta: RequestMetaObject,
    consent: Consent,
    /// Whether it follows a revision that has no `initialize`.
    pub stands_alone: bool,
}

impl<'a> Message<'a> {
    fn read(text: &'a str) -> serde_json::Result<Self> {
        let Envelope { jsonrpc, id, method, params } = match text.starts_with('{') {
            true => serde_json::from_str(text)?,
            false => serde_json::from_str::<&RawValue>(text).map(|_| Envelope::default())?,
        };
        Ok(Self {
            text,
            id,
            method: method.as_str().unwrap_or_default().to_owned(),
            params,
            is_json_rpc: jsonrpc == "2.0",
        })
    }

    pub fn is_request(&self) -> bool {
        !self.method.is_empty() && !self.id.is_null()
    }

    /// The reply to JSON that is no request, notification or response.
    pub fn malformed(&self) -> String {
        let id = if self.id.is_string() || self.id.is_number() { &self.id } else { &Value::Null };
        protocol_error(
            id,
            INVALID_REQUEST,
            "this is not a JSON-RPC 2.0 request",
            "Send `jsonrpc`, `id`, `method` and `params`.",
        )
    }

    pub fn tool_name(&self) -> Option<&str> {
        (self.method == "tools/call").then(|| self.params["name"].as_str().unwrap_or_default())
    }

    pub fn argument(&self, name: &str) -> &str {
        self.params["arguments"][name].as_str().unwrap_or_default()
    }

    pub fn client_name(&self) -> Option<&str> {
        self.params["clientInfo"]["name"].as_str().filter(|_| self.method == "initialize")
    }

    /// The reply to a tool call whose `params` have the wrong shape.
    pub fn misshapen_call(&self) -> Option<String> {
        let arguments = &self.params["arguments"];
        let fits = self.params["name"].is_string() && (arguments.is_object() || arguments.is_null());
        let error =
            mdhive_proto::Error::invalid("a tool call needs a `name`, and its `arguments` must be an object");
        (self.is_request() && self.tool_name().is_some() && !fits)
            .then(|| crate::failure::rpc_error(&self.id, error_json(&error)))
    }

    /// Takes the call out of the message, unless anything about it is unusual. `accepts` may also decline.
    pub fn direct_call(
        &mut self,
        gateway: &Gateway,
        accepts: impl FnOnce(&DirectCall) -> bool,
    ) -> Option<DirectCall> {
        let tool = gateway.tool(self.tool_name()?).ok()?;
        let params = self
            .params
            .as_object_mut()
            .filter(|_| self.is_json_rpc && (self.id.is_string() || self.id.is_i64()))?;
        let is_usual = |(name, value): (&String, &Value)| {
            ["name", "inputResponses", "requestState"].contains(&name.as_str())
                || ((name == "arguments" || name == "_meta") && (value.is_object() || value.is_null()))
        };
        if !params.iter().all(is_usual) {
            return None;
        }
        let meta = params.get("_meta").filter(|meta| !meta.is_null());
        let stands_alone = meta.is_some_and(|meta| meta.get(VERSION_KEY).is_some());
        let meta = meta
            .map_or(Some(RequestMetaObject::default()), |meta| RequestMetaObject::deserialize(meta).ok())?;
        let latest = ProtocolVersion::V_2026_07_28;
        if stands_alone
            && (!meta.missing_required_keys(&latest).is_empty() || meta.protocol_version() != Some(latest))
        {
            return None;
        }
        let can_ask = stands_alone
            && params["_meta"]["io.modelcontextprotocol/clientCapabilities"]["elicitation"]
                .as_object()
                .is_some_and(|modes| modes.is_empty() || modes.contains_key("form"));
        let consent = match (
            params.get("inputResponses").map(|answers| &answers[QUESTION]),
            params.get("requestState").and_then(Value::as_str),
        ) {
            (Some(answer), Some(state))
                if answer["action"] == "accept" && answer["content"]["confirm"] != false =>
            {
                Consent::Given(state.to_owned())
            }
            (Some(_), _) => Consent::Refused,
            (None, _) if can_ask => Consent::CanAsk,
            (None, _) => Consent::Unavailable,
        };
        let mut call = DirectCall {
            id: self.id.clone(),
            tool,
            arguments: Arguments::new(),
            meta,
            consent,
            stands_alone,
        };
        if !accepts(&call) {
            return None;
        }
        if let Some(Value::Object(arguments)) = params.get_mut("arguments") {
            call.arguments = std::mem::take(arguments);
        }
        Some(call)
    }
}

impl DirectCall {
    /// The whole JSON-RPC reply.
    pub async fn answer(self, gateway: &Gateway, identity: &Identity, client: &str) -> String {
        let named = self.meta.client_info().map(|info| info.name);
        let call = identity.call(named.as_deref().unwrap_or(client));
        let result = gateway.call_tool(identity, call, self.tool, self.arguments, self.consent).await;
        if let Some(question) = result.as_ref().err().filter(|error| !error.asking.is_empty()) {
            let form = json!({"type": "object", "properties": {"confirm": {"type": "boolean", "title": "Add it to that note", "default": true}}});
            let request = json!({"method": "elicitation/create", "params": {"mode": "form", "message": question.message, "requestedSchema": form}});
            let result = json!({"resultType": "input_required", "inputRequests": {QUESTION: request}, "requestState": question.asking});
            return json!({"jsonrpc": "2.0", "id": self.id, "result": result}).to_string();
        }
        let is_error = result.is_err();
        let json = result.unwrap_or_else(|error| json!({"error": error_json(&error)}).to_string());
        let kind = if self.stands_alone { r#""resultType":"complete","# } else { "" };
        let text = serde_json::to_string(&json).unwrap_or_default();
        let mut reply = String::with_capacity(json.len() + text.len() + 256);
        reply += &format!(r#"{{"jsonrpc":"2.0","id":{},"result":{{{kind}"isError":{is_error},"#, self.id);
        reply.extend([
            r#""content":[{"type":"text","text":"#,
            &text,
            r#"}],"structuredContent":"#,
            &json,
            "}}",
        ]);
        reply
    }
}
