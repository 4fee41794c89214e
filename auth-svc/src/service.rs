//! The `Auth` gRPC service.

use mdhive_proto::{Caller, Error, Kind, Result, now, pb};
use mdhive_runtime::{Reply, SuppliedTokens, answer, blocking, token_id};
use mdhive_sql::{Db, Tx};
use tonic::Request;

use crate::{grants, tenants, tokens, users};

/// A token's last use is kept to this precision, since each update is a sync.
const USE_PRECISION_MILLIS: i64 = 60_000;

pub struct Auth {
    pub db: Db,
    pub supplied: SuppliedTokens,
}

fn refused(why: &str) -> Error {
    Error::new(Kind::Unauthorized, why)
        .hint("Send a valid token as `Authorization: Bearer TOKEN`; `mdhive token create` makes one.")
}

/// Adds the tenant's limits, if it is in good standing.
fn admit(tx: &Tx, caller: Caller) -> Result<Caller> {
    let tenant = tenants::find(tx, &caller.tenant)?;
    let tenant = tenant.ok_or_else(|| {
        refused("the token's tenant does not exist").hint("Make it with `mdhive tenant create`.")
    })?;
    if tenant.suspended() {
        return Err(refused("the token's tenant is suspended").hint("Ask the operator of this server."));
    }
    Ok(Caller { limits: tenant.limits, ..caller })
}

fn caller_of(tx: &Tx, token: &pb::Token) -> Result<Caller> {
    if token.revoked != 0 {
        return Err(refused("the token has been revoked"));
    }
    if token.expires != 0 && token.expires <= now() {
        return Err(refused("the token has expired"));
    }
    let mut caller = Caller::owner(&token.tenant, &token.id, token.scopes);
    (caller.token, caller.expires, caller.grants) = (token.id.clone(), token.expires, token.grants.clone());
    if !token.user.is_empty() {
        let user = users::get(tx, &token.tenant, &token.user)?;
        if user.disabled() {
            return Err(refused("the token's user is disabled").hint("Ask an administrator of your tenant."));
        }
        caller.grants = grants::intersection(&token.grants, &user.grants);
        caller.subject = user.name;
    }
    admit(tx, caller)
}

impl Auth {
    fn identify(&self, credential: pb::Credential) -> Result<Caller> {
        let hash = &credential.hash[..];
        let stored = self.db.read(|tx| {
            tokens::find(tx, hash)?
                .map(|token| {
                    Ok((
                        caller_of(tx, &token).map_err(|error| error.of_caller(&token.tenant, &token.id))?,
                        token,
                    ))
                })
                .transpose()
        })?;
        if let Some((caller, token)) = stored {
            if now() - token.last_used > USE_PRECISION_MILLIS {
                // A database that cannot be written must not lock readers out.
                drop(blocking(|| self.db.write(|tx| tokens::mark_used(tx, &token.id))));
            }
            return Ok(caller);
        }
        let supplied = credential.supplied.or_else(|| self.supplied.find(hash.try_into().ok()?));
        let pb::Supplied { tenant, scopes } = supplied.ok_or_else(|| refused("the token is not valid"))?;
        let id = if hash.is_empty() { "local".to_owned() } else { token_id(hash) };
        if tenant.is_empty() {
            return Ok(Caller { token: id, ..Caller::system("operator") });
        }
        self.db.read(|tx| admit(tx, Caller { token: id.clone(), ..Caller::owner(&tenant, &id, scopes) }))
    }

    fn write<T>(&self, work: impl FnOnce(&Tx) -> Result<T>) -> Result<T> {
        // Changes are rare, so one lock for all keeps them in order across replicas.
        blocking(|| self.db.write(|tx| tx.lock("auth").and_then(|()| work(tx))))
    }

    fn read<T>(&self, work: impl FnOnce(&Tx) -> Result<T>) -> Result<T> {
        blocking(|| self.db.read(work))
    }
}

