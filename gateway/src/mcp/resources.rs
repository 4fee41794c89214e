//! Notes as MCP resources, at `mdhive://VAULT/PATH`. They are read through the tools, so the same guards hold.

use mdhive_markdown::FileKind;
use mdhive_proto::{Error, Result};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use rmcp::model::{ListResourcesResult, Resource, ResourceContents, ResourceTemplate};
use serde_json::{Value, json};

use super::Sender;
use crate::Gateway;
use crate::context::list_vaults;

const SCHEME: &str = "mdhive://";
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
const MARKDOWN: &str = "text/markdown";

pub fn template() -> ResourceTemplate {
    ResourceTemplate::new(format!("{SCHEME}{{vault}}/{{+path}}"), "note")
        .with_description("A note, by its vault and path")
        .with_mime_type(MARKDOWN)
}

async fn run(gateway: &Gateway, sender: &Sender, tool: &str, mut arguments: Value) -> Result<Value> {
    let call = sender.identity.call(&sender.client);
    let arguments = arguments.as_object_mut().map(std::mem::take).unwrap_or_default();
    let result = gateway
        .call_tool(
            &sender.identity,
            call,
            gateway.tool(tool)?,
            arguments,
            crate::context::Consent::Unavailable,
        )
        .await?;
    serde_json::from_str(&result).map_err(Error::internal)
}

/// The notes of the caller's first vault, newest first.
pub async fn list(gateway: &Gateway, sender: &Sender, cursor: Option<String>) -> Result<ListResourcesResult> {
    let vault = list_vaults(&gateway.services, &sender.identity.call(""), "", 1).await?.pop();
    let Some(vault) = vault.filter(|_| {
        gateway.tools_for(&sender.identity.caller).any(|tool| tool.about.name == "kb_list_pages")
    }) else {
        return Ok(ListResourcesResult::default());
    };
    let listing =
        run(gateway, sender, "kb_list_pages", json!({"vault": vault.name, "cursor": cursor})).await?;
    let resource = |page: &Value| {
        let path = page["path"].as_str()?;
        let segments: Vec<String> = [&*vault.name]
            .into_iter()
            .chain(path.split('/'))
            .map(|name| utf8_percent_encode(name, ESCAPED).to_string())
            .collect();
        Some(
            Resource::new(format!("{SCHEME}{}", segments.join("/")), path)
                .with_title(page["title"].as_str()?)
                .with_mime_type(MARKDOWN),
        )
    };
    let resources = listing["pages"].as_array().into_iter().flatten().filter_map(resource).collect();
    Ok(ListResourcesResult {
        next_cursor: listing["next_cursor"].as_str().map(str::to_owned),
        ..ListResourcesResult::with_all_items(resources)
    })
}

pub async fn read(gateway: &Gateway, sender: &Sender, uri: &str) -> Result<ResourceContents> {
    let unknown = || Error::not_found("no such resource").hint("A note's URI is mdhive://VAULT/PATH.");
    let (vault, path) = uri.strip_prefix(SCHEME).and_then(|rest| rest.split_once('/')).ok_or_else(unknown)?;
    let [vault, path] = [vault, path].map(|part| percent_decode_str(part).decode_utf8_lossy());
    let note = run(gateway, sender, "kb_get_page", json!({"vault": vault, "path": path})).await?;
    // A resource has no way to say that it is cut.
    if note["truncated"] == true {
        return Err(Error::invalid(format!("{path} is too long for one reply"))
            .hint("Read it in parts with kb_get_page."));
    }
    let is_markdown = note["path"].as_str().map(FileKind::of) == Some(FileKind::Markdown);
    Ok(ResourceContents::text(note["content"].as_str().unwrap_or_default(), uri)
        .with_mime_type(if is_markdown { MARKDOWN } else { "text/plain" }))
}
