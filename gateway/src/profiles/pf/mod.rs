//! `pf-mcp` and `pf-index`. An epoch is the number of the vault's last change.

mod entities;
mod passages;
mod settings;

use std::sync::LazyLock;

use mdhive_proto::{Result, pb};
use serde_json::{Value, json};

use super::Profile::Pf;
use super::adapter::{items, pick, run, text};
use crate::context::Context;
use crate::registry::Declared;
use crate::tools::history::{changes, everything};

const SEARCH: &str = "query max_results?:integer max_tokens?:integer";

pub static ALL: LazyLock<Vec<Declared>> = LazyLock::new(|| {
    vec![
        Pf.tool(
            "vault_search",
            "kb_context",
            SEARCH,
            "Search the vault. Each hit has a handle for read_section.",
            run!(passages::search),
        ),
        Pf.tool(
            "strategy_search",
            "kb_context",
            SEARCH,
            "Search strategy, advisory, sales, renewal and operating material.",
            run!(passages::search),
        ),
        Pf.tool(
            "find_note",
            "kb_autocomplete",
            "query max_results?:integer",
            "Likely notes for a name, title or alias.",
            run!(find_note),
        ),
        Pf.tool(
            "get_note_summary",
            "kb_outline",
            "path max_tokens?:integer",
            "A note's summary and outline.",
            run!(passages::summary),
        ),
        Pf.tool(
            "get_entity_context",
            "kb_context",
            "entity query? max_results?:integer max_tokens?:integer",
            "Passages about one entity: its own note, then mentions.",
            run!(entities::context),
        ),
        Pf.tool(
            "search_tables",
            "kb_context",
            SEARCH,
            "Search tables. A hit keeps its header row.",
            run!(passages::search),
        ),
        Pf.tool(
            "read_section",
            "kb_expand",
            "handle max_tokens?:integer",
            "The section behind a handle.",
            run!(passages::section),
        ),
        Pf.tool(
            "expand_context",
            "kb_expand",
            "handles:array max_tokens?:integer",
            "The sections behind several handles, within one budget.",
            run!(passages::expand),
        ),
        Pf.tool(
            "get_full_profile",
            "kb_expand",
            "name entity_type? max_tokens?:integer",
            "The whole note of a client, provider or other entity.",
            run!(entities::profile),
        ),
        Pf.tool(
            "advisory_context",
            "kb_context",
            "query entity? max_tokens?:integer",
            "An entity's profile beside strategy material, for a planning question.",
            run!(entities::advisory),
        ),
        Pf.tool("vault_stats", "kb_index_status", "", "Counts of the vault and its index.", run!(stats)),
        Pf.tool(
            "append_human_note",
            "kb_capture",
            "text path? human_directed?:boolean idempotency_key?",
            "Record a fact in the inbox; in `path` only if the person directed it there.",
            run!(append),
        ),
        Pf.tool(
            "remove_note",
            "kb_remove_capture",
            "note_id",
            "Take back an entry of append_human_note.",
            run!(remove),
        ),
    ]
});

async fn epoch(cx: &Context<'_>) -> Result<i64> {
    Ok(changes(cx, pb::HistoryQuery { limit: 1, files_each: 1, ..everything() })
        .await?
        .first()
        .map_or(0, |change| change.number))
}

fn max_results(given: &Value) -> usize {
    given["max_results"].as_u64().unwrap_or(8).clamp(1, 50) as usize
}

/// Only the order is known here.
fn score(rank: usize) -> f64 {
    (100.0 / (rank + 1) as f64).round() / 100.0
}

async fn find_note(cx: &Context<'_>, given: Value) -> Result<Value> {
    let arguments = json!({"query": given["query"], "limit": max_results(&given)});
    let (named, found) =
        (cx.native("kb_autocomplete", arguments.clone()).await?, cx.native("kb_search", arguments).await?);
    let named = items(&named["items"]).iter().map(|item| pick(item, "path=detail title=text"));
    let mut notes: Vec<Value> = Vec::new();
    for mut note in named.chain(items(&found["results"]).iter().map(|hit| pick(hit, "path=page_path title")))
    {
        if notes.len() < max_results(&given) && notes.iter().all(|other| other["path"] != note["path"]) {
            note["score"] = score(notes.len()).into();
            notes.push(note);
        }
    }
    Ok(json!({"notes": notes}))
}

async fn stats(cx: &Context<'_>, _: Value) -> Result<Value> {
    let mut stats = pick(
        &cx.native("kb_index_status", json!({})).await?,
        "built_at=last_indexed_at notes=indexed_pages sections=indexed_blocks index_fresh",
    );
    (stats["vault_id"], stats["epoch"]) = (cx.vault.name.clone().into(), epoch(cx).await?.into());
    Ok(stats)
}

async fn append(cx: &Context<'_>, given: Value) -> Result<Value> {
    let path = Some(text(&given["path"])).filter(|path| given["human_directed"] == true && !path.is_empty());
    let before = epoch(cx).await?;
    let entry = cx
        .native(
            "kb_capture",
            json!({"text": given["text"], "path": path, "idempotency_key": given["idempotency_key"]}),
        )
        .await?;
    let routed = path.is_none() || !entry["intended_path"].is_null();
    Ok(
        json!({"note_id": entry["note_id"], "path": entry["path"], "routed_to_inbox": routed, "duplicate": entry["change"].as_i64() <= Some(before)}),
    )
}

async fn remove(cx: &Context<'_>, given: Value) -> Result<Value> {
    Ok(pick(&cx.native("kb_remove_capture", given).await?, "note_id path removed=changed"))
}
