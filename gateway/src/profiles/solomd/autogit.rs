//! A note's versions: from the folder's git repository, or else from our own history, whose revisions stand for commits.

use bytes::Bytes;
use mdhive_proto::{Error, Kind, Result, Revision, Scope, pb};
use mdhive_runtime::blocking;
use serde_json::{Value, json};

use super::{counted, inward, limit};
use crate::context::Context;
use crate::edit::{self, parse_revision};
use crate::paths;
use crate::profiles::adapter::text;
use crate::tools::history::{body_at, changes, everything};

fn failed(why: String) -> Error {
    Error::new(Kind::External, why).hint("autogit_log lists the note's commits.")
}

/// As the store's `Git`.
async fn versions(cx: &Context<'_>, path: &str, revision: &str, limit: usize) -> Result<pb::GitReply> {
    let request = pb::GitRequest {
        vault: cx.vault.id,
        path: path.to_owned(),
        revision: revision.to_owned(),
        limit: limit as u32,
    };
    let mut reply = cx.services.store().git(cx.request(request)).await?.into_inner();
    if reply.is_repository {
        return Ok(reply);
    }
    let limit = if revision.is_empty() { limit as u32 } else { u32::MAX };
    let id = |revision| if revision == 0 { String::new() } else { Revision(revision).to_string() };
    let commit = |change: pb::Change| {
        let file = change.files.first()?;
        Some(pb::GitCommit {
            id: id(file.revision),
            parent: id(file.previous.max(file.origin)),
            time: change.time / 1000,
            author: change.author,
            summary: change.tool,
        })
    };
    let history =
        changes(cx, pb::HistoryQuery { path: path.to_owned(), is_file: true, limit, ..everything() }).await?;
    reply.commits = history
        .into_iter()
        .filter_map(commit)
        .filter(|commit| commit.id.starts_with(revision) || revision == "HEAD")
        .collect();
    if let Some(commit) = reply.commits.first().filter(|_| !revision.is_empty()) {
        reply.body = body_at(cx, path, parse_revision(&commit.id)?.0).await?;
    }
    Ok(reply)
}

async fn version(cx: &Context<'_>, path: &str, revision: &str) -> Result<(pb::GitCommit, Option<Bytes>)> {
    let pb::GitReply { commits, body, .. } = versions(cx, path, revision, 1).await?;
    Ok((commits.into_iter().next().ok_or_else(|| failed(format!("there is no commit {revision:?}")))?, body))
}

async fn note(cx: &Context<'_>, given: &Value) -> Result<String> {
    cx.call.caller.require(Scope::Read)?;
    Ok(paths::read(cx, &inward(cx, &given["path"])?, 0, true).await?.path)
}

pub async fn log(cx: &Context<'_>, given: Value) -> Result<Value> {
    let commits = versions(cx, &note(cx, &given).await?, "", limit(&given, 50, 500)).await?.commits;
    let show = |commit: &pb::GitCommit| json!({"sha": commit.id, "short_sha": commit.id.get(..7), "author": commit.author, "time": commit.time, "summary": commit.summary});
    Ok(counted("commits", commits.iter().map(show).collect(), false))
}

pub async fn diff(cx: &Context<'_>, given: Value) -> Result<Value> {
    let path = note(cx, &given).await?;
    let last = version(cx, &path, text(&given["sha"])).await?.0;
    let (commit, after) = version(cx, &path, &last.id).await?;
    let (base, before) =
        match given["base"].as_str().filter(|base| !base.is_empty()).unwrap_or(&commit.parent) {
            "" => (None, None),
            base => version(cx, &path, base).await.map(|(base, body)| (Some(base.id), body))?,
        };
    let patch = blocking(|| edit::diff::unified((&path, before.as_ref()), (&path, after.as_ref())));
    let patch = if patch.is_empty() { patch } else { format!("diff --git a/{path} b/{path}\n{patch}") };
    Ok(json!({"sha": commit.id, "base": base, "diff": patch, "path": path}))
}

/// The text that it replaces stays in our history, committed or not.
pub async fn rollback(cx: &Context<'_>, given: Value) -> Result<Value> {
    let path = note(cx, &given).await?;
    let body = version(cx, &path, text(&given["sha"]))
        .await?
        .1
        .ok_or_else(|| failed(format!("that commit has no {path}")))?;
    let content = str::from_utf8(&body).map_err(|_| failed("that version is not UTF-8".to_owned()))?;
    super::writes::written(cx, "kb_write_page", json!({"path": path, "content": content})).await
}
