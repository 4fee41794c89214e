//! A note's summary and headings.

use mdhive_markdown::{BlockKind, Heading};
use mdhive_proto::{Result, Scope};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::document::Document;
use crate::context::Context;
use crate::handle::{Handle, Handles, Opens};
use crate::registry::{About, Effect, Tool, Toolset};
use crate::{paths, reply};

const MAX_SUMMARY: usize = 400;
const MAX_HEADING: usize = 300;
const MAX_HEADINGS: usize = 500;

/// A note's summary and headings, to choose a section before reading.
#[derive(Deserialize, JsonSchema)]
pub struct Outline {
    path: String,
    cursor: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct Outlined {
    path: String,
    title: String,
    /// The start of its `summary` or `description` property, or else of its first paragraph.
    summary: String,
    total_lines: u32,
    headings: Vec<ShownHeading>,
    truncated: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    next_cursor: Option<String>,
}

#[derive(Serialize, JsonSchema)]
struct ShownHeading {
    level: u8,
    text: String,
    line: u32,
    /// For `kb_expand`: the section, with those under it.
    handle: String,
}

pub fn summary(Document { note, text, .. }: &Document) -> String {
    let property = |name| note.frontmatter.as_ref()?.text(name);
    let paragraphs = note
        .blocks
        .iter()
        .filter(|block| block.kind == BlockKind::Text)
        .map(|block| &note.prose(text)[block.range.clone()]);
    let is_prose = |block: &&str| !["<", "![", "%%"].iter().any(|start| block.starts_with(start));
    let whole =
        property("summary").or_else(|| property("description")).or_else(|| paragraphs.clone().find(is_prose));
    let whole = whole.unwrap_or_default().trim();
    let shown = &whole[..whole.floor_char_boundary(MAX_SUMMARY)];
    shown.split_whitespace().collect::<Vec<_>>().join(" ")
        + if shown.len() < whole.len() { "…" } else { "" }
}

impl Tool for Outline {
    const ABOUT: About = About {
        name: "kb_outline",
        title: "Outline",
        toolset: Toolset::Context,
        needs: Scope::Read,
        effect: Effect::Reads,
    };
    type Output = Outlined;

    async fn run(self, cx: &Context<'_>) -> Result<Outlined> {
        let (revision, skipped): (i64, usize) =
            reply::read_cursor(self.cursor.as_deref())?.unwrap_or_default();
        let file = paths::read(cx, &self.path, revision, false).await?;
        let (document, handles) = (Document::new(&file), Handles::of(&cx.vault));
        let show = |(index, heading): (usize, &Heading)| ShownHeading {
            level: heading.level,
            text: heading.text[..heading.text.floor_char_boundary(MAX_HEADING)].to_owned(),
            line: document.lines.line_at(heading.range.start),
            handle: handles.sign(&Handle {
                revision: file.revision,
                bytes: document.note.section(&document.text, index),
                opens: Opens::Forwards,
            }),
        };
        let mut headings: Vec<_> = document
            .note
            .headings
            .iter()
            .enumerate()
            .skip(skipped)
            .take(MAX_HEADINGS + 1)
            .map(show)
            .collect();
        let truncated = reply::fit(&mut headings, MAX_HEADINGS, reply::budget(None));
        Ok(Outlined {
            path: file.path.clone(),
            title: document.title(),
            summary: summary(&document),
            total_lines: document.lines.count(),
            next_cursor: truncated.then(|| reply::write_cursor(&(file.revision, skipped + headings.len()))),
            headings,
            truncated,
        })
    }
}
