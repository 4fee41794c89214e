//! `POST /tools/{name}`: one tool call as plain JSON, behind the guards of `/mcp`.

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::response::Response;
use http::request::Parts;
use http::{StatusCode, Uri};
use mdhive_proto::{Error, Result};
use serde_json::{Value, json};

use super::mcp::client_name;
use super::{Server, json_response, oauth, refusal};
use crate::context::Consent;
use crate::limits::Slot;
use crate::mcp::{Sender, message};
use crate::registry::{Arguments, find_tool};

pub async fn handle(State(server): State<Arc<Server>>, request: Request) -> Response {
    let ((mut parts, body), refused) = (request.into_parts(), |error: Error| refusal(&Value::Null, &error));
    let path = parts.uri.path().to_owned();
    let (tenant, name) = path.rsplit_once("/tools/").unwrap_or_default();
    // A token is good here if it is at the MCP endpoint beside this one.
    parts.uri = Uri::try_from(format!("{tenant}/mcp")).unwrap_or_default();
    let answer = async {
        let (_, place, bytes) = server.take_body(&parts, body).await?;
        call(&server, &parts, name, &bytes, place).await.map_err(refused)
    };
    answer.await.unwrap_or_else(|refusal| oauth::with_challenge(&server, &parts, refusal))
}

async fn call(
    server: &Server,
    parts: &Parts,
    name: &str,
    body: &[u8],
    place: Option<Slot<'_>>,
) -> Result<Response> {
    let arguments = serde_json::from_slice::<Arguments>(if body.is_empty() { b"{}" } else { body });
    let [path, vault] = ["path", "vault"]
        .map(|name| arguments.as_ref().ok().and_then(|arguments| arguments.get(name)?.as_str()));
    let text = json!({"jsonrpc": "2.0", "id": 0, "method": "tools/call", "params": {"name": name, "arguments": {"path": path, "vault": vault}}}).to_string();
    let messages = message::read(text.as_bytes()).map_err(Error::internal)?;
    let span = messages.span("tcp");
    let sender = Sender {
        identity: server.identify(parts).await?,
        client: client_name(&parts.headers),
        trace: span.trace.clone(),
    };
    let _place = server.admit(&sender, messages.messages(), place).await?;
    let arguments = arguments.map_err(|error| {
        Error::invalid(format!(
            "the body is not a JSON object: line {}, column {}",
            error.line(),
            error.column()
        ))
    })?;
    let identity = server.identify(parts).await?;
    let tool = find_tool(&identity.caller, name)
        .map_err(|error| Error::not_found(&error.message).hint(&error.hint))?;
    let answer = async {
        server
            .gateway
            .call_tool(&identity, identity.call(&sender.client), tool, arguments, Consent::Unavailable)
            .await
    };
    Ok(json_response(StatusCode::OK, span.trace.scope(answer).await?.whole()))
}
