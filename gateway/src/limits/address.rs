//! Limits requests by the client's address, before they are authenticated.

use std::net::{IpAddr, Ipv6Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::ConnectInfo;
use axum::response::Response;
use ipnet::IpNet;
use mdhive_proto::Error;
use tower_governor::governor::GovernorConfigBuilder;
use tower_governor::key_extractor::KeyExtractor;
use tower_governor::{GovernorError, GovernorLayer};

use super::{Rate, too_many};

const SWEEP: Duration = Duration::from_secs(60);

/// Believes `X-Forwarded-For` only as far as these proxies wrote it.
#[derive(Clone)]
pub struct ClientAddress(pub Arc<[IpNet]>);

impl ClientAddress {
    pub fn of(&self, extensions: &http::Extensions, headers: &http::HeaderMap) -> Option<IpAddr> {
        let mut address = extensions.get::<ConnectInfo<SocketAddr>>()?.ip().to_canonical();
        let lists = headers.get_all("x-forwarded-for").iter().rev();
        let mut hops = lists.flat_map(|list| list.to_str().unwrap_or_default().rsplit(',')).map(str::trim);
        let parse =
            |hop: &str| hop.parse().or_else(|_| hop.parse().map(|with_port: SocketAddr| with_port.ip())).ok();
        while self.0.iter().any(|proxy| proxy.contains(&address))
            && let Some(earlier) = hops.next().and_then(parse)
        {
            address = earlier.to_canonical();
        }
        Some(address)
    }
}

impl KeyExtractor for ClientAddress {
    type Key = IpAddr;

    fn extract<T>(&self, request: &http::Request<T>) -> Result<IpAddr, GovernorError> {
        match self.of(request.extensions(), request.headers()).ok_or(GovernorError::UnableToExtractKey)? {
            // One subscriber has a whole /64.
            IpAddr::V6(address) => Ok(Ipv6Addr::from_bits(address.to_bits() >> 64 << 64).into()),
            address => Ok(address),
        }
    }
}

pub fn limited(
    routes: Router,
    rate: Rate,
    address: ClientAddress,
    refuse: impl Fn(Error) -> Response + Send + Sync + 'static,
) -> Router {
    let mut config = GovernorConfigBuilder::default().key_extractor(address);
    let Some(config) =
        config.period(Duration::from_micros(rate.interval_micros())).burst_size(rate.burst).finish()
    else {
        return routes;
    };
    let limiter = config.limiter().clone();
    tokio::spawn(async move {
        loop {
            tokio::time::sleep(SWEEP).await;
            limiter.retain_recent();
        }
    });
    routes.layer(GovernorLayer::new(config).error_handler(move |error| match error {
        GovernorError::TooManyRequests { wait_time, .. } => {
            refuse(too_many("this address is over the rate limit", wait_time + 1))
        }
        other => refuse(Error::internal(other)),
    }))
}
