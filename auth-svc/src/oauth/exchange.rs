//! The token and revocation endpoints.
//!
//! A person's consent becomes a connection: a token record with no secret, to which the access and
//! refresh tokens lead. Revoking it ends them all.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use mdhive_proto::{Error, Kind, Result, Scope, now, pb, random};
use mdhive_runtime::hash_token;
use mdhive_sql::Tx;
use percent_encoding::percent_decode_str;
use serde_json::{Value, json};

use super::parameters::{Parameters, every_audience, sha256};
use super::{clients, metadata};
use crate::secrets::{self, DAY};
use crate::service::Auth;
use crate::{callers, grants, tokens};

const REFRESH_LASTS: i64 = 30 * DAY;
/// After this a person signs in again. A provider's groups are known only from a sign-in, so that is sooner.
const CONNECTION_LASTS: i64 = 180 * DAY;
const PROVIDER_CONNECTION_LASTS: i64 = 14 * DAY;

/// A refusal inside `Ok` is still committed, as when it burns a code or revokes a connection.
type Outcome = Result<Result<Value>>;

fn invalid_grant(why: &str) -> Error {
    Error::oauth("invalid_grant", why)
}

fn basic(header: &str) -> Option<[String; 2]> {
    let (_, encoded) = header.split_once(' ').filter(|(scheme, _)| scheme.eq_ignore_ascii_case("basic"))?;
    let decoded = String::from_utf8(STANDARD.decode(encoded.trim()).ok()?).ok()?;
    let (id, secret) = decoded.rsplit_once(':')?;
    Some([id, secret].map(|part| percent_decode_str(part).decode_utf8_lossy().replace('\0', "")))
}

fn authenticate(tx: &Tx, tenant: &str, form: &Parameters, header: &str) -> Result<pb::Client> {
    let (in_header, in_form) = (basic(header), form.optional("client_id")?);
    if in_header.as_ref().is_some_and(|[_, secret]| !secret.is_empty())
        && form.optional("client_secret")?.is_some()
    {
        return Err(Error::oauth("invalid_request", "the secret is in both the header and the form"));
    }
    // A refresh token names its client, which has to prove itself only if it has a secret.
    let refreshed = form.optional("refresh_token")?.filter(|_| in_header.is_none() && in_form.is_none());
    let refreshed =
        refreshed.map_or(Ok(None), |token| secrets::find(tx, secrets::Kind::Refresh, tenant, token))?;
    let in_form = in_form.or(refreshed.as_ref().map(|found| found.authorization.client.as_str()));
    let (id, secret) = match &in_header {
        Some([id, secret]) if in_form.is_none_or(|other| other == id) => (id.as_str(), secret.as_str()),
        Some(_) => {
            return Err(Error::oauth("invalid_request", "the header and the form name different clients"));
        }
        None => (in_form.unwrap_or_default(), form.optional("client_secret")?.unwrap_or_default()),
    };
    match clients::find(tx, tenant, id)? {
        Some((client, hash)) if hash.as_ref().is_none_or(|hash| *hash == hash_token(secret)) => Ok(client),
        // Its document was read when the person signed in, and the code or token is bound to this id.
        None if metadata::is_document(id) => Ok(pb::Client { id: id.to_owned(), ..Default::default() }),
        _ => Err(Error::oauth(
            "invalid_client",
            "the client is not known to this issuer, or its secret is wrong",
        )),
    }
}

/// One request of a client that has been authenticated.
struct Request<'a> {
    auth: &'a Auth,
    tx: &'a Tx<'a>,
    site: &'a pb::Site,
    form: &'a Parameters,
    client: pb::Client,
}

