//! SoloMD's `solomd-mcp`. A workspace is a vault.

mod app_files;
mod autogit;
mod reads;
mod writes;

use std::path::Path;
use std::sync::LazyLock;

use mdhive_proto::{Result, VaultPath};
use serde_json::{Value, json};

use super::Profile::Solomd;
use super::adapter::{run, text};
use crate::context::Context;
use crate::registry::Declared;
use crate::reply;

pub static ALL: LazyLock<Vec<Declared>> = LazyLock::new(|| {
    vec![
        Solomd.tool(
            "list_notes",
            "kb_list_pages",
            "folder? limit?:integer",
            "List notes, newest first, with a summary of each.",
            run!(reads::notes),
        ),
        Solomd.tool(
            "read_note",
            "kb_get_page",
            "path",
            "A note, with its frontmatter, headings, tags and wikilinks.",
            run!(reads::note),
        ),
        Solomd.tool(
            "search",
            "kb_grep",
            "query mode? limit?:integer",
            "Find lines by text, or with `mode` as `regex` by a pattern.",
            run!(reads::search),
        ),
        Solomd.tool(
            "get_backlinks",
            "kb_backlinks",
            "note_name",
            "The lines that link to a note.",
            run!(reads::backlinks),
        ),
        Solomd.tool(
            "list_tags",
            "kb_query",
            "",
            "Every tag, with the notes that have it.",
            run!(reads::tags),
        ),
        Solomd.tool("get_outline", "kb_outline", "path", "A note's headings.", run!(reads::outline)),
        Solomd.tool(
            "list_tasks",
            "kb_list_tasks",
            "done?:boolean",
            "List checkbox tasks.",
            run!(reads::tasks),
        ),
        Solomd.tool(
            "autogit_log",
            "kb_history",
            "path limit?:integer",
            "The commits that changed a note, newest first.",
            run!(autogit::log),
        ),
        Solomd.tool(
            "autogit_diff",
            "kb_diff",
            "path sha? base?",
            "What a commit changed in a note; its last unless `sha` is given.",
            run!(autogit::diff),
        ),
        Solomd.tool(
            "sync_status",
            "kb_get_page",
            "",
            "How the workspace is synced.",
            run!(app_files::sync_status),
        ),
        Solomd.tool(
            "share_url",
            "kb_get_page",
            "path",
            "A link to a note of a public GitHub repository.",
            run!(app_files::share_url),
        ),
        Solomd.tool(
            "read_agent_trace",
            "kb_get_page",
            "run_id",
            "The steps of one of the app's agent runs.",
            run!(app_files::trace),
        ),
        Solomd.tool(
            "write_note",
            "kb_write_page",
            "path content allow_overwrite?:boolean",
            "Write a .md, .markdown or .txt file.",
            run!(writes::write),
        ),
        Solomd.tool(
            "append_to_note",
            "kb_append",
            "path content",
            "Add text to the end of a note that exists.",
            run!(writes::append),
        ),
        Solomd.tool(
            "autogit_rollback",
            "kb_write_page",
            "path sha",
            "Put a note back as a commit has it.",
            run!(autogit::rollback),
        ),
        Solomd.tool(
            "export_note",
            "kb_write_page",
            "path format? output_path? overwrite?:boolean number_headings?:boolean",
            "Write a note as html, md, txt or docx.",
            run!(writes::export),
        ),
    ]
});

/// A path as it was given, from the vault's root.
fn inward(cx: &Context, given: &Value) -> Result<String> {
    let inside = |root: &Path| {
        let path = Some(Path::new(text(given))).filter(|path| path.is_absolute())?;
        let within =
            path.ancestors().filter(|folder| folder.canonicalize().is_ok_and(|real| real == root)).last()?;
        Some(path.strip_prefix(within).ok()?.to_str()?.replace(std::path::MAIN_SEPARATOR, "/"))
    };
    VaultPath::folder(
        cx.gateway
            .root_of(&cx.call.caller, &cx.vault.name)
            .and_then(inside)
            .as_deref()
            .unwrap_or(text(given)),
    )
}

fn outward(cx: &Context, path: &str) -> String {
    cx.gateway
        .root_of(&cx.call.caller, &cx.vault.name)
        .map_or(path.to_owned(), |root| root.join(path).to_string_lossy().into_owned())
}

fn limit(given: &Value, usual: u64, most: u64) -> usize {
    given["limit"].as_u64().unwrap_or(usual).min(most) as usize
}

/// `truncated` is added only if the list is cut.
fn counted(name: &str, mut list: Vec<Value>, is_cut: bool) -> Value {
    let is_cut = reply::fit(&mut list, usize::MAX, reply::LARGEST) || is_cut;
    let mut result = json!({name: list, "count": list.len()});
    if is_cut {
        result["truncated"] = true.into();
    }
    result
}
