//! SoloMD's tools that read notes.

use std::collections::BTreeMap;

use mdhive_markdown::{LinkStyle, file_name};
use mdhive_proto::{Error, Kind, Result, pb};
use serde_json::{Value, json};

use super::{counted, inward, limit, outward};
use crate::context::Context;
use crate::paths;
use crate::profiles::adapter::{items, pick, text};
use crate::tools::document::Document;

/// More than a reply holds.
const MOST: usize = 20_000;
const MAX_LINE: usize = 500;

/// A note that has gone since it was listed reads as empty.
async fn file(cx: &Context<'_>, path: &Value) -> Result<pb::File> {
    cx.call.caller.require(mdhive_proto::Scope::Read)?;
    paths::read_exactly(cx, text(path), 0).await
}

fn headings(Document { note, lines, .. }: &Document) -> Value {
    note.headings.iter().map(|heading| json!({"level": heading.level, "text": heading.text, "line": lines.line_at(heading.range.start)})).collect()
}

/// For each hit, its line and those beside it. The hits of one note come together.
async fn lines_around(cx: &Context<'_>, hits: &[Value], path: &str) -> Result<Vec<Value>> {
    let mut all = Vec::new();
    for hits in hits.chunk_by(|one, next| one[path] == next[path]) {
        let file = file(cx, &hits[0][path]).await?;
        let whole = mdhive_markdown::decode(&file.body).text;
        let lines: Vec<&str> = whole
            .trim_start_matches('\u{feff}')
            .lines()
            .map(|line| &line[..line.floor_char_boundary(MAX_LINE)])
            .collect();
        let around = |line: usize| {
            json!(lines.get(line.saturating_sub(2)..lines.len().min(line + 1)).unwrap_or_default())
        };
        all.extend(hits.iter().map(|hit| around(hit["line"].as_u64().unwrap_or(1) as usize)));
    }
    Ok(all)
}

pub async fn notes(cx: &Context<'_>, given: Value) -> Result<Value> {
    let (most, mut notes) = (limit(&given, 100, 1000), Vec::new());
    let arguments = json!({"folder": inward(cx, &given["folder"])?, "limit": most.max(1)});
    for page in cx.native_list("kb_list_pages", arguments, "pages", most).await?.0 {
        let file = file(cx, &page["path"]).await?;
        let document = Document::new(&file);
        let title =
            document.note.title_property().or(document.note.headings.first().map(|heading| &*heading.text));
        let summary: String = crate::tools::outline::summary(&document).chars().take(200).collect();
        notes.push(json!({"path": outward(cx, &file.path), "name": file_name(&file.path), "title": title, "mtime": file.modified / 1000, "size": file.body.len(), "summary": summary}));
    }
    Ok(counted("notes", notes, false))
}

pub async fn note(cx: &Context<'_>, given: Value) -> Result<Value> {
    let file = paths::read(cx, &inward(cx, &given["path"])?, 0, false).await?;
    let document = Document::new(&file);
    let Document { note, lines, text, .. } = &document;
    let links = note.links.iter().filter(|link| link.style == LinkStyle::Wiki && !link.target.is_empty());
    let links: Value = links.map(|link| json!({"target": link.target, "heading": link.fragment, "alias": link.display, "line": lines.line_at(link.range.start)})).collect();
    let tags: std::collections::BTreeSet<&str> = note.tags.iter().map(|tag| &*tag.name).collect();
    let frontmatter = note.frontmatter.as_ref().filter(|own| own.error.is_none()).map(|own| own.to_json());
    Ok(
        json!({"path": outward(cx, &file.path), "content": text, "frontmatter": frontmatter, "headings": headings(&document), "tags": tags, "wikilinks": links, "mtime": file.modified / 1000}),
    )
}

pub async fn outline(cx: &Context<'_>, given: Value) -> Result<Value> {
    Ok(
        json!({"outline": headings(&Document::new(&paths::read(cx, &inward(cx, &given["path"])?, 0, false).await?))}),
    )
}

