//! SoloMD's tools that write.

use std::path::Path;

use mdhive_markdown::export::promote_numbered_lines;
use mdhive_markdown::{FileKind, slug};
use mdhive_proto::{Error, Result, Scope};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{inward, outward};
use crate::context::Context;
use crate::edit::{self, Draft, Edit, Returns, parse_revision};
use crate::paths;
use crate::profiles::adapter::{object, text};
use crate::registry::{About, Effect, Toolset, parse};
use crate::tools::export::{Format, Rendered, render};

/// Runs a native write on the note that `path` names.
pub async fn written(cx: &Context<'_>, tool: &str, mut arguments: Value) -> Result<Value> {
    let path = inward(cx, &arguments["path"])?;
    if !matches!(FileKind::of(&path), FileKind::Markdown | FileKind::PlainText) {
        return Err(Error::invalid("only .md, .markdown and .txt files are written").hint("End the path so."));
    }
    arguments["path"] = path.clone().into();
    let revision = parse_revision(text(&cx.native(tool, arguments).await?["revision"]))?.0;
    Ok(
        json!({"ok": true, "bytes_written": paths::read(cx, &path, revision, false).await?.body.len(), "path": outward(cx, &path)}),
    )
}

pub async fn write(cx: &Context<'_>, given: Value) -> Result<Value> {
    written(cx, "kb_write_page", json!({"path": given["path"], "content": given["content"], "create_only": given["allow_overwrite"] != true})).await
}

pub async fn append(cx: &Context<'_>, given: Value) -> Result<Value> {
    written(cx, "kb_append", given).await
}

#[derive(Deserialize, JsonSchema)]
struct Export {
    note: String,
    format: Format,
    to: String,
    overwrite: bool,
    number_headings: bool,
}

impl Export {
    async fn render(&self, cx: &Context<'_>) -> Result<Rendered> {
        render(
            cx,
            &self.note,
            self.format,
            (self.number_headings && self.format != Format::Md).then_some(promote_numbered_lines),
        )
        .await
    }
}

impl Edit for Export {
    const ABOUT: About = About {
        name: "export_note",
        title: "",
        toolset: Toolset::Core,
        needs: Scope::Write,
        effect: Effect::Replaces,
    };
    const RETURNS: Returns = Returns::NoNote;
    type Outcome = ();

    fn path(&self) -> &str {
        &self.to
    }

    async fn plan(&self, draft: &mut Draft<'_>) -> Result<()> {
        let (bytes, file) = (self.render(draft.cx).await?.bytes, draft.file(&self.to).await?);
        if file.exists() && !self.overwrite {
            return Err(file
                .conflict(format!("{} already exists", self.to))
                .hint("Pass `overwrite`, or another `output_path`."));
        }
        file.put(Some(bytes.into()));
        Ok(())
    }
}

pub async fn export(cx: &Context<'_>, given: Value) -> Result<Value> {
    cx.call.caller.require(Scope::Read)?;
    let format = given["format"].as_str().unwrap_or("html").to_lowercase();
    let path = paths::read(cx, &inward(cx, &given["path"])?, 0, false).await?.path;
    let output = given["output_path"]
        .as_str()
        .filter(|output| !output.is_empty())
        .map_or(format!("{}.{format}", slug(&path)), str::to_owned);
    let inside = inward(cx, &output.as_str().into());
    let arguments = json!({"note": path, "format": format, "to": inside.as_deref().unwrap_or(""), "overwrite": given["overwrite"] == true, "number_headings": given["number_headings"] == true});
    let export: Export = parse(object(arguments.clone()))?;
    if export.to == path || !output.to_lowercase().ends_with(&format!(".{format}")) {
        return Err(Error::invalid(format!(
            "`output_path` must end in .{format}, and not be the note itself"
        )));
    }
    // Anything in a vault goes through its history.
    let is_outside = |folder: &Path| {
        folder
            .canonicalize()
            .is_ok_and(|real| !cx.gateway.folders.iter().any(|(_, root)| real.starts_with(root)))
    };
    let file = Path::new(&output);
    let shown = match inside {
        Ok(inside) => edit::run::<Export>(cx, object(arguments)).await.map(|_| outward(cx, &inside))?,
        Err(_)
            if cx.call.caller.is_owner
                && file.is_absolute()
                && file.parent().is_some_and(is_outside)
                && !file.is_symlink() =>
        {
            export.render(cx).await?.save(file, export.overwrite).map(|()| output.clone())?
        }
        Err(error) => return Err(error),
    };
    Ok(json!({"output_path": shown, "format": format}))
}
