//! What the SoloMD app keeps in `.solomd/`.

use mdhive_proto::{Error, Kind, Result};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use super::{counted, inward};
use crate::context::Context;
use crate::paths;
use crate::profiles::adapter::text;

const IN_LINK: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~').remove(b'/');

fn unusable(why: &str) -> Error {
    Error::new(Kind::External, why).hint("Set up sync in the SoloMD app.")
}

/// Of any URL among the settings. A user's name goes too, since it may be a token.
fn remove_credentials(value: &mut Value) {
    match value {
        Value::String(url) => {
            if let Some((scheme, rest)) = url.split_once("://") {
                *url = format!(
                    "{scheme}://{}",
                    rest.rsplit('@').next().and_then(|rest| rest.split('?').next()).unwrap_or_default()
                );
            }
        }
        Value::Array(items) => items.iter_mut().for_each(remove_credentials),
        Value::Object(fields) => {
            fields.retain(|name, _| {
                name != "pat"
                    && !["token", "pass", "secret", "key", "credential"]
                        .iter()
                        .any(|word| name.to_lowercase().contains(word))
            });
            fields.values_mut().for_each(remove_credentials);
        }
        _ => {}
    }
}

pub async fn sync_status(cx: &Context<'_>, _: Value) -> Result<Value> {
    let file = cx.setting(".solomd/sync.json").await?;
    if file.is_empty() {
        return Ok(json!({"linked": false, "remote_url": null, "encrypted": false}));
    }
    let status = serde_json::from_str(file.trim_start_matches('\u{feff}')).ok().filter(Value::is_object);
    let mut status = status.ok_or_else(|| unusable(".solomd/sync.json is not a JSON object"))?;
    remove_credentials(&mut status);
    status["linked"] = true.into();
    Ok(status)
}

pub async fn share_url(cx: &Context<'_>, given: Value) -> Result<Value> {
    let (path, status) =
        (paths::read(cx, &inward(cx, &given["path"])?, 0, false).await?.path, sync_status(cx, given).await?);
    let remote = text(&status["remote_url"]).trim_end_matches('/').trim_end_matches(".git");
    let repo = match remote
        .rsplit("://")
        .next()
        .and_then(|rest| rest.rsplit('@').next())
        .unwrap_or_default()
        .split(['/', ':'])
        .collect::<Vec<_>>()[..]
    {
        ["github.com" | "www.github.com", owner, name, ..] => format!("{owner}/{name}"),
        _ => return Err(unusable("the workspace is not synced with a GitHub repository")),
    };
    let branch = status["branch"].as_str().filter(|branch| !branch.is_empty()).unwrap_or("main");
    let [own, file, at] = [&*repo, &path, branch].map(|part| utf8_percent_encode(part, IN_LINK));
    let url = format!("https://solomd.app/share/?repo={own}&path={file}&branch={at}");
    Ok(
        json!({"url": url, "repo": repo, "branch": branch, "path": path, "warning": "The page works only if the repository is public, and the note has been pushed."}),
    )
}

pub async fn trace(cx: &Context<'_>, given: Value) -> Result<Value> {
    let run = text(&given["run_id"]).trim();
    if !(1..=128).contains(&run.len())
        || !run.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte))
    {
        return Err(Error::invalid("`run_id` is 1 to 128 letters, digits, _ or -"));
    }
    let file = cx.setting(&format!(".solomd/agent-runs/{run}/trace.jsonl")).await?;
    if file.is_empty() {
        return Err(Error::not_found(format!("the run {run} has no trace, or one over 1 MiB")));
    }
    Ok(counted(
        "steps",
        file.trim_start_matches('\u{feff}').lines().flat_map(serde_json::from_str::<Value>).collect(),
        false,
    ))
}
