//! `mdhive token`.

use mdhive_proto::{Error, Result, Scope, now, pb};
use mdhive_runtime::{hash_token, token_id};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::values::{InTenant, Reach, ShownGrant, VaultNames, parse_time};
use super::{Admin, Command};
use crate::Offer;
use crate::reply::{time, time_if_set};

#[derive(Serialize, JsonSchema)]
pub struct Token {
    id: String,
    tenant: String,
    /// Null for a machine's token.
    user: Option<String>,
    label: String,
    /// The OAuth client that it is a connection of; null for a personal token.
    client: Option<String>,
    /// `active`, `expired` or `revoked`.
    state: &'static str,
    scopes: Vec<&'static str>,
    inbox_only: bool,
    #[serde(flatten)]
    offer: Offer,
    /// A user's token is also bound by the user's present grants.
    grants: Vec<ShownGrant>,
    created: String,
    expires: Option<String>,
    /// To the minute.
    last_used: Option<String>,
}

impl Admin<'_> {
    async fn show_tokens(&mut self, mut tokens: Vec<pb::Token>) -> Result<Vec<Token>> {
        tokens.sort_by(|one, other| one.tenant.cmp(&other.tenant));
        let mut shown = Vec::new();
        for tokens in tokens.chunk_by(|one, next| one.tenant == next.tenant) {
            self.enter(Some(&tokens[0].tenant)).await?;
            let names =
                VaultNames::of(self, &tokens.iter().flat_map(|token| &token.grants).collect::<Vec<_>>())
                    .await?;
            shown.extend(tokens.iter().cloned().map(|token| Token {
                state: match (token.revoked, (1..=now()).contains(&token.expires)) {
                    (0, false) => "active",
                    (0, true) => "expired",
                    _ => "revoked",
                },
                scopes: Scope::names(token.scopes),
                inbox_only: token.scopes & Scope::INBOX_ONLY != 0,
                offer: token.offer.into(),
                grants: names.show(&token.grants),
                created: time(token.created),
                expires: time_if_set(token.expires),
                last_used: time_if_set(token.last_used),
                user: Some(token.user).filter(|user| !user.is_empty()),
                client: Some(token.client).filter(|client| !client.is_empty()),
                id: token.id,
                tenant: token.tenant,
                label: token.label,
            }));
        }
        Ok(shown)
    }
}

/// Make a token, and print it this once
#[derive(clap::Args, Serialize, Deserialize, JsonSchema)]
pub struct CreateToken {
    #[command(flatten)]
    #[serde(flatten)]
    of: InTenant,
    /// Act as this user, and never beyond their grants
    #[arg(long, value_name = "U")]
    user: Option<String>,
    /// Such as kb:read,kb:search; all but kb:admin unless given
    #[arg(long, value_name = "LIST")]
    scopes: Option<String>,
    #[command(flatten)]
    #[serde(flatten)]
    reach: Reach,
    /// Change the vault only through kb_capture
    #[arg(long)]
    #[serde(default)]
    inbox_only: bool,
    #[command(flatten)]
    #[serde(flatten)]
    offer: Offer,
    /// Such as 30d, 12h, a date or an RFC 3339 time; never unless given
    #[arg(long, value_name = "WHEN")]
    expires: Option<String>,
    /// What it is for, shown in lists
    #[arg(long, value_name = "TEXT")]
    label: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct NewToken {
    /// The secret. Only its SHA-256 is kept.
    token: String,
    #[serde(flatten)]
    about: Token,
}

impl Command for CreateToken {
    const NAME: &str = "token create";
    const CHANGES: bool = true;
    type Output = NewToken;

    async fn run(self, admin: &mut Admin<'_>) -> Result<NewToken> {
        let tenant = admin.administer(&self.of).await?;
        if self.user.as_deref() == Some("") {
            return Err(Error::invalid("a user's name cannot be empty")
                .hint("Leave --user out for a machine's token."));
        }
        let scopes = self.scopes.as_deref().map_or(Ok(Scope::USUAL), Scope::parse_list)?;
        let wanted = pb::Token {
            tenant,
            user: self.user.unwrap_or_default(),
            label: self.label.unwrap_or_default(),
            scopes: if self.inbox_only { scopes & !Scope::Admin.bit() | Scope::INBOX_ONLY } else { scopes },
            expires: self.expires.as_deref().map_or(Ok(0), |when| parse_time(when, |span| span))?,
            offer: Some(self.offer.checked()?),
            grants: self.reach.grants(admin).await?,
            ..pb::Token::default()
        };
        let pb::NewToken { token, secret } =
            admin.services.auth().create_token(admin.request(wanted)).await?.into_inner();
        let about = admin.show_tokens(vec![token.unwrap_or_default()]).await?.swap_remove(0);
        admin.object.clone_from(&about.id);
        Ok(NewToken { token: secret, about })
    }
}

/// Revoke a token on every gateway within two seconds
#[derive(clap::Args, Serialize, Deserialize, JsonSchema)]
pub struct RevokeToken {
    /// The token's id, or the token itself
    #[arg(value_name = "ID|TOKEN")]
    id: String,
    #[command(flatten)]
    #[serde(flatten)]
    of: InTenant,
}

impl Command for RevokeToken {
    const NAME: &str = "token revoke";
    const CHANGES: bool = true;
    type Output = Token;

    /// Always an id, so that no secret goes further.
    fn object(&self) -> String {
        let given = self.id.trim();
        if given.len() == token_id(&[0; 32]).len() && (given.starts_with("pat-") || given.starts_with("oat-"))
        {
            given.to_owned()
        } else {
            token_id(&hash_token(given))
        }
    }

    async fn run(self, admin: &mut Admin<'_>) -> Result<Token> {
        admin.enter_or_all(self.of.tenant.as_deref()).await?;
        let token = admin
            .services
            .auth()
            .revoke_token(admin.request(pb::TokenRef { id: self.object() }))
            .await?
            .into_inner();
        Ok(admin.show_tokens(vec![token]).await?.swap_remove(0))
    }
}

/// List tokens and OAuth connections, without their secrets
#[derive(clap::Args, Serialize, Deserialize, JsonSchema)]
pub struct ListTokens {
    /// Only this tenant's
    #[arg(long, env = "MDHIVE_TENANT", value_name = "T")]
    tenant: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct Tokens {
    tokens: Vec<Token>,
}

impl Command for ListTokens {
    const NAME: &str = "token list";
    const CHANGES: bool = false;
    type Output = Tokens;

    async fn run(self, admin: &mut Admin<'_>) -> Result<Tokens> {
        let tenant = admin.enter_or_all(self.tenant.as_deref()).await?;
        let tokens = admin
            .services
            .auth()
            .list_tokens(admin.request(pb::TenantRef { tenant }))
            .await?
            .into_inner()
            .tokens;
        Ok(Tokens { tokens: admin.show_tokens(tokens).await? })
    }
}
