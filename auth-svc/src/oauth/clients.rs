//! The clients that a tenant knows: those that its administrator added, and those that registered themselves.

use mdhive_proto::{Error, Kind, Result, now, pb, random};
use mdhive_runtime::hash_token;
use mdhive_sql::{Row, Tx, params};
use prost::Message;

use super::redirects;
use crate::schema::record;
use crate::secrets::{DAY, new_secret};
use crate::{tenants, tokens};

const MAX_REDIRECT_URIS: usize = 16;
const MAX_NAME: usize = 80;
const MAX_DYNAMIC: i64 = 1000;
/// A dynamic client lasts this long from its registration, and then from its last token.
const UNUSED_LASTS: i64 = DAY;
const USED_LASTS: i64 = 90 * DAY;

/// Without the characters that hide or reorder text.
pub fn shown_name(name: &str) -> String {
    let is_shown = |c: &char| {
        !c.is_control()
            && !matches!(c, '\u{200b}'..='\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2060}'..='\u{206f}')
    };
    let name: String = name.chars().filter(is_shown).collect();
    let name = name[..name.floor_char_boundary(MAX_NAME)].trim();
    if name.is_empty() { "An unnamed client" } else { name }.to_owned()
}

/// With the hash of its secret.
pub fn find(tx: &Tx, tenant: &str, id: &str) -> Result<Option<(pb::Client, Option<Vec<u8>>)>> {
    let sql = "SELECT record, secret FROM clients WHERE tenant = ?1 AND id = ?2 AND expires > ?3";
    tx.first(sql, params![tenant, id, now()], |row: &Row| Ok((record(row)?, row.get(1)?)))
}

pub fn list(tx: &Tx, tenant: &str) -> Result<Vec<pb::Client>> {
    tenants::get(tx, tenant)?;
    let mut clients: Vec<pb::Client> = tx.all(
        "SELECT record FROM clients WHERE tenant = ?1 AND expires > ?2",
        params![tenant, now()],
        record,
    )?;
    clients.sort_by_key(|client| (client.is_dynamic, client.created));
    Ok(clients)
}

pub fn add(tx: &Tx, wanted: pb::Client) -> Result<pb::NewClient> {
    let tenant = tenants::get(tx, &wanted.tenant)?.name;
    if wanted.redirect_uris.len() > MAX_REDIRECT_URIS
        || wanted.redirect_uris.is_empty() != wanted.machine.is_some()
    {
        return Err(Error::oauth(
            "invalid_redirect_uri",
            "a client has 1 to 16 redirect URIs, unless it is a machine, which has none",
        ));
    }
    wanted.redirect_uris.iter().try_for_each(|uri| redirects::check(uri))?;
    if wanted.is_dynamic {
        make_room(tx, &tenant)?;
    }
    let (id, name) = (format!("mdc-{:032x}", u128::from_le_bytes(random())), shown_name(&wanted.name));
    let own_token = |machine| {
        tokens::insert(
            tx,
            &random::<32>(),
            pb::Token { tenant: tenant.clone(), client: id.clone(), label: name.clone(), ..machine },
        )
    };
    let machine = wanted.machine.map(own_token).transpose()?;
    let client = pb::Client {
        id,
        name,
        has_secret: wanted.has_secret || machine.is_some(),
        machine,
        created: now(),
        ..wanted
    };
    let secret = client.has_secret.then(new_secret);
    let hash = secret.as_deref().map(hash_token);
    let expires = if client.is_dynamic { now() + UNUSED_LASTS } else { i64::MAX };
    let sql = "INSERT INTO clients (tenant, id, secret, record, expires) VALUES (?1, ?2, ?3, ?4, ?5)";
    tx.execute(
        sql,
        params![
            &tenant,
            &client.id,
            hash.as_ref().map(|hash| &hash[..]),
            &client.encode_to_vec()[..],
            expires
        ],
    )?;
    Ok(pb::NewClient { client: Some(client), secret: secret.unwrap_or_default() })
}

/// Anyone may register, so the oldest unused client gives way, and a flood locks nobody out for long.
fn make_room(tx: &Tx, tenant: &str) -> Result<()> {
    tx.execute("DELETE FROM clients WHERE tenant = ?1 AND expires <= ?2", params![tenant, now()])?;
    if tx.value::<i64>(
        "SELECT COUNT(*) FROM clients WHERE tenant = ?1 AND expires < ?2",
        params![tenant, i64::MAX],
    )? < Some(MAX_DYNAMIC)
    {
        return Ok(());
    }
    let sql = "DELETE FROM clients WHERE tenant = ?1 AND id IN (SELECT id FROM clients WHERE tenant = ?1 AND expires <= ?2 ORDER BY expires LIMIT 1)";
    match tx.execute(sql, params![tenant, now() + UNUSED_LASTS])? {
        0 => Err(Error::new(
            Kind::RateLimited,
            format!("the tenant has {MAX_DYNAMIC} registered clients in use"),
        )
        .hint("An administrator can remove some with `mdhive client remove`.")),
        _ => Ok(()),
    }
}

pub fn mark_used(tx: &Tx, tenant: &str, id: &str) -> Result<()> {
    let sql = "UPDATE clients SET expires = ?3 WHERE tenant = ?1 AND id = ?2 AND expires < ?3";
    tx.execute(sql, params![tenant, id, now() + USED_LASTS]).map(drop)
}

pub fn remove(tx: &Tx, tenant: &str, id: &str) -> Result<pb::Client> {
    let missing = || Error::not_found("no such client").hint("`mdhive client list` shows the ids.");
    let (client, _) = find(tx, tenant, id)?.ok_or_else(missing)?;
    tx.execute("DELETE FROM clients WHERE tenant = ?1 AND id = ?2", params![tenant, id])?;
    tokens::revoke_all(tx, tenant, |token| token.client == id).map(|()| client)
}
