//! Clients, providers and the like: each is the note that its name or alias leads to.

use mdhive_markdown::edit::body_start;
use mdhive_proto::{Error, Kind, Result};
use serde_json::{Value, json};

use super::max_results;
use super::passages::{budget, budgeted, hits, sections, strategy};
use super::settings::Settings;
use crate::context::Context;
use crate::handle::{Handle, Handles, Opens};
use crate::paths;
use crate::profiles::adapter::{items, text};
use crate::tools::document::Document;

const MAX_SECTIONS: usize = 20;

fn quoted(text: &str) -> String {
    format!("\"{}\"", text.replace('"', " "))
}

/// The entity's path and its kind, if it has one.
async fn find(cx: &Context<'_>, name: &str, wanted: Option<&str>) -> Result<(String, Option<String>)> {
    let (resolved, settings) =
        (cx.native("kb_resolve_link", json!({"target": name})).await?, Settings::of(cx).await?);
    let mut found = Vec::new();
    for path in items(&resolved["candidates"]).iter().map(text).take(10) {
        let mut kind = None;
        for (own, group) in settings
            .entities
            .iter()
            .filter(|(own, _)| wanted.is_none_or(|wanted| own.eq_ignore_ascii_case(wanted)))
        {
            kind = kind.or(group.has(cx, path).await?.then(|| own.clone()));
        }
        found.push((path.to_owned(), kind));
    }
    if wanted.is_some() || found.iter().any(|(_, kind)| kind.is_some()) {
        found.retain(|(_, kind)| kind.is_some());
    }
    match found.len() {
        0 => Err(Error::not_found(format!("no {} is named {name}", wanted.unwrap_or("note")))
            .hint("Try find_note.")),
        1 => Ok(found.remove(0)),
        _ => Err(Error::invalid(format!("{name:?} is ambiguous"))
            .candidates("Give `entity_type`, or one of", found.into_iter().map(|(path, _)| path))),
    }
}

/// The note's frontmatter and sections.
async fn whole(cx: &Context<'_>, path: &str, budget: usize) -> Result<Value> {
    let file = paths::read(cx, path, 0, false).await?;
    let Document { note, text, .. } = Document::new(&file);
    let mut edges = vec![body_start(&text, &note)];
    edges.extend(
        (0..note.headings.len().min(MAX_SECTIONS - 1))
            .map(|index| note.section(&text, index).start)
            .chain([text.len()]),
    );
    let parts = edges
        .windows(2)
        .map(|pair| pair[0]..pair[1])
        .filter(|part| text.get(part.clone()).is_some_and(|own| !own.trim().is_empty()));
    let sign = |bytes| {
        Handles::of(&cx.vault).sign(&Handle { revision: file.revision, bytes, opens: Opens::Forwards }).into()
    };
    let handles: Vec<Value> = parts.map(sign).collect();
    let mut result =
        if handles.is_empty() { json!({"sections": []}) } else { sections(cx, &handles, budget).await? };
    result["frontmatter"] = note.frontmatter.map(|own| own.to_json()).unwrap_or_default().into();
    Ok(result)
}

pub async fn profile(cx: &Context<'_>, given: Value) -> Result<Value> {
    let ((path, kind), budget) =
        (find(cx, text(&given["name"]), given["entity_type"].as_str()).await?, budget(&given, 4000));
    let mut result = whole(cx, &path, budget).await?;
    (result["path"], result["entity_type"]) = (path.into(), kind.into());
    budgeted(cx, result, &["sections"], budget).await
}

pub async fn context(cx: &Context<'_>, given: Value) -> Result<Value> {
    let (name, query, most, budget) =
        (text(&given["entity"]), text(&given["query"]), max_results(&given), budget(&given, 2000));
    let (mut results, mut others) = (Vec::new(), String::new());
    match find(cx, name, None).await {
        Ok((path, _)) => {
            results = hits(
                cx,
                &format!("path:{} {} {query}", quoted(&path), mdhive_markdown::stem(&path)),
                None,
                most.div_ceil(2),
                budget / 2,
            )
            .await?
            .0;
            others = format!("-path:{}", quoted(&path));
        }
        Err(error) if error.kind() == Kind::NotFound => {}
        Err(error) => return Err(error),
    }
    let (mentions, truncated) =
        hits(cx, &format!("{} {others} {query}", quoted(name)), None, most - results.len(), budget).await?;
    results.extend(mentions);
    budgeted(cx, json!({"results": results, "truncated": truncated}), &["results"], budget).await
}

pub async fn advisory(cx: &Context<'_>, given: Value) -> Result<Value> {
    let budget = budget(&given, 4000);
    let profile = match given["entity"].as_str().filter(|name| !name.is_empty()) {
        Some(name) => whole(cx, &find(cx, name, None).await?.0, budget / 2).await?,
        None => json!({"sections": []}),
    };
    let left = budget.saturating_sub(crate::tokens::cost(&profile["sections"]) / crate::tokens::TWELFTHS);
    let (strategy, truncated) = strategy(cx, text(&given["query"]), 50, left).await?;
    let result = json!({"profile": profile["sections"], "strategy": strategy, "truncated": truncated || profile["truncated"] == true});
    budgeted(cx, result, &["strategy", "profile"], budget).await
}
