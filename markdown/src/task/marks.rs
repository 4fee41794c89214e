//! Where and how a task's fields are written.

use std::ops::Range;

use super::key::{Key, PRIORITIES};
use crate::field::fields;
use crate::inline::{covering, merged, wikilinks};
use crate::text::range_of;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Style {
    /// A line under the task.
    Detail,
    Emoji,
    Dataview,
    /// The Kanban plugin's `@{2031-05-01}`.
    Kanban,
}

#[derive(Clone, Debug)]
pub(super) struct Mark {
    pub key: Key,
    pub style: Style,
    /// For a detail, its line and those under it.
    pub whole: Range<usize>,
    /// For a priority's emoji, the emoji.
    pub value: Range<usize>,
}

/// Code between single backticks, or as many as it opens with.
pub(super) fn code_spans(line: &str) -> Vec<Range<usize>> {
    let (mut spans, mut open, mut at) = (Vec::new(), None, 0);
    while let Some(start) = line[at..].find('`').map(|found| at + found) {
        at = line.len() - line[start..].trim_start_matches('`').len();
        match open {
            Some((first, length)) if length == at - start => {
                spans.push(first..at);
                open = None;
            }
            None => open = Some((start, at - start)),
            _ => {}
        }
    }
    spans
}

fn date_length(text: &str) -> usize {
    let is_date = text.len() >= 10
        && text
            .bytes()
            .zip(*b"0000-00-00")
            .all(|(own, form)| own == form || (own.is_ascii_digit() && form == b'0'));
    if is_date { 10 } else { 0 }
}

/// The value that follows an emoji of the Tasks plugin, or nothing if the emoji is only decoration.
fn value_after(key: Key, rest: &str) -> &str {
    let rest = rest.trim_start_matches(' ');
    let run = |allowed: &str| {
        &rest[..rest.find(|c: char| !c.is_ascii_alphanumeric() && !allowed.contains(c)).unwrap_or(rest.len())]
    };
    match key {
        Key::Repeat => Some(run(", !").trim_end())
            .filter(|rule| rule.to_lowercase().starts_with("every"))
            .unwrap_or_default(),
        Key::DependsOn => {
            let mut ids =
                run("-_, ").match_indices(' ').map(|(at, _)| at).filter(|&at| !rest[..at].ends_with(','));
            &rest[..ids.next().unwrap_or(run("-_, ").len())]
        }
        Key::Ref | Key::OnCompletion => run("-_"),
        _ => &rest[..date_length(rest)],
    }
}

/// The fields within a task's `title`, in order.
pub(super) fn in_title(text: &str, title: Range<usize>) -> Vec<Mark> {
    let line = &text[title.clone()];
    let (code, mut marks) = (code_spans(line), Vec::new());
    let mut add = |key, style, whole: Range<usize>, value: Range<usize>| {
        let [whole, value] = [whole, value].map(|range| title.start + range.start..title.start + range.end);
        marks.push(Mark { key, style, whole, value });
    };
    for field in
        fields(line, 0, &code).into_iter().filter(|field| line[field.range.clone()].starts_with(['[', '(']))
    {
        let key = Key::named(&line[field.name]).filter(|key| *key != Key::Steps);
        key.into_iter().for_each(|key| add(key, Style::Dataview, field.range.clone(), field.value.clone()));
    }
    let code =
        merged(wikilinks(line, 0, &code).into_iter().map(|link| link.range).chain(code.clone()).collect());
    for (at, c) in
        line.char_indices().filter(|(at, c)| (*c == '@' || *c > '\u{2000}') && covering(&code, *at).is_none())
    {
        let rest = line[at + c.len_utf8()..].trim_start_matches('\u{fe0f}');
        match Key::of_emoji(c) {
            Some(Key::Priority) => {
                add(Key::Priority, Style::Emoji, at..line.len() - rest.len(), at..at + c.len_utf8())
            }
            Some(key) if let value @ [_, ..] = value_after(key, rest).as_bytes() => {
                let start = range_of(line, rest.trim_start_matches(' ')).start;
                add(key, Style::Emoji, at..start + value.len(), start..start + value.len());
            }
            None if c == '@'
                && rest
                    .strip_prefix('{')
                    .is_some_and(|date| date_length(date) > 0 && date[10..].starts_with('}')) =>
            {
                add(Key::Due, Style::Kanban, at..at + 13, at + 2..at + 12);
            }
            _ => {}
        }
    }
    marks.sort_by_key(|mark| mark.whole.start);
    marks.dedup_by(|next, last| next.whole.start < last.whole.end);
    marks
}

impl Mark {
    pub fn read(&self, text: &str) -> String {
        let written = &text[self.value.clone()];
        match (self.key, self.style) {
            (Key::Priority, Style::Emoji) => self
                .key
                .emoji()
                .chars()
                .zip(PRIORITIES)
                .find(|(emoji, _)| written.starts_with(*emoji))
                .map_or("", |found| found.1),
            _ => written,
        }
        .to_owned()
    }
}

impl Style {
    /// The value, and the whole field, as this style writes them. `None` if it cannot hold the value.
    pub fn write(self, key: Key, value: &str) -> Option<(String, String)> {
        let own = match (self, key) {
            (Self::Detail, _) if key.is_list() => format!("[{value}]"),
            (Self::Emoji, Key::Priority) => key
                .emoji()
                .chars()
                .zip(PRIORITIES)
                .find(|(_, name)| name.eq_ignore_ascii_case(value))?
                .0
                .to_string(),
            (_, Key::DependsOn) if !value.contains('"') => value.replace(", ", ","),
            _ => value.to_owned(),
        };
        let whole = match (self, key) {
            (Self::Detail, _) => format!("- {}: {own}", key.name()),
            (Self::Emoji, Key::Priority) => own.clone(),
            (Self::Emoji, _) => {
                format!("{} {own}", key.emoji().chars().next().filter(|_| value_after(key, &own) == own)?)
            }
            (Self::Dataview, _) if key != Key::Notes && !own.contains(['[', ']', '(', ')', '`']) => {
                format!("[{}:: {own}]", key.dataview_name())
            }
            (Self::Kanban, Key::Due) => format!("@{{{own}}}"),
            _ => return None,
        };
        Some((own, whole))
    }
}
