//! MCP over stdio and HTTP: authenticate, limit, check the scope, and fan a tool call out to the services.
//!
//! `registry` holds what each tool in `tools` declares, `edit` is the one way that a tool writes,
//! and [`admin`] declares the operator's commands. This crate knows no SQL and no service's code.

pub mod admin;
mod audit;
mod context;
mod daily;
mod diagnosis;
mod edit;
mod failure;
mod handle;
pub mod http;
mod identity;
mod limits;
mod mcp;
mod paths;
mod profiles;
mod registry;
mod reply;
mod services;
mod tokens;
mod tools;

use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use jiff::tz::TimeZone;
use mdhive_proto::{Error, Result};
use mdhive_runtime::SuppliedTokens;

pub use failure::{error_from_json, error_json};
pub use limits::LimitOptions;
pub use mcp::serve_stdio;
pub use profiles::Profile;
pub use registry::{Offer, reference};
pub use services::Services;
pub use tools::export::Format;

pub struct Options {
    /// The tenant of callers that need no token.
    pub tenant: String,
    pub read_only: bool,
    pub offer: Offer,
    /// The name and place of each folder that this process serves.
    pub folders: Vec<(String, PathBuf)>,
    /// On stdio the client acts as this token. An unknown one is refused, unless there are no tokens at all.
    pub stdio_token: Option<String>,
    pub limits: LimitOptions,
    /// A tool call that takes longer is logged.
    pub slow_call: Duration,
    /// An IANA name, which decides what day it is; the system's if `None`.
    pub time_zone: Option<String>,
    pub tokens: SuppliedTokens,
}

pub struct Gateway {
    services: Services,
    identities: identity::Identities,
    limits: limits::Limits,
    audit: audit::Audit,
    edit_turns: edit::Turns,
    folders: Vec<(String, PathBuf)>,
    slow_call: Duration,
    time_zone: TimeZone,
    stopping: AtomicBool,
    /// Where people reach the console, if HTTP is served and that is known.
    base_url: OnceLock<Option<String>>,
}

impl Gateway {
    pub fn new(services: Services, options: Options) -> Result<Arc<Self>> {
        let unknown =
            |_| Error::invalid("--time-zone is not a known zone").hint("Give a name such as Europe/Oslo.");
        Ok(Arc::new(Self {
            time_zone: options
                .time_zone
                .as_deref()
                .map_or_else(|| Ok(TimeZone::try_system().unwrap_or(TimeZone::UTC)), TimeZone::get)
                .map_err(unknown)?,
            identities: identity::Identities::new(
                &services,
                options.tenant,
                options.tokens,
                options.read_only,
                options.offer.checked()?,
                options.stdio_token.as_deref(),
            ),
            limits: limits::Limits::new(options.limits)?,
            audit: audit::Audit::new(&services),
            edit_turns: edit::Turns::default(),
            folders: options.folders,
            slow_call: options.slow_call,
            stopping: AtomicBool::new(false),
            base_url: OnceLock::new(),
            services,
        }))
    }

    /// Whether anyone could authenticate.
    pub async fn has_tokens(&self) -> Result<bool> {
        self.identities.any_token().await
    }

    /// Ends subscriptions, which a graceful stop would otherwise wait for.
    fn stop(&self) {
        self.stopping.store(true, Ordering::Relaxed);
    }

    fn is_stopping(&self) -> bool {
        self.stopping.load(Ordering::Relaxed)
    }

    /// Writes out what is still queued for the audit log.
    pub async fn finish(&self) {
        self.audit.flush().await;
    }
}
