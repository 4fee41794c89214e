//! Tells a subscriber which of its notes have changed.

use mdhive_markdown::FileKind;
use mdhive_proto::{Access, Result, pb};

use crate::log::Log;

pub fn changes(log: &Log, access: &Access, request: &pb::WatchRequest) -> Result<pb::WatchReply> {
    let mut reply = pb::WatchReply { revision: log.head()?.position.revision, ..Default::default() };
    let Some(after) = request.after.filter(|&after| after != reply.revision) else { return Ok(reply) };
    // After a restore from backup, anything may differ.
    let after = if after > reply.revision { 0 } else { after };
    for (path, index) in request.paths.iter().zip(0..) {
        if access.can_read(path) && log.file(path)?.revision > after {
            reply.changed.push(index);
        }
    }
    if request.list {
        log.each_since(after, |record| {
            if access.can_read(&record.path) && FileKind::of(&record.path) == FileKind::Markdown {
                reply.list_changed = existed_at(log, record.revision, after)? != record.exists();
            }
            Ok(!reply.list_changed)
        })?;
    }
    Ok(reply)
}

/// Whether the file whose version this is was there at an earlier revision of the vault.
fn existed_at(log: &Log, mut revision: i64, then: i64) -> Result<bool> {
    while let Some((record, previous)) = log.version(revision)? {
        if revision <= then {
            return Ok(record.exists());
        }
        revision = previous;
    }
    Ok(false)
}
