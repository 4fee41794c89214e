//! The parameters that the authorization and token endpoints share.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use mdhive_proto::{Error, Result, Scope, pb};
use mdhive_runtime::hash_token;
use url::Url;

/// A query or a form. One that is empty counts as absent.
pub struct Parameters(Vec<(String, String)>);

pub fn sha256(text: &str) -> String {
    URL_SAFE_NO_PAD.encode(hash_token(text))
}

impl Parameters {
    pub fn parse(encoded: &[u8]) -> Self {
        let pairs = url::form_urlencoded::parse(encoded).into_owned();
        Self(pairs.filter(|(_, value)| !value.is_empty()).collect())
    }

    fn all(&self, name: &str) -> impl Iterator<Item = &str> {
        self.0.iter().filter(move |(own, _)| own == name).map(|(_, value)| value.as_str())
    }

    pub fn optional(&self, name: &str) -> Result<Option<&str>> {
        let mut values = self.all(name);
        match (values.next(), values.next()) {
            (Some(value), _) if value.contains('\0') => {
                Err(Error::oauth("invalid_request", format!("`{name}` holds a NUL")))
            }
            (first, None) => Ok(first),
            _ => Err(Error::oauth("invalid_request", format!("`{name}` is given more than once"))),
        }
    }

    pub fn required(&self, name: &str) -> Result<&str> {
        self.optional(name)?.ok_or_else(|| Error::oauth("invalid_request", format!("`{name}` is required")))
    }

    /// `None` if none of ours is named. Clients add others, such as `offline_access`, which change nothing.
    pub fn scopes(&self, most: u32) -> Result<Option<u32>> {
        let named = self
            .optional("scope")?
            .unwrap_or_default()
            .split([' ', ','])
            .filter(|name| name.starts_with("kb:"));
        let refused = || {
            Error::oauth(
                "invalid_scope",
                format!("the scopes that may be asked for here are: {}", Scope::names(most).join(" ")),
            )
        };
        let scopes = Scope::parse_list(&named.collect::<Vec<_>>().join(" "))
            .ok()
            .filter(|scopes| scopes & !most == 0)
            .ok_or_else(refused)?;
        Ok(Some(scopes).filter(|&scopes| scopes != 0))
    }

    /// Those of `most` that `resource` names, or all if it names none, or the server as a whole.
    pub fn audiences(&self, site: &pb::Site, most: &[String]) -> Result<Vec<String>> {
        let mut named = Vec::new();
        for resource in self.all("resource") {
            let url = Url::parse(resource).map(String::from).unwrap_or_default();
            let path = url.trim_end_matches('/').strip_prefix(&site.base);
            match path.map(|path| audience(site, path)).filter(|audience| most.contains(audience)) {
                _ if path == Some("") => return Ok(most.to_vec()),
                Some(audience) => named.push(audience),
                None => {
                    return Err(Error::oauth(
                        "invalid_target",
                        format!("`resource` must be the URL that the client connects to, at {}", site.base),
                    ));
                }
            }
        }
        Ok(most.iter().filter(|audience| named.is_empty() || named.contains(audience)).cloned().collect())
    }
}

fn audience(site: &pb::Site, path: &str) -> String {
    format!("{}{path}", if site.is_public { &site.base } else { "" })
}

/// Both of the endpoints that serve a tenant.
pub fn every_audience(site: &pb::Site) -> [String; 2] {
    [audience(site, "/mcp"), audience(site, &format!("/t/{}/mcp", site.tenant))]
}
