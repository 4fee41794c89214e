//! Hits and sections in pf's shape, within a budget.

use mdhive_markdown::stem;
use mdhive_proto::Result;
use serde_json::{Value, json};

use super::settings::Settings;
use super::{epoch, max_results, score};
use crate::context::Context;
use crate::profiles::adapter::{items, pick, text};
use crate::tokens::{self, TWELFTHS};

pub fn budget(given: &Value, usual: u64) -> usize {
    given["max_tokens"].as_u64().unwrap_or(usual).clamp(100, 16_000) as usize
}

/// Room for what this shape has beyond ours.
fn native_share(budget: usize) -> usize {
    (budget * 3 / 4).saturating_sub(40).max(50)
}

/// Adds the epoch, and drops items from the ends of the lists until the result fits.
pub async fn budgeted(cx: &Context<'_>, mut result: Value, lists: &[&str], budget: usize) -> Result<Value> {
    (result["epoch"], result["tokens_used"]) = (epoch(cx).await?.into(), budget.into());
    result["truncated"] = (result["truncated"] == true).into();
    let mut cost = tokens::cost(&result);
    for list in lists {
        while cost > budget * TWELFTHS
            && let Some(dropped) = result[list].as_array_mut().and_then(Vec::pop)
        {
            cost -= tokens::cost(&dropped);
            result["truncated"] = true.into();
        }
    }
    result["tokens_used"] = tokens::cost(&result).div_ceil(TWELFTHS).into();
    Ok(result)
}

fn located(passage: &Value, handle: &Value, heading: &str) -> Value {
    let (path, first) = (text(&passage["path"]), passage["line"].as_u64().unwrap_or(1));
    let last = first + text(&passage["text"]).trim_end().matches('\n').count() as u64;
    json!({"handle": handle, "path": path, "title": stem(path), "heading_path": Vec::from_iter(Some(heading).filter(|heading| !heading.is_empty())), "start_line": first, "end_line": last})
}

/// Also says whether a larger budget would give more.
pub async fn hits(
    cx: &Context<'_>,
    query: &str,
    only: Option<&str>,
    most: usize,
    budget: usize,
) -> Result<(Vec<Value>, bool)> {
    let found = cx
        .native("kb_context", json!({"query": query, "only": only, "max_tokens": native_share(budget)}))
        .await?;
    let hit = |(rank, passage): (usize, &Value)| {
        let mut hit = located(passage, &passage["handle"], text(&passage["heading"]));
        (hit["snippet"], hit["score"]) = (passage["text"].clone(), score(rank).into());
        hit
    };
    let passages = items(&found["passages"]);
    Ok((
        passages.iter().take(most).enumerate().map(hit).collect(),
        found["truncated"] == true || passages.len() > most,
    ))
}

pub async fn strategy(
    cx: &Context<'_>,
    query: &str,
    most: usize,
    budget: usize,
) -> Result<(Vec<Value>, bool)> {
    let (group, mut kept) = (Settings::of(cx).await?.strategy, Vec::new());
    let (found, truncated) = hits(cx, &group.narrowing(query), None, usize::MAX, budget).await?;
    for hit in found {
        if group.has(cx, text(&hit["path"])).await? {
            kept.push(hit);
        }
    }
    let truncated = truncated || kept.len() > most;
    kept.truncate(most);
    Ok((kept, truncated))
}

pub async fn sections(cx: &Context<'_>, handles: &[Value], budget: usize) -> Result<Value> {
    let opened = cx
        .native(
            "kb_expand",
            json!({"handles": handles, "max_tokens": native_share(budget).max(budget.min(120))}),
        )
        .await?;
    let section = |(own, handle): (&Value, &Value)| {
        let heading =
            text(&own["text"]).lines().next().and_then(|line| line.strip_prefix('#')).unwrap_or_default();
        let mut section = located(own, handle, heading.trim_start_matches('#').trim());
        ["text", "truncated", "stale", "next_handle"]
            .into_iter()
            .for_each(|field| section[field] = own[field].clone());
        section
    };
    let sections: Vec<Value> = items(&opened["sections"]).iter().zip(handles).map(section).collect();
    Ok(
        json!({"truncated": sections.len() < handles.len() || sections.iter().any(|section| section["truncated"] == true), "sections": sections}),
    )
}

pub async fn search(cx: &Context<'_>, given: Value) -> Result<Value> {
    let (query, budget) = (text(&given["query"]), budget(&given, 2000));
    let (results, truncated) = match cx.tool {
        "strategy_search" => strategy(cx, query, max_results(&given), budget).await?,
        tool => {
            hits(cx, query, (tool == "search_tables").then_some("tables"), max_results(&given), budget)
                .await?
        }
    };
    budgeted(cx, json!({"results": results, "truncated": truncated}), &["results"], budget).await
}

pub async fn section(cx: &Context<'_>, given: Value) -> Result<Value> {
    let budget = budget(&given, 4000);
    budgeted(cx, sections(cx, &[given["handle"].clone()], budget).await?["sections"][0].take(), &[], budget)
        .await
}

pub async fn expand(cx: &Context<'_>, given: Value) -> Result<Value> {
    let (handles, budget) = (items(&given["handles"]), budget(&given, 4000));
    let omitted = |kept: usize| {
        (kept..handles.len()).map(|index| json!({"index": index, "reason": "budget"})).collect::<Value>()
    };
    let mut result = sections(cx, handles, budget).await?;
    // Counted as if none were kept, so that the budget holds however many go.
    result["omitted"] = omitted(0);
    let mut result = budgeted(cx, result, &["sections"], budget).await?;
    result["omitted"] = omitted(items(&result["sections"]).len());
    Ok(result)
}

pub async fn summary(cx: &Context<'_>, given: Value) -> Result<Value> {
    let outline = cx.native("kb_outline", pick(&given, "path")).await?;
    budgeted(
        cx,
        pick(&outline, "path title summary outline=headings truncated"),
        &["outline"],
        budget(&given, 4000),
    )
    .await
}
