//! The authorization endpoint: from a client's request, through signing in and consent, to a code.

use mdhive_proto::pb::visit::Action;
use mdhive_proto::{CONSOLE, Caller, Error, Kind, Result, Scope, now, pb};
use mdhive_runtime::blocking;
use mdhive_sql::Tx;
use url::Url;

use super::parameters::{Parameters, every_audience, sha256};
use super::provider::{Trip, user_of};
use super::{clients, metadata, redirects};
use crate::secrets::{self, MINUTE};
use crate::service::Auth;
use crate::{callers, passwords, sessions, settings};

const TICKET_LASTS: i64 = 10 * MINUTE;
const CODE_LASTS: i64 = 2 * MINUTE;

/// Back to the client, with `state` and `iss`.
fn answer(request: &pb::Authorization, parameters: &[(&str, &str)]) -> Result<pb::Step> {
    let mut url = Url::parse(&request.redirect_uri).map_err(Error::internal)?;
    let own = request
        .state
        .as_deref()
        .map(|state| ("state", state))
        .into_iter()
        .chain([("iss", request.issuer.as_str())]);
    url.query_pairs_mut().extend_pairs(parameters.iter().copied().chain(own));
    Ok(pb::Step { redirect: url.into(), ..Default::default() })
}

/// Until this is settled, a fault is shown to the person, and never sent anywhere.
fn redirect_uri(client: &pb::Client, asked: Option<&str>, allowed: &[String]) -> Result<String> {
    let uri = match (asked, &client.redirect_uris[..]) {
        (None, [only]) => Some(only.as_str()),
        (asked, registered) => {
            asked.filter(|asked| registered.iter().any(|own| redirects::matches(own, asked)))
        }
    };
    match uri.zip(uri.and_then(redirects::parse)) {
        Some((uri, url)) if redirects::is_allowed(&url, allowed) => Ok(uri.to_owned()),
        Some((uri, _)) => Err(Error::denied(format!("this tenant does not let clients be sent to {uri}"))
            .hint("An administrator can add its origin with `mdhive client allow`.")),
        None => Err(Error::invalid("the client's `redirect_uri` is not one that it has registered")
            .hint("Remove the connection in the client, and add it again.")),
    }
}

fn read_request(site: &pb::Site, query: &Parameters, request: &mut pb::Authorization) -> Result<()> {
    request.state = query.optional("state")?.map(str::to_owned);
    if query.required("response_type")? != "code" {
        return Err(Error::oauth("unsupported_response_type", "`response_type` must be code"));
    }
    request.challenge = query.required("code_challenge")?.to_owned();
    if query.optional("code_challenge_method")? != Some("S256") || request.challenge.len() != 43 {
        return Err(Error::oauth("invalid_request", "PKCE with `code_challenge_method` S256 is required"));
    }
    request.scopes = query.scopes(Scope::USUAL)?.unwrap_or(Scope::USUAL);
    request.audiences = query.audiences(site, &every_audience(site))?;
    Ok(())
}

/// The user, with those of `scopes` that their grants give a use.
fn caller_for(tx: &Tx, tenant: &str, user: &str, scopes: u32) -> Result<Caller> {
    let token = pb::Token {
        tenant: tenant.to_owned(),
        user: user.to_owned(),
        grants: vec![pb::Grant::everything()],
        ..Default::default()
    };
    let caller = callers::of_token(tx, &token).map_err(|error| match error.kind() {
        Kind::Unauthorized => {
            Error::new(Kind::Unauthorized, error.message.replace("the token's", "your")).hint(&error.hint)
        }
        _ => error,
    })?;
    let writes = caller.grants.iter().any(|grant| !grant.write.is_empty());
    Ok(Caller {
        scopes: if writes { scopes } else { scopes & !(Scope::CHANGING | Scope::Index.bit()) },
        ..caller
    })
}