pub async fn search(cx: &Context<'_>, given: Value) -> Result<Value> {
    let (most, is_regex) = (limit(&given, 200, 1000), given["mode"] == "regex");
    let arguments = json!({"pattern": given["query"], "regex": is_regex, "case_sensitive": is_regex, "limit": most.max(1)});
    let bad_pattern = |error: Error| {
        if is_regex && error.kind() == Kind::InvalidArgs {
            Error::new(Kind::External, &error.message).hint(&error.hint)
        } else {
            error
        }
    };
    let (hits, last) = cx.native_list("kb_grep", arguments, "hits", most).await.map_err(bad_pattern)?;
    let show = |(hit, snippet): (&Value, Value)| json!({"path": outward(cx, text(&hit["path"])), "line": hit["line"], "column": hit["column"], "snippet": snippet});
    Ok(counted(
        "hits",
        hits.iter().zip(lines_around(cx, &hits, "path").await?).map(show).collect(),
        last["truncated"] == true,
    ))
}

pub async fn backlinks(cx: &Context<'_>, given: Value) -> Result<Value> {
    let name = text(&given["note_name"]).trim();
    let found = cx.native("kb_resolve_link", json!({"target": name})).await?;
    let mut notes: Vec<&str> =
        items(&found["candidates"]).iter().filter(|_| found["matched_by"] == "link").map(text).collect();
    notes.extend(notes.is_empty().then_some(name));
    let (mut links, mut is_cut) = (Vec::new(), false);
    for path in notes {
        let arguments = json!({"path": path, "include_unlinked": false, "limit": 1000});
        let (own, last) = cx.native_list("kb_backlinks", arguments, "backlinks", 3000 - links.len()).await?;
        links.extend(own);
        is_cut |= last["truncated"] == true;
    }
    let show = |(link, context): (&Value, Value)| {
        let path = text(&link["source_page"]);
        json!({"from_path": outward(cx, path), "from_name": file_name(path), "line": link["line"], "context": context})
    };
    let mut shown: Vec<Value> =
        links.iter().zip(lines_around(cx, &links, "source_page").await?).map(show).collect();
    shown.sort_by(|one, other| text(&one["from_name"]).cmp(text(&other["from_name"])));
    Ok(counted("backlinks", shown, is_cut))
}

pub async fn tags(cx: &Context<'_>, _: Value) -> Result<Value> {
    let arguments = json!({"where": [{"property": "file.tags", "op": "empty", "value": false}], "select": ["file.tags"], "limit": 1000});
    let (pages, last) = cx.native_list("kb_query", arguments, "pages", MOST).await?;
    let mut files: BTreeMap<&str, Vec<String>> = BTreeMap::new();
    for page in &pages {
        for tag in items(&page["properties"]["file.tags"]) {
            files
                .entry(text(tag).trim_start_matches('#'))
                .or_default()
                .push(outward(cx, text(&page["path"])));
        }
    }
    let mut tags: Vec<Value> = files
        .iter()
        .map(
            |(tag, files)| json!({"tag": tag, "count": files.len(), "files": files[..files.len().min(1000)]}),
        )
        .collect();
    tags.sort_by_key(|tag| std::cmp::Reverse(tag["count"].as_u64()));
    Ok(counted("tags", tags, last["truncated"] == true))
}

pub async fn tasks(cx: &Context<'_>, given: Value) -> Result<Value> {
    let (tasks, last) = cx.native_list("kb_list_tasks", json!({"limit": 1000}), "tasks", MOST).await?;
    let mut shown = Vec::new();
    for task in &tasks {
        for item in [task]
            .into_iter()
            .chain(items(&task["steps"]))
            .filter(|item| given["done"].is_null() || given["done"] == item["checked"])
        {
            let mut own = pick(item, "line done=checked");
            own["text"] = text(&item["raw"]).split_once(']').unwrap_or_default().1.trim().into();
            own["file"] = outward(cx, text(&task["path"])).into();
            shown.push(own);
        }
    }
    shown.retain(|task| task["text"] != "");
    shown.sort_by_cached_key(|task| (text(&task["file"]).to_owned(), task["line"].as_u64()));
    Ok(counted("tasks", shown, last["truncated"] == true))
}
