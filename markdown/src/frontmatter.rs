//! The YAML block at the top of a note, and the properties that Obsidian gives a meaning.

use std::ops::Range;

use serde_json::{Map, Value as Json};

use crate::tag::is_tag;
use crate::text::{BOM, Lines, next_line};
use crate::yaml::{self, Entry, Node, Value};

#[derive(Debug)]
pub struct Frontmatter {
    /// From the opening fence to the end of the closing fence's line.
    pub range: Range<usize>,
    /// Why the block has no properties, when it is not valid.
    pub error: Option<String>,
    /// The lines between the fences.
    pub(crate) yaml: Range<usize>,
    pub(crate) root: Option<Node>,
}

impl Frontmatter {
    pub fn parse(text: &str) -> Option<Self> {
        let (range, yaml) = fences(text)?;
        let (root, error) = match yaml::parse(text, yaml.clone()) {
            // Prose between two rules is Markdown.
            Ok(Some(Node { value: Value::Scalar { .. }, .. })) => return None,
            Ok(Some(Node { value: Value::List { .. }, .. })) => {
                (None, Some("the frontmatter is a list, not `name: value` lines".to_owned()))
            }
            Ok(root) => (root, None),
            Err(error) => {
                let line = Lines::of(&text[..range.end]).line_at(error.offset);
                (None, Some(format!("the frontmatter is not valid YAML at line {line}: {}", error.cause)))
            }
        };
        Some(Self { range, error, yaml, root })
    }

    pub(crate) fn entries(&self) -> &[Entry] {
        match &self.root {
            Some(Node { value: Value::Map { entries, .. }, .. }) => entries,
            _ => &[],
        }
    }

    /// Obsidian ignores the case of the names that it knows.
    pub(crate) fn entry(&self, name: &str) -> Option<&Entry> {
        let exact = self.entries().iter().find(|entry| entry.key == name);
        exact.or_else(|| self.entries().iter().find(|entry| entry.key.eq_ignore_ascii_case(name)))
    }

    /// A property that is a scalar, as it is spelt.
    pub fn text(&self, name: &str) -> Option<&str> {
        self.entry(name)?.value.text().map(str::trim).filter(|text| !text.is_empty())
    }

    pub fn aliases(&self) -> Vec<&str> {
        self.entry("aliases").map(|entry| strings(&entry.value, |c| c == ',')).unwrap_or_default()
    }

    /// Valid tags, without `#`.
    pub fn tags(&self) -> impl Iterator<Item = &str> {
        self.tags_as_written().into_iter().map(|tag| tag.trim_start_matches('#')).filter(|tag| is_tag(tag))
    }

    fn tags_as_written(&self) -> Vec<&str> {
        self.entry("tags").map(|entry| strings(&entry.value, separates_tags)).unwrap_or_default()
    }

    /// Each property's name with every scalar under it.
    pub fn values(&self) -> impl Iterator<Item = (&str, Vec<&str>)> {
        self.entries().iter().map(|entry| {
            let mut values = Vec::new();
            entry.value.each_scalar(&mut |_, text| values.push(text));
            (entry.key.as_str(), values)
        })
    }

    /// Every property. `tags` and `aliases` are always lists of text; a title or date is always text.
    pub fn to_json(&self) -> Map<String, Json> {
        let value = |entry: &Entry| match (entry.key.as_str(), entry.value.text()) {
            ("tags", _) => self.tags_as_written().into(),
            ("aliases", _) => self.aliases().into(),
            ("title" | "created" | "modified", Some(text)) => text.into(),
            _ => entry.value.to_json(),
        };
        self.entries().iter().map(|entry| (entry.key.clone(), value(entry))).collect()
    }
}

pub(crate) fn separates_tags(c: char) -> bool {
    c == ',' || c.is_whitespace()
}

/// A list's items, or the pieces of a string: older vaults write lists that way.
fn strings(node: &Node, separator: fn(char) -> bool) -> Vec<&str> {
    let pieces: Vec<&str> = match node.text() {
        Some(text) => text.split(separator).collect(),
        None => node.items().iter().filter_map(Node::text).collect(),
    };
    pieces.into_iter().map(str::trim).filter(|piece| !piece.is_empty()).collect()
}

/// The whole block, and the lines between its fences.
pub(crate) fn fences(text: &str) -> Option<(Range<usize>, Range<usize>)> {
    let start = if text.starts_with(BOM) { BOM.len() } else { 0 };
    let is_fence = |line: usize| {
        text[line..].starts_with("---") && text[line + 3..next_line(text, line)].trim().is_empty()
    };
    if !is_fence(start) {
        return None;
    }
    let first = next_line(text, start);
    let mut line = first;
    while line < text.len() {
        if is_fence(line) {
            return Some((start..next_line(text, line), first..line));
        }
        line = next_line(text, line);
    }
    None
}
