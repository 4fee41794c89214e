//! One transport type for every generated client. Only start-up knows whether it is local or remote.

use std::convert::Infallible;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use http::HeaderValue;
use mdhive_proto::{Error, Result};
use subtle::ConstantTimeEq;
use tonic::Status;
use tonic::body::Body;
use tonic::transport::Endpoint;
use tower::util::BoxCloneSyncService;
use tower::{BoxError, Service, ServiceExt};

pub(crate) type Request = http::Request<Body>;
pub(crate) type Response = http::Response<Body>;

const SECRET_HEADER: &str = "mdhive-cluster-secret";

/// The credential that the roles of one cluster share.
#[derive(Clone, Default)]
pub struct Secret(Option<Arc<HeaderValue>>);

impl Secret {
    pub fn new(secret: Option<&str>) -> Result<Self> {
        let Some(secret) = secret.map(str::trim).filter(|secret| !secret.is_empty()) else {
            return Ok(Self(None));
        };
        let mut value = HeaderValue::from_str(secret)
            .map_err(|_| Error::invalid("the cluster secret must be printable ASCII"))?;
        value.set_sensitive(true);
        Ok(Self(Some(Arc::new(value))))
    }

    pub fn is_set(&self) -> bool {
        self.0.is_some()
    }

    pub(crate) fn admits(&self, request: &Request) -> bool {
        let presented = request.headers().get(SECRET_HEADER).map_or(&[][..], HeaderValue::as_bytes);
        self.0.as_ref().is_none_or(|secret| secret.as_bytes().ct_eq(presented).into())
    }
}

#[derive(Clone)]
pub struct Channel(BoxCloneSyncService<Request, Response, BoxError>);

impl Channel {
    /// Hands a generated server to its client as the transport.
    pub fn local<S>(server: S) -> Self
    where
        S: Service<Request, Response = Response, Error = Infallible> + Clone + Send + Sync + 'static,
        S::Future: Send,
    {
        // The handler runs in the caller's task, which its panic must not take down.
        let contained = server.map_future(|reply| {
            AssertUnwindSafe(reply).catch_unwind().map(|outcome| match outcome {
                Ok(Ok(response)) => Ok(response),
                Err(_) => Ok(Status::from(Error::internal("a service panicked")).into_http()),
            })
        });
        Self(BoxCloneSyncService::new(contained))
    }

    /// `addresses` is a comma list of `host:port`. Nothing is dialled until the first call.
    pub fn remote(addresses: &str, secret: &Secret) -> Result<Self> {
        let endpoint = |address: &str| {
            let endpoint =
                Endpoint::from_shared(format!("http://{}", address.trim().trim_start_matches("http://")));
            let endpoint =
                endpoint.map_err(|_| Error::invalid(format!("{address:?} is not a host:port address")))?;
            Ok(endpoint.tcp_nodelay(true).connect_timeout(Duration::from_secs(2)))
        };
        let endpoints = addresses.split(',').map(endpoint).collect::<Result<Vec<_>>>()?;
        let secret = secret.clone();
        let signed = tonic::transport::Channel::balance_list(endpoints.into_iter()).map_request(
            move |mut request: Request| {
                if let Some(secret) = &secret.0 {
                    request.headers_mut().insert(SECRET_HEADER, HeaderValue::clone(secret));
                }
                request
            },
        );
        Ok(Self(BoxCloneSyncService::new(signed.map_err(BoxError::from))))
    }
}

impl Service<Request> for Channel {
    type Response = Response;
    type Error = Status;
    type Future = futures_util::future::BoxFuture<'static, Result<Response, Status>>;

    fn poll_ready(&mut self, context: &mut std::task::Context<'_>) -> std::task::Poll<Result<(), Status>> {
        self.0.poll_ready(context).map_err(Status::from_error)
    }

    fn call(&mut self, request: Request) -> Self::Future {
        self.0.call(request).map(|reply| reply.map_err(Status::from_error)).boxed()
    }
}
