//! The Markdown around a scene: its fence, and the list of texts that the plugin reads in place of the JSON's.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use serde::Serialize;
use serde_json::ser::{PrettyFormatter, Serializer};
use serde_json::{Value, json};

use super::lz::{self, Fault};
use super::{Drawing, id, refused};
use crate::edit::{EditError, Splices};
use crate::text::{line_end, range_of};

/// In characters.
const MAX_SCENE: usize = 32 << 20;
const PACKED_LINE: usize = 256;

pub(super) struct File<'a> {
    text: &'a str,
    /// Between the fences.
    scene: Range<usize>,
    is_compressed: bool,
    /// Each text's id, its own bytes, and the end of its line.
    entries: Vec<(&'a str, Range<usize>, usize)>,
    /// After the heading of the texts, if there is one.
    texts_start: Option<usize>,
    /// Each text element's text when the file was read.
    texts: HashMap<String, String>,
    /// The ids of those that have since been changed or deleted.
    outdated: HashSet<String>,
}

fn is_heading(line: &str, name: &str) -> bool {
    line.strip_prefix("## ").or(line.strip_prefix("# ")).is_some_and(|own| own.trim() == name)
}

pub(super) fn own_text(element: &Value) -> Option<&str> {
    ["rawText", "originalText", "text"]
        .iter()
        .find_map(|field| element[field].as_str().filter(|text| !text.is_empty()))
        .filter(|_| element["type"] == "text")
}

/// Whether the plugin would take part of the text for the file's own structure. The JSON alone then holds it.
fn would_be_misread(text: &str) -> bool {
    text.contains("%%")
        || text.contains("```")
        || text.contains("~~~")
        || text.contains("<!--")
        || text.lines().any(|line| {
            line.starts_with('#') && line.trim_start_matches('#').starts_with(' ')
                || line.contains(" ^")
                || line.starts_with('^')
        })
}

impl<'a> Drawing<'a> {
    pub const EMPTY: &'static str = "---\nexcalidraw-plugin: parsed\ntags: [excalidraw]\n---\n\n# Excalidraw Data\n\n## Text Elements\n\n%%\n## Drawing\n```json\n{}\n```\n%%\n";

    /// `seed` and `now` are for new and changed elements.
    pub fn parse(text: &'a str, seed: u64, now: i64) -> Result<Self, EditError> {
        let lines: Vec<&str> = text.split_inclusive('\n').collect();
        let fence_after = |heading: usize| {
            let open = (heading + 1..lines.len())
                .find(|&index| !lines[index].trim().is_empty())
                .filter(|&index| ["```json", "```compressed-json"].contains(&lines[index].trim()))?;
            Some((heading, open, (open + 1..lines.len()).find(|&index| lines[index].starts_with("```"))?))
        };
        let found =
            (0..lines.len()).rev().filter(|&index| is_heading(lines[index], "Drawing")).find_map(fence_after);
        let (heading, open, close) = found.ok_or_else(|| {
            refused(
                "it is not an Excalidraw drawing: it has no `Drawing` heading with a scene under it",
                "Choose another path.",
            )
        })?;
        let (scene, is_compressed) = (
            range_of(text, lines[open]).end..range_of(text, lines[close]).start,
            lines[open].contains("compressed"),
        );
        let damaged = |cause: &str| {
            refused(format!("its scene {cause}"), "Open it in Obsidian, or restore an earlier revision.")
        };
        let json = match is_compressed {
            false => text[scene.clone()].to_owned(),
            true => lz::decompress(&text[scene.clone()], MAX_SCENE).map_err(|fault| match fault {
                Fault::Damaged => damaged("cannot be decompressed"),
                Fault::TooLarge => damaged("decompresses past the limit of 32 Mi characters"),
            })?,
        };
        let mut parsed: Value =
            serde_json::from_str(&json).map_err(|error| damaged(&format!("is not valid JSON ({error})")))?;
        if parsed == json!({}) {
            parsed = json!({"type": "excalidraw", "version": 2, "source": "mdhive", "elements": [], "appState": {"viewBackgroundColor": "#ffffff"}, "files": {}});
        }
        let elements = parsed
            .get_mut("elements")
            .and_then(Value::as_array_mut)
            .filter(|elements| elements.iter().all(Value::is_object));
        let elements = std::mem::take(elements.ok_or_else(|| damaged("has no list of elements"))?);

        let mut texts: HashMap<String, String> = elements
            .iter()
            .filter_map(|element| Some((id(element).to_owned(), own_text(element)?.to_owned())))
            .collect();
        let first = lines[..heading].iter().rposition(|line| is_heading(line, "Text Elements"));
        let texts_start = first.map(|index| range_of(text, lines[index]).end);
        let (mut entries, mut from) = (Vec::new(), texts_start.unwrap_or(0));
        for line in first.map_or(&[][..], |index| &lines[index + 1..heading]) {
            let Some((before, id)) =
                line.trim_end().rsplit_once(" ^").filter(|(_, id)| id.len() == 8 || texts.contains_key(*id))
            else {
                continue;
            };
            let own = text[from..range_of(text, before).end].trim_start_matches(['\r', '\n']);
            from = range_of(text, line).end;
            entries.push((id, range_of(text, own), from));
            texts.get_mut(id).into_iter().for_each(|text| *text = own.replace("\r\n", "\n"));
        }
        let file = File { text, scene, is_compressed, entries, texts_start, texts, outdated: HashSet::new() };
        Ok(Self { file, scene: parsed, elements, random: fastrand::Rng::with_seed(seed), now })
    }

