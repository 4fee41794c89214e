//! `mdhive client`.

use mdhive_proto::{Error, Result, Scope, pb};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::values::{InTenant, Reach};
use super::{Admin, Command};
use crate::reply::time;

#[derive(Serialize, JsonSchema)]
pub struct Client {
    client_id: String,
    /// Only from `client add`, this once.
    #[serde(skip_serializing_if = "Option::is_none")]
    client_secret: Option<String>,
    name: String,
    /// `added`, `machine`, or `dynamic` if it registered itself.
    kind: &'static str,
    redirect_uris: Vec<String>,
    created: String,
}

impl From<pb::Client> for Client {
    fn from(client: pb::Client) -> Self {
        let kind = match (&client.machine, client.is_dynamic) {
            (Some(_), _) => "machine",
            (_, true) => "dynamic",
            _ => "added",
        };
        Self {
            client_id: client.id,
            client_secret: None,
            name: client.name,
            kind,
            redirect_uris: client.redirect_uris,
            created: time(client.created),
        }
    }
}

/// Register an OAuth client, and print its id and any secret
#[derive(clap::Args, Serialize, Deserialize, JsonSchema)]
pub struct AddClient {
    /// Shown to people when they are asked to allow it
    name: String,
    #[command(flatten)]
    #[serde(flatten)]
    of: InTenant,
    /// Where it takes codes. On loopback any port will do. May be repeated
    #[arg(long, value_name = "URI", required_unless_present = "machine")]
    #[serde(default)]
    redirect_uri: Vec<String>,
    /// Give it a secret, which it must then present
    #[arg(long)]
    #[serde(default)]
    confidential: bool,
    /// It acts for itself, by client credentials, within --scopes, --vault, --read and --write
    #[arg(long, conflicts_with = "redirect_uri")]
    #[serde(default)]
    machine: bool,
    /// Such as kb:read,kb:search; all but kb:admin unless given
    #[arg(long, value_name = "LIST")]
    scopes: Option<String>,
    #[command(flatten)]
    #[serde(flatten)]
    reach: Reach,
}

impl Command for AddClient {
    const NAME: &str = "client add";
    const CHANGES: bool = true;
    type Output = Client;

    async fn run(self, admin: &mut Admin<'_>) -> Result<Client> {
        let tenant = admin.administer(&self.of).await?;
        let scopes = self.scopes.as_deref().map_or(Ok(Scope::USUAL), Scope::parse_list)?;
        if !self.machine && (self.scopes.is_some() || !self.reach.is_empty()) {
            return Err(Error::invalid("scopes, vaults and folders are only for a --machine")
                .hint("Any other client gets what each person allows it."));
        }
        if scopes & !Scope::USUAL != 0 {
            return Err(
                Error::invalid("an OAuth client cannot have kb:admin").hint("Use `mdhive token create`.")
            );
        }
        let grants = self.reach.grants(admin).await?;
        let machine = self.machine.then(|| pb::Token { scopes, grants, ..Default::default() });
        let wanted = pb::Client {
            tenant,
            name: self.name,
            redirect_uris: self.redirect_uri,
            has_secret: self.confidential,
            machine,
            ..Default::default()
        };
        let pb::NewClient { client, secret } =
            admin.services.auth().add_client(admin.request(wanted)).await?.into_inner();
        let client = Client {
            client_secret: Some(secret).filter(|secret| !secret.is_empty()),
            ..client.unwrap_or_default().into()
        };
        admin.object.clone_from(&client.client_id);
        Ok(client)
    }
}

/// Remove a client, and revoke its tokens
#[derive(clap::Args, Serialize, Deserialize, JsonSchema)]
pub struct RemoveClient {
    id: String,
    #[command(flatten)]
    #[serde(flatten)]
    of: InTenant,
}

impl Command for RemoveClient {
    const NAME: &str = "client remove";
    const CHANGES: bool = true;
    type Output = Client;

    async fn run(self, admin: &mut Admin<'_>) -> Result<Client> {
        let tenant = admin.administer(&self.of).await?;
        admin.object.clone_from(&self.id);
        let client = pb::Client { tenant, id: self.id, ..Default::default() };
        Ok(admin.services.auth().remove_client(admin.request(client)).await?.into_inner().into())
    }
}

/// List a tenant's clients, and the origins that they may be sent to
#[derive(clap::Args, Serialize, Deserialize, JsonSchema)]
pub struct ListClients {
    #[command(flatten)]
    #[serde(flatten)]
    of: InTenant,
}

#[derive(Serialize, JsonSchema)]
pub struct Clients {
    clients: Vec<Client>,
    /// Empty for any.
    allowed_origins: Vec<String>,
}

impl Command for ListClients {
    const NAME: &str = "client list";
    const CHANGES: bool = false;
    type Output = Clients;

    async fn run(self, admin: &mut Admin<'_>) -> Result<Clients> {
        let tenant = admin.administer(&self.of).await?;
        let clients = admin
            .services
            .auth()
            .list_clients(admin.request(pb::TenantRef { tenant: tenant.clone() }))
            .await?
            .into_inner()
            .clients;
        let settings = admin.sign_in(pb::SignIn { tenant, ..Default::default() }).await?;
        Ok(Clients {
            clients: clients.into_iter().map(Client::from).collect(),
            allowed_origins: settings.redirects.unwrap_or_default().origins,
        })
    }
}

/// Send codes only to loopback and to these origins, in place of those allowed so far
#[derive(clap::Args, Serialize, Deserialize, JsonSchema)]
pub struct AllowOrigins {
    /// Such as https://claude.ai or cursor://anysphere.cursor-mcp
    #[arg(required_unless_present = "any")]
    #[serde(default)]
    origins: Vec<String>,
    /// Allow any origin again
    #[arg(long, conflicts_with = "origins")]
    #[serde(default)]
    any: bool,
    #[command(flatten)]
    #[serde(flatten)]
    of: InTenant,
}

#[derive(Serialize, JsonSchema)]
pub struct Allowed {
    /// With commas between them, or `any`.
    allowed_origins: String,
}

impl Command for AllowOrigins {
    const NAME: &str = "client allow";
    const CHANGES: bool = true;
    type Output = Allowed;

    async fn run(self, admin: &mut Admin<'_>) -> Result<Allowed> {
        let tenant = admin.administer(&self.of).await?;
        if self.any != self.origins.is_empty() {
            return Err(Error::invalid("give either some origins or `any`"));
        }
        let change =
            pb::SignIn { tenant, provider: None, redirects: Some(pb::Origins { origins: self.origins }) };
        let origins = admin.sign_in(change).await?.redirects.unwrap_or_default().origins;
        admin.object = if self.any { "any".to_owned() } else { origins.join(",") };
        Ok(Allowed { allowed_origins: admin.object.clone() })
    }
}
