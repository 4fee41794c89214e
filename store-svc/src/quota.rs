//! A tenant's quotas, checked inside the transaction that would pass them.

use mdhive_proto::{Caller, Error, Kind, Result};
use mdhive_sql::{Tx, params};

use crate::log::{Growth, Version};

/// Keeps writers to the tenant's other vaults from counting the same room.
pub fn lock(tx: &Tx, caller: &Caller) -> Result<()> {
    tx.lock(&format!("tenant {}", caller.tenant))
}

fn check(tx: &Tx, caller: &Caller, what: &str, total: &str, quota: u64, growth: i64) -> Result<()> {
    // A tenant that is over its quota may always shrink.
    if quota == 0 || growth <= 0 {
        return Ok(());
    }
    lock(tx, caller)?;
    let sql = format!("SELECT CAST(COALESCE({total}, 0) AS BIGINT) FROM vaults WHERE tenant = ?1");
    let used = tx.value::<i64>(&sql, params![&caller.tenant])?.unwrap_or(0);
    if (used + growth) as u64 <= quota {
        return Ok(());
    }
    Err(Error::new(Kind::QuotaExceeded, format!("this would pass the tenant's quota of {quota} {what}"))
        .hint("Delete something, or ask the operator to raise the quota with `mdhive tenant set`."))
}

pub fn check_new_vault(tx: &Tx, caller: &Caller) -> Result<()> {
    check(tx, caller, "vaults", "COUNT(*)", caller.limits.unwrap_or_default().max_vaults(), 1)
}

pub fn check_change(tx: &Tx, caller: &Caller, versions: &[Version]) -> Result<()> {
    let (limits, growth) = (caller.limits.unwrap_or_default(), Growth::of(versions));
    check(tx, caller, "notes", "SUM(notes)", limits.max_notes(), growth.notes)?;
    check(tx, caller, "bytes", "SUM(bytes)", limits.max_bytes(), growth.bytes)
}
