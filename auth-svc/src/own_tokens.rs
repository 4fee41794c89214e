//! The tokens that someone who is no administrator may see, make and revoke.
//!
//! Invariant: a token made here reaches no further than its maker, and one made by a token ends with it.

use mdhive_proto::{CONSOLE, Caller, Error, Result, Scope, now, pb};
use mdhive_sql::Tx;

use crate::{callers, grants, tokens};

const MAX_ACTIVE: usize = 100;

pub fn change(
    tx: &Tx,
    caller: &Caller,
    pb::OwnChange { create, revoke }: pb::OwnChange,
) -> Result<pb::OwnTokenList> {
    let unrecorded = || {
        Error::denied("this token comes from the server's own settings, so it has no tokens of its own")
            .hint("Use `mdhive token create`.")
    };
    let own = tokens::by_id(tx, &caller.token)?.ok_or_else(unrecorded)?;
    // A gateway trusts a token for a second after its revocation, by when its children have been revoked.
    callers::of_token(tx, &own)?;
    // A narrowed token must not be able to end its user's other tokens.
    let is_the_user = !own.user.is_empty()
        && own.scopes & (Scope::USUAL | Scope::INBOX_ONLY) == Scope::USUAL
        && own.grants == [pb::Grant::everything()];
    let visible = || -> Result<Vec<pb::Token>> {
        let mut all = tokens::list(tx, &caller.tenant)?;
        let is_stronger = |token: &pb::Token| token.scopes & !own.scopes & Scope::Admin.bit() != 0;
        all.retain(|token| {
            token.id == own.id
                || token.parent == own.id
                || (is_the_user && token.user == own.user && !is_stronger(token))
        });
        all.retain(|token| token.revoked == 0 && !(1..=now()).contains(&token.expires));
        Ok(all)
    };
    if !revoke.is_empty() {
        tokens::revoke(
            tx,
            visible()?
                .into_iter()
                .find(|token| token.id == revoke)
                .ok_or_else(|| Error::not_found("you have no such token"))?,
        )?;
    }
    let Some(wanted) = create else { return Ok(pb::OwnTokenList { tokens: visible()?, created: None }) };
    if !own.parent.is_empty() {
        return Err(
            Error::denied("a token that another made cannot make more").hint("Sign in with the first one.")
        );
    }
    if visible()?.len() >= MAX_ACTIVE {
        return Err(Error::conflict(format!("you have {MAX_ACTIVE} tokens")).hint("Revoke one first."));
    }
    let is_person = own.client == CONSOLE;
    let made = pb::Token {
        tenant: own.tenant.clone(),
        user: own.user.clone(),
        label: wanted.label,
        offer: own.offer,
        scopes: (wanted.scopes & caller.scopes & Scope::USUAL)
            | ((wanted.scopes | own.scopes) & Scope::INBOX_ONLY),
        grants: grants::intersection(&wanted.grants, &own.grants),
        expires: [wanted.expires, if is_person { 0 } else { own.expires }]
            .into_iter()
            .filter(|&time| time != 0)
            .min()
            .unwrap_or(0),
        parent: if is_person { String::new() } else { own.id.clone() },
        ..Default::default()
    };
    let created = Some(tokens::create(tx, made)?);
    Ok(pb::OwnTokenList { tokens: visible()?, created })
}
