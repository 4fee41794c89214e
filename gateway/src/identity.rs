//! Turns a token into a caller, through a cache that is never trusted for long.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use mdhive_proto::{Caller, Error, Kind, Result, Scope, now, pb};
use mdhive_runtime::{Call, SuppliedTokens, TokenHash, hash_token};
use parking_lot::Mutex;

use crate::{Profile, Services};

/// A revocation reaches every gateway this soon.
pub const FRESH: Duration = Duration::from_secs(1);
/// A gateway that cannot reach the auth service goes on this long, then refuses.
const CUT_OFF: Duration = Duration::from_secs(10);
const REFRESH_TIMEOUT: Duration = Duration::from_millis(500);
const MAX_CACHED: usize = 20_000;
const MAX_CLIENT_NAME: usize = 80;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Proof {
    Token(TokenHash),
    /// Whoever started the process, with these scopes.
    Local(u32),
    /// The same with every scope, unless the token that they were given has less.
    Stdio(TokenHash),
}

/// A caller as the auth service last described them.
pub struct Identity {
    pub caller: Arc<Caller>,
    /// Where an OAuth token is good; empty for any other.
    pub audiences: Vec<String>,
    proof: Proof,
    checked: Instant,
    /// The vault that each `vault` argument meant. It is asked again with the identity.
    pub vaults: Mutex<HashMap<Option<String>, Arc<pb::Vault>>>,
}

impl Identity {
    pub fn call(&self, client: &str) -> Call {
        let client = client[..client.floor_char_boundary(MAX_CLIENT_NAME)].replace(char::is_control, " ");
        Call::new(Arc::new(Caller { client, ..Caller::clone(&self.caller) }))
    }
}

pub struct Identities {
    services: Services,
    tenant: String,
    supplied: SuppliedTokens,
    read_only: bool,
    offer: pb::Offer,
    stdio: Proof,
    cache: Mutex<HashMap<Proof, Arc<Identity>>>,
}

impl Identities {
    pub fn new(
        services: &Services,
        tenant: String,
        supplied: SuppliedTokens,
        read_only: bool,
        offer: pb::Offer,
        stdio_token: Option<&str>,
    ) -> Self {
        let stdio =
            stdio_token.map_or(Proof::Local(Scope::EVERY), |token| Proof::Stdio(hash_token(token.trim())));
        Self {
            services: services.clone(),
            tenant,
            supplied,
            read_only,
            offer,
            stdio,
            cache: Mutex::default(),
        }
    }

    pub async fn any_token(&self) -> Result<bool> {
        Ok(self.supplied.any() || self.auth_has_tokens().await?)
    }

    async fn auth_has_tokens(&self) -> Result<bool> {
        Ok(self.services.auth().has_tokens(Call::system().request(pb::Empty {})).await?.get_ref().any)
    }

    pub fn own_tenant(&self) -> &str {
        &self.tenant
    }

    pub fn read_only(&self) -> bool {
        self.read_only
    }

    pub fn has_seen(&self, token: &str) -> bool {
        self.cache.lock().contains_key(&Proof::Token(hash_token(token)))
    }

    pub async fn of_token(&self, token: &str) -> Result<Arc<Identity>> {
        self.of_hash(hash_token(token)).await
    }

    pub async fn of_hash(&self, hash: TokenHash) -> Result<Arc<Identity>> {
        self.identify(Proof::Token(hash)).await
    }

    pub async fn local(&self, scopes: u32) -> Result<Arc<Identity>> {
        self.identify(Proof::Local(scopes)).await
    }

    pub async fn stdio(&self) -> Result<Arc<Identity>> {
        self.identify(self.stdio).await
    }

    pub fn profile(&self) -> Profile {
        Profile::numbered(self.offer.profile())
    }

    /// The same caller as they stand now.
    pub async fn again(&self, identity: &Identity) -> Result<Arc<Identity>> {
        self.identify(identity.proof).await
    }

    async fn identify(&self, proof: Proof) -> Result<Arc<Identity>> {
        let usable = |known: &Arc<Identity>| {
            known.checked.elapsed() < CUT_OFF && !(1..=now()).contains(&known.caller.expires)
        };
        let known = self.cache.lock().get(&proof).cloned().filter(usable);
        if let Some(known) = known.as_ref().filter(|known| known.checked.elapsed() < FRESH) {
            return Ok(known.clone());
        }
        match (self.ask(proof, known.is_some()).await, known) {
            (Ok(identity), _) => {
                let mut cache = self.cache.lock();
                if cache.len() >= MAX_CACHED {
                    cache.retain(|_, identity| identity.checked.elapsed() < FRESH);
                }
                cache.insert(proof, identity.clone());
                Ok(identity)
            }
            (Err(error), Some(known)) if error.kind() == Kind::External => Ok(known),
            (Err(error), _) => {
                self.cache.lock().remove(&proof);
                Err(error)
            }
        }
    }

    async fn ask(&self, proof: Proof, has_fallback: bool) -> Result<Arc<Identity>> {
        // The answer is as old as the question.
        let checked = Instant::now();
        let credential = match proof {
            Proof::Token(hash) => {
                pb::Credential { hash: hash.to_vec().into(), supplied: self.supplied.find(&hash) }
            }
            Proof::Stdio(hash) => {
                let owner = Some(pb::Supplied { tenant: self.tenant.clone(), scopes: Scope::EVERY });
                let supplied = match self.supplied.find_in_files(&hash) {
                    Some(listed) if listed.scopes == Scope::USUAL => owner,
                    // With none to mistake it for, a token cannot be meant to narrow anything.
                    None if !self.supplied.has_file() && !self.auth_has_tokens().await? => owner,
                    listed => listed,
                };
                pb::Credential { hash: hash.to_vec().into(), supplied }
            }
            Proof::Local(scopes) => pb::Credential {
                supplied: Some(pb::Supplied { tenant: self.tenant.clone(), scopes }),
                ..pb::Credential::default()
            },
        };
        let call = if has_fallback { Call::system().with_timeout(REFRESH_TIMEOUT) } else { Call::system() };
        let mut caller = self
            .services
            .auth()
            .authenticate(call.request(credential))
            .await
            .map_err(Error::from)?
            .into_inner();
        caller.offer = Some(caller.offer.unwrap_or_default().or(Some(self.offer)));
        if !matches!(proof, Proof::Token(_))
            && caller.scopes == Scope::EVERY
            && caller.tenant == self.tenant
            && caller.grants == [pb::Grant::everything()]
        {
            (caller.is_owner, caller.subject) = (true, "local".to_owned());
        }
        if self.read_only {
            caller.scopes &= !Scope::CHANGING;
        }
        Ok(Arc::new(Identity {
            audiences: std::mem::take(&mut caller.audiences),
            caller: Arc::new(caller),
            proof,
            checked,
            vaults: Mutex::default(),
        }))
    }
}
