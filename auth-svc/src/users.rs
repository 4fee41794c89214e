//! A tenant's people, and what each has been granted.

use mdhive_proto::{Error, Result, check_name, pb};
use mdhive_sql::{Tx, params};
use prost::Message;

use crate::schema::record;
use crate::{grants, tenants};

pub fn get(tx: &Tx, tenant: &str, name: &str) -> Result<pb::User> {
    let user =
        tx.first("SELECT record FROM users WHERE tenant = ?1 AND name = ?2", params![tenant, name], record)?;
    user.ok_or_else(|| {
        Error::not_found(format!("the tenant {tenant} has no user named {name}"))
            .hint("`mdhive user list` shows them, and `mdhive user add` adds one.")
    })
}

pub fn list(tx: &Tx, tenant: &str) -> Result<Vec<pb::User>> {
    tenants::get(tx, tenant)?;
    tx.all("SELECT record FROM users WHERE tenant = ?1 ORDER BY name", params![tenant], record)
}

pub fn add(tx: &Tx, user: pb::User) -> Result<pb::User> {
    check_name("user", &user.name)?;
    // The audit log and idempotency keys tell callers apart by this name.
    if user.name.starts_with("pat-") || ["operator", "local", "mdhive"].contains(&user.name.as_str()) {
        return Err(
            Error::invalid(format!("the name {} is reserved", user.name)).hint("Choose another name.")
        );
    }
    tenants::get(tx, &user.tenant)?;
    let user = pb::User { grants: grants::checked(user.grants)?, ..user };
    let sql =
        "INSERT INTO users (tenant, name, record) VALUES (?1, ?2, ?3) ON CONFLICT (tenant, name) DO NOTHING";
    match tx.execute(sql, params![&user.tenant, &user.name, &user.encode_to_vec()[..]])? {
        0 => {
            Err(Error::conflict(format!("the user {} already exists", user.name))
                .hint("Choose another name."))
        }
        _ => Ok(user),
    }
}

pub fn update(tx: &Tx, change: pb::User) -> Result<pb::User> {
    let mut user = get(tx, &change.tenant, &change.name)?;
    user.disabled = change.disabled.or(user.disabled);
    // Grants add up, so a narrower one beside a grant for all vaults would take nothing away.
    let narrows = |new: &pb::Grant| {
        new.vault != 0 && user.grants.iter().any(|old| old.vault == 0 && !grants::covers(new, old))
    };
    if change.grants.iter().any(narrows) {
        return Err(Error::conflict(format!(
            "{} has a grant for all vaults, which would still reach more",
            user.name
        ))
        .hint("Take that away first, with --none and no --vault, and then grant each vault."));
    }
    // A grant for all vaults replaces every other, so that none is left to surprise.
    user.grants.retain(|old| !change.grants.iter().any(|new| new.vault == 0 || new.vault == old.vault));
    user.grants.extend(change.grants);
    user.grants = grants::checked(user.grants)?;
    let sql = "UPDATE users SET record = ?3 WHERE tenant = ?1 AND name = ?2";
    tx.execute(sql, params![&user.tenant, &user.name, &user.encode_to_vec()[..]])?;
    Ok(user)
}
