//! What clients call themselves: registration, tokens and revocation.

use std::time::Duration;

use axum::body::{Body, Bytes};
use axum::response::Response;
use http::{HeaderValue, StatusCode, header};
use mdhive_proto::{Error, Kind, Result, pb};
use mdhive_runtime::Call;
use serde_json::json;

use super::Issuer;
use crate::failure;
use crate::http::{header_text, json_response};

const MAX_BODY: usize = 32 << 10;
const BODY_TIMEOUT: Duration = Duration::from_secs(10);

/// Anyone may send one, so it gets little room and little time.
pub async fn small_body(body: Body) -> Result<Bytes> {
    let read = tokio::time::timeout(BODY_TIMEOUT, axum::body::to_bytes(body, MAX_BODY)).await;
    read.ok().and_then(Result::ok).ok_or_else(|| {
        Error::oauth("invalid_request", "the body is over the limit of 32 KiB, or did not arrive whole")
    })
}

pub fn reply(status: StatusCode, result: Result<String>) -> Response {
    let error = match result {
        Ok(json) => return json_response(status, json),
        Err(error) => error,
    };
    let code = match error.kind() {
        _ if !error.oauth.is_empty() => &error.oauth,
        Kind::Internal => "server_error",
        Kind::External | Kind::VaultLocked | Kind::RateLimited => "temporarily_unavailable",
        _ => "invalid_request",
    };
    // RFC 6749 allows no other characters here.
    let description =
        error.to_string().replace('"', "'").replace(|c| c == '\\' || !(' '..='~').contains(&c), "?");
    let mut response = json_response(
        failure::status(&error),
        json!({"error": code, "error_description": description}).to_string(),
    );
    if error.kind() == Kind::Unauthorized {
        response
            .headers_mut()
            .insert(header::WWW_AUTHENTICATE, HeaderValue::from_static(r#"Basic realm="mdhive""#));
    }
    response
}

async fn forward<Sent>(
    issuer: &Issuer,
    action: &str,
    body: Body,
    send: impl FnOnce(tonic::Request<pb::Post>) -> Sent,
) -> Result<String>
where
    Sent: Future<Output = mdhive_runtime::Reply<pb::Json>>,
{
    let (body, site) = (small_body(body).await?, issuer.site().await?);
    let authorization = header_text(&issuer.parts.headers, "authorization").unwrap_or_default().to_owned();
    let answer = send(Call::system().request(pb::Post { site: Some(site.clone()), body, authorization }))
        .await
        .map_err(Error::from);
    let record = |error: &Error| {
        issuer.record(
            &site,
            &error.subject,
            "",
            action,
            if error.oauth.is_empty() { failure::kind_name(error) } else { &error.oauth },
        )
    };
    Ok(answer.inspect_err(record)?.into_inner().text)
}

pub async fn register(issuer: Issuer, body: Body) -> Response {
    let mut auth = issuer.auth();
    reply(StatusCode::CREATED, forward(&issuer, "oauth register", body, |post| auth.register(post)).await)
}

pub async fn token(issuer: Issuer, body: Body) -> Response {
    let mut auth = issuer.auth();
    reply(StatusCode::OK, forward(&issuer, "oauth token", body, |post| auth.exchange(post)).await)
}

pub async fn revoke(issuer: Issuer, body: Body) -> Response {
    let mut auth = issuer.auth();
    reply(StatusCode::OK, forward(&issuer, "oauth revoke", body, |post| auth.revoke(post)).await)
}