#[tonic::async_trait]
impl pb::auth_server::Auth for Auth {
    async fn authenticate(&self, request: Request<pb::Credential>) -> Reply<Caller> {
        answer(request, async |call, credential| {
            call.caller.require_system().and_then(|()| self.identify(credential))
        })
        .await
    }

    async fn has_tokens(&self, request: Request<pb::Empty>) -> Reply<pb::HasTokensReply> {
        answer(request, async |_, _| {
            Ok(pb::HasTokensReply { any: self.supplied.any() || self.db.read(tokens::any)? })
        })
        .await
    }

    async fn create_tenant(&self, request: Request<pb::Tenant>) -> Reply<pb::Tenant> {
        answer(request, async |call, tenant| {
            call.caller.require_system()?;
            self.write(|tx| tenants::create(tx, tenant))
        })
        .await
    }

    async fn update_tenant(&self, request: Request<pb::Tenant>) -> Reply<pb::Tenant> {
        answer(request, async |call, change| {
            call.caller.require_system()?;
            self.write(|tx| tenants::update(tx, &change))
        })
        .await
    }

    async fn delete_tenant(&self, request: Request<pb::TenantRef>) -> Reply<pb::Empty> {
        answer(request, async |call, pb::TenantRef { tenant }| {
            call.caller.require_system()?;
            self.write(|tx| tenants::delete(tx, &tenant))?;
            blocking(|| self.db.scrub()).map(|()| pb::Empty {})
        })
        .await
    }

    async fn list_tenants(&self, request: Request<pb::TenantRef>) -> Reply<pb::TenantList> {
        answer(request, async |call, pb::TenantRef { tenant }| {
            call.caller.require_admin(&tenant)?;
            let tenants = if tenant.is_empty() {
                self.read(tenants::list)?
            } else {
                vec![self.db.read(|tx| tenants::get(tx, &tenant))?]
            };
            Ok(pb::TenantList { tenants })
        })
        .await
    }

    async fn add_user(&self, request: Request<pb::User>) -> Reply<pb::User> {
        answer(request, async |call, user| {
            call.caller.require_admin(&user.tenant)?;
            self.write(|tx| users::add(tx, user))
        })
        .await
    }

    async fn update_user(&self, request: Request<pb::User>) -> Reply<pb::User> {
        answer(request, async |call, change| {
            call.caller.require_admin(&change.tenant)?;
            self.write(|tx| users::update(tx, change))
        })
        .await
    }

    async fn list_users(&self, request: Request<pb::TenantRef>) -> Reply<pb::UserList> {
        answer(request, async |call, pb::TenantRef { tenant }| {
            call.caller.require_admin(&tenant)?;
            Ok(pb::UserList { users: self.read(|tx| users::list(tx, &tenant))? })
        })
        .await
    }

    async fn create_token(&self, request: Request<pb::Token>) -> Reply<pb::NewToken> {
        answer(request, async |call, wanted| {
            call.caller.require_admin(&wanted.tenant)?;
            self.write(|tx| tokens::create(tx, wanted))
        })
        .await
    }

    async fn revoke_token(&self, request: Request<pb::TokenRef>) -> Reply<pb::Token> {
        answer(request, async |call, pb::TokenRef { id }| {
            call.caller.require_admin(&call.caller.tenant)?;
            let missing = || {
                Error::not_found("no such token").hint(
                    "`mdhive token list` shows the ids. A token from a file is revoked by removing its line.",
                )
            };
            self.write(|tx| {
                let token =
                    tokens::by_id(tx, &id)?.filter(|token| call.caller.require_admin(&token.tenant).is_ok());
                tokens::revoke(tx, token.ok_or_else(missing)?)
            })
        })
        .await
    }

    async fn list_tokens(&self, request: Request<pb::TenantRef>) -> Reply<pb::TokenList> {
        answer(request, async |call, pb::TenantRef { tenant }| {
            call.caller.require_admin(&tenant)?;
            Ok(pb::TokenList { tokens: self.read(|tx| tokens::list(tx, &tenant))? })
        })
        .await
    }
}
