//! Tells a follower the current state of the paths that changed since its position.

use mdhive_proto::{Result, Revision, is_setting, pb};
use mdhive_sql::params;

use crate::log::{Log, State};

const PAGE_BYTES: usize = 1 << 20;
const PAGE_ENTRIES: usize = 1024;
/// Fewer versions than this are read without leaving the async worker.
const FEW_VERSIONS: i64 = 4;

/// The reply without entries, and whether fetching them may take long.
pub fn locate(log: &Log, from: pb::Position) -> Result<(pb::FollowReply, bool)> {
    let head = log.head()?;
    let sql = "SELECT id FROM changes WHERE vault = ?1 AND number = ?2";
    let known = from.change == 0
        || (from.change, from.change_id) == (head.position.change, head.position.change_id)
        || log.tx.value::<i64>(sql, params![log.vault, from.change])? == Some(from.change_id);
    let reply = pb::FollowReply {
        position: Some(head.position),
        diverged: !known,
        more: known && from.revision < head.position.revision,
        files: head.notes as u64,
        ..pb::FollowReply::default()
    };
    let behind = Revision(head.position.revision).distance_from(Revision(from.revision));
    Ok((reply, behind > FEW_VERSIONS))
}

/// Adds one page of entries to what [`locate`] found in the same transaction.
pub fn fill(log: &Log, from: pb::Position, reply: &mut pb::FollowReply) -> Result<()> {
    let sql =
        "SELECT f.path, f.revision, f.modified, f.state, CASE WHEN f.state = 1 THEN v.body END, v.hash FROM files f
               JOIN versions v ON v.vault = f.vault AND v.revision = f.revision
               WHERE f.vault = ?1 AND f.revision > ?2 ORDER BY f.revision LIMIT ?3";
    let mut bytes = 0;
    log.tx.each(sql, params![log.vault, from.revision, PAGE_ENTRIES as i64], |row| {
        let packed = row.get::<Option<&[u8]>>(4)?;
        let body = packed.map(|packed| log.checked_body(row.get(1)?, packed, row.get(5)?)).transpose()?;
        bytes += body.as_ref().map_or(0, |body| body.len());
        let (path, state): (String, i64) = (row.get(0)?, row.get(3)?);
        let deleted = state == State::Absent as i64 || state == State::Folder as i64 || is_setting(&path);
        reply.entries.push(pb::Entry { path, revision: row.get(1)?, modified: row.get(2)?, deleted, body });
        Ok(bytes < PAGE_BYTES)
    })?;
    let position = reply.position.get_or_insert_default();
    let reached = reply.entries.last().map_or(position.revision, |entry| entry.revision);
    reply.more = reached < position.revision;
    position.revision = reached;
    Ok(())
}
