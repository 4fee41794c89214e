//! YAML as a tree in which every node knows its bytes, so that edits can splice and values such as
//! `3.10` keep their spelling. A serde deserializer gives neither.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use granit_parser::{Event, Parser, Span, StrInput, StructureStyle};
use serde_json::Value as Json;

const MAX_DEPTH: usize = 32;
/// Bytes that anchors and aliases may copy, which stops a few lines from expanding to gigabytes.
const MAX_COPIED: usize = 1 << 20;

#[derive(Clone, Debug)]
pub(crate) struct Node {
    pub range: Range<usize>,
    pub value: Value,
}

#[derive(Clone, Debug)]
pub(crate) enum Value {
    Scalar { text: String, plain: bool },
    List { items: Vec<Node>, flow: bool },
    Map { entries: Vec<Entry>, flow: bool },
}

#[derive(Clone, Debug)]
pub(crate) struct Entry {
    pub key: String,
    pub key_range: Range<usize>,
    pub value: Node,
}

pub(crate) struct YamlError {
    pub offset: usize,
    pub cause: String,
}

/// Parses `text[range]`; ranges in the result are offsets in `text`. `None` is an empty document.
pub(crate) fn parse(text: &str, range: Range<usize>) -> Result<Option<Node>, YamlError> {
    let events = Parser::new_from_str(&text[range.clone()]);
    let mut reader = Reader { text, base: range.start, events, anchors: HashMap::new(), copied: 0 };
    let mut root = None;
    loop {
        let (event, at) = reader.next()?;
        match event {
            Event::StreamEnd { .. } => return Ok(root.filter(|node: &Node| !node.is_null())),
            _ if !event.is_node() => {}
            _ if root.is_some() => return Err(fail(at.start, "it holds a second YAML document")),
            _ => root = Some(reader.node(event, at, 0)?),
        }
    }
}

fn fail(offset: usize, cause: impl Into<String>) -> YamlError {
    YamlError { offset, cause: cause.into() }
}

struct Reader<'a> {
    text: &'a str,
    base: usize,
    events: Parser<'a, StrInput<'a>>,
    anchors: HashMap<usize, Node>,
    copied: usize,
}

impl<'a> Reader<'a> {
    fn next(&mut self) -> Result<(Event<'a>, Range<usize>), YamlError> {
        match self.events.next() {
            Some(Ok((event, span))) => Ok((event, self.range(span))),
            Some(Err(error)) => {
                Err(fail(self.base + error.marker().byte_offset().unwrap_or(0), error.info()))
            }
            None => Err(fail(self.base, "it ends too early")),
        }
    }

    fn range(&self, span: Span) -> Range<usize> {
        let range = span.byte_range().unwrap_or(0..0);
        self.base + range.start..self.base + range.end.max(range.start)
    }

    fn node(&mut self, event: Event<'a>, at: Range<usize>, depth: usize) -> Result<Node, YamlError> {
        if depth > MAX_DEPTH {
            return Err(fail(at.start, format!("it nests deeper than {MAX_DEPTH} levels")));
        }
        let anchor = event.anchor_id().filter(|&id| id != 0);
        let node = match event {
            Event::Scalar { value, style, tag, .. } => {
                let text = if style.is_omitted() { String::new() } else { value.into_owned() };
                Node { range: at, value: Value::Scalar { text, plain: style.is_plain() && tag.is_none() } }
            }
            Event::SequenceStart { style, .. } => self.list(at, style == StructureStyle::Flow, depth)?,
            Event::MappingStart { style, .. } => self.map(at, style == StructureStyle::Flow, depth)?,
            Event::Alias { anchor_id, .. } => {
                let target = self.anchors.get(&anchor_id).cloned();
                let target = target.ok_or_else(|| fail(at.start, "an alias refers to itself"))?;
                self.charge(&target, at.start, depth)?;
                Node { range: at, value: target.value }
            }
            _ => return Err(fail(at.start, "a value is missing")),
        };
        if let Some(id) = anchor {
            self.charge(&node, node.range.start, depth)?;
            self.anchors.insert(id, node.clone());
        }
        Ok(node)
    }

    fn charge(&mut self, node: &Node, offset: usize, depth: usize) -> Result<(), YamlError> {
        self.copied += size_of::<Node>();
        if self.copied > MAX_COPIED || depth > MAX_DEPTH {
            return Err(fail(offset, "its aliases expand past the limit of 1 MiB and 32 levels"));
        }
        match &node.value {
            Value::Scalar { text, .. } => self.copied += text.len(),
            Value::List { items, .. } => {
                items.iter().try_for_each(|item| self.charge(item, offset, depth + 1))?;
            }
            Value::Map { entries, .. } => {
                for entry in entries {
                    self.copied += entry.key.len();
                    self.charge(&entry.value, offset, depth + 1)?;
                }
            }
        }
        Ok(())
    }

