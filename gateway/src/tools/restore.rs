//! Brings back earlier text, always as a new change.

use std::collections::BTreeMap;

use mdhive_proto::{Error, Result, Scope, pb};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::history::{body_at, changes, everything, one_change};
use super::relink::NotUpdated;
use super::undo::undo;
use crate::edit::{Draft, Edit, Returns, parse_revision};
use crate::registry::{About, Effect, Toolset};
use crate::{paths, reply};

/// Restore a note, deleted or not, to a revision. Or undo changes, keeping later edits to other lines.
#[derive(Deserialize, JsonSchema)]
pub struct Restore {
    /// With `revision`.
    path: Option<String>,
    revision: Option<String>,
    /// Numbers of changes to undo, in place of `path` and `revision`.
    #[serde(default)]
    changes: Vec<i64>,
}

#[derive(Serialize, JsonSchema)]
pub struct Restored {
    files_restored: usize,
    /// Links that could not follow a file back to its old path.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    not_updated: Vec<NotUpdated>,
}

impl Edit for Restore {
    const ABOUT: About = About {
        name: "kb_restore",
        title: "Restore or undo",
        toolset: Toolset::History,
        needs: Scope::Write,
        effect: Effect::Replaces,
    };
    const RETURNS: Returns = Returns::NoNote;
    type Outcome = Restored;

    fn path(&self) -> &str {
        self.path.as_deref().unwrap_or("")
    }

    async fn plan(&self, draft: &mut Draft<'_>) -> Result<Restored> {
        let (cx, mut not_updated) = (draft.cx, Vec::new());
        match (&self.path, &self.revision, self.changes.len()) {
            (Some(path), Some(revision), 0) => {
                let note = draft.file(&paths::of_any_file(cx, path).await?).await?;
                let body = body_at(cx, note.path(), parse_revision(revision)?.0).await?;
                let deletion = || {
                    Error::invalid("that revision is the note's deletion")
                        .hint("Give the revision before it, from kb_history.")
                };
                note.put(Some(body.ok_or_else(deletion)?));
            }
            (None, None, 1..=1000) => {
                draft.refuse_guard()?;
                let mut numbers = self.changes.clone();
                numbers.sort_unstable();
                numbers.dedup();
                for &number in numbers.iter().rev() {
                    not_updated.extend(undo(draft, one_change(cx, number).await?).await?);
                }
                draft.subject = None;
            }
            _ => return Err(Error::invalid("give either `path` and `revision`, or up to 1000 `changes`")),
        }
        reply::fit(&mut not_updated, 100, reply::budget(None));
        Ok(Restored { files_restored: draft.written().count(), not_updated })
    }
}

/// What `mdhive vault rollback` does: every file as it was after a change, or at a time.
#[derive(Deserialize, JsonSchema)]
pub struct Rollback {
    change: i64,
    time: i64,
}

impl Edit for Rollback {
    const ABOUT: About = About { name: "vault rollback", ..Restore::ABOUT };
    const RETURNS: Returns = Returns::NoNote;
    type Outcome = Restored;

    fn path(&self) -> &str {
        ""
    }

    async fn plan(&self, draft: &mut Draft<'_>) -> Result<Restored> {
        let cx = draft.cx;
        let kept = pb::HistoryQuery {
            before: self.change.saturating_add(1),
            until: self.time,
            limit: 1,
            files_each: 0,
            ..everything()
        };
        let kept = changes(cx, kept).await?.pop().ok_or_else(|| {
            Error::not_found("the vault's history does not reach back so far")
                .hint("kb_history lists its changes.")
        })?;
        let later = changes(cx, pb::HistoryQuery { after: kept.number, ..everything() }).await?;
        // Newest first, so the earliest change to each path has the last word.
        let files = later.into_iter().flat_map(|change| change.files).filter(|file| !file.is_folder);
        let earliest: BTreeMap<String, i64> = files.map(|file| (file.path, file.previous)).collect();
        for (path, revision) in earliest {
            let body = body_at(cx, &path, revision).await?;
            draft.file(&path).await?.put(body);
        }
        draft.subject = None;
        Ok(Restored { files_restored: draft.written().count(), not_updated: Vec::new() })
    }
}
