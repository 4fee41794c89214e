//! Other servers' tools, under their names and shapes.
//!
//! Invariant: an adapter reaches the vault through our own operations, as the caller, so scopes, grants, guards and history hold.

mod adapter;
mod mdnest;
mod pf;
mod solomd;

use std::path::Path;

use mdhive_proto::{Caller, Kind, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::registry::{Answer, Declared};
use crate::{Gateway, error_json, failure, tools};

/// Their numbers are stored.
#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Profile {
    Native,
    Solomd,
    Mdnest,
    Pf,
}

impl Profile {
    const ALL: [Self; 4] = [Self::Native, Self::Solomd, Self::Mdnest, Self::Pf];

    pub(crate) fn numbered(number: u32) -> Self {
        Self::ALL.get(number as usize).copied().unwrap_or(Self::Native)
    }

    pub(crate) fn of(caller: &Caller) -> Self {
        Self::numbered(caller.offer.unwrap_or_default().profile())
    }

    pub(crate) fn tools(self) -> &'static [Declared] {
        match self {
            Self::Native => &tools::ALL,
            Self::Solomd => &solomd::ALL,
            Self::Mdnest => &mdnest::ALL,
            Self::Pf => &pf::ALL,
        }
    }

    pub(crate) fn known_name(name: &str) -> Option<&'static str> {
        Self::ALL.into_iter().flat_map(Self::tools).map(|tool| tool.about.name).find(|own| *own == name)
    }

    pub(crate) fn vault_argument(self) -> &'static str {
        ["vault", "workspace", "namespace", "vault"][self as usize]
    }

    /// With no `structuredContent`.
    pub(crate) fn answers_in_text(self) -> bool {
        matches!(self, Self::Solomd | Self::Mdnest)
    }

    /// The MCP result or the JSON-RPC error, for a system that does not answer as we do.
    pub(crate) fn wrap(self, result: &Result<Answer>) -> Option<Result<Value, Value>> {
        let text = |text: &str, is_error: bool| {
            Ok(json!({"content": [{"type": "text", "text": text}], "isError": is_error}))
        };
        Some(match (self, result) {
            _ if !self.answers_in_text() => return None,
            (_, Ok(answer)) => {
                text(serde_json::from_str::<String>(&answer.json).as_deref().unwrap_or(&answer.json), false)
            }
            (Self::Mdnest, Err(error)) => {
                let status = if error.breaks_rule { 422 } else { failure::status(error).as_u16() };
                text(&format!("Error {status}: {}", json!({"error": error.to_string()})), true)
            }
            (_, Err(error)) => {
                let code = match error.kind() {
                    Kind::InvalidArgs | Kind::NotFound => -32602,
                    Kind::Conflict | Kind::ScopesDenied => -32600,
                    _ => -32603,
                };
                Err(json!({"code": code, "message": error.to_string(), "data": error_json(error)["data"]}))
            }
        })
    }
}

impl Gateway {
    /// Only whoever started the process is told where a folder is.
    fn root_of(&self, caller: &Caller, vault: &str) -> Option<&Path> {
        self.folders.iter().find(|(name, _)| caller.is_owner && name == vault).map(|(_, root)| root.as_path())
    }

    /// They may also name a vault by that place.
    pub(crate) fn vault_named(&self, caller: &Caller, name: &str) -> String {
        let real = Some(Path::new(name))
            .filter(|path| caller.is_owner && path.is_absolute())
            .and_then(|path| path.canonicalize().ok());
        self.folders
            .iter()
            .find(|(_, root)| Some(root) == real.as_ref())
            .map_or(name, |(name, _)| name)
            .to_owned()
    }
}
