//! Serves one role over the network, with gRPC health and reflection beside it.

use std::convert::Infallible;
use std::net::{SocketAddr, ToSocketAddrs};
use std::sync::Arc;

use futures_util::FutureExt;
use mdhive_proto::{Error, Kind, Result, pb};
use tokio::sync::Semaphore;
use tonic::Status;
use tonic::service::Routes;
use tonic::transport::Server;
use tonic::transport::server::TcpIncoming;
use tonic_health::ServingStatus;
use tower::ServiceExt;

use crate::channel::{Channel, Request, Response};
use crate::process::shutdown_signal;
use crate::telemetry::metrics;
use crate::{Call, Credentials};

/// Marks a refusal of a call that was not run, so that the caller may take it to another replica.
pub(crate) const SHED: &str = "mdhive-shed";

/// An address, or a name such as `localhost`, with a port.
pub fn parse_bind(text: &str) -> Result<SocketAddr, &'static str> {
    let addresses = text.to_socket_addrs().into_iter().flatten();
    addresses.min_by_key(SocketAddr::is_ipv6).ok_or("give a host and a port, such as 127.0.0.1:3000")
}

pub struct Listening {
    pub address: SocketAddr,
    pub credentials: Credentials,
    /// Calls beyond these are refused at once.
    pub max_calls: usize,
}

/// Serves until a signal comes, then finishes the calls in flight. `name` is the service's, such as `Store`.
pub async fn serve(
    name: &str,
    service: Channel,
    Listening { address, credentials, max_calls }: Listening,
) -> Result<()> {
    let role = name.to_lowercase();
    if !address.ip().is_loopback() && !credentials.are_set() {
        return Err(Error::invalid(format!("{role} would accept anyone who can reach {address}"))
            .hint("Give every role the same MDHIVE_CLUSTER_SECRET, or bind to 127.0.0.1."));
    }
    let mut server = Server::builder().max_concurrent_streams(None);
    if let Some(tls) = credentials.server_tls() {
        server = server
            .tls_config(tls)
            .map_err(|error| Error::invalid(format!("cannot use the --tls-* files: {error:?}")))?;
    }
    let (health, health_service) = tonic_health::server::health_reporter();
    let full_name = format!("mdhive.v1.{name}");
    health.set_service_status(&full_name, ServingStatus::Serving).await;
    let reflection = || {
        tonic_reflection::server::Builder::configure()
            .register_encoded_file_descriptor_set(pb::DESCRIPTORS)
            .with_service_name(&full_name)
    };
    let reflections = reflection()
        .build_v1()
        .and_then(|new| Ok((new, reflection().build_v1alpha()?)))
        .map_err(Error::internal)?;
    let open_to_all = Routes::new(health_service).add_service(reflections.0).add_service(reflections.1);

    let (credentials, places) = (Arc::new(credentials), Arc::new(Semaphore::new(max_calls)));
    let guarded = tower::service_fn(move |request: Request| {
        if request.uri().path().starts_with("/grpc.") {
            return open_to_all.clone().oneshot(request).boxed();
        }
        let admitted = if credentials.admit(request.headers()) {
            Ok(places.clone().try_acquire_owned())
        } else {
            Err(stranger())
        };
        let service = service.clone();
        async move {
            match admitted {
                Ok(Ok(_place)) => service.oneshot(request).await,
                Ok(Err(_)) => Ok(overloaded()),
                Err(refusal) => Ok::<_, Infallible>(refusal.into_http()),
            }
        }
        .boxed()
    });

    let unbound =
        |error| Error::invalid(format!("cannot listen on {address}: {error}")).hint("Choose another --bind.");
    let incoming = TcpIncoming::bind(address).map_err(unbound)?.with_nodelay(Some(true));
    let signal = shutdown_signal().shared();
    tracing::info!("{role} listening on {}", incoming.local_addr().map_err(unbound)?);
    let stop = signal.clone().then(async |()| {
        for service in ["", &full_name] {
            health.set_service_status(service, ServingStatus::NotServing).await;
        }
    });
    tokio::select! {
        served = server.serve_with_incoming_shutdown(guarded, incoming, stop) => served.map_err(Error::internal),
        // No call lasts longer, but a watch on the health service would.
        () = signal.then(|()| tokio::time::sleep(Call::TIMEOUT)) => Ok(()),
    }
}

fn overloaded() -> Response {
    metrics::limit_hit("service");
    let mut refusal: Response =
        Status::from(Error::unavailable("a service has more calls than it can take").retry_after(1))
            .into_http();
    refusal.headers_mut().insert(SHED, http::HeaderValue::from_static("1"));
    refusal
}

/// To a client this is the cluster's fault, not its token's.
fn stranger() -> Status {
    let error = Error::new(Kind::External, "a service refused its peer's cluster credential")
        .hint("Give every role the same MDHIVE_CLUSTER_SECRET.");
    Status::with_details(
        tonic::Code::Unauthenticated,
        "wrong cluster secret",
        Status::from(error).details().to_vec().into(),
    )
}
