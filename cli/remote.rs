//! What the commands that call a running server share.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, bail};

pub fn agent(url: &str) -> Result<ureq::Agent> {
    if !url.starts_with("http://") && !url.starts_with("https://") {
        bail!("the URL must start with http:// or https://");
    }
    let config = ureq::Agent::config_builder()
        .http_status_as_error(false)
        .max_redirects(0)
        .timeout_connect(Some(Duration::from_secs(10)));
    Ok(config.user_agent(concat!("mdhive/", env!("CARGO_PKG_VERSION"))).build().into())
}

pub fn token(file: Option<&Path>) -> Result<Option<String>> {
    let from_file = file
        .map(|file| std::fs::read_to_string(file).with_context(|| format!("cannot read {}", file.display())));
    let text = from_file.transpose()?.or_else(crate::flags::token_from_environment).unwrap_or_default();
    Ok(mdhive_runtime::first_token(&text).map(str::to_owned))
}
