//! Serves one role over the network.

use std::convert::Infallible;
use std::net::{SocketAddr, ToSocketAddrs};

use mdhive_proto::{Error, Kind, Result};
use tonic::Status;
use tonic::transport::Server;
use tonic::transport::server::TcpIncoming;
use tower::ServiceExt;

use crate::channel::{Channel, Request, Secret};
use crate::process::shutdown_signal;

/// An address, or a name such as `localhost`, with a port.
pub fn parse_bind(text: &str) -> Result<SocketAddr, &'static str> {
    let addresses = text.to_socket_addrs().into_iter().flatten();
    addresses.min_by_key(SocketAddr::is_ipv6).ok_or("give a host and a port, such as 127.0.0.1:3000")
}

/// Serves until a signal comes, then finishes the calls in flight.
pub async fn serve(role: &str, service: Channel, address: SocketAddr, secret: Secret) -> Result<()> {
    if !address.ip().is_loopback() && !secret.is_set() {
        return Err(Error::invalid(format!("{role} would accept anyone who can reach {address}"))
            .hint("Give every role the same MDHIVE_CLUSTER_SECRET, or bind to 127.0.0.1."));
    }
    let unbound =
        |error| Error::invalid(format!("cannot listen on {address}: {error}")).hint("Choose another --bind.");
    let incoming = TcpIncoming::bind(address).map_err(unbound)?.with_nodelay(Some(true));
    tracing::info!("{role} listening on {}", incoming.local_addr().map_err(unbound)?);
    let guarded = tower::service_fn(move |request: Request| {
        let (service, admitted) = (service.clone(), secret.admits(&request));
        async move {
            let reply = if admitted { service.oneshot(request).await } else { Err(stranger()) };
            Ok::<_, Infallible>(reply.unwrap_or_else(Status::into_http))
        }
    });
    Server::builder()
        .serve_with_incoming_shutdown(guarded, incoming, shutdown_signal())
        .await
        .map_err(Error::internal)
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
