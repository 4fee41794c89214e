//! How the roles of one cluster know each other: a shared secret, mutual TLS, or both.

use std::path::Path;

use http::{HeaderMap, HeaderValue};
use mdhive_proto::{Error, Result};
use subtle::ConstantTimeEq;
use tonic::transport::{Certificate, ClientTlsConfig, Identity, ServerTlsConfig};

const SECRET_HEADER: &str = "mdhive-cluster-secret";

#[derive(Clone)]
pub struct Credentials {
    /// All are presented and any is accepted, so replicas with the old and the new one work together.
    secrets: Vec<HeaderValue>,
    tls: Option<(Identity, Certificate)>,
}

impl Credentials {
    /// `tls` is this role's certificate, its key, and the authority that signs every role's.
    pub fn new(secrets: impl IntoIterator<Item = String>, tls: Option<[&Path; 3]>) -> Result<Self> {
        let as_header = |secret: String| {
            let mut value = HeaderValue::from_str(secret.trim())
                .map_err(|_| Error::invalid("the cluster secret must be printable ASCII"))?;
            value.set_sensitive(true);
            Ok(value)
        };
        let secrets = secrets
            .into_iter()
            .filter(|secret| !secret.trim().is_empty())
            .map(as_header)
            .collect::<Result<_>>()?;
        let read = |path: &Path| {
            std::fs::read(path)
                .map_err(|error| Error::invalid(format!("cannot read {}: {error}", path.display())))
        };
        let load = |[certificate, key, authority]: [&Path; 3]| -> Result<_> {
            Ok((Identity::from_pem(read(certificate)?, read(key)?), Certificate::from_pem(read(authority)?)))
        };
        Ok(Self { secrets, tls: tls.map(load).transpose()? })
    }

    pub(crate) fn are_set(&self) -> bool {
        !self.secrets.is_empty() || self.tls.is_some()
    }

    pub(crate) fn present(&self, headers: &mut HeaderMap) {
        headers.extend(
            self.secrets.iter().map(|secret| (http::HeaderName::from_static(SECRET_HEADER), secret.clone())),
        );
    }

    pub(crate) fn admit(&self, headers: &HeaderMap) -> bool {
        let is_ours = |presented: &HeaderValue| {
            self.secrets.iter().any(|own| own.as_bytes().ct_eq(presented.as_bytes()).into())
        };
        self.secrets.is_empty() || headers.get_all(SECRET_HEADER).iter().take(2).any(is_ours)
    }

    pub(crate) fn server_tls(&self) -> Option<ServerTlsConfig> {
        self.tls
            .clone()
            .map(|(identity, authority)| ServerTlsConfig::new().identity(identity).client_ca_root(authority))
    }

    /// The peer's certificate must name `host`, as it was written in the list of addresses.
    pub(crate) fn client_tls(&self, host: &str) -> Option<ClientTlsConfig> {
        self.tls.clone().map(|(identity, authority)| {
            ClientTlsConfig::new().identity(identity).ca_certificate(authority).domain_name(host)
        })
    }
}
