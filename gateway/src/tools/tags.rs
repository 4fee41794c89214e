//! Adds, removes and renames a tag.

use mdhive_markdown::edit::{self, EditError};
use mdhive_markdown::{FileKind, is_tag};
use mdhive_proto::{Error, Result, Scope};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::relink::{NotUpdated, affected};
use crate::edit::{Draft, Edit, Returns};
use crate::registry::{About, Effect, Toolset};

const MAX_TAG: usize = 512;

#[derive(Serialize, JsonSchema)]
pub struct Tagged {
    path: String,
    /// Always true.
    success: bool,
    tag: String,
    /// `add` or `remove`.
    action: &'static str,
    /// In how many of two places it made a change: the `tags` property, and the text.
    applied: u32,
}

type Change = fn(&str, &str) -> Result<(String, u32), EditError>;

fn checked_tag(typed: &str) -> Result<&str> {
    let tag = typed.trim().strip_prefix('#').unwrap_or(typed.trim());
    let refusal = || {
        Error::invalid(format!("{typed:?} is not a tag"))
            .hint("A tag is up to 512 bytes of letters, digits, emoji, _, - and /, and not digits alone.")
    };
    if is_tag(tag) && tag.len() <= MAX_TAG { Ok(tag) } else { Err(refusal()) }
}

async fn change_tag(
    draft: &mut Draft<'_>,
    path: &str,
    typed: &str,
    action: &'static str,
    change: Change,
) -> Result<Tagged> {
    let tag = checked_tag(typed)?;
    let note = draft.existing(path).await?.markdown()?;
    let applied = note.edit(|text| change(text, tag))?;
    Ok(Tagged { path: note.path().to_owned(), success: true, tag: tag.to_owned(), action, applied })
}

/// Add a tag to a note's `tags` property, unless the note has it. No other byte changes.
#[derive(Deserialize, JsonSchema)]
pub struct AddTag {
    path: String,
    /// With or without `#`.
    tag: String,
}

impl Edit for AddTag {
    const ABOUT: About = About {
        name: "kb_add_tag",
        title: "Add a tag",
        toolset: Toolset::Core,
        needs: Scope::Organize,
        effect: Effect::Adds,
    };
    const RETURNS: Returns = Returns::Note;
    type Outcome = Tagged;

    fn path(&self) -> &str {
        &self.path
    }

    async fn plan(&self, draft: &mut Draft<'_>) -> Result<Tagged> {
        let add: Change = |text, tag| {
            Ok(edit::add_tag(text, tag)?.map_or_else(|| (text.to_owned(), 0), |edited| (edited, 1)))
        };
        change_tag(draft, &self.path, &self.tag, "add", add).await
    }
}

/// Remove a tag from a note's properties and text, but not the tags nested under it.
#[derive(Deserialize, JsonSchema)]
pub struct RemoveTag {
    path: String,
    /// With or without `#`.
    tag: String,
}

impl Edit for RemoveTag {
    const ABOUT: About = About {
        name: "kb_remove_tag",
        title: "Remove a tag",
        toolset: Toolset::Core,
        needs: Scope::Organize,
        effect: Effect::Replaces,
    };
    const RETURNS: Returns = Returns::Note;
    type Outcome = Tagged;

    fn path(&self) -> &str {
        &self.path
    }

    async fn plan(&self, draft: &mut Draft<'_>) -> Result<Tagged> {
        change_tag(draft, &self.path, &self.tag, "remove", edit::remove_tag).await
    }
}

/// Rename a tag, and those nested under it, in every note.
#[derive(Deserialize, JsonSchema)]
pub struct RenameTag {
    from: String,
    to: String,
}

#[derive(Serialize, JsonSchema)]
pub struct Renamed {
    notes_updated: usize,
    replacements: usize,
    /// The first notes that still have the old tag.
    not_updated: Vec<NotUpdated>,
}

impl Edit for RenameTag {
    const ABOUT: About = About {
        name: "kb_rename_tag",
        title: "Rename a tag",
        toolset: Toolset::Upkeep,
        needs: Scope::Organize,
        effect: Effect::Replaces,
    };
    const RETURNS: Returns = Returns::NoNote;
    type Outcome = Renamed;

    fn path(&self) -> &str {
        ""
    }

    async fn plan(&self, draft: &mut Draft<'_>) -> Result<Renamed> {
        draft.refuse_guard()?;
        let (from, to, cx) = (checked_tag(&self.from)?, checked_tag(&self.to)?, draft.cx);
        let access = cx.call.caller.access(&cx.call.caller.tenant, cx.vault.id)?;
        let tagged =
            affected(draft, mdhive_proto::pb::AffectedRequest { tag: from.to_owned(), ..Default::default() })
                .await?
                .sources;
        draft.fetch(tagged.clone()).await?;
        let drafted = draft
            .written()
            .map(|file| file.path().to_owned())
            .filter(|path| FileKind::of(path) == FileKind::Markdown);
        let mut renamed = Renamed { notes_updated: 0, replacements: 0, not_updated: Vec::new() };
        for path in tagged.into_iter().chain(drafted).collect::<std::collections::BTreeSet<_>>() {
            let note = draft.file(&path).await?;
            if !note.exists() {
                continue;
            }
            match access
                .require_write(&path)
                .and_then(|()| note.markdown()?.edit(|text| edit::rename_tag(text, from, to)))
            {
                Ok(count) => {
                    (renamed.notes_updated, renamed.replacements) =
                        (renamed.notes_updated + count.min(1), renamed.replacements + count)
                }
                Err(error) => {
                    renamed.not_updated.push(NotUpdated { path, line: None, reason: error.message.clone() })
                }
            }
        }
        crate::reply::fit(&mut renamed.not_updated, 100, crate::reply::budget(None));
        draft.subject = None;
        Ok(renamed)
    }
}
