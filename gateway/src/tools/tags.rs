//! Adds and removes a tag.

use mdhive_markdown::edit::{self, EditError};
use mdhive_markdown::{FileKind, is_tag};
use mdhive_proto::{Error, Result, Scope};
use mdhive_runtime::blocking_if;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::edit::{Draft, Edit, Returns};
use crate::registry::{About, Effect, Toolset};

const MAX_TAG: usize = 512;
const SMALL_NOTE: usize = 64 << 10;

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

async fn change_tag(
    draft: &mut Draft<'_>,
    path: &str,
    typed: &str,
    action: &'static str,
    change: Change,
) -> Result<Tagged> {
    let tag = typed.trim().strip_prefix('#').unwrap_or(typed.trim());
    if !is_tag(tag) || tag.len() > MAX_TAG {
        return Err(Error::invalid(format!("{typed:?} is not a tag"))
            .hint("A tag is up to 512 bytes of letters, digits, emoji, _, - and /, and not digits alone."));
    }
    let note = draft.existing(path).await?;
    let path = note.path().to_owned();
    if FileKind::of(&path) != FileKind::Markdown {
        return Err(Error::invalid(format!("{path} is not Markdown, so its tags cannot be edited"))
            .at(&path)
            .hint("Tag a .md note."));
    }
    let text = note.text()?;
    let (edited, applied) = blocking_if(text.len() > SMALL_NOTE, || change(text, tag)).map_err(|cause| {
        Error::invalid(format!("{path} was left unchanged: {cause}"))
            .at(&path)
            .hint("Mend the frontmatter with kb_write_page or in an editor.")
    })?;
    note.set(edited);
    Ok(Tagged { path, success: true, tag: tag.to_owned(), action, applied })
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
