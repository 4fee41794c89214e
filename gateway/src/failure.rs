//! Errors as clients see them.

use http::StatusCode;
use mdhive_proto::{Error, Kind, Revision};
use mdhive_runtime::telemetry::Trace;
use serde_json::{Value, json};

pub const PARSE_ERROR: i32 = -32700;
pub const INVALID_REQUEST: i32 = -32600;

/// Each kind's name, code and HTTP status.
const KINDS: [(Kind, &str, i32, StatusCode); 10] = [
    (Kind::Internal, "Internal", -32603, StatusCode::INTERNAL_SERVER_ERROR),
    (Kind::InvalidArgs, "InvalidArgs", -32602, StatusCode::BAD_REQUEST),
    (Kind::NotFound, "NotFound", -32001, StatusCode::NOT_FOUND),
    (Kind::Conflict, "Conflict", -32002, StatusCode::CONFLICT),
    (Kind::RateLimited, "RateLimited", -32003, StatusCode::TOO_MANY_REQUESTS),
    (Kind::Unauthorized, "Unauthorized", -32004, StatusCode::UNAUTHORIZED),
    (Kind::ScopesDenied, "ScopesDenied", -32005, StatusCode::FORBIDDEN),
    (Kind::VaultLocked, "VaultLocked", -32006, StatusCode::LOCKED),
    (Kind::External, "External", -32000, StatusCode::SERVICE_UNAVAILABLE),
    (Kind::QuotaExceeded, "QuotaExceeded", -32007, StatusCode::INSUFFICIENT_STORAGE),
];

fn row(error: &Error) -> (Kind, &'static str, i32, StatusCode) {
    KINDS.into_iter().find(|row| row.0 == error.kind()).unwrap_or(KINDS[0])
}

pub fn kind_name(error: &Error) -> &'static str {
    row(error).1
}

pub fn status(error: &Error) -> StatusCode {
    row(error).3
}

/// `{code, message, data}`.
pub fn error_json(error: &Error) -> Value {
    let (_, kind, code, _) = row(error);
    let hint = if error.hint.is_empty() { "Correct the call and try again." } else { &error.hint };
    let mut data = json!({"kind": kind, "hint": hint});
    let extras = [
        ("trace_id", Trace::current().map(|trace| json!(trace.hex()))),
        ("note_path", (!error.note_path.is_empty()).then(|| json!(error.note_path))),
        ("revision", (error.revision != 0).then(|| json!(Revision(error.revision).to_string()))),
        ("candidates", (!error.candidates.is_empty()).then(|| json!(error.candidates))),
        ("retry_after_seconds", (error.retry_after_seconds != 0).then(|| json!(error.retry_after_seconds))),
    ];
    for (name, value) in extras {
        value.into_iter().for_each(|value| data[name] = value);
    }
    json!({"code": code, "message": error.message, "data": data})
}

/// Reads back what [`error_json`] wrote.
pub fn error_from_json(json: &Value) -> Option<Error> {
    let data = &json["data"];
    let kind = KINDS.into_iter().find(|row| data["kind"] == row.1).map_or(Kind::External, |row| row.0);
    let error = Error::new(kind, json["message"].as_str()?).hint(data["hint"].as_str().unwrap_or_default());
    Some(error.retry_after(data["retry_after_seconds"].as_u64().unwrap_or(0) as u32))
}

/// A JSON-RPC error message.
pub fn rpc_error(id: &Value, error: Value) -> String {
    json!({"jsonrpc": "2.0", "id": id, "error": error}).to_string()
}

/// A fault in the message itself, before any tool is reached.
pub fn protocol_error(id: &Value, code: i32, message: &str, hint: &str) -> String {
    let kind = if code == PARSE_ERROR { "ParseError" } else { "InvalidRequest" };
    rpc_error(
        id,
        json!({"code": code, "message": message, "data": {"kind": kind, "hint": hint, "trace_id": Trace::current().map(|trace| trace.hex())}}),
    )
}
