//! A tenant's people and groups, and what each has been granted.

use mdhive_proto::{Error, Result, check_name, pb};
use mdhive_sql::{Tx, params};
use prost::Message;

use crate::schema::record;
use crate::{grants, tenants};

/// Groups share the table, under names that no user can have.
fn key(name: &str, is_group: bool) -> String {
    format!("{}{name}", if is_group { "/" } else { "" })
}

pub fn find(tx: &Tx, tenant: &str, name: &str, is_group: bool) -> Result<Option<pb::User>> {
    let sql = "SELECT record FROM users WHERE tenant = ?1 AND name = ?2";
    let user = tx.first::<pb::User>(sql, params![tenant, &key(name, is_group)], record)?;
    Ok(user.filter(|user| user.is_group == is_group))
}

pub fn get(tx: &Tx, tenant: &str, name: &str) -> Result<pb::User> {
    find(tx, tenant, name, false)?.ok_or_else(|| {
        Error::not_found(format!("the tenant {tenant} has no user named {name}"))
            .hint("`mdhive user list` shows them, and `mdhive user add` adds one.")
    })
}

/// The user's own, and those of their groups.
pub fn all_grants(tx: &Tx, user: &pb::User) -> Result<Vec<pb::Grant>> {
    let mut grants = user.grants.clone();
    for group in &user.groups {
        let theirs = find(tx, &user.tenant, group, true)?.unwrap_or_default().grants;
        grants.extend(theirs.into_iter().filter(|grant| !grants.contains(grant)).collect::<Vec<_>>());
    }
    Ok(grants)
}

pub fn save(tx: &Tx, user: &pb::User) -> Result<()> {
    let sql = "INSERT INTO users (tenant, name, record) VALUES (?1, ?2, ?3) ON CONFLICT (tenant, name) DO UPDATE SET record = ?3";
    tx.execute(sql, params![&user.tenant, &key(&user.name, user.is_group), &user.encode_to_vec()[..]])
        .map(drop)
}

pub fn list(tx: &Tx, tenant: &str) -> Result<Vec<pb::User>> {
    tenants::get(tx, tenant)?;
    tx.all("SELECT record FROM users WHERE tenant = ?1 ORDER BY name", params![tenant], record)
}

pub fn add(tx: &Tx, user: pb::User) -> Result<pb::User> {
    check_name("user", &user.name)?;
    // The audit log and idempotency keys tell callers apart by this name.
    if ["pat-", "oat-"].iter().any(|start| user.name.starts_with(start))
        || ["operator", "local", "mdhive", "outside"].contains(&user.name.as_str())
    {
        return Err(
            Error::invalid(format!("the name {} is reserved", user.name)).hint("Choose another name.")
        );
    }
    tenants::get(tx, &user.tenant)?;
    if find(tx, &user.tenant, &user.name, false)?.is_some() {
        return Err(
            Error::conflict(format!("the user {} already exists", user.name)).hint("Choose another name.")
        );
    }
    let user = pb::User { grants: grants::checked(user.grants)?, is_group: false, ..user };
    save(tx, &user).map(|()| user)
}

/// A group comes into being with its first grant.
pub fn update(tx: &Tx, change: pb::User) -> Result<pb::User> {
    let mut user = match change.is_group {
        true if !(1..=512).contains(&change.name.len()) || change.name.contains('\0') => {
            return Err(Error::invalid("a group's name is 1 to 512 bytes"));
        }
        true => find(tx, &tenants::get(tx, &change.tenant)?.name, &change.name, true)?
            .unwrap_or(pb::User { grants: Vec::new(), ..change.clone() }),
        false => get(tx, &change.tenant, &change.name)?,
    };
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
    save(tx, &user).map(|()| user)
}
