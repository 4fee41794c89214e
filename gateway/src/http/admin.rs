//! `POST /admin/{noun}/{verb}`: one admin command, with its arguments as a JSON object.

use std::sync::Arc;

use axum::extract::{Path, Request, State};
use axum::response::Response;
use http::StatusCode;
use mdhive_proto::{Error, Result};
use mdhive_runtime::blocking_if;
use serde_json::Value;

use super::{Server, header_text, json_response, read_body, refusal};
use crate::admin;
use crate::limits::Cost;

pub async fn handle(
    State(server): State<Arc<Server>>,
    Path((noun, verb)): Path<(String, String)>,
    request: Request,
) -> Response {
    run(&server, &format!("{noun} {verb}"), request)
        .await
        .unwrap_or_else(|error| refusal(&Value::Null, &error))
}

async fn run(server: &Server, name: &str, request: Request) -> Result<Response> {
    let (parts, body) = request.into_parts();
    let (gateway, identity) = (&server.gateway, server.authenticate(&parts).await?);
    let command = admin::find(name)?;
    gateway
        .limits
        .charge(&identity.caller, Cost { calls: 1, writes: command.changes.into(), others: 0 })
        .await?;
    let _place = gateway.limits.enter(&identity.caller).await?;
    let bytes = match read_body(
        &parts,
        body,
        command.max_body(&identity.caller),
        "Send fewer files at a time.",
    )
    .await
    {
        Ok(bytes) => bytes,
        Err(refusal) => return Ok(refusal),
    };
    let json = if bytes.is_empty() { b"{}" } else { &bytes[..] };
    let arguments = blocking_if(json.len() > 64 << 10, || serde_json::from_slice(json)).map_err(|error| {
        Error::invalid(format!(
            "the body is not a JSON object: line {}, column {}",
            error.line(),
            error.column()
        ))
    })?;
    let call = identity.call(
        header_text(&parts.headers, "user-agent").unwrap_or_default(),
        header_text(&parts.headers, "traceparent"),
    );
    let result = gateway.administer_as(call, command, arguments).await?;
    Ok(json_response(StatusCode::OK, result.to_string()))
}