impl Auth {
    pub async fn visit(&self, pb::Visit { site, query, browser, action }: pb::Visit) -> Result<pb::Step> {
        let (site, query) = (site.unwrap_or_default(), Parameters::parse(query.as_bytes()));
        let (tenant, id) = (site.tenant.as_str(), query.required("client_id")?);
        let (settings, known, has_passwords) = self.db.read(|tx| {
            Ok((
                settings::get(tx, tenant)?,
                clients::find(tx, tenant, id)?,
                passwords::anyone_has_one(tx, tenant)?,
            ))
        })?;
        let client = match known {
            Some((client, _)) => client,
            None if id == CONSOLE => {
                pb::Client { id: id.to_owned(), name: "Console".to_owned(), ..Default::default() }
            }
            None if metadata::is_document(id) => self.fetch_client(tenant, id)?,
            None => {
                return Err(Error::invalid(
                    "this client is not registered here, or its registration has expired",
                )
                .hint("Remove the connection in the client, and add it again."));
            }
        };
        let asked = query.optional("redirect_uri")?;
        let origins = settings.redirects.unwrap_or_default().origins;
        let mut request = pb::Authorization {
            redirect_uri: if id == CONSOLE { String::new() } else { redirect_uri(&client, asked, &origins)? },
            client: client.id.clone(),
            client_name: client.name.clone(),
            issuer: site.issuer.clone(),
            ..Default::default()
        };
        if id != CONSOLE
            && let Err(error) = read_request(&site, &query, &mut request)
        {
            // Anyone can register any site, so a link must not lead there with no click.
            let is_vouched_for = !origins.is_empty() || !(client.is_dynamic || metadata::is_document(id));
            if !is_vouched_for
                && !Url::parse(&request.redirect_uri).is_ok_and(|url| redirects::is_on_this_machine(&url))
            {
                return Err(error);
            }
            return answer(&request, &[("error", &error.oauth), ("error_description", &error.message)]);
        }

        let provider_host = settings
            .provider
            .as_ref()
            .and_then(|provider| Some(Url::parse(&provider.issuer).ok()?.authority().to_owned()));
        let step = pb::Step {
            client: Some(client),
            redirect_uri: request.redirect_uri.clone(),
            takes_password: has_passwords || provider_host.is_none(),
            provider: provider_host.unwrap_or_default(),
            ..Default::default()
        };
        let trip = settings.provider.as_ref().map(|provider| Trip {
            fetcher: &self.fetcher,
            provider,
            site: &site,
            browser: &browser,
        });
        let user = match (action, trip) {
            (Some(Action::Password(given)), _) => self.check_password(tenant, &given).await,
            (Some(Action::LeaveForProvider(state)), Some(trip)) => {
                return Ok(pb::Step { redirect: blocking(|| trip.leave(&state))?, ..step });
            }
            (Some(Action::BackFromProvider(answer)), Some(trip)) => {
                request.by_provider = true;
                blocking(|| trip.come_back(&Parameters::parse(answer.as_bytes())))
                    .and_then(|person| self.write(|tx| user_of(tx, tenant, person)))
                    .map(|name| passwords::Proven { name, password: None })
            }
            _ => return Ok(step),
        };
        let signed_in = user.and_then(|user| {
            self.write(|tx| {
                let user = user.confirm(tx, tenant)?;
                let caller = caller_for(tx, tenant, &user, request.scopes)?;
                if id == CONSOLE {
                    return Ok(pb::Step {
                        session: Some(sessions::open_for(tx, &caller)?),
                        caller: Some(caller),
                        ..step.clone()
                    });
                }
                let request =
                    pb::Authorization { scopes: caller.scopes, user, browser: sha256(&browser), ..request };
                let ticket = secrets::issue(
                    tx,
                    secrets::Kind::Ticket,
                    tenant,
                    &request.user,
                    &request,
                    now() + TICKET_LASTS,
                )?;
                Ok(pb::Step { ticket, caller: Some(caller), ..step.clone() })
            })
        });
        Ok(signed_in.unwrap_or_else(|error| pb::Step { refusal: Some((*error).clone()), ..step }))
    }

    /// The person can only narrow what was asked. The vaults are judged by the user's grants on every call.
    pub fn decide_consent(&self, decision: pb::Decision) -> Result<pb::Step> {
        let tenant = decision.site.unwrap_or_default().tenant;
        self.write(|tx| {
            let ticket = secrets::find(tx, secrets::Kind::Ticket, &tenant, &decision.ticket)?;
            let ticket = ticket
                .map(|ticket| ticket.authorization)
                .filter(|request| request.browser == sha256(&decision.browser));
            let request = ticket.ok_or_else(|| {
                Error::invalid("this page has been answered already, or has expired")
                    .hint("Start again from the client.")
            })?;
            let caller = caller_for(tx, &tenant, &request.user, request.scopes & decision.scopes)?;
            let vaults: Vec<i64> = decision
                .vaults
                .into_iter()
                .filter(|&vault| vault != 0 && caller.access(&tenant, vault).is_ok())
                .collect();
            if decision.allow && (caller.scopes == 0 || vaults.is_empty()) {
                return Err(Error::invalid("nothing was chosen to allow")
                    .hint("Go back, and tick a vault and something to do in it."));
            }
            secrets::delete(tx, &decision.ticket)?;
            let request = pb::Authorization { scopes: caller.scopes, vaults, ..request };
            let step = match decision.allow {
                true => answer(
                    &request,
                    &[(
                        "code",
                        &secrets::issue(
                            tx,
                            secrets::Kind::Code,
                            &tenant,
                            &request.user,
                            &request,
                            now() + CODE_LASTS,
                        )?,
                    )],
                )?,
                false => answer(&request, &[("error", "access_denied")])?,
            };
            Ok(pb::Step { caller: Some(Caller { client: request.client_name, ..caller }), ..step })
        })
    }
}
