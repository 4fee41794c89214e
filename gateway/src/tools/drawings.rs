//! Excalidraw drawings.

use mdhive_markdown::drawing::{Drawing, Edge, EdgeStyle, Node, Shown, ShownEdge, ShownNode, Style};
use mdhive_markdown::edit::EditError;
use mdhive_markdown::{decode, slug};
use mdhive_proto::{Error, Result, Revision, Scope, now, random_id};
use mdhive_runtime::blocking;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::write::At;
use crate::context::Context;
use crate::edit::{Draft, Drafted, Edit, PARTIAL, Returns};
use crate::registry::{About, Effect, Tool, Toolset};
use crate::{paths, reply};

fn with_suffix(path: &str) -> String {
    format!("{}.excalidraw.md", slug(path.trim_end()).trim_end_matches(".excalidraw"))
}

/// The path as given if a drawing is there, and otherwise with its suffix.
async fn named(cx: &Context<'_>, path: &str) -> Result<String> {
    let suffixed = with_suffix(path);
    if suffixed == path {
        return Ok(suffixed);
    }
    let file = paths::read(cx, path, 0, true).await?;
    Ok(if decode(&file.body).text.contains("excalidraw-plugin:") { file.path } else { suffixed })
}

fn apply<T>(note: &mut Drafted, edit: impl FnOnce(&mut Drawing) -> Result<T, EditError>) -> Result<T> {
    blocking(|| {
        note.edit(|text| {
            let mut drawing = Drawing::parse(text, random_id() as u64, now())?;
            edit(&mut drawing).map(|report| (drawing.write(), report))
        })
    })
}

async fn change(
    draft: &mut Draft<'_>,
    path: &str,
    edit: impl FnOnce(&mut Drawing) -> Result<(), EditError>,
) -> Result<At> {
    let note = draft.existing(&named(draft.cx, path).await?).await?;
    apply(note, edit).map(|()| At { path: note.path().to_owned() })
}

/// Create an empty Excalidraw drawing. Its name ends in `.excalidraw.md`.
#[derive(Deserialize, JsonSchema)]
pub struct CreateDrawing {
    path: String,
    /// A colour; white unless given.
    background: Option<String>,
}

impl Edit for CreateDrawing {
    const ABOUT: About = About {
        name: "kb_create_excalidraw",
        title: "Create a drawing",
        toolset: Toolset::Drawings,
        needs: Scope::Write,
        effect: Effect::Adds,
    };
    const RETURNS: Returns = Returns::NoNote;
    type Outcome = At;

    fn path(&self) -> &str {
        &self.path
    }

    async fn plan(&self, draft: &mut Draft<'_>) -> Result<At> {
        let note = draft.new_note(&with_suffix(&self.path)).await?;
        note.set(Drawing::EMPTY.to_owned());
        apply(note, |drawing| {
            self.background.iter().for_each(|colour| drawing.set_background(colour));
            Ok(())
        })?;
        Ok(At { path: note.path().to_owned() })
    }
}

/// Draw a diagram, creating the drawing if need be. Nodes without `x` and `y` are laid out by their edges.
#[derive(Deserialize, JsonSchema)]
pub struct Draw {
    path: String,
    #[serde(default)]
    nodes: Vec<Node>,
    #[serde(default)]
    edges: Vec<Edge>,
    /// `replace`, the default, removes every element first.
    mode: Option<Mode>,
    background: Option<String>,
}

#[derive(PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Mode {
    Replace,
    Append,
}

#[derive(Serialize, JsonSchema)]
pub struct Drawn {
    path: String,
    /// The element's id for each node's `id`.
    nodes: Map<String, Value>,
    /// The element's id for each edge.
    edges: Vec<String>,
}

impl Edit for Draw {
    const ABOUT: About = About {
        name: "kb_draw_excalidraw",
        title: "Draw a diagram",
        toolset: Toolset::Drawings,
        needs: Scope::Write,
        effect: Effect::Replaces,
    };
    const RETURNS: Returns = Returns::NoNote;
    type Outcome = Drawn;

    fn path(&self) -> &str {
        &self.path
    }

    async fn plan(&self, draft: &mut Draft<'_>) -> Result<Drawn> {
        let note = draft.existing_or_new(&named(draft.cx, &self.path).await?).await?;
        if !note.exists() {
            note.set(Drawing::EMPTY.to_owned());
        }
        let (nodes, edges) = apply(note, |drawing| {
            if self.mode != Some(Mode::Append) {
                drawing.clear();
            }
            self.background.iter().for_each(|colour| drawing.set_background(colour));
            drawing.draw(&self.nodes, &self.edges)
        })?;
        Ok(Drawn {
            path: note.path().to_owned(),
            nodes: nodes.into_iter().map(|(name, id)| (name, id.into())).collect(),
            edges,
        })
    }
}

/// List a drawing's shapes, arrows and texts.
#[derive(Deserialize, JsonSchema)]
pub struct ReadDrawing {
    path: String,
    cursor: Option<String>,
}

