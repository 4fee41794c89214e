//! Setting and removing a property. Setting a new one and removing it again restores the note's bytes.

use std::collections::{HashMap, VecDeque};

use serde_json::Value as Json;

use super::properties::{checked, editable, indent_at, remove_entry, remove_lines, without_empty_block};
use super::{EditError, Splices};
use crate::frontmatter::Frontmatter;
use crate::text::{BOM, line_end, line_start, next_line};
use crate::yaml::{Entry, Node, Value, plain_to_json};

/// Text as YAML that reads back as that text in any parser, quoted as `like` is.
fn string(text: &str, like: &str) -> String {
    let is_date = text.len() >= 10
        && text
            .bytes()
            .zip(b"0000-00-00T00:00:00")
            .all(|(own, form)| own == *form || (own.is_ascii_digit() && *form == b'0'));
    let is_words = text.starts_with(char::is_alphabetic)
        && text.chars().all(|c| c.is_alphanumeric() || " -_./+()".contains(c));
    let is_boolean = ["y", "n", "yes", "no", "on", "off"].iter().any(|word| word.eq_ignore_ascii_case(text));
    match like.chars().next() {
        Some('\'') if !text.contains(char::is_control) => format!("'{}'", text.replace('\'', "''")),
        quote
            if quote != Some('"')
                && ((is_date && text.len() <= 19)
                    || (is_words
                        && !is_boolean
                        && !text.ends_with(' ')
                        && plain_to_json(text).is_string())) =>
        {
            text.to_owned()
        }
        _ => Json::from(text).to_string(),
    }
}

/// A value on one line.
fn inline(value: &Json, like: &str) -> String {
    match value {
        Json::String(text) => string(text, like),
        Json::Array(items) => {
            format!("[{}]", items.iter().map(|item| inline(item, like)).collect::<Vec<_>>().join(", "))
        }
        Json::Object(fields) => format!(
            "{{{}}}",
            fields
                .iter()
                .map(|(name, value)| format!("{}: {}", string(name, ""), inline(value, "")))
                .collect::<Vec<_>>()
                .join(", ")
        ),
        other => other.to_string(),
    }
}

/// What follows a key's colon: a list one item to a line, as Obsidian writes it.
fn after_colon(value: &Json, indent: &str, end: &str, like: &str) -> String {
    match value.as_array().filter(|items| !items.is_empty()) {
        Some(items) => items.iter().map(|item| format!("{end}{indent}- {}", inline(item, like))).collect(),
        None => format!(" {}", inline(value, like)),
    }
}

pub fn set_property(text: &str, name: &str, value: &Json) -> Result<String, EditError> {
    let frontmatter = editable(text)?;
    let entry = frontmatter.as_ref().and_then(|frontmatter| frontmatter.entry(name));
    let mut splices = Splices::default();
    match entry {
        Some(entry) if entry.value.to_json() == *value => return Ok(text.to_owned()),
        Some(entry) => change(&mut splices, text, entry, value),
        None => add(&mut splices, text, frontmatter.as_ref(), name, value),
    }
    let (edited, key) = (splices.apply(text), entry.map_or(name, |entry| &entry.key));
    let stored = checked(text, &edited, key)?.and_then(|after| Some(after.entry(key)?.value.to_json()));
    if stored.as_ref() == Some(value) { Ok(edited) } else { Err(EditError::Unsupported(name.to_owned())) }
}

fn change(splices: &mut Splices, text: &str, entry: &Entry, value: &Json) {
    let old = &entry.value;
    let colon =
        text[entry.key_range.end..].find(':').map_or(entry.key_range.end, |at| entry.key_range.end + at + 1);
    let is_blank = matches!(&old.value, Value::Scalar { text, plain: true } if text.is_empty());
    let end = if is_blank { colon } else { text[..old.range.end].trim_end().len().max(colon) };
    let like = old.items().first().and_then(|first| text.get(first.range.clone())).unwrap_or("");
    match &old.value {
        Value::List { items, flow }
            if value.as_array().is_some_and(|new| !new.is_empty()) && !items.is_empty() =>
        {
            let new = matched(items, value.as_array().map_or(&[], Vec::as_slice));
            if *flow {
                change_flow_list(splices, text, items, &new, like)
            } else {
                change_block_list(splices, text, colon, items, &new, like)
            }
        }
        Value::List { items, flow: false } if !items.is_empty() => {
            splices.insert(colon, format!(" {}", inline(value, "")));
            change_block_list(splices, text, colon, items, &[], like);
        }
        _ if !is_blank && !text[colon..end].contains('\n') && old.range.start >= colon => {
            splices.replace(old.range.start..end, inline(value, like))
        }
        _ => splices.replace(colon..end, format!(" {}", inline(value, ""))),
    }
}

/// Each new item, with the index of the old one that it is.
fn matched<'a>(old: &[Node], new: &'a [Json]) -> Vec<(&'a Json, Option<usize>)> {
    let mut places: HashMap<String, VecDeque<usize>> = HashMap::new();
    for (index, item) in old.iter().enumerate().filter(|(_, item)| !item.is_null()) {
        places.entry(item.to_json().to_string()).or_default().push_back(index);
    }
    new.iter().map(|item| (item, places.get_mut(&item.to_string()).and_then(VecDeque::pop_front))).collect()
}

