//! Tenants and their limits.

use mdhive_proto::{Error, Result, now, pb};
use mdhive_sql::{Tx, params};
use prost::Message;

use crate::schema::record;

pub fn find(tx: &Tx, name: &str) -> Result<Option<pb::Tenant>> {
    tx.first("SELECT record FROM tenants WHERE name = ?1", params![name], record)
}

pub fn get(tx: &Tx, name: &str) -> Result<pb::Tenant> {
    find(tx, name)?.ok_or_else(|| {
        Error::not_found(format!("no tenant is named {name}"))
            .hint("`mdhive tenant list` shows them, and `mdhive tenant create` makes one.")
    })
}

pub fn list(tx: &Tx) -> Result<Vec<pb::Tenant>> {
    tx.all("SELECT record FROM tenants ORDER BY name", &[], record)
}

pub fn create(tx: &Tx, tenant: pb::Tenant) -> Result<pb::Tenant> {
    // The name becomes part of URLs.
    let allowed = |byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-' | b'_');
    let name = &tenant.name;
    if !(1..=63).contains(&name.len()) || !name.bytes().all(allowed) || name.starts_with('-') {
        return Err(Error::invalid(format!("{name:?} cannot name a tenant"))
            .hint("Use 1 to 63 of a-z, 0-9, - and _."));
    }
    let tenant = pb::Tenant { created: now(), ..tenant };
    let sql = "INSERT INTO tenants (name, record) VALUES (?1, ?2) ON CONFLICT (name) DO NOTHING";
    match tx.execute(sql, params![&tenant.name, &tenant.encode_to_vec()[..]])? {
        0 => Err(Error::conflict(format!("the tenant {} already exists", tenant.name))
            .hint("Choose another name.")),
        _ => Ok(tenant),
    }
}

pub fn update(tx: &Tx, change: &pb::Tenant) -> Result<pb::Tenant> {
    let mut tenant = get(tx, &change.name)?;
    // Protobuf's merge replaces exactly the fields that are present.
    tenant.merge(&change.encode_to_vec()[..]).map_err(Error::internal)?;
    tx.execute(
        "UPDATE tenants SET record = ?2 WHERE name = ?1",
        params![&tenant.name, &tenant.encode_to_vec()[..]],
    )?;
    Ok(tenant)
}

pub fn delete(tx: &Tx, name: &str) -> Result<()> {
    get(tx, name)?;
    for table in ["secrets", "clients", "sign_in", "logins", "tokens", "users"] {
        tx.execute(&format!("DELETE FROM {table} WHERE tenant = ?1"), params![name])?;
    }
    tx.execute("DELETE FROM tenants WHERE name = ?1", params![name]).map(drop)
}

/// The server's one tenant. That which a process makes for itself does not count while nobody can sign in to it.
pub fn only(tx: &Tx, own: &str) -> Result<String> {
    let sql =
        "SELECT name FROM tenants t WHERE name <> ?1 OR EXISTS (SELECT 1 FROM users WHERE tenant = t.name)
        OR EXISTS (SELECT 1 FROM sign_in WHERE tenant = t.name) LIMIT 2";
    match &tx.all(sql, params![own], |row| row.get::<String>(0))?[..] {
        [] => Ok(own.to_owned()),
        [only] => Ok(only.clone()),
        _ => {
            Err(Error::not_found("this server has several tenants")
                .hint("Connect to /t/TENANT/mcp to sign in."))
        }
    }
}