#[derive(Default, Serialize, JsonSchema)]
pub struct Scene {
    path: String,
    revision: String,
    background: String,
    #[serde(rename = "nodeCount")]
    node_count: usize,
    #[serde(rename = "edgeCount")]
    edge_count: usize,
    /// Rectangles, ellipses and diamonds.
    nodes: Vec<ShownNode>,
    /// Arrows and lines.
    edges: Vec<ShownEdge>,
    /// Free text, images, frames and strokes.
    others: Vec<ShownNode>,
    truncated: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    next_cursor: Option<String>,
}

impl Tool for ReadDrawing {
    const ABOUT: About = About {
        name: "kb_read_excalidraw",
        title: "Read a drawing",
        toolset: Toolset::Drawings,
        needs: Scope::Read,
        effect: Effect::Reads,
    };
    type Output = Scene;

    async fn run(self, cx: &Context<'_>) -> Result<Scene> {
        let (revision, skipped): (i64, usize) =
            reply::read_cursor(self.cursor.as_deref())?.unwrap_or_default();
        let file = paths::read(cx, &named(cx, &self.path).await?, revision, false).await?;
        let text = decode(&file.body).text;
        let unreadable = |cause: EditError| {
            Error::invalid(format!("{} cannot be read: {cause}", file.path))
                .at(&file.path)
                .hint("kb_get_page shows its text.")
        };
        let (background, all) = blocking(|| {
            Drawing::parse(&text, 0, 0).map(|drawing| (drawing.background().to_owned(), drawing.shown()))
        })
        .map_err(unreadable)?;
        let mut scene = Scene {
            node_count: all.iter().filter(|shown| matches!(shown, Shown::Node(_))).count(),
            edge_count: all.iter().filter(|shown| matches!(shown, Shown::Edge(_))).count(),
            revision: format!("{}{PARTIAL}", Revision(file.revision)),
            path: file.path.clone(),
            background,
            ..Scene::default()
        };
        let mut page: Vec<Shown> = all.into_iter().skip(skipped).collect();
        scene.truncated = reply::fit(&mut page, usize::MAX, reply::budget(None));
        scene.next_cursor =
            scene.truncated.then(|| reply::write_cursor(&(file.revision, skipped + page.len())));
        for shown in page {
            match shown {
                Shown::Node(node) => scene.nodes.push(node),
                Shown::Edge(edge) => scene.edges.push(edge),
                Shown::Other(other) => scene.others.push(other),
            }
        }
        Ok(scene)
    }
}

/// Change a shape or a text. Its label and arrows follow it. An empty `text` removes a label.
#[derive(Deserialize, JsonSchema)]
pub struct EditNode {
    path: String,
    id: String,
    #[serde(flatten)]
    style: Style,
}

impl Edit for EditNode {
    const ABOUT: About = About {
        name: "kb_edit_excalidraw_node",
        title: "Change a shape",
        toolset: Toolset::Drawings,
        needs: Scope::Write,
        effect: Effect::Replaces,
    };
    const RETURNS: Returns = Returns::NoNote;
    type Outcome = At;

    fn path(&self) -> &str {
        &self.path
    }

    async fn plan(&self, draft: &mut Draft<'_>) -> Result<At> {
        change(draft, &self.path, |drawing| drawing.edit_node(&self.id, &self.style)).await
    }
}

/// Change an arrow or a line.
#[derive(Deserialize, JsonSchema)]
pub struct EditEdge {
    path: String,
    id: String,
    #[serde(flatten)]
    style: EdgeStyle,
}

impl Edit for EditEdge {
    const ABOUT: About = About {
        name: "kb_edit_excalidraw_edge",
        title: "Change an arrow",
        toolset: Toolset::Drawings,
        needs: Scope::Write,
        effect: Effect::Replaces,
    };
    const RETURNS: Returns = Returns::NoNote;
    type Outcome = At;

    fn path(&self) -> &str {
        &self.path
    }

    async fn plan(&self, draft: &mut Draft<'_>) -> Result<At> {
        change(draft, &self.path, |drawing| drawing.edit_edge(&self.id, &self.style)).await
    }
}

/// Delete an element, with its label and the arrows at it.
#[derive(Deserialize, JsonSchema)]
pub struct DeleteElement {
    path: String,
    id: String,
}

impl Edit for DeleteElement {
    const ABOUT: About = About {
        name: "kb_delete_excalidraw_element",
        title: "Delete an element",
        toolset: Toolset::Drawings,
        needs: Scope::Write,
        effect: Effect::Replaces,
    };
    const RETURNS: Returns = Returns::NoNote;
    type Outcome = At;

    fn path(&self) -> &str {
        &self.path
    }

    async fn plan(&self, draft: &mut Draft<'_>) -> Result<At> {
        change(draft, &self.path, |drawing| drawing.delete(&self.id)).await
    }
}
