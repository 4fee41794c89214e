//! What changed when, and forgetting it again.
//!
//! Invariant: a version is shown only if the caller may now read the path that it had then.

use std::collections::HashSet;
use std::time::Duration;

use mdhive_proto::{Access, Error, Result, is_within, now, pb};
use mdhive_sql::{Db, Row, params};

use crate::log::{Log, State};
use crate::vault::Vault;

const PRUNE_EVERY: Duration = Duration::from_secs(3600);
const TOUCHED: &str = "path, revision, previous, origin, state, change";

/// A file in a change, and the change's number.
fn touched(row: &Row) -> Result<(pb::Touched, i64)> {
    let state = row.get::<i64>(4)?;
    let file = pb::Touched {
        path: row.get(0)?,
        revision: row.get(1)?,
        previous: row.get(2)?,
        origin: row.get(3)?,
        deleted: state == State::Absent as i64,
        is_folder: state == State::Folder as i64,
    };
    Ok((file, row.get(5)?))
}

/// Visits a path's versions, newest first and back across its moves, for as long as `visit` returns true.
pub fn lineage(log: &Log, path: &str, mut visit: impl FnMut(pb::Touched, i64) -> Result<bool>) -> Result<()> {
    let sql = format!("SELECT {TOUCHED} FROM versions WHERE vault = ?1 AND revision = ?2");
    let mut revision = log.file(path)?.revision;
    while let Some((file, change)) = log.tx.first(&sql, params![log.vault, revision], touched)? {
        revision = if file.origin == 0 { file.previous } else { file.origin };
        if !visit(file, change)? {
            break;
        }
    }
    Ok(())
}

/// Follows a path that was moved away, for as long as the caller may read where it went.
pub fn now_at(log: &Log, access: &Access, mut path: String) -> Result<String> {
    let sql = "SELECT moved.path FROM versions gone
        JOIN changes c ON c.vault = gone.vault AND c.number = gone.change
        JOIN versions moved ON moved.vault = c.vault AND moved.revision BETWEEN c.first_revision AND c.last_revision
        WHERE gone.vault = ?1 AND gone.revision = ?2 AND gone.state = 0 AND moved.origin = gone.previous";
    loop {
        let newest = log.file(&path)?.revision;
        match log.tx.value::<String>(sql, params![log.vault, newest])?.filter(|to| access.can_read(to)) {
            Some(to) => path = to,
            None => return Ok(path),
        }
    }
}

pub fn list(log: &Log, access: &Access, query: &pb::HistoryQuery) -> Result<Vec<pb::Change>> {
    let mut changes: Vec<pb::Change> = Vec::new();
    let mut passed_over = 0;
    let mut add = |file: pb::Touched, number: i64| {
        if number >= query.before || number == passed_over || !access.can_read(&file.path) {
            return Ok(number > query.after);
        }
        if changes.last().is_none_or(|last| last.number != number) {
            let sql = "SELECT time, author, client, tool FROM changes WHERE vault = ?1 AND number = ?2";
            let read = |row: &Row| {
                Ok(pb::Change {
                    number,
                    time: row.get(0)?,
                    author: row.get(1)?,
                    client: row.get(2)?,
                    tool: row.get(3)?,
                    ..pb::Change::default()
                })
            };
            let change = log.tx.first(sql, params![log.vault, number], read)?.unwrap_or_default();
            if number <= query.after || change.time < query.since || changes.len() == query.limit as usize {
                return Ok(false);
            }
            if change.time > query.until
                || query.author.as_ref().is_some_and(|author| *author != change.author)
            {
                passed_over = number;
                return Ok(true);
            }
            changes.push(change);
        }
        if let Some(change) = changes.last_mut() {
            change.file_count += 1;
            change.files.extend((change.file_count <= query.files_each).then_some(file));
        }
        Ok(true)
    };
    if query.is_file {
        if access.can_read(&query.path) {
            lineage(log, &query.path, add)?;
        }
    } else {
        let sql =
            "SELECT last_revision FROM changes WHERE vault = ?1 AND number < ?2 ORDER BY number DESC LIMIT 1";
        let newest = log.tx.value::<i64>(sql, params![log.vault, query.before])?.unwrap_or(0);
        let sql = format!(
            "SELECT {TOUCHED} FROM versions WHERE vault = ?1 AND revision <= ?2 ORDER BY revision DESC"
        );
        log.tx.each(&sql, params![log.vault, newest], |row| {
            let (file, number) = touched(row)?;
            if is_within(&file.path, &query.path) { add(file, number) } else { Ok(number > query.after) }
        })?;
    }
    changes.iter_mut().for_each(|change| change.files.reverse());
    Ok(changes)
}