    /// As the plugin would show it.
    pub(super) fn text_of<'b>(&'b self, element: &'b Value) -> Option<&'b str> {
        self.file.texts.get(id(element)).map(String::as_str).or_else(|| own_text(element))
    }

    /// From here on, the element's own text counts.
    pub(super) fn forget_listed_text(&mut self, id: &str) {
        self.file.texts.remove(id);
        self.file.outdated.insert(id.to_owned());
    }

    /// The whole file.
    pub fn write(mut self) -> String {
        let (File { text, scene, is_compressed, entries, texts_start, texts, outdated }, mut splices) =
            (&self.file, Splices::default());
        let end = line_end(text);
        let now: HashMap<&str, &str> =
            self.elements.iter().filter_map(|element| Some((id(element), own_text(element)?))).collect();
        let is_listed = |own: &str| !would_be_misread(own);
        for (id, own, line_end) in entries.iter().filter(|(id, ..)| outdated.contains(*id)) {
            match now.get(id).filter(|new| is_listed(new)) {
                Some(new) => splices.replace(own.clone(), new.replace('\n', end)),
                None => splices.remove(
                    own.start..line_end + if text[*line_end..].starts_with(end) { end.len() } else { 0 },
                ),
            }
        }
        let new = self
            .elements
            .iter()
            .map(id)
            .filter(|id| !texts.contains_key(*id) && !entries.iter().any(|entry| entry.0 == *id));
        let new: String = new
            .filter_map(|id| {
                Some(format!("{} ^{id}\n\n", now.get(id).filter(|own| is_listed(own) && id.len() == 8)?))
            })
            .collect();
        let after_last = entries
            .last()
            .map(|&(.., line_end)| line_end + if text[line_end..].starts_with(end) { end.len() } else { 0 });
        after_last.or(*texts_start).into_iter().for_each(|at| splices.insert(at, new.replace('\n', end)));

        self.scene["elements"] = std::mem::take(&mut self.elements).into();
        let indent = if *is_compressed || text[scene.clone()].contains("\n\t") { "\t" } else { "  " };
        let mut json = Vec::new();
        drop(self.scene.serialize(&mut Serializer::with_formatter(
            &mut json,
            PrettyFormatter::with_indent(indent.as_bytes()),
        )));
        let mut json = String::from_utf8(json).unwrap_or_default();
        if *is_compressed {
            let packed = lz_str::compress_to_base64(&*json);
            json = packed
                .as_bytes()
                .chunks(PACKED_LINE)
                .map(String::from_utf8_lossy)
                .collect::<Vec<_>>()
                .join("\n\n");
        }
        splices.replace(scene.clone(), (json + "\n").replace('\n', end));
        splices.apply(text)
    }
}