fn change_flow_list(
    splices: &mut Splices,
    text: &str,
    old: &[Node],
    new: &[(&Json, Option<usize>)],
    like: &str,
) {
    let spelt = |(item, place): &(&Json, Option<usize>)| {
        place.map_or_else(|| inline(item, like), |index| text[old[index].range.clone()].to_owned())
    };
    // What follows an old item, such as its comment, goes where it goes.
    let mut gaps: Vec<Option<&str>> =
        old.windows(2).map(|pair| Some(&text[pair[0].range.end..pair[1].range.start])).collect();
    let comment = |gap: &str| gap.contains('#').then(|| gap.replacen(',', "", 1));
    let mut whole = String::new();
    for (index, item) in new.iter().enumerate() {
        let gap = item.1.and_then(|own| gaps.get_mut(own)?.take()).unwrap_or(", ");
        whole += &spelt(item);
        whole.extend(if index + 1 < new.len() { Some(gap.to_owned()) } else { comment(gap) });
    }
    whole.extend(
        gaps.into_iter().flatten().filter_map(comment).map(|gap| format!("{} {gap}", line_end(text))),
    );
    splices.replace(old[0].range.start..old[old.len() - 1].range.end, whole);
}

fn change_block_list(
    splices: &mut Splices,
    text: &str,
    colon: usize,
    old: &[Node],
    new: &[(&Json, Option<usize>)],
    like: &str,
) {
    // Each item from its dash on, which is the first thing after the item before that is no comment.
    let mut at = next_line(text, colon);
    let span = |item: &Node| {
        while at < text.len() && !text[at..].trim_start_matches([' ', '\t']).starts_with('-') {
            at = next_line(text, at);
        }
        let dash = at + indent_at(text, at).len();
        let end = if item.range.is_empty() { 0 } else { text[..item.range.end].trim_end().len() };
        let end = end.max(dash + 1).min(text.len());
        at = next_line(text, end);
        dash..end
    };
    let spans: Vec<_> = old.iter().map(span).collect();
    let (indent, mut is_kept) = (indent_at(text, spans[0].start), vec![false; old.len()]);
    let (mut at, mut removed) = (line_start(text, spans[0].start), Vec::new());
    for (item, place) in new {
        match *place {
            Some(index) => {
                is_kept[index] = true;
                let lines = line_start(text, spans[index].start)..next_line(text, spans[index].end);
                if lines.start >= at {
                    at = lines.end;
                } else {
                    splices.insert(at, &text[lines.clone()]);
                    removed.push(lines);
                }
            }
            None => splices.insert(at, format!("{indent}- {}{}", inline(item, like), line_end(text))),
        }
    }
    removed.into_iter().for_each(|lines| splices.remove(lines));
    for (span, _) in spans.into_iter().zip(is_kept).filter(|(_, is_kept)| !is_kept) {
        remove_lines(splices, text, span);
    }
}

fn add(splices: &mut Splices, text: &str, frontmatter: Option<&Frontmatter>, name: &str, value: &Json) {
    let end = line_end(text);
    let lines = |indent: &str| {
        format!("{indent}{}:{}{end}", string(name, ""), after_colon(value, &format!("{indent}  "), end, ""))
    };
    let Some(frontmatter) = frontmatter else {
        return splices.insert(
            if text.starts_with(BOM) { BOM.len() } else { 0 },
            format!("---{end}{}---{end}", lines("")),
        );
    };
    match (&frontmatter.root, frontmatter.entries()) {
        (Some(Node { value: Value::Map { flow: true, .. }, .. }), [.., last]) => {
            splices.insert(last.value.range.end, format!(", {}: {value}", Json::from(name)))
        }
        (Some(Node { value: Value::Map { flow: true, .. }, range }), []) => {
            splices.insert(range.start + 1, format!("{}: {value}", Json::from(name)))
        }
        (_, entries) => splices.insert(
            frontmatter.yaml.end,
            lines(entries.first().map_or("", |first| indent_at(text, first.key_range.start))),
        ),
    }
}

/// A property that is not there is no error.
pub fn remove_property(text: &str, name: &str) -> Result<String, EditError> {
    let frontmatter = editable(text)?;
    let Some((frontmatter, entry)) =
        frontmatter.as_ref().and_then(|frontmatter| Some((frontmatter, frontmatter.entry(name)?)))
    else {
        return Ok(text.to_owned());
    };
    let mut splices = Splices::default();
    remove_entry(&mut splices, text, frontmatter, entry);
    let edited = without_empty_block(splices.apply(text));
    let remains = checked(text, &edited, &entry.key)?
        .is_some_and(|after| after.entries().iter().any(|other| other.key == entry.key));
    if remains { Err(EditError::Unsupported(name.to_owned())) } else { Ok(edited) }
}
