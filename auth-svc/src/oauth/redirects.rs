//! Where a code may be sent.

use mdhive_proto::{Error, Result};
use url::Url;

const MAX_URI: usize = 1000;
/// A browser does something else with these than hand them to an app.
const NOT_APPS: [&str; 12] = [
    "about",
    "blob",
    "data",
    "file",
    "filesystem",
    "ftp",
    "http",
    "intent",
    "javascript",
    "vbscript",
    "ws",
    "wss",
];

/// A URI that held one of these would put its own value before ours, such as another issuer.
const ANSWERED: [&str; 5] = ["code", "error", "error_description", "iss", "state"];

pub fn is_loopback(host: &str) -> bool {
    ["localhost", "127.0.0.1", "[::1]"].contains(&host)
}

pub fn is_on_this_machine(url: &Url) -> bool {
    matches!(url.scheme(), "http" | "https") && url.host_str().is_some_and(is_loopback)
}

pub fn is_secure_web(url: &Url) -> bool {
    url.scheme() == "https" || is_on_this_machine(url)
}

/// HTTPS, loopback, or an app's own scheme.
pub fn parse(uri: &str) -> Option<Url> {
    let url = Url::parse(uri).ok().filter(|_| {
        uri.len() <= MAX_URI && !uri.contains(|c: char| c.is_whitespace() || c.is_control() || c == '\\')
    })?;
    // Such as `microsoft-edge:http://…`, which is a site's URL behind an app's name.
    let is_plain = !url.cannot_be_a_base()
        && url.fragment().is_none()
        && url.username().is_empty()
        && url.password().is_none()
        && !url.query_pairs().any(|(name, _)| ANSWERED.contains(&&*name));
    (is_plain
        && (is_secure_web(&url) || !(NOT_APPS.contains(&url.scheme()) || url.scheme() == "view-source")))
        .then_some(url)
}

pub fn check(uri: &str) -> Result<()> {
    parse(uri).map(drop).ok_or_else(|| {
        Error::oauth("invalid_redirect_uri", format!("{uri:?} cannot be a redirect URI"))
            .hint("Use https, http on localhost or 127.0.0.1, or an app's own scheme, with no fragment and no `code`, `state`, `iss` or `error`.")
    })
}

/// Exactly, but for the port on loopback, which a native app cannot know beforehand.
pub fn matches(registered: &str, asked: &str) -> bool {
    let without_port = |uri: &str| {
        let url = parse(uri).filter(is_on_this_machine)?;
        let start = format!("{}://{}", url.scheme(), url.host_str()?);
        let rest =
            uri.strip_prefix(&start)?.trim_prefix(':').trim_start_matches(|c: char| c.is_ascii_digit());
        Some(format!("{start}/{}", rest.trim_prefix('/')))
    };
    registered == asked || without_port(registered).is_some_and(|own| Some(own) == without_port(asked))
}

/// For an app's own scheme too, which has no origin by the web's rules.
fn origin(url: &Url) -> String {
    format!("{}://{}", url.scheme(), url.authority())
}

pub fn checked_origin(typed: &str) -> Result<String> {
    let url = parse(typed.trim()).filter(|url| matches!(url.path(), "" | "/") && url.query().is_none());
    url.as_ref().map(origin).ok_or_else(|| {
        Error::invalid(format!("{typed:?} is not an origin"))
            .hint("Give a scheme and host with no path, such as https://claude.ai.")
    })
}

/// An empty list allows any. Loopback is the person's own machine, and is always allowed.
pub fn is_allowed(url: &Url, origins: &[String]) -> bool {
    origins.is_empty() || is_on_this_machine(url) || origins.contains(&origin(url))
}
