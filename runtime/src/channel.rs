//! One transport type for every generated client. Only start-up knows whether it is local or remote.

use std::convert::Infallible;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Instant;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use mdhive_proto::{Error, Result};
use tonic::body::Body;
use tonic::{Code, Status};
use tower::{Service, ServiceExt};

use crate::call::TRACEPARENT;
use crate::remote::{Choice, Credentials, Replicas};
use crate::telemetry::{KeyValue, Span, SpanKind, Trace, metrics};

pub(crate) type Request = http::Request<Body>;
pub(crate) type Response = http::Response<Body>;
type Transport = dyn Fn(Request) -> BoxFuture<'static, Response> + Send + Sync;

#[derive(Clone)]
pub struct Channel {
    send: Arc<Transport>,
    is_remote: bool,
}

impl Channel {
    /// Hands a generated server to its client as the transport.
    pub fn local<S>(server: S) -> Self
    where
        S: Service<Request, Response = Response, Error = Infallible> + Clone + Send + Sync + 'static,
        S::Future: Send,
    {
        let send = move |mut request: Request| {
            let watched = Watched::begin(&mut request, SpanKind::Server);
            // The handler runs in the caller's task, which its panic must not take down.
            let reply =
                AssertUnwindSafe(server.clone().oneshot(request)).catch_unwind().map(
                    |outcome| match outcome {
                        Ok(Ok(response)) => response,
                        Err(_) => Status::from(Error::internal("a service panicked")).into_http(),
                    },
                );
            reply.inspect(|response| Watched::end(watched, response)).boxed()
        };
        Self { send: Arc::new(send), is_remote: false }
    }

    /// `addresses` is a comma list of `host:port`. Nothing is dialled until the first call.
    pub fn remote(addresses: &str, choice: Choice, credentials: &Credentials) -> Result<Self> {
        let replicas = Replicas::new(addresses, choice, credentials.clone())?;
        let send = move |mut request: Request| {
            let watched = Watched::begin(&mut request, SpanKind::Client);
            let reply = replicas
                .clone()
                .send(request)
                .map(|reply| reply.unwrap_or_else(|error| Status::from(error).into_http()));
            reply.inspect(|response| Watched::end(watched, response)).boxed()
        };
        Ok(Self { send: Arc::new(send), is_remote: true })
    }

    /// Whether a call can be lost on its way, and be sent again.
    pub fn is_remote(&self) -> bool {
        self.is_remote
    }
}

impl Service<Request> for Channel {
    type Response = Response;
    type Error = Infallible;
    type Future = futures_util::future::NeverError<BoxFuture<'static, Response>>;

    fn poll_ready(&mut self, _: &mut std::task::Context<'_>) -> std::task::Poll<Result<(), Infallible>> {
        std::task::Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: Request) -> Self::Future {
        (self.send)(request).never_error()
    }
}

/// One end of an RPC, for traces and metrics.
struct Watched {
    span: Span,
    method: String,
    served_since: Option<Instant>,
}

impl Watched {
    fn begin(request: &mut Request, kind: SpanKind) -> Option<Self> {
        if !Trace::is_exported() && !metrics::are_collected() {
            return None;
        }
        let method = request.uri().path().trim_start_matches('/').to_owned();
        let served_since = (kind == SpanKind::Server).then(Instant::now);
        let parent =
            Trace::continuing(request.headers().get(TRACEPARENT).and_then(|value| value.to_str().ok()));
        let span = parent.span(kind, || {
            (
                method.clone(),
                vec![KeyValue::new("rpc.system.name", "grpc"), KeyValue::new("rpc.method", method.clone())],
            )
        });
        request.headers_mut().insert(TRACEPARENT, span.trace.to_string().try_into().ok()?);
        Some(Self { span, method, served_since })
    }

    fn end(watched: Option<Self>, response: &Response) {
        let Some(Self { span, method, served_since }) = watched else { return };
        // A unary call that fails has its status in the headers.
        let status = match response
            .headers()
            .get(Status::GRPC_STATUS)
            .map_or(Code::Ok, |code| Code::from_bytes(code.as_bytes()))
        {
            Code::Ok => "OK",
            Code::InvalidArgument => "INVALID_ARGUMENT",
            Code::NotFound => "NOT_FOUND",
            Code::Aborted => "ABORTED",
            Code::ResourceExhausted => "RESOURCE_EXHAUSTED",
            Code::Unauthenticated => "UNAUTHENTICATED",
            Code::PermissionDenied => "PERMISSION_DENIED",
            Code::Unavailable => "UNAVAILABLE",
            Code::Unimplemented => return,
            _ => "INTERNAL",
        };
        if status != "OK" {
            span.trace.fail(status);
        }
        if let Some(since) = served_since {
            let labels =
                [KeyValue::new("rpc.method", method), KeyValue::new("rpc.response.status_code", status)];
            metrics::record(|metrics| metrics.rpcs.record(since.elapsed().as_secs_f64(), &labels));
        }
    }
}
