//! `mdhive sso`.

use mdhive_proto::{Error, Result, pb};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::values::{InTenant, PublicUrl};
use super::{Admin, Command};

#[derive(Serialize, JsonSchema)]
pub struct Provider {
    /// Null if the tenant has no provider.
    issuer: Option<String>,
    client_id: String,
    scopes: Vec<String>,
    name_claim: String,
    groups_claim: String,
    /// To register with the provider.
    redirect_uri: String,
}

impl Admin<'_> {
    pub(super) async fn sign_in(&self, change: pb::SignIn) -> Result<pb::SignIn> {
        Ok(self.services.auth().update_sign_in(self.request(change)).await?.into_inner())
    }

    async fn provider(
        &self,
        tenant: String,
        change: Option<pb::Provider>,
        url: &PublicUrl,
    ) -> Result<Provider> {
        let redirect_uri = format!("{}/oauth/callback", url.issuer(self, &tenant));
        let settings = self.sign_in(pb::SignIn { tenant, provider: change, redirects: None }).await?;
        let pb::Provider { issuer, client_id, scopes, name_claim, groups_claim, .. } =
            settings.provider.unwrap_or_default();
        Ok(Provider {
            issuer: Some(issuer).filter(|issuer| !issuer.is_empty()),
            client_id,
            scopes,
            name_claim,
            groups_claim,
            redirect_uri,
        })
    }
}

fn read_secret(file: &str) -> std::io::Result<String> {
    Ok(std::fs::read_to_string(file)?.trim_start_matches('\u{feff}').trim().to_owned())
}

/// Set the tenant's provider, and print the redirect URI to register with it
#[derive(clap::Args, Serialize, Deserialize, JsonSchema)]
pub struct SetProvider {
    #[command(flatten)]
    #[serde(flatten)]
    of: InTenant,
    /// Exactly as its discovery document has it
    #[arg(long, value_name = "URL")]
    issuer: String,
    /// mdhive's id at the provider
    #[arg(long, value_name = "ID")]
    client_id: String,
    /// mdhive's secret at the provider, if it has one; kept while the issuer and id stay
    #[arg(long = "client-secret-file", value_name = "FILE", value_parser = read_secret)]
    client_secret: Option<String>,
    /// To ask the provider for [default: openid,email,profile]
    #[arg(long, value_name = "LIST")]
    scopes: Option<String>,
    /// The claim that names a user [default: email]
    #[arg(long, value_name = "CLAIM")]
    name_claim: Option<String>,
    /// The claim that lists a user's groups [default: groups]
    #[arg(long, value_name = "CLAIM")]
    groups_claim: Option<String>,
    #[command(flatten)]
    #[serde(flatten)]
    url: PublicUrl,
}

impl Command for SetProvider {
    const NAME: &str = "sso set";
    const CHANGES: bool = true;
    type Output = Provider;

    async fn run(self, admin: &mut Admin<'_>) -> Result<Provider> {
        let tenant = admin.administer(&self.of).await?;
        if self.issuer.trim().is_empty() || self.client_id.trim().is_empty() {
            return Err(Error::invalid("the issuer and the client id cannot be empty")
                .hint("`mdhive sso remove` takes a provider away."));
        }
        let scopes = self
            .scopes
            .as_deref()
            .unwrap_or("openid,email,profile")
            .split([',', ' '])
            .filter(|scope| !scope.is_empty());
        let provider = pb::Provider {
            issuer: self.issuer.trim().to_owned(),
            client_id: self.client_id.trim().to_owned(),
            client_secret: self.client_secret.unwrap_or_default(),
            scopes: scopes.map(str::to_owned).collect(),
            name_claim: self.name_claim.unwrap_or("email".to_owned()),
            groups_claim: self.groups_claim.unwrap_or("groups".to_owned()),
        };
        admin.object.clone_from(&provider.issuer);
        admin.provider(tenant, Some(provider), &self.url).await
    }
}

/// Show the tenant's provider, and the redirect URI to register with it
#[derive(clap::Args, Serialize, Deserialize, JsonSchema)]
pub struct ShowProvider {
    #[command(flatten)]
    #[serde(flatten)]
    of: InTenant,
    #[command(flatten)]
    #[serde(flatten)]
    url: PublicUrl,
}

impl Command for ShowProvider {
    const NAME: &str = "sso show";
    const CHANGES: bool = false;
    type Output = Provider;

    async fn run(self, admin: &mut Admin<'_>) -> Result<Provider> {
        let tenant = admin.administer(&self.of).await?;
        admin.provider(tenant, None, &self.url).await
    }
}

/// Take the provider away, and sign out those who came through it
#[derive(clap::Args, Serialize, Deserialize, JsonSchema)]
pub struct RemoveProvider {
    #[command(flatten)]
    #[serde(flatten)]
    of: InTenant,
    #[command(flatten)]
    #[serde(flatten)]
    url: PublicUrl,
}

impl Command for RemoveProvider {
    const NAME: &str = "sso remove";
    const CHANGES: bool = true;
    type Output = Provider;

    async fn run(self, admin: &mut Admin<'_>) -> Result<Provider> {
        let tenant = admin.administer(&self.of).await?;
        admin.provider(tenant, Some(pb::Provider::default()), &self.url).await
    }
}
