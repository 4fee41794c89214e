//! From a name to a note: links, aliases, titles and suggestions.

use mdhive_markdown::{FileKind, Link, slug, title};
use mdhive_proto::{Error, Kind, Result, Scope, limits, pb};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::document::Document;
use crate::context::Context;
use crate::paths;
use crate::registry::{About, Effect, Tool, Toolset};

pub fn hint(pb::Namesake { path, by }: &pb::Namesake) -> String {
    format!("This is the {by} of {path}, which a link does not resolve by; link to [[{}]].", slug(path))
}

/// The files that a link to `name` could lead to, best first.
pub async fn linked(cx: &Context<'_>, name: &str, from: &str) -> Result<Vec<String>> {
    let request =
        pb::ResolveRequest { vault: cx.vault.id, from: from.to_owned(), targets: vec![name.to_owned()] };
    let mut found = cx.services.store().resolve(cx.request(request)).await?.into_inner().resolutions;
    Ok(found.pop().unwrap_or_default().paths)
}

/// The files that `name` could mean, best first, and the first of them if no link would reach it.
pub async fn find(cx: &Context<'_>, name: &str, from: &str) -> Result<(Vec<String>, Option<pb::Namesake>)> {
    let linked = linked(cx, name, from).await?;
    if !linked.is_empty() {
        return Ok((linked, None));
    }
    let request = pb::NamedRequest { vault: cx.vault.id, names: vec![name.to_owned()], unless_busy: false };
    let notes = cx
        .services
        .graph()
        .named(cx.request(request))
        .await?
        .into_inner()
        .names
        .pop()
        .unwrap_or_default()
        .notes;
    Ok((notes.iter().map(|note| note.path.clone()).collect(), notes.into_iter().next()))
}

/// Find the file that a link leads to, as Obsidian would; failing that, a note with that alias or title.
#[derive(Deserialize, JsonSchema)]
pub struct ResolveLink {
    /// Such as `Oslo`, `Oslo#Ferries` or `[[Oslo#^id]]`.
    #[schemars(length(min = 1))]
    target: String,
    /// The note that holds the link.
    from: Option<String>,
}

#[derive(Default, Serialize, JsonSchema)]
pub struct Resolution {
    #[serde(skip_serializing_if = "Option::is_none")]
    resolved: Option<Resolved>,
    unresolved: bool,
    /// `link` by Obsidian's rule. Otherwise `alias`, `title` or `slug`, and a link so written is broken.
    #[serde(skip_serializing_if = "Option::is_none")]
    matched_by: Option<String>,
    /// Of the heading or block, if the link names one that exists.
    #[serde(skip_serializing_if = "Option::is_none")]
    line: Option<u32>,
    /// The files that it could mean, the chosen one first.
    candidates: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    hint: Option<String>,
}

#[derive(Serialize, JsonSchema)]
struct Resolved {
    path: String,
    slug: String,
    title: String,
    /// The same as the `line` beside it.
    #[serde(skip_serializing_if = "Option::is_none")]
    line: Option<u32>,
}

impl Tool for ResolveLink {
    const ABOUT: About = About {
        name: "kb_resolve_link",
        title: "Resolve a link",
        toolset: Toolset::Core,
        needs: Scope::Read,
        effect: Effect::Reads,
    };
    type Output = Resolution;

    async fn run(self, cx: &Context<'_>) -> Result<Resolution> {
        if self.target.len() > limits::PATH {
            return Err(Error::invalid(format!("`target` is at most {} bytes", limits::PATH)));
        }
        let unresolved = Resolution { unresolved: true, ..Resolution::default() };
        let from = self.from.as_deref().filter(|from| !from.is_empty()).map(paths::note_path).transpose()?;
        let Some(link) = Link::typed(&self.target) else { return Ok(unresolved) };
        let (candidates, namesake) = match (link.target.as_str(), from) {
            ("", from) => (from.into_iter().map(String::from).collect(), None),
            (name, from) => find(cx, name, from.as_deref().unwrap_or("")).await?,
        };
        let Some(path) = candidates.first() else { return Ok(unresolved) };
        let mut resolved = Resolved {
            path: path.clone(),
            slug: slug(path).to_owned(),
            title: title(path, None),
            line: None,
        };
        let mut hint = namesake.as_ref().map(hint);
        if FileKind::of(path).is_text() {
            let file = match paths::read(cx, path, 0, true).await {
                Ok(file) if file.revision == 0 => return Ok(unresolved),
                // A note too large to read is still a link's target.
                Err(error) if error.kind() == Kind::InvalidArgs => {
                    pb::File { path: path.clone(), ..pb::File::default() }
                }
                file => file?,
            };
            let document = Document::new(&file);
            let offset = link
                .fragment
                .as_ref()
                .map(|fragment| document.note.fragment_offset(&document.text, fragment));
            if offset == Some(None) && FileKind::of(path) == FileKind::Markdown {
                hint = Some("The note has no such heading or block.".to_owned());
            }
            (resolved.title, resolved.line) =
                (document.title(), offset.flatten().map(|offset| document.lines.line_at(offset)));
        }
        let matched_by = Some(namesake.map_or("link".to_owned(), |namesake| namesake.by));
        Ok(Resolution {
            line: resolved.line,
            resolved: Some(resolved),
            unresolved: false,
            matched_by,
            candidates,
            hint,
        })
    }
}

/// Suggest notes by name, title or alias, or tags, from the start or a part of one. Forgives a typo.
#[derive(Deserialize, JsonSchema)]
pub struct Autocomplete {
    #[schemars(length(min = 1))]
    query: String,
    /// `page` unless given. `backlink` suggests link targets.
    kind: Option<Suggested>,
    /// 10 unless given.
    #[schemars(range(min = 1, max = 100))]
    limit: Option<u32>,
}

#[derive(Clone, Copy, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Suggested {
    Page,
    Tag,
    Backlink,
}

#[derive(Serialize, JsonSchema)]
pub struct Suggestions {
    /// Best first.
    items: Vec<Suggestion>,
}

#[derive(Serialize, JsonSchema)]
struct Suggestion {
    /// A title, a tag, or a link target.
    text: String,
    kind: Suggested,
    /// The note's path.
    #[serde(skip_serializing_if = "Option::is_none")]
    detail: Option<String>,
    /// The alias that matched.
    #[serde(skip_serializing_if = "String::is_empty")]
    alias: String,
}

impl Tool for Autocomplete {
    const ABOUT: About = About {
        name: "kb_autocomplete",
        title: "Suggest names",
        toolset: Toolset::Core,
        needs: Scope::Search,
        effect: Effect::Reads,
    };
    type Output = Suggestions;

    async fn run(self, cx: &Context<'_>) -> Result<Suggestions> {
        let kind = self.kind.unwrap_or(Suggested::Page);
        let request = pb::SuggestRequest {
            vault: cx.vault.id,
            query: self.query,
            tags: kind == Suggested::Tag,
            limit: self.limit.unwrap_or(10),
        };
        let found = cx.services.graph().suggest(cx.request(request)).await?.into_inner().suggestions;
        let item = |pb::Suggestion { key, title, alias }| match kind {
            Suggested::Page => Suggestion { text: title, kind, detail: Some(key), alias },
            Suggested::Backlink => Suggestion { text: slug(&key).to_owned(), kind, detail: Some(key), alias },
            Suggested::Tag => Suggestion { text: key, kind, detail: None, alias },
        };
        Ok(Suggestions { items: found.into_iter().map(item).collect() })
    }
}
