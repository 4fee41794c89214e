//! Writes and deletes whole notes.

use jiff::Timestamp;
use mdhive_markdown::{Encoding, decode};
use mdhive_proto::{Error, Result, Revision, Scope};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::edit::{Draft, Drafted, Edit, Returns};
use crate::registry::{About, Effect, Toolset};
use crate::{paths, reply};

#[derive(Serialize, JsonSchema)]
pub struct At {
    pub path: String,
}

fn guard_time(note: &Drafted, expected: Option<&str>) -> Result<()> {
    let Some(expected) = expected.filter(|expected| !expected.is_empty()) else { return Ok(()) };
    let expected: Timestamp = expected.trim().parse().map_err(|_| {
        Error::invalid(format!("`expected_modified` must be an RFC 3339 time, not {expected:?}"))
            .hint("Pass the note's `modified_at` unchanged.")
    })?;
    if !note.exists() || note.before.modified <= expected.as_millisecond() {
        return Ok(());
    }
    let (time, revision) = (reply::time(note.before.modified), Revision(note.before.revision));
    Err(note
        .conflict(format!("{} was modified at {time}, and is now at revision {revision}", note.path()))
        .hint("Read it again, and redo the edit on that text."))
}

/// Create a note, or replace all of its text. Every earlier version is kept.
#[derive(Deserialize, JsonSchema)]
pub struct WritePage {
    /// Path in the vault; missing folders are made.
    path: String,
    /// The whole note, frontmatter included.
    content: String,
    /// Refuse if the note exists.
    #[serde(default)]
    create_only: bool,
    /// Refuse if the note was modified after this `modified_at`.
    expected_modified: Option<String>,
}

impl Edit for WritePage {
    const ABOUT: About = About {
        name: "kb_write_page",
        title: "Write a note",
        toolset: Toolset::Core,
        needs: Scope::Write,
        effect: Effect::Replaces,
    };
    const RETURNS: Returns = Returns::OwnNote;
    type Outcome = At;

    fn path(&self) -> &str {
        &self.path
    }

    async fn plan(&self, draft: &mut Draft<'_>) -> Result<At> {
        draft.refuse_partial_guard()?;
        let note = draft.existing_or_new(&self.path).await?;
        guard_time(note, self.expected_modified.as_deref())?;
        if !note.exists() {
            paths::refuse_other_file(&self.path)?;
        } else if self.create_only {
            return Err(note
                .conflict(format!("{} already exists", note.path()))
                .hint("Choose another path, or leave out `create_only` to replace it."));
        } else if self.content.contains('\u{fffd}') && decode(&note.before.body).encoding == Encoding::Unknown
        {
            // Writing back a lossy read would destroy the characters that it could not show.
            note.text()?;
        }
        note.set(self.content.clone());
        Ok(At { path: note.path().to_owned() })
    }
}

/// Delete a note. kb_restore can bring it back.
#[derive(Deserialize, JsonSchema)]
pub struct DeletePage {
    path: String,
    /// Refuse if the note was modified after this `modified_at`.
    expected_modified: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct Deleted {
    path: String,
    /// Pass it to `kb_get_page` as `revision` for the deleted text.
    previous_revision: String,
}

impl Edit for DeletePage {
    const ABOUT: About = About {
        name: "kb_delete_page",
        title: "Delete a note",
        toolset: Toolset::Core,
        needs: Scope::Write,
        effect: Effect::Replaces,
    };
    const RETURNS: Returns = Returns::NoNote;
    type Outcome = Deleted;

    fn path(&self) -> &str {
        &self.path
    }

    async fn plan(&self, draft: &mut Draft<'_>) -> Result<Deleted> {
        let named = crate::daily::find(draft.cx, &self.path).await?.map_or(self.path.clone(), |day| day.path);
        let note = draft.existing(&named).await?;
        let path = note.path().to_owned();
        if paths::note_path(&named)?.trim_start() != path.trim_start() {
            return Err(Error::invalid(format!("{} leads through a symlink to {path}", self.path))
                .hint("To delete that note, name it by its own path."));
        }
        guard_time(note, self.expected_modified.as_deref())?;
        note.put(None);
        Ok(Deleted { path, previous_revision: Revision(note.before.revision).to_string() })
    }
}
