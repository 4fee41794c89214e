//! What a tool works with: the services, the call, and the vault that it is about.

use std::sync::Arc;

use mdhive_proto::{Error, Result, pb};
use mdhive_runtime::Call;

use crate::identity::Identity;
use crate::{Gateway, Services};

pub const MAX_VAULTS_LISTED: u32 = 200;

pub struct Context<'a> {
    pub gateway: &'a Gateway,
    pub services: &'a Services,
    pub call: &'a Call,
    /// Its id is 0 for a tool that works without a vault, when none is meant.
    pub vault: Arc<pb::Vault>,
    pub consent: Consent,
    /// The name that the tool was called by.
    pub tool: &'static str,
    /// What a batch has read between its writes, by step.
    pub reads: parking_lot::Mutex<std::collections::HashMap<usize, serde_json::Value>>,
    /// An MCP content block that goes out beside the result.
    pub attached: parking_lot::Mutex<Option<serde_json::Value>>,
}

/// What the person at the client has said. It comes from the client itself, never from a tool's arguments.
pub enum Consent {
    Unavailable,
    CanAsk,
    /// To the question with this state.
    Given(String),
    Refused,
}

impl<'a> Context<'a> {
    pub fn new(gateway: &'a Gateway, call: &'a Call, vault: Arc<pb::Vault>, consent: Consent) -> Self {
        Self {
            gateway,
            services: &gateway.services,
            call,
            vault,
            consent,
            tool: "",
            reads: Default::default(),
            attached: Default::default(),
        }
    }

    pub fn request<T>(&self, message: T) -> tonic::Request<T> {
        self.call.request(message)
    }

    /// Empty if the vault has no such file.
    pub async fn setting(&self, path: &str) -> Result<String> {
        let file = self
            .services
            .store()
            .setting(self.request(pb::PathRef { vault: self.vault.id, path: path.to_owned() }))
            .await?;
        Ok(mdhive_markdown::decode(&file.get_ref().body).text.into_owned())
    }

    pub fn vault_ref(&self) -> tonic::Request<pb::VaultRef> {
        self.request(pb::VaultRef { vault: self.vault.id })
    }
}

pub async fn list_vaults(services: &Services, call: &Call, name: &str, limit: u32) -> Result<Vec<pb::Vault>> {
    let request = pb::ListVaultsRequest { name: name.to_owned(), limit, for_admin: false };
    Ok(services.store().list_vaults(call.request(request)).await?.into_inner().vaults)
}

/// The vault with this name. Without one: a process's first folder, or the caller's only vault.
pub async fn find_vault(
    services: &Services,
    identity: &Identity,
    call: &Call,
    name: Option<String>,
) -> Result<Arc<pb::Vault>> {
    if let Some(known) = identity.vaults.lock().get(&name) {
        return Ok(known.clone());
    }
    let mut found = list_vaults(services, call, name.as_deref().unwrap_or(""), 2).await?;
    if found.len() == 1 || found.first().is_some_and(|first| first.is_folder) {
        let vault = Arc::new(found.swap_remove(0));
        identity.vaults.lock().insert(name, vault.clone());
        return Ok(vault);
    }
    let names = list_vaults(services, call, "", MAX_VAULTS_LISTED).await?.into_iter().map(|vault| vault.name);
    let error = match (&name, found.is_empty()) {
        (Some(name), _) => Error::not_found(format!("no vault is named {name}")),
        (None, true) => Error::not_found("the caller has no vault"),
        (None, false) => Error::invalid("`vault` is needed, because the caller has several"),
    };
    Err(error
        .hint("For a folder, start mdhive with --vault DIR. On a hosted server, ask for a grant to a vault.")
        .candidates("Pass `vault` as one of", names))
}
