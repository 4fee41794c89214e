//! How a tenant's people sign in, and where their codes may be sent.

use mdhive_proto::{Error, Result, pb};
use mdhive_sql::{Tx, params};
use prost::Message;
use url::Url;

use crate::oauth::redirects;
use crate::schema::record;
use crate::{secrets, tenants, tokens, users};

pub fn get(tx: &Tx, tenant: &str) -> Result<pb::SignIn> {
    Ok(tx.first("SELECT record FROM sign_in WHERE tenant = ?1", params![tenant], record)?.unwrap_or_default())
}

pub fn update(tx: &Tx, change: pb::SignIn) -> Result<pb::SignIn> {
    let mut settings =
        pb::SignIn { tenant: tenants::get(tx, &change.tenant)?.name, ..get(tx, &change.tenant)? };
    let changes = change.provider.is_some() || change.redirects.is_some();
    if let Some(mut provider) = change.provider {
        if !provider.issuer.is_empty()
            && !Url::parse(&provider.issuer).is_ok_and(|url| redirects::is_secure_web(&url))
        {
            return Err(Error::invalid("a provider's issuer is an https URL")
                .hint("Copy the `issuer` of its discovery document."));
        }
        match settings.provider.take() {
            Some(old) if old.issuer != provider.issuer => forget_provider(tx, &settings.tenant)?,
            Some(old) if old.client_id == provider.client_id && provider.client_secret.is_empty() => {
                provider.client_secret = old.client_secret
            }
            _ => {}
        }
        settings.provider = Some(provider).filter(|provider| !provider.issuer.is_empty());
    }
    if let Some(pb::Origins { origins }) = change.redirects {
        let origins =
            origins.iter().map(|origin| redirects::checked_origin(origin)).collect::<Result<_>>()?;
        settings.redirects = Some(pb::Origins { origins });
    }
    if changes {
        let sql = "INSERT INTO sign_in (tenant, record) VALUES (?1, ?2) ON CONFLICT (tenant) DO UPDATE SET record = ?2";
        tx.execute(sql, params![&settings.tenant, &settings.encode_to_vec()[..]])?;
    }
    settings.provider.iter_mut().for_each(|provider| provider.client_secret.clear());
    Ok(settings)
}

/// Those whom the old provider vouched for are signed out and lose its groups. The next one finds them by name.
fn forget_provider(tx: &Tx, tenant: &str) -> Result<()> {
    let linked: Vec<String> = tx.all(
        "SELECT name FROM logins WHERE tenant = ?1 AND subject IS NOT NULL",
        params![tenant],
        |row| row.get(0),
    )?;
    tokens::revoke_all(tx, tenant, |token| !token.client.is_empty() && linked.contains(&token.user))?;
    for name in &linked {
        secrets::delete_of_user(tx, tenant, name)?;
        users::save(tx, &pb::User { groups: Vec::new(), ..users::get(tx, tenant, name)? })?;
    }
    tx.execute("UPDATE logins SET subject = NULL WHERE tenant = ?1", params![tenant]).map(drop)
}