impl Request<'_> {
    /// The secret that a parameter holds, if it is this client's.
    fn own(&self, kind: secrets::Kind, secret: &str) -> Result<Option<secrets::Secret>> {
        Ok(secrets::find(self.tx, kind, &self.site.tenant, secret)?
            .filter(|found| found.authorization.client == self.client.id))
    }

    fn end(&self, connection: &str) -> Result<()> {
        tokens::by_id(self.tx, connection)?.map_or(Ok(()), |token| tokens::revoke(self.tx, token).map(drop))
    }

    fn replayed(&self, what: &str, secret: &secrets::Secret) -> Outcome {
        self.end(&secret.owner)?;
        let error = invalid_grant(&format!("the {what} has been used before, so its connection is revoked"));
        Ok(Err(error.of_caller(&self.site.tenant, &secret.authorization.user)))
    }

    /// An access token within `most`, and for a person a refresh token for all of it.
    fn issue(&self, connection: &pb::Token, scopes: Option<u32>, most: &[String]) -> Result<Value> {
        let (tx, tenant) = (self.tx, &self.site.tenant);
        let caller = callers::of_token(tx, connection).map_err(|error| match error.kind() {
            Kind::Unauthorized => invalid_grant(&error.message).of_caller(tenant, &connection.user),
            _ => error,
        })?;
        grants::checked(caller.grants)?;
        let until = |span: i64| {
            if connection.expires == 0 { now() + span } else { connection.expires.min(now() + span) }
        };
        let whole = pb::Authorization {
            client: self.client.id.clone(),
            user: connection.user.clone(),
            audiences: most.to_vec(),
            ..Default::default()
        };
        let scopes = scopes.unwrap_or(connection.scopes);
        let access =
            pb::Authorization { scopes, audiences: self.form.audiences(self.site, most)?, ..whole.clone() };
        let expires = until(i64::from(self.auth.options.access_token_seconds) * 1000);
        let mut issued = json!({
            "access_token": secrets::issue(tx, secrets::Kind::Access, tenant, &connection.id, &access, expires)?,
            "token_type": "Bearer",
            "expires_in": (expires - now() + 500) / 1000,
            "scope": Scope::names(scopes).join(" "),
        });
        if !connection.user.is_empty() {
            issued["refresh_token"] = secrets::issue(
                tx,
                secrets::Kind::Refresh,
                tenant,
                &connection.id,
                &whole,
                until(REFRESH_LASTS),
            )?
            .into();
        }
        clients::mark_used(tx, tenant, &self.client.id).map(|()| issued)
    }

    fn redeem_code(&self) -> Outcome {
        let code = self.form.required("code")?;
        let found = self
            .own(secrets::Kind::Code, code)?
            .ok_or_else(|| invalid_grant("the code is not this client's, or has expired"))?;
        let request = &found.authorization;
        let is_proven = self
            .form
            .optional("code_verifier")?
            .is_some_and(|verifier| verifier.len() >= 43 && sha256(verifier) == request.challenge);
        // Only the holder of the verifier can end a connection so: a code alone may have been seen in passing.
        match (found.used, is_proven) {
            (0, _) => {}
            (_, true) => return self.replayed("code", &found),
            (_, false) => return Err(invalid_grant("the code has been used")),
        }
        let same_uri = self.form.optional("redirect_uri")?.is_none_or(|uri| uri == request.redirect_uri);
        if !is_proven || !same_uri {
            secrets::delete(self.tx, code)?;
            return Ok(Err(invalid_grant(
                "`code_verifier` or `redirect_uri` is not that of the authorization request",
            )));
        }
        let wanted = pb::Token {
            tenant: self.site.tenant.clone(),
            user: request.user.clone(),
            client: self.client.id.clone(),
            label: request.client_name.clone(),
            scopes: request.scopes,
            grants: request
                .vaults
                .iter()
                .map(|&vault| pb::Grant { vault, ..pb::Grant::everything() })
                .collect(),
            expires: now() + if request.by_provider { PROVIDER_CONNECTION_LASTS } else { CONNECTION_LASTS },
            ..Default::default()
        };
        let connection = tokens::insert(self.tx, &random::<32>(), wanted)?;
        secrets::mark_used(self.tx, code, &connection.id)?;
        self.issue(&connection, None, &request.audiences).map(Ok)
    }

    /// Within the grace window a token may be redeemed again, as by two processes of one client, and both results stand.
    fn refresh(&self) -> Outcome {
        let token = self.form.required("refresh_token")?;
        let unknown = || invalid_grant("the refresh token is not this client's, or has expired");
        let found = self.own(secrets::Kind::Refresh, token)?.ok_or_else(unknown)?;
        if found.used == 0 {
            secrets::mark_used(self.tx, token, &found.owner)?;
        } else if now() - found.used > i64::from(self.auth.options.refresh_grace_seconds) * 1000 {
            return self.replayed("refresh token", &found);
        }
        let connection = tokens::by_id(self.tx, &found.owner)?.ok_or_else(unknown)?;
        self.issue(&connection, self.form.scopes(connection.scopes)?, &found.authorization.audiences).map(Ok)
    }

    fn for_machine(&self) -> Outcome {
        let token =
            self.client.machine.as_ref().map_or(Ok(None), |machine| tokens::by_id(self.tx, &machine.id))?;
        let token = token.ok_or_else(|| {
            Error::oauth("unauthorized_client", "only a client added with --machine acts for itself")
        })?;
        // Clients ask for all that the challenge names, so only a request for nothing of its own is refused.
        let shared = self.form.scopes(Scope::EVERY)?.map(|asked| asked & token.scopes);
        let scopes = if shared == Some(0) { self.form.scopes(token.scopes)? } else { shared };
        self.issue(&token, scopes, &every_audience(self.site)).map(Ok)
    }

    /// An unknown token is no error.
    fn revoke(&self) -> Outcome {
        let token = self.form.required("token")?;
        let find = |kind| secrets::find(self.tx, kind, &self.site.tenant, token);
        match (find(secrets::Kind::Refresh)?, find(secrets::Kind::Access)?) {
            (Some(found), _) | (_, Some(found)) if found.authorization.client != self.client.id => {
                return Err(invalid_grant("the token is not this client's"));
            }
            (Some(refresh), _) => self.end(&refresh.owner)?,
            (_, Some(_)) => secrets::delete(self.tx, token)?,
            (None, None) => {}
        }
        Ok(Ok(json!({})))
    }
}

impl Auth {
    fn for_client(&self, post: pb::Post, work: impl FnOnce(&Request) -> Outcome) -> Result<Value> {
        let (site, form) = (&post.site.unwrap_or_default(), &Parameters::parse(&post.body));
        let client = |tx: &Tx| authenticate(tx, &site.tenant, form, &post.authorization);
        // A stranger is turned away without taking the writers' lock. Under it, the client may be gone.
        self.db.read(client)?;
        self.write(|tx| work(&Request { auth: self, tx, site, form, client: client(tx)? }))?
    }

    pub fn exchange_grant(&self, post: pb::Post) -> Result<Value> {
        self.for_client(post, |request| match request.form.required("grant_type")? {
            "authorization_code" => request.redeem_code(),
            "refresh_token" => request.refresh(),
            "client_credentials" => request.for_machine(),
            _ => Err(Error::oauth(
                "unsupported_grant_type",
                "the grant types are authorization_code, refresh_token and client_credentials",
            )),
        })
    }

    pub fn revoke_for_client(&self, post: pb::Post) -> Result<Value> {
        self.for_client(post, |request| request.revoke())
    }
}
