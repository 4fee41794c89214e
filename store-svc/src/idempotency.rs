//! Receipts kept by key, so that a retried write is answered and not applied again.

use std::collections::HashSet;

use mdhive_proto::{Error, Result, now, pb};
use mdhive_sql::params;
use prost::Message;

use crate::log::Log;

const KEPT_MILLIS: i64 = 24 * 3600 * 1000;
const BRIEF_MILLIS: i64 = 10 * 60 * 1000;

pub fn recall(log: &Log, subject: &str, key: &pb::IdempotencyKey) -> Result<Option<pb::Receipt>> {
    let sql = "SELECT arguments_hash, receipt FROM idempotency
               WHERE vault = ?1 AND subject = ?2 AND key = ?3 AND time >= ?4";
    log.tx.first(sql, params![log.vault, subject, &key.key, now() - KEPT_MILLIS], |row| {
        if row.get::<&[u8]>(0)? != key.arguments_hash {
            return Err(Error::conflict("this idempotency_key was used for a call with other arguments")
                .hint("Use a new key for each new write, and the same key only to retry."));
        }
        let receipt = pb::Receipt::decode(row.get::<&[u8]>(1)?).map_err(Error::internal)?;
        if receipt.overtaken.is_empty() { Ok(receipt) } else { Err(overtaken(&receipt.overtaken, true)) }
    })
}

/// What a call is told, and then its retries, when an editor replaced one of its files at once.
pub fn overtaken(path: &str, stands_in_part: bool) -> Error {
    let hint = match stands_in_part {
        true => {
            "The change's other files were written; kb_history lists them. Redo this note's part on its new text."
        }
        false => "Read the note again, and redo the edit on that text.",
    };
    Error::conflict(format!("another program saved {path} at the same moment, and its text stands"))
        .at(path)
        .hint(hint)
}

pub fn remember(log: &Log, subject: &str, key: &pb::IdempotencyKey, receipt: &pb::Receipt) -> Result<()> {
    log.tx.execute(
        "DELETE FROM idempotency WHERE vault = ?1 AND time < ?2",
        params![log.vault, now() - KEPT_MILLIS],
    )?;
    let sql = "INSERT INTO idempotency (vault, subject, key, time, arguments_hash, receipt) VALUES (?1, ?2, ?3, ?4, ?5, ?6)";
    let receipt = receipt.encode_to_vec();
    let time = if key.brief { now() - KEPT_MILLIS + BRIEF_MILLIS } else { now() };
    log.tx
        .execute(sql, params![log.vault, subject, &key.key, time, &key.arguments_hash[..], &receipt[..]])
        .map(drop)
}

/// For a write that did not stand, so that a retry makes it again.
pub fn forget(log: &Log, subject: &str, key: &str) -> Result<()> {
    let sql = "DELETE FROM idempotency WHERE vault = ?1 AND subject = ?2 AND key = ?3";
    log.tx.execute(sql, params![log.vault, subject, key]).map(drop)
}

/// A receipt names its files, and may quote a task of theirs.
pub fn forget_all_about(log: &Log, path: &str, revisions: &HashSet<i64>) -> Result<()> {
    let sql = "SELECT subject, key, receipt FROM idempotency WHERE vault = ?1";
    let mut keys: Vec<(String, String)> = Vec::new();
    log.tx.each(sql, params![log.vault], |row| {
        let files = pb::Receipt::decode(row.get::<&[u8]>(2)?).map_err(Error::internal)?.files;
        if files.iter().any(|file| file.path == path || revisions.contains(&file.revision)) {
            keys.push((row.get(0)?, row.get(1)?));
        }
        Ok(true)
    })?;
    keys.iter().try_for_each(|(subject, key)| forget(log, subject, key))
}
