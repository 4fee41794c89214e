//! mdnest's tools for notes and folders.

use mdhive_markdown::edit::{split_mdnest_marker, with_mdnest_marker};
use mdhive_markdown::{FileKind, file_name, fold, folder};
use mdhive_proto::{Error, Kind, Result};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use std::collections::HashMap;

use crate::context::Context;
use crate::profiles::adapter::{pick, text};
use crate::{paths, reply};

const MAX_ENTRIES: usize = 20_000;
const MAX_FOUND: usize = 20;
const MAX_LINES_SEEN: usize = 20_000;

fn saved(whole: &str) -> Value {
    let hash = Sha256::digest(split_mdnest_marker(whole).0.trim_end_matches('\n'));
    json!({"status": "ok", "etag": format!("\"{}\"", hash[..16].iter().map(|byte| format!("{byte:02x}")).collect::<String>())})
}

pub async fn namespaces(cx: &Context<'_>, _: Value) -> Result<Value> {
    Ok(cx.native("kb_vault_info", json!({})).await?["vaults"].take())
}

pub async fn tree(cx: &Context<'_>, _: Value) -> Result<Value> {
    fn children(path: &str, by_folder: &HashMap<&str, Vec<&Value>>) -> Value {
        let show = |entry: &&Value| {
            let mut node = json!({"name": file_name(text(&entry["path"])), "type": entry["type"], "path": entry["path"]});
            if entry["type"] == "folder" {
                node["children"] = children(text(&entry["path"]), by_folder);
            }
            node
        };
        by_folder.get(path).into_iter().flatten().map(show).collect()
    }
    let (mut entries, last) =
        cx.native_list("kb_tree", json!({"limit": 10_000}), "entries", MAX_ENTRIES).await?;
    let truncated =
        reply::fit(&mut entries, MAX_ENTRIES, reply::LARGEST * 5 / 6) || last["truncated"] == true;
    entries.sort_by_cached_key(|entry| (entry["type"] != "folder", fold(text(&entry["path"]))));
    let mut by_folder: HashMap<&str, Vec<&Value>> = HashMap::new();
    entries.iter().for_each(|entry| by_folder.entry(folder(text(&entry["path"]))).or_default().push(entry));
    Ok(
        json!({"name": cx.vault.name, "type": "folder", "children": children("", &by_folder), "truncated": truncated}),
    )
}

pub async fn read(cx: &Context<'_>, given: Value) -> Result<Value> {
    paths::refuse_other_file(text(&given["path"]))?;
    Ok(split_mdnest_marker(text(&cx.whole_page(text(&given["path"])).await?["content"])).0.into())
}

pub async fn write(cx: &Context<'_>, given: Value) -> Result<Value> {
    let (file, new) = (
        paths::read(cx, text(&given["path"]), 0, false).await?,
        split_mdnest_marker(text(&given["content"])).0,
    );
    let old = mdhive_markdown::decode(&file.body).text;
    let (old, marker) = split_mdnest_marker(&old);
    if new.trim().is_empty() && !old.trim().is_empty() {
        return Err(Error::conflict("that would empty the note").hint("To remove it, use delete_item."));
    }
    let content = with_mdnest_marker(new.to_owned(), marker);
    let revision = mdhive_proto::Revision(file.revision).to_string();
    cx.native("kb_write_page", json!({"path": file.path, "content": content, "expected_revision": revision}))
        .await?;
    Ok(saved(&content))
}

pub async fn edit(cx: &Context<'_>, given: Value) -> Result<Value> {
    if given["old_string"] == given["new_string"] {
        return Err(Error::invalid("`old_string` and `new_string` are the same"));
    }
    let edited = cx.native("kb_edit_page", given).await?;
    let revision = crate::edit::parse_revision(text(&edited["revision"]))?.0;
    let mut result =
        saved(&String::from_utf8_lossy(&paths::read(cx, text(&edited["path"]), revision, false).await?.body));
    result["replacements"] = edited["replacements"].clone();
    Ok(result)
}

pub async fn create(cx: &Context<'_>, given: Value) -> Result<Value> {
    cx.native(
        "kb_write_page",
        json!({"path": given["path"], "content": text(&given["content"]), "create_only": true}),
    )
    .await?;
    Ok(json!({"status": "created"}))
}

pub async fn add(cx: &Context<'_>, given: Value) -> Result<Value> {
    let position = if cx.tool == "prepend_note" { "start" } else { "end" };
    cx.native(
        "kb_append",
        json!({"path": given["path"], "content": given["content"], "create": true, "position": position}),
    )
    .await?;
    Ok(json!({"status": "ok"}))
}

pub async fn create_folder(cx: &Context<'_>, given: Value) -> Result<Value> {
    cx.native("kb_create_folder", given).await.map(|_| json!({"status": "created"}))
}

/// As in mdnest the path is exact, so `plan` is a folder and never `plan.md`.
pub async fn delete(cx: &Context<'_>, given: Value) -> Result<Value> {
    let as_note = FileKind::of(text(&given["path"])).is_text();
    match cx.native(if as_note { "kb_delete_page" } else { "kb_delete_folder" }, given.clone()).await {
        Err(error) if as_note && error.kind() == Kind::NotFound => {
            cx.native("kb_delete_folder", given).await.map_err(|_| error)
        }
        deleted => deleted,
    }
    .map(|_| json!({"status": "deleted"}))
}

pub async fn rename(cx: &Context<'_>, mut given: Value) -> Result<Value> {
    match ["from", "to"].map(|end| FileKind::of(text(&given[end])).is_text()) {
        [true, false] => return Err(Error::invalid("`to` is the note's whole new path, with its ending")),
        [false, _] => given["from"] = format!("{}/", text(&given["from"]).trim_end_matches('/')).into(),
        _ => {}
    }
    let mut moved = pick(&cx.native("kb_move", given).await?, "links_updated not_updated");
    moved["status"] = "moved".into();
    Ok(moved)
}

pub async fn search(cx: &Context<'_>, given: Value) -> Result<Value> {
    let (mut found, mut arguments, mut seen) =
        (Vec::<Value>::new(), json!({"pattern": given["query"], "limit": 200}), 0);
    while found.len() < MAX_FOUND && seen < MAX_LINES_SEEN {
        let page = cx.native("kb_grep", arguments.clone()).await?;
        let hits = crate::profiles::adapter::items(&page["hits"]);
        found.extend(
            hits.iter()
                .filter(|hit| {
                    FileKind::of(text(&hit["path"])) == FileKind::Markdown
                        && split_mdnest_marker(text(&hit["context"])).1.is_empty()
                })
                .map(|hit| pick(hit, "path line snippet=context")),
        );
        found.dedup_by(|next, first| next["path"] == first["path"]);
        (arguments["cursor"], seen) = (
            page["next_cursor"].clone(),
            if page["next_cursor"].is_null() { usize::MAX } else { seen + hits.len() },
        );
    }
    found.truncate(MAX_FOUND);
    Ok(if found.is_empty() { "No matches found.".into() } else { found.into() })
}
