//! What travels with every RPC: the caller, the trace and the deadline.
//!
//! They go in metadata, never in request extensions, so one process and five behave alike.

use std::sync::Arc;
use std::time::{Duration, Instant};

use mdhive_proto::{Caller, Error, Kind, Result, pb};
use prost::Message;
use tonic::metadata::MetadataValue;
use tonic::{Request, Response, Status};

use crate::telemetry::Trace;

const CALLER: &str = "mdhive-caller-bin";
pub(crate) const TRACEPARENT: &str = "traceparent";
pub(crate) const VAULT: &str = "mdhive-vault";
const REPLY_MARGIN: Duration = Duration::from_millis(100);

pub type Reply<T> = Result<Response<T>, Status>;

#[derive(Clone)]
pub struct Call {
    pub caller: Arc<Caller>,
    pub trace: Trace,
    pub deadline: Instant,
    /// The vault that it is about, if any, by which a replica is chosen.
    pub vault: i64,
}

impl Call {
    pub const TIMEOUT: Duration = Duration::from_secs(30);

    /// Part of the trace that this task is working on, if there is one.
    pub fn new(caller: Arc<Caller>) -> Self {
        let trace = Trace::current().unwrap_or_else(Trace::unsampled);
        Self { caller, trace, deadline: Instant::now() + Self::TIMEOUT, vault: 0 }
    }

    /// A role's own work.
    pub fn system() -> Self {
        Self::new(Arc::new(Caller::system("mdhive")))
    }

    /// The same trace and deadline, for a step that a role takes in its own right.
    pub fn as_system(&self) -> Self {
        Self { caller: Arc::new(Caller::system("mdhive")), ..self.clone() }
    }

    pub fn with_timeout(&self, timeout: Duration) -> Self {
        Self { deadline: Instant::now() + timeout, ..self.clone() }
    }

    pub fn remaining(&self) -> Duration {
        self.deadline.saturating_duration_since(Instant::now())
    }

    /// How long to wait for an index, leaving time to say how far it is.
    pub fn patience(&self) -> Duration {
        self.remaining().saturating_sub(REPLY_MARGIN)
    }

    /// An entry for the audit log, about this call.
    pub fn audit_event(&self, action: &str, outcome: &str) -> pb::AuditEvent {
        pb::AuditEvent {
            time: mdhive_proto::now(),
            tenant: self.caller.tenant.clone(),
            subject: self.caller.subject.clone(),
            client: self.caller.client.clone(),
            action: action.to_owned(),
            outcome: outcome.to_owned(),
            trace: self.trace.hex(),
            count: 1,
            ..pb::AuditEvent::default()
        }
    }

    pub fn request<T>(&self, message: T) -> Request<T> {
        let mut request = Request::new(message);
        request.set_timeout(self.remaining());
        let metadata = request.metadata_mut();
        metadata.insert_bin(CALLER, MetadataValue::from_bytes(&self.caller.encode_to_vec()));
        if let Ok(traceparent) = self.trace.to_string().try_into() {
            metadata.insert(TRACEPARENT, traceparent);
        }
        if self.vault != 0 {
            metadata.insert(VAULT, self.vault.into());
        }
        request
    }

    fn of<T>(request: &Request<T>) -> Result<Self> {
        let metadata = request.metadata();
        let caller = metadata.get_bin(CALLER).and_then(|value| Caller::decode(value.to_bytes().ok()?).ok());
        let caller = caller.ok_or_else(|| Error::new(Kind::Unauthorized, "the request names no caller"))?;
        let text = |key| metadata.get(key).and_then(|value| value.to_str().ok());
        let timeout = timeout_of(metadata.as_ref());
        Ok(Self {
            caller: Arc::new(caller),
            trace: Trace::continuing(text(TRACEPARENT)),
            deadline: Instant::now() + timeout,
            vault: 0,
        })
    }
}

pub(crate) fn timeout_of(headers: &http::HeaderMap) -> Duration {
    headers.get("grpc-timeout").and_then(|value| parse_timeout(value.to_str().ok()?)).unwrap_or(Call::TIMEOUT)
}

fn parse_timeout(header: &str) -> Option<Duration> {
    let (digits, unit) = header.split_at_checked(header.len().checked_sub(1)?)?;
    let unit = match unit {
        "H" => Duration::from_secs(3600),
        "M" => Duration::from_secs(60),
        "S" => Duration::from_secs(1),
        "m" => Duration::from_millis(1),
        "u" => Duration::from_micros(1),
        "n" => Duration::from_nanos(1),
        _ => return None,
    };
    unit.checked_mul(digits.parse().ok()?)
}

/// Serves one RPC. The deadline is enforced here because in-process calls pass no transport that would.
pub async fn answer<In, Out, Work>(request: Request<In>, work: impl FnOnce(Call, In) -> Work) -> Reply<Out>
where
    Work: Future<Output = Result<Out>>,
{
    let call = Call::of(&request)?;
    let (trace, deadline) = (call.trace.clone(), call.deadline);
    let outcome =
        tokio::time::timeout_at(deadline.into(), trace.scope(work(call, request.into_inner()))).await;
    Ok(Response::new(outcome.map_err(|_| Error::unavailable("the call ran out of time"))??))
}