/// Erases every version of a file, under its earlier names too.
pub fn purge(vault: &Vault, path: &str) -> Result<()> {
    vault.write(|log| {
        let (tx, current) = (log.tx, log.file(path)?);
        if current.revision == 0 {
            return Err(Error::not_found(format!("the history has no file at {path}")).hint("Give its exact path, with its extension."));
        }
        let mut revisions = HashSet::new();
        lineage(log, path, |file, change| {
            revisions.insert(file.revision);
            // The deletion by which it left its earlier name.
            let sql = "SELECT gone.revision FROM changes c
                JOIN versions gone ON gone.vault = c.vault AND gone.revision BETWEEN c.first_revision AND c.last_revision
                WHERE c.vault = ?1 AND c.number = ?2 AND gone.state = 0 AND gone.previous = ?3";
            if file.origin != 0 {
                revisions.extend(tx.value::<i64>(sql, params![log.vault, change, file.origin])?);
            }
            Ok(true)
        })?;
        crate::idempotency::forget_all_about(log, path, &revisions)?;
        for revision in revisions {
            tx.execute("DELETE FROM files WHERE vault = ?1 AND revision = ?2", params![log.vault, revision])?;
            tx.execute("DELETE FROM versions WHERE vault = ?1 AND revision = ?2", params![log.vault, revision])?;
        }
        tx.execute("DELETE FROM versions WHERE vault = ?1 AND path = ?2", params![log.vault, path])?;
        crate::pieces::drop_unused(log)?;
        // With other ids, no follower finds its position, so each builds its index anew.
        let salt = mdhive_proto::random_id() / 2;
        tx.execute("UPDATE changes SET id = id / 2 + ?2 WHERE vault = ?1", params![log.vault, salt])?;
        let sql = "UPDATE vaults SET head_id = head_id / 2 + ?2, notes = notes - ?3, bytes = bytes - ?4 WHERE id = ?1";
        tx.execute(sql, params![log.vault, salt, i64::from(current.is_note()), current.size])?;
        let sql = "INSERT INTO erasures (vault, time, done) VALUES (?1, ?2, 2) ON CONFLICT (vault) DO UPDATE SET time = ?2";
        tx.execute(sql, params![log.vault, now()]).map(drop)
    })?;
    vault.db.scrub()
}

/// Drops the versions that were replaced more than `kept` ago, now and every hour.
pub fn keep_pruning(db: &Db, kept: Duration) {
    loop {
        if let Err(error) = prune(db, now() - kept.as_millis() as i64) {
            tracing::warn!("old versions could not be pruned: {error}");
        }
        std::thread::sleep(PRUNE_EVERY);
    }
}

fn prune(db: &Db, before: i64) -> Result<()> {
    let replaced = "SELECT earlier.revision FROM changes c
                    JOIN versions later ON later.vault = c.vault AND later.revision BETWEEN c.first_revision AND c.last_revision
                    JOIN versions earlier ON earlier.vault = c.vault AND earlier.revision = later.previous
                    WHERE c.vault = ?1 AND c.time < ?2 AND earlier.body IS NOT NULL";
    for vault in db.read(|tx| tx.all("SELECT id FROM vaults", &[], |row| row.get::<i64>(0)))? {
        for revisions in
            db.read(|tx| tx.all(replaced, params![vault, before], |row| row.get::<i64>(0)))?.chunks(256)
        {
            db.write(|tx| {
                // A commit may be about to copy one of their pieces.
                let log = Log { tx, vault };
                log.lock()?;
                for (revision, table) in
                    revisions.iter().flat_map(|&revision| [(revision, "versions"), (revision, "pieces")])
                {
                    tx.execute(
                        &format!("DELETE FROM {table} WHERE vault = ?1 AND revision = ?2"),
                        params![vault, revision],
                    )?;
                }
                crate::pieces::drop_expired(&log)
            })?;
        }
    }
    Ok(())
}
