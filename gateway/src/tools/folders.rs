//! Folders.

use std::collections::BTreeSet;

use mdhive_proto::{Error, Result, Scope, VaultPath, is_within, pb};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::write::At;
use crate::context::Context;
use crate::edit::{Draft, Edit, Returns};
use crate::registry::{About, Effect, Tool, Toolset};
use crate::reply;

async fn tree(cx: &Context<'_>, path: &str) -> Result<pb::TreeReply> {
    Ok(cx
        .services
        .store()
        .tree(cx.request(pb::PathRef { vault: cx.vault.id, path: path.to_owned() }))
        .await?
        .into_inner())
}

/// The files at or under `path` as the draft has them, and the folders there, deepest first.
pub async fn contents(draft: &mut Draft<'_>, path: &str) -> Result<(Vec<String>, Vec<String>)> {
    let found = tree(draft.cx, path).await?;
    draft.head.get_or_insert(found.head);
    let drafted = draft.written().map(|file| file.path().to_owned()).filter(|file| is_within(file, path));
    let files: BTreeSet<String> = found
        .files
        .into_iter()
        .chain(drafted)
        .filter(|file| draft.get(file).is_none_or(|file| file.exists()))
        .collect();
    let new = draft.new_folders.iter().filter(|folder| is_within(folder, path)).cloned();
    let folders: BTreeSet<String> =
        found.folders.into_iter().filter(|folder| !draft.old_folders.contains(folder)).chain(new).collect();
    Ok((files.into_iter().collect(), folders.into_iter().rev().collect()))
}

/// List the folders and files under a folder, attachments included.
#[derive(Deserialize, JsonSchema)]
pub struct Tree {
    /// The whole vault unless given.
    path: Option<String>,
    /// 500 unless given.
    #[schemars(range(min = 1, max = 10000))]
    limit: Option<u32>,
    /// The `next_cursor` of the last page.
    cursor: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct Entries {
    /// By path.
    entries: Vec<Entry>,
    truncated: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    next_cursor: Option<String>,
}

#[derive(Serialize, JsonSchema, PartialEq, Eq, PartialOrd, Ord)]
struct Entry {
    path: String,
    /// `folder` or `file`.
    #[serde(rename = "type")]
    kind: &'static str,
}

impl Tool for Tree {
    const ABOUT: About = About {
        name: "kb_tree",
        title: "Folders and files",
        toolset: Toolset::Upkeep,
        needs: Scope::Read,
        effect: Effect::Reads,
    };
    type Output = Entries;

    async fn run(self, cx: &Context<'_>) -> Result<Entries> {
        let (folder, after) = (
            VaultPath::folder(self.path.as_deref().unwrap_or(""))?,
            reply::read_cursor::<String>(self.cursor.as_deref())?,
        );
        let pb::TreeReply { files, folders, .. } = tree(cx, &folder).await?;
        if files.is_empty() && folders.is_empty() && !folder.is_empty() {
            return Err(no_folder(&folder));
        }
        let all = folders
            .into_iter()
            .map(|path| Entry { path, kind: "folder" })
            .chain(files.into_iter().map(|path| Entry { path, kind: "file" }));
        let mut entries: Vec<Entry> =
            all.filter(|entry| entry.path > *after.as_ref().unwrap_or(&folder)).collect();
        entries.sort_unstable();
        let truncated =
            reply::fit(&mut entries, self.limit.unwrap_or(500) as usize, reply::budget(self.limit));
        Ok(Entries {
            next_cursor: entries.last().filter(|_| truncated).map(|last| reply::write_cursor(&last.path)),
            entries,
            truncated,
        })
    }
}

fn no_folder(path: &str) -> Error {
    Error::not_found(format!("no folder at {path}")).hint("kb_tree lists them.")
}

/// Create an empty folder. Writing a note makes its folders without this.
#[derive(Deserialize, JsonSchema)]
pub struct CreateFolder {
    path: String,
}

impl Edit for CreateFolder {
    const ABOUT: About = About {
        name: "kb_create_folder",
        title: "Create a folder",
        toolset: Toolset::Upkeep,
        needs: Scope::Write,
        effect: Effect::Adds,
    };
    const RETURNS: Returns = Returns::NoNote;
    type Outcome = At;

    fn path(&self) -> &str {
        self.path.trim_end_matches('/')
    }

    async fn plan(&self, draft: &mut Draft<'_>) -> Result<At> {
        draft.refuse_guard()?;
        let path = String::from(VaultPath::new(self.path())?);
        draft.new_folders.push(path.clone());
        Ok(At { path })
    }
}

/// Delete a folder with every note and attachment in it, as one change that kb_restore can undo.
#[derive(Deserialize, JsonSchema)]
pub struct DeleteFolder {
    path: String,
}

#[derive(Serialize, JsonSchema)]
pub struct Emptied {
    path: String,
    files_deleted: usize,
}

impl Edit for DeleteFolder {
    const ABOUT: About = About {
        name: "kb_delete_folder",
        title: "Delete a folder",
        toolset: Toolset::Upkeep,
        needs: Scope::Write,
        effect: Effect::Replaces,
    };
    const RETURNS: Returns = Returns::NoNote;
    type Outcome = Emptied;

    fn path(&self) -> &str {
        self.path.trim_end_matches('/')
    }

    async fn plan(&self, draft: &mut Draft<'_>) -> Result<Emptied> {
        draft.refuse_guard()?;
        let path = String::from(VaultPath::new(self.path())?);
        let (files, folders) = contents(draft, &path).await?;
        if files.contains(&path) || (files.is_empty() && folders.is_empty()) {
            return Err(no_folder(&path));
        }
        draft.fetch(files.clone()).await?;
        for file in &files {
            draft.file(file).await?.put(None);
        }
        draft.new_folders.retain(|folder| !is_within(folder, &path));
        draft.old_folders.extend(folders);
        draft.subject = None;
        Ok(Emptied { path, files_deleted: files.len() })
    }
}