    fn list(&mut self, start: Range<usize>, flow: bool, depth: usize) -> Result<Node, YamlError> {
        let mut items: Vec<Node> = Vec::new();
        loop {
            let (event, at) = self.next()?;
            if matches!(event, Event::SequenceEnd { .. }) {
                let end =
                    if flow { at.start + 1 } else { items.last().map_or(start.end, |item| item.range.end) };
                return Ok(Node {
                    range: start.start..end.max(start.start),
                    value: Value::List { items, flow },
                });
            }
            items.push(self.node(event, at, depth + 1)?);
        }
    }

    fn map(&mut self, start: Range<usize>, flow: bool, depth: usize) -> Result<Node, YamlError> {
        let mut entries: Vec<Entry> = Vec::new();
        let mut is_placeholder = false;
        let mut end = start.end;
        loop {
            let (event, at) = self.next()?;
            if matches!(event, Event::MappingEnd { .. }) {
                end = if flow && self.text[at.start..].starts_with('}') { at.start + 1 } else { end };
                break;
            }
            let key = self.node(event, at, depth + 1)?;
            let (event, at) = self.next()?;
            let value = self.node(event, at, depth + 1)?;
            end = value.range.end.max(key.range.end);
            match key.value {
                Value::Scalar { text, .. } => entries.push(Entry { key: text, key_range: key.range, value }),
                _ if depth == 0 => return Err(fail(key.range.start, "a property's name must be text")),
                _ => is_placeholder = true,
            }
        }
        let range = start.start..end;
        if is_placeholder {
            // `{{date}}` is a map keyed by a map to YAML, and text to whoever typed it.
            let text = self.text.get(range.clone()).unwrap_or_default().to_owned();
            return Ok(Node { range, value: Value::Scalar { text, plain: false } });
        }
        let mut seen = HashSet::with_capacity(entries.len());
        if let Some(twice) = entries.iter().find(|entry| !seen.insert(&entry.key)) {
            return Err(fail(twice.key_range.start, format!("the key `{}` appears twice", twice.key)));
        }
        Ok(Node { range, value: Value::Map { entries, flow } })
    }
}

impl Node {
    pub fn is_null(&self) -> bool {
        matches!(&self.value, Value::Scalar { text, plain: true } if is_null(text))
    }

    /// A scalar as it is spelt, whatever its type.
    pub fn text(&self) -> Option<&str> {
        match &self.value {
            Value::Scalar { text, .. } if !self.is_null() => Some(text),
            _ => None,
        }
    }

    /// A list's items; any other value counts as a list of one.
    pub fn items(&self) -> &[Node] {
        match &self.value {
            Value::List { items, .. } => items,
            _ => std::slice::from_ref(self),
        }
    }

    pub fn each_scalar<'a>(&'a self, visit: &mut impl FnMut(&'a Node, &'a str)) {
        match &self.value {
            Value::Scalar { text, .. } => visit(self, text),
            Value::List { items, .. } => items.iter().for_each(|item| item.each_scalar(visit)),
            Value::Map { entries, .. } => entries.iter().for_each(|entry| entry.value.each_scalar(visit)),
        }
    }

    pub fn to_json(&self) -> Json {
        match &self.value {
            Value::Scalar { text, plain: true } => plain_to_json(text),
            Value::Scalar { text, .. } => text.as_str().into(),
            Value::List { items, .. } => items.iter().map(Node::to_json).collect(),
            Value::Map { entries, .. } => {
                Json::Object(entries.iter().map(|entry| (entry.key.clone(), entry.value.to_json())).collect())
            }
        }
    }
}

fn is_null(text: &str) -> bool {
    matches!(text, "" | "~" | "null" | "Null" | "NULL")
}

/// YAML's core types, except that digits which a number would lose (`0042`, a long id) stay text.
pub(crate) fn plain_to_json(text: &str) -> Json {
    match text {
        _ if is_null(text) => Json::Null,
        "true" | "True" | "TRUE" => true.into(),
        "false" | "False" | "FALSE" => false.into(),
        _ if !text.starts_with(|first: char| first == '-' || first.is_ascii_digit()) => text.into(),
        _ => match text.parse::<serde_json::Number>() {
            Ok(number) if !number.is_f64() || text.contains('.') => number.into(),
            _ => text.into(),
        },
    }
}
