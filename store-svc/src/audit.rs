//! Who did what, and who was refused. It never holds a note's text or a secret.

use mdhive_proto::{Result, now, pb, random_id};
use mdhive_runtime::Call;
use mdhive_sql::{Tx, params};

use crate::log::Version;
use crate::vault::Vault;

const KEPT_MILLIS: i64 = 400 * 24 * 3600 * 1000;
const MAX_TEXT: usize = 512;
/// About one insert in this many also drops the events that are too old.
const PRUNE_EVERY: i64 = 256;

pub fn insert(tx: &Tx, event: &pb::AuditEvent) -> Result<()> {
    let id = random_id();
    if id % PRUNE_EVERY == 0 {
        tx.execute("DELETE FROM audit WHERE time < ?1", params![now() - KEPT_MILLIS])?;
    }
    let pb::AuditEvent { tenant, subject, client, action, vault, path, outcome, trace, .. } = event;
    let texts = [tenant, subject, client, action, vault, path, outcome, trace];
    let texts = texts.map(|text| text[..text.floor_char_boundary(MAX_TEXT)].into());
    let sql =
        "INSERT INTO audit (time, id, count, tenant, subject, client, action, vault, path, outcome, trace)
               VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11)";
    tx.execute(sql, &[params![event.time, id, event.count as i64], &texts[..]].concat()).map(drop)
}

/// Records a change in the transaction that makes it.
pub fn record_change(tx: &Tx, vault: &Vault, call: &Call, action: &str, versions: &[Version]) -> Result<()> {
    let Some(first) = versions.first() else { return Ok(()) };
    let event = pb::AuditEvent {
        tenant: vault.tenant.clone(),
        vault: vault.about.name.clone(),
        path: first.record.path.clone(),
        count: versions.len() as u64,
        ..call.audit_event(action, "ok")
    };
    insert(tx, &event)
}

pub fn read(tx: &Tx, query: &pb::AuditQuery) -> Result<Vec<pb::AuditEvent>> {
    // Two spellings, so that each uses its own index.
    let of_tenant = if query.tenant.is_empty() { "?1 = ''" } else { "tenant = ?1" };
    let sql = format!(
        "SELECT time, id, count, tenant, subject, client, action, vault, path, outcome, trace FROM audit
         WHERE {of_tenant} AND (?2 = '' OR subject = ?2) AND time >= ?3 AND time <= ?4 AND (time < ?4 OR id < ?5)
         ORDER BY time DESC, id DESC LIMIT ?6"
    );
    let limit = i64::from(query.limit);
    tx.all(
        &sql,
        params![&query.tenant, &query.subject, query.since, query.before, query.before_id, limit],
        |row| {
            Ok(pb::AuditEvent {
                time: row.get(0)?,
                id: row.get(1)?,
                count: row.get::<i64>(2)? as u64,
                tenant: row.get(3)?,
                subject: row.get(4)?,
                client: row.get(5)?,
                action: row.get(6)?,
                vault: row.get(7)?,
                path: row.get(8)?,
                outcome: row.get(9)?,
                trace: row.get(10)?,
            })
        },
    )
}
