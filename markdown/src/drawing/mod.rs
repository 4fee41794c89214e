//! Excalidraw drawings, in the Markdown files of Obsidian's plugin.
//!
//! Invariant: an edit changes only the elements that it names and those bound to them. The scene
//! stays JSON that is not interpreted any further, so unknown fields and sections survive.

mod draw;
mod element;
mod file;
mod geometry;
mod layout;
mod lz;
mod read;

use serde_json::Value;

pub use self::draw::{Edge, EdgeStyle, Node, Style};
pub use self::read::{Shown, ShownEdge, ShownNode};
use crate::edit::EditError;

pub struct Drawing<'a> {
    file: file::File<'a>,
    /// Without its elements.
    scene: Value,
    elements: Vec<Value>,
    random: fastrand::Rng,
    /// Milliseconds since 1970.
    now: i64,
}

fn refused(cause: impl Into<String>, hint: &'static str) -> EditError {
    EditError::Refused(cause.into(), hint)
}

fn id(element: &Value) -> &str {
    element["id"].as_str().unwrap_or_default()
}
