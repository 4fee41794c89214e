//! From a token to who presents it, as they stand now.

use mdhive_proto::{Caller, Error, Kind, Result, now, pb};
use mdhive_sql::Tx;

use crate::{grants, secrets, tenants, tokens, users};

pub fn refused(why: &str) -> Error {
    Error::new(Kind::Unauthorized, why)
        .hint("Send a valid token as `Authorization: Bearer TOKEN`; `mdhive token create` makes one.")
}

/// Adds the tenant's limits, if it is in good standing.
pub fn admit(tx: &Tx, caller: Caller) -> Result<Caller> {
    let tenant = tenants::find(tx, &caller.tenant)?;
    let tenant = tenant.ok_or_else(|| {
        refused("the token's tenant does not exist").hint("Make it with `mdhive tenant create`.")
    })?;
    if tenant.suspended() {
        return Err(refused("the token's tenant is suspended").hint("Ask the operator of this server."));
    }
    Ok(Caller {
        limits: tenant.limits,
        offer: Some(caller.offer.unwrap_or_default().or(tenant.offer)),
        ..caller
    })
}

pub fn of_token(tx: &Tx, token: &pb::Token) -> Result<Caller> {
    if token.revoked != 0 {
        return Err(refused("the token has been revoked"));
    }
    if token.expires != 0 && token.expires <= now() {
        return Err(refused("the token has expired"));
    }
    let mut caller = Caller::owner(&token.tenant, &token.id, token.scopes);
    (caller.token, caller.expires, caller.grants) = (token.id.clone(), token.expires, token.grants.clone());
    caller.offer = token.offer;
    if !token.user.is_empty() {
        let user = users::get(tx, &token.tenant, &token.user)?;
        if user.disabled() {
            return Err(refused("the token's user is disabled").hint("Ask an administrator of your tenant."));
        }
        caller.grants = grants::intersection(&token.grants, &users::all_grants(tx, &user)?);
        caller.subject = user.name;
    }
    admit(tx, caller)
}

/// A personal token or an OAuth access token, with the record that it leads to.
pub fn of_hash(tx: &Tx, hash: &[u8]) -> Result<Option<(Caller, pb::Token)>> {
    let (token, access) = match tokens::find(tx, hash)? {
        Some(token) => (Some(token), None),
        None => match secrets::by_hash(tx, secrets::Kind::Access, hash)? {
            Some(access) => (tokens::by_id(tx, &access.owner)?, Some(access)),
            None => (None, None),
        },
    };
    let Some(mut token) = token else { return Ok(None) };
    if let Some(access) = &access {
        (token.expires, token.scopes) = (access.expires, token.scopes & access.authorization.scopes);
    }
    let caller = of_token(tx, &token).map_err(|error| error.of_caller(&token.tenant, &token.id))?;
    Ok(Some((
        Caller {
            audiences: access.map(|access| access.authorization.audiences).unwrap_or_default(),
            ..caller
        },
        token,
    )))
}
